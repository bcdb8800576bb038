"""A study: stored runs grouped into uniquely named arms."""

import re
from collections.abc import Mapping, Sequence

from ted_bench.analysis.arm import NO_TED, Arm
from ted_bench.core.grouping import group_by
from ted_bench.core.run import Run, StoredCell
from ted_bench.core.settings import MethodSpec, Resampling, Treatment, Weighting

# These sort first, in the order of the paper. Other names follow alphabetically.
CLASSIFIER_ORDER = ("svm", "tree", "dummy", "logistic", "forest", "boosting")
METHOD_ORDER = (NO_TED, "cartesian", "marginal", "hierarchical")
SPLIT_KEY = "dataset.split"
# The params, other than `classifier.*`, that define a model rather than a dataset.
SETUP_KEYS = (
    SPLIT_KEY,
    "dataset.folds",
    "dataset.test_size",
    "dataset.scale",
    "dataset.encode",
    "tune",
)


class Study:
    def __init__(self, runs: list[Run]) -> None:
        ordered = sorted(
            runs, key=lambda run: (run.seed, run.model_seed is not None, run.model_seed)
        )
        by_cell = group_by(ordered, lambda run: run.cell.id)
        cells = [cell_runs[0].cell for cell_runs in by_cell.values()]
        datasets, models, methods = _name_datasets(cells), _name_models(cells), _name_methods(cells)
        self._index: dict[tuple[str, Treatment], Arm] = {}
        for cell in sorted(cells, key=lambda cell: cell.treatment.ted):  # Baselines come first.
            self._index[cell.setup_id, cell.treatment] = Arm(
                replicates=group_by(by_cell[cell.id], lambda run: run.seed),
                dataset_name=datasets[cell.dataset, cell.fingerprint],
                model=models[cell.setup_id],
                method=methods[cell.treatment.method] if cell.treatment.ted else NO_TED,
                baseline=self.find_arm(cell.setup_id, cell.treatment.to_baseline()),
            )
        self.arms = sorted(self._index.values(), key=_build_sort_key)
        self.arms_by_dataset = group_by(self.arms, lambda arm: arm.dataset_id)
        # For an arm that is split by group or by time: the same arm with a random split.
        self.random_split_arms = _match_random_splits(self.arms)

    def find_arm(self, setup_id: str, treatment: Treatment) -> Arm | None:
        return self._index.get((setup_id, treatment))

    def find_unpaired_seeds(self) -> dict[Arm, list[int]]:
        """Return, by arm, the seeds that have a TED run or a baseline run but not both."""
        paired_seeds = {arm: set(arm.baseline.runs if arm.baseline else ()) for arm in self.arms}
        for arm in self.arms:
            if arm.baseline:
                paired_seeds[arm.baseline].update(arm.runs)
        return {
            arm: sorted(arm.runs.keys() - seeds)
            for arm, seeds in paired_seeds.items()
            if arm.runs.keys() - seeds and arm not in self.random_split_arms.values()
        }


def _match_random_splits(arms: Sequence[Arm]) -> dict[Arm, Arm]:
    def build_key(arm: Arm) -> tuple[object, ...]:
        params = frozenset((_get_setup_params(arm.cell) | {SPLIT_KEY: ""}).items())
        return (
            arm.dataset_id,
            arm.cell.classifier,
            frozenset(arm.cell.versions.items()),
            arm.treatment,
            params,
        )

    shuffled = group_by((arm for arm in arms if arm.cell.split.shuffles_rows), build_key)
    keys = {arm: build_key(arm) for arm in arms if not arm.cell.split.shuffles_rows}
    return {arm: shuffled[key][0] for arm, key in keys.items() if key in shuffled}


def _get_setup_params(cell: StoredCell) -> dict[str, str]:
    unused_key = "dataset.test_size" if "dataset.folds" in cell.params else None
    return {
        key: value
        for key, value in sorted(cell.params.items())
        if (key.startswith("classifier.") or key in SETUP_KEYS) and key != unused_key
    }


