"""Load the user's table, and choose how its rows are split."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ted_bench.core.errors import check_choice
from ted_bench.core.pairs import UNKNOWN
from ted_bench.core.settings import SplitKind
from ted_bench.core.text import describe_duplicates, format_count
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.io.columns import normalize_name
from ted_bench.datasets.screening.structure import detect_row_structure, is_monotonic
from ted_bench.planning import compose, dataset_loading
from ted_bench.workflows.spec import FitSpec, Settings

SPLIT_DESCRIPTIONS = {
    SplitKind.GROUP: "keep each group whole",
    SplitKind.ORDER: "test on blocks of neighbours",
    SplitKind.FORWARD: "train only on the past",
}


@dataclass(frozen=True)
class SplitChoice:
    kind: SplitKind
    description: str  # why this kind was chosen; empty if the user set dataset.split
    detected_columns: Settings  # dataset.group and dataset.order, where they were detected


@dataclass(frozen=True)
class InspectedTable:
    name: str
    dataset: Dataset
    dataset_cache: dataset_loading.DatasetCache  # holds `dataset`, so that the file is read once
    config: dict[str, Any]  # the resolved config of the first cell
    classifiers: list[str]  # the names that the user's `classifier` setting selects
    split: SplitChoice
    default_settings: Settings
    # Replaces `default_settings` in the random split that is run beside a structured one.
    random_split_settings: Settings | None

    def summarize(self) -> dict[str, object]:
        """Return the keys of `audit --json` that describe the table."""
        group = None if self.split.kind.shuffles_rows else self.config["dataset"].get("group")
        return {
            "rows": len(self.dataset.y),
            "features": list(self.dataset.features),
            "left_out": dict(self.dataset.excluded_columns),
            "ye_classes": self._count_ye_classes(),
            "split": self.split.kind.value,
            "group": None if group is None else str(group),
        }

    def describe(self) -> list[str]:
        dataset, class_count = self.dataset, self._count_ye_classes()
        classes = f" in {class_count:,} YE classes" if class_count else ""
        size = (
            f"Read {format_count(len(dataset.y), 'row')} from {normalize_name(self.name)}: "
            f"{format_count(dataset.features.shape[1], 'feature')}, and "
            f"{format_count(len(dataset.label_names), 'label')}{classes}."
        )
        notes = [*describe_duplicates(dataset.duplicate_count), *dataset.notes]
        if self.split.description:
            notes.append(self.split.description)
        return [size, " ".join(notes)] if notes else [size]

    def _count_ye_classes(self) -> int | None:
        if self.dataset.e is None:
            return None
        return len(np.unique(self.dataset.pair_codes[self.dataset.e != UNKNOWN]))


def inspect_table(spec: FitSpec) -> InspectedTable:
    dataset_cache = dataset_loading.DatasetCache(spec.frame)
    cells = _compose_cells(spec, {})
    config = cells[0].settings
    initial_dataset = dataset_cache.load("file", config["dataset"])
    if "dataset.split" in spec.settings:
        split = SplitChoice(
            check_choice("dataset.split", config["dataset"]["split"], SplitKind), "", {}
        )
    else:
        split = _choose_split(initial_dataset)
    if split.detected_columns:
        config = _compose_cells(spec, split.detected_columns)[0].settings
    dataset = dataset_cache.load("file", config["dataset"])
    if spec.recall_target:
        spec.recall_target.find_label_code(dataset.label_names)  # rejects it before any fit

    defaults: Settings = {}
    if initial_dataset.is_partly_annotated:
        defaults["explanations.on_missing"] = "fill"
    if spec.settings.keys().isdisjoint({"dataset.test_size", "dataset.folds"}):
        fold_count = 10 if split.kind == SplitKind.FORWARD else 5
        if split.kind == SplitKind.GROUP and dataset.groups is not None:
            fold_count = min(fold_count, int(dataset.groups.max()) + 1)
        defaults["dataset.folds"] = config["dataset"]["folds"] = fold_count

    random_split_settings = None
    if not split.kind.shuffles_rows and "dataset.split" not in spec.settings:
        random_split_settings = (
            defaults | split.detected_columns | {"dataset.split": SplitKind.STRATIFIED}
        )
        # This split scores rows of known groups, for which a detected group is a valid feature.
        if group := random_split_settings.pop("dataset.group", None):
            random_split_settings |= {"dataset.keep": group, "dataset.categorical": group}
    classifiers = [cell.classifier for cell in cells if "classifier" in spec.settings]
    return InspectedTable(
        name=dataset_loading.get_table_name("file", config["dataset"]),
        dataset=dataset,
        dataset_cache=dataset_cache,
        config=config,
        classifiers=list(dict.fromkeys(classifiers)),
        split=split,
        default_settings=split.detected_columns | {"dataset.split": split.kind} | defaults,
        random_split_settings=random_split_settings,
    )


def _compose_cells(spec: FitSpec, defaults: Settings) -> list[compose.ComposedCell]:
    with spec.open_session({"classifier": "tree", **defaults}, {"ted": True, "seed": 0}) as session:
        return compose.compose_sweep(session)


def _choose_split(dataset: Dataset) -> SplitChoice:
    if dataset.groups is not None or dataset.times is not None:
        kind = SplitKind.GROUP if dataset.times is None else SplitKind.FORWARD
        description = _describe_split(kind, has_groups=dataset.groups is not None)
        return SplitChoice(kind, f"Splits {description}, as asked.", {})
    structure = detect_row_structure(dataset)
    if structure is None:
        return SplitChoice(
            SplitKind.STRATIFIED, "No sign of groups or order, so splits are random.", {}
        )

    kind, evidence, dates = SplitKind(structure.split), structure.evidence, structure.order_column
    has_groups = kind == SplitKind.GROUP
    columns: Settings = {"dataset.group": structure.column} if has_groups else {}
    # Groups that were collected on different days are a time series only if sorted by date.
    if dates and (kind == SplitKind.FORWARD or is_monotonic(dataset.features[dates])):
        columns["dataset.order"] = dates
        if has_groups:
            kind, evidence = SplitKind.FORWARD, f"{evidence}, and in order of {dates}"
    description = f"{evidence}, so splits {_describe_split(kind, has_groups=has_groups)}"
    return SplitChoice(kind, f"{description}; dataset.split=random overrules this.", columns)


def _describe_split(kind: SplitKind, *, has_groups: bool) -> str:
    if has_groups and kind != SplitKind.GROUP:
        return f"{SPLIT_DESCRIPTIONS[kind]} and {SPLIT_DESCRIPTIONS[SplitKind.GROUP]}"
    return SPLIT_DESCRIPTIONS[kind]
