"""Load a dataset from its settings, once for all the cells that share it."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from ted_bench.core.errors import (
    UserError,
    build_unknown_name_error,
    check_boolean,
    check_choice,
    check_fraction,
    check_integer,
)
from ted_bench.core.hashing import compute_digest
from ted_bench.core.settings import IN_MEMORY_PATH, Preprocessing, SplitKind
from ted_bench.core.text import format_list
from ted_bench.core.trial import DatasetDiagnostics, DatasetInfo, DatasetProfile
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.generated import GeneratedDataset
from ted_bench.datasets.screening.single_feature import find_predictive_columns
from ted_bench.planning.instantiation import (
    accepts_any_keyword,
    get_parameters,
    import_target,
    trace_config,
)
from ted_bench.planning.settings import Settings

# The keys that every dataset has. Any other key is an argument of its loader.
COMMON_KEYS = (
    *("_target_", "test_size", "split", "folds", "sample"),
    *("scale", "encode", "tree_depth", "forest_leaf"),
)
MAX_LOGGED_COLUMNS = 40  # in the dataset profile and the diagnostics of a run


class DatasetCache:
    def __init__(self, frame: pd.DataFrame | None = None) -> None:
        self._frame = frame  # the table that `dataset.path=IN_MEMORY_PATH` refers to
        self._datasets: dict[tuple[str, int | None], Dataset] = {}  # by digest and sample size
        self._diagnostics: dict[Dataset, DatasetDiagnostics] = {}

    def load(self, name: str, config: Settings) -> Dataset:
        digest = compute_digest(config["_target_"], _get_arguments(config))
        sample = config["sample"]
        if (digest, None) not in self._datasets:
            self._datasets[digest, None] = self._call_loader(name, config)
        if sample is not None:
            check_integer("dataset.sample", sample, 10)
            if isinstance(self._datasets[digest, None], GeneratedDataset):
                raise UserError(f"{name} is generated. Replace dataset.sample with dataset.rows.")
        if (digest, sample) not in self._datasets:
            self._datasets[digest, sample] = sample_dataset(self._datasets[digest, None], sample)
        return self._datasets[digest, sample]

    def _call_loader(self, name: str, config: Settings) -> Dataset:
        loader, arguments = import_target(config["_target_"]), _get_arguments(config)
        parameters = get_parameters(loader)
        for key in arguments:
            if key not in parameters and not accepts_any_keyword(loader):
                if key in ("path", "label", "explanation"):
                    raise UserError(f"{name} takes no dataset.{key}. Did you mean dataset=file?")
                raise build_unknown_name_error(
                    f"{name} option", key, [*parameters, *COMMON_KEYS[1:]]
                )
        missing = [k for k, required in parameters.items() if required and k not in arguments]
        if missing:
            raise UserError(
                f"{config['_target_']} requires {format_list(f'dataset.{k}' for k in missing)}."
            )
        if self._frame is not None and arguments.get("path") == IN_MEMORY_PATH:
            arguments["path"] = self._frame
        if not isinstance(dataset := loader(**arguments), Dataset):
            raise UserError(f"{config['_target_']} must return a ted_bench.Dataset.")
        return dataset

    def describe(
        self, name: str, config: Settings, dataset: Dataset, preprocessing: Preprocessing
    ) -> DatasetInfo:
        if dataset not in self._diagnostics:
            # The builtin datasets are known to have no target leakage.
            is_custom = "label" in config or not config["_target_"].startswith("ted_bench.")
            accuracies = list(find_predictive_columns(dataset).items()) if is_custom else []
            self._diagnostics[dataset] = DatasetDiagnostics(
                dict(dataset.dropped_rows),
                dataset.duplicate_count,
                dict(accuracies[:MAX_LOGGED_COLUMNS]),
            )
        defaults = {"encode": True, "folds": None, "sample": None}
        features = list(map(str, dataset.features))
        return DatasetInfo(
            name=name,
            table_name=get_table_name(name, config),
            fingerprint=dataset.fingerprint,
            origin=dataset.origin,
            profile=DatasetProfile(
                row_count=len(dataset.y),
                feature_count=len(features),
                feature_names=features[:MAX_LOGGED_COLUMNS],
                excluded_columns=dict(list(dataset.excluded_columns.items())[:MAX_LOGGED_COLUMNS]),
            ),
            schema_digest=compute_digest(
                dataset.row_parser.digest,
                repr(dataset.label_values),
                repr(dataset.explanation_values),
            ),
            options={
                **_get_arguments(config),
                "split": preprocessing.split.value,
                "test_size": preprocessing.test_size,
                "scale": preprocessing.scale,
                **{key: config[key] for key in defaults if config[key] != defaults[key]},
            },
            diagnostics=self._diagnostics[dataset],
            has_independent_samples=isinstance(dataset, GeneratedDataset),
            libraries=trace_config(f"dataset {name}", config, "its loader").libraries,
        )


def _get_arguments(config: Settings) -> Settings:
    return {k: v for k, v in config.items() if k not in COMMON_KEYS and v is not None}


def sample_dataset(dataset: Dataset, row_count: int) -> Dataset:
    """Return a deterministic sample of `row_count` rows, stratified by label and in table order."""
    if row_count >= len(dataset.y):
        return dataset
    shuffled = np.random.default_rng(0).permutation(len(dataset.y))
    labels = pd.Series(dataset.y[shuffled])
    # Sorted by each row's quantile within its label, every prefix is stratified.
    quantiles = labels.groupby(labels).cumcount().to_numpy() / np.bincount(labels)[labels]
    return dataset.take_rows(np.sort(shuffled[np.argsort(quantiles, kind="stable")[:row_count]]))


def get_table_name(name: str, config: Settings) -> str:
    return PurePath(str(config["path"])).name if name == "file" else name


def build_preprocessing(
    config: Settings, dataset: Dataset, overridden_keys: frozenset[str], *, is_svm: bool
) -> Preprocessing:
    folds = config["folds"]
    if folds is not None:
        check_integer("dataset.folds", folds, 2, min(1_000, len(dataset.y)))
    split = check_choice(
        "dataset.split", config["split"] or _infer_split(dataset, folds), SplitKind
    )
    test_size = check_fraction(
        "dataset.test_size", config["test_size"], allow_zero=False, allow_one=False
    )
    scale = check_boolean("dataset.scale", config["scale"])
    encode = check_boolean("dataset.encode", config["encode"])
    if folds and "dataset.test_size" in overridden_keys:
        raise UserError("dataset.folds determines the test fraction. Remove dataset.test_size.")
    if scale and not encode and "dataset.scale" in overridden_keys:
        raise UserError(
            "dataset.scale has no effect with dataset.encode=false. Scale in your Pipeline."
        )
    if split == SplitKind.GROUP:
        if dataset.groups is None:
            raise UserError("dataset.split=group requires dataset.group=COLUMN.")
        if folds and folds > (group_count := dataset.groups.max() + 1):
            raise UserError(f"dataset.folds={folds} exceeds the {group_count} groups. Lower it.")
    test_size = 1 / folds if folds else test_size
    if len(dataset.y) - np.ceil(test_size * len(dataset.y)) < 2:
        raise UserError(f"dataset.test_size={test_size} leaves no training rows. Lower it.")
    return Preprocessing(split, test_size, scale, encode, is_svm and scale and encode, folds)


def _infer_split(dataset: Dataset, folds: int | None) -> SplitKind:
    if dataset.times is not None:
        return SplitKind.FORWARD
    if dataset.groups is not None:
        return SplitKind.GROUP
    return SplitKind.STRATIFIED if folds else SplitKind.RANDOM