def _name_datasets(cells: Sequence[StoredCell]) -> dict[tuple[str, str], str]:
    """Name each (dataset, fingerprint) by its table, and its loading options or else a hash."""
    names = {}
    by_content = group_by(cells, lambda cell: (cell.dataset, cell.fingerprint))
    representatives = [content_cells[0] for content_cells in by_content.values()]
    for table_name, variants in group_by(representatives, lambda cell: cell.table_name).items():
        options = [
            {
                key: value
                for key, value in cell.params.items()
                if key.startswith("dataset.") and key not in (*SETUP_KEYS, "dataset.path")
            }
            for cell in variants
        ]
        suffixes = _format_differences(options)
        for cell, suffix in zip(variants, suffixes, strict=True):
            unique_suffix = f"#{cell.fingerprint[:6]}" if suffixes.count(suffix) > 1 else suffix
            names[cell.dataset, cell.fingerprint] = f"{table_name} {unique_suffix}".strip()
    return names


def _name_models(cells: Sequence[StoredCell]) -> dict[str, str]:
    """Name each setup id by its classifier, and the params or versions that distinguish it."""
    names: dict[str, str] = {}
    setups = {cell.setup_id: cell for cell in cells}.values()
    by_classifier = group_by(setups, lambda cell: (cell.dataset, cell.fingerprint, cell.classifier))
    for (_, _, classifier), variants in by_classifier.items():
        params = [_get_setup_params(cell) for cell in variants]
        # A single split by group or time is the primary one, so only a random split is named.
        splits = {cell.split for cell in variants if not cell.split.shuffles_rows}
        for setup_params in params:
            if {setup_params.get(SPLIT_KEY)} == splits:
                del setup_params[SPLIT_KEY]
        suffixes = _format_differences(params)
        if len(set(suffixes)) < len(suffixes):
            versions = _format_differences([cell.versions for cell in variants])
            suffixes = [" ".join(pair) for pair in zip(suffixes, versions, strict=True)]
        setup_ids = [cell.setup_id for cell in variants]
        names |= zip(setup_ids, _build_unique_names(classifier, suffixes, setup_ids), strict=True)
    return names


def _name_methods(cells: Sequence[StoredCell]) -> dict[MethodSpec, str]:
    names: dict[MethodSpec, str] = {}
    methods = dict.fromkeys(cell.treatment.method for cell in cells if cell.treatment.ted)
    for name, variants in group_by(methods, lambda method: method.name).items():
        suffixes = _format_differences([dict(method.options) for method in variants])
        names |= zip(
            variants,
            _build_unique_names(name, suffixes, [method.version for method in variants]),
            strict=True,
        )
    return names


def _build_unique_names(name: str, suffixes: list[str], digests: list[str]) -> list[str]:
    names = [
        f"{name} {suffix} #{digest[:6]}" if suffixes.count(suffix) > 1 else f"{name} {suffix}"
        for suffix, digest in zip(suffixes, digests, strict=True)
    ]
    return [" ".join(text.split()) for text in names]


def _format_differences(variants: Sequence[Mapping[str, str]]) -> list[str]:
    """Format each variant as `key=value` pairs, for the keys that differ among `variants`."""
    return [
        " ".join(
            f"{key.split('.', 1)[-1]}={value}"
            for key, value in variant.items()
            if any(other.get(key) != value for other in variants)
        )
        for variant in variants
    ]


def _build_sort_key(arm: Arm) -> tuple[object, ...]:
    treatment = arm.treatment
    return (
        [_rank_param(part) for part in re.split("[ =]", arm.dataset_name)],
        _rank_name(arm.cell.classifier, CLASSIFIER_ORDER),
        [_rank_param(value) for value in _get_setup_params(arm.cell).values()],
        arm.model,
        list(Resampling).index(treatment.resampling),
        list(Weighting).index(treatment.weighting),
        (treatment.prior_correction, -treatment.weight_power),
        not arm.is_unperturbed,
        (treatment.train_fraction, treatment.unseen_explanation, treatment.perturbation),
        _rank_name(treatment.method.name if treatment.ted else NO_TED, METHOD_ORDER),
        treatment.method,
    )


def _rank_name(name: str, order: tuple[str, ...]) -> tuple[int, str]:
    return order.index(name) if name in order else len(order), name


def _rank_param(value: str) -> tuple[float, str]:
    try:
        return float(value), ""  # Numeric order: 2 before 10.
    except ValueError:
        return float("inf"), value
