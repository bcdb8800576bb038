"""Convert the resolved settings of one cell to a validated, immutable Cell."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ted_bench.core.errors import UnsupportedError, UserError, check_boolean
from ted_bench.core.hashing import compute_digest
from ted_bench.core.installation import get_result_versions
from ted_bench.core.local_code import LocalCode
from ted_bench.core.settings import OnMissing, Perturbation, Treatment
from ted_bench.core.text import format_list
from ted_bench.core.trial import (
    OBJECT_PREFIX,
    SEED_PLACEHOLDER,
    Cell,
    TrialPayload,
    encode_changed_settings,
)
from ted_bench.datasets.dataset import Dataset
from ted_bench.learning.estimator import find_params
from ted_bench.learning.kernel import is_rbf_svm
from ted_bench.learning.preprocessing.splits import find_holdout_classes
from ted_bench.learning.support import check_support
from ted_bench.planning import components, dataset_loading, instantiation
from ted_bench.planning.compose import ComposedCell
from ted_bench.planning.settings import Settings, flatten_settings

# A cell's name shows these in another form: as the table's name, the split or a hyperparameter.
UNDISPLAYED_KEYS = {f"dataset.{key}" for key in ("path", "split", "tree_depth", "forest_leaf")}


class CellBuilder:
    """Builds the cells of one sweep, which share their classifiers, methods and metrics."""

    def __init__(
        self,
        cells: Sequence[ComposedCell],
        dataset_cache: dataset_loading.DatasetCache,
        nonce: str,
        *,
        is_whole: bool,
    ) -> None:
        self.untraceable_modules: set[str] = set()
        self._dataset_cache, self._nonce = dataset_cache, nonce
        self._results: dict[str, Any] = {}
        # dataset.path is set on every dataset of a sweep, though only some read a file.
        configs = list(map(_get_dataset_config, cells))
        self._ignores_unused_path = not is_whole or any(map(_accepts_path, configs))

    def _call_cached(self, function: Callable[..., Any], *arguments: object) -> Any:
        key = compute_digest(
            function.__name__, [a.fingerprint if isinstance(a, Dataset) else a for a in arguments]
        )
        if key not in self._results:
            self._results[key] = function(*arguments)
        return self._results[key]

    def build_cell(self, composed: ComposedCell, settings: Settings) -> tuple[Cell, Dataset]:
        """Raise UnsupportedError if the sweep should skip the cell. `settings` are flattened."""
        method: components.BuiltMethod = self._call_cached(
            components.build_method, composed.method, settings.get("method"), self._nonce
        )
        treatment = Treatment.from_settings(settings, method.spec)
        metrics: list[components.BuiltMetric] = self._call_cached(
            components.build_metrics, settings.get("metrics"), self._nonce
        )
        tune = check_boolean("tune", settings.get("tune", False))
        fixed_keys = [k for k in composed.overridden_keys if tune and k.startswith("classifier.")]
        classifier: components.BuiltEstimator = self._call_cached(
            components.build_estimator,
            composed.classifier,
            settings.get("classifier"),
            tune,
            sorted(key.removeprefix("classifier.") for key in fixed_keys),
        )
        config = settings["dataset"]
        if self._ignores_unused_path and not _accepts_path(config):
            config = config | {"path": None}
        dataset = self._dataset_cache.load(composed.dataset, config)
        preprocessing = dataset_loading.build_preprocessing(
            config, dataset, composed.overridden_keys, is_svm=is_rbf_svm(classifier.estimator)
        )
        treatment = _normalize_treatment(treatment, dataset)

        needs = method.needs if treatment.ted else ()
        check_support(
            classifier.estimator,
            treatment.balancing,
            composed.method if treatment.ted else "",
            needs,
        )
        row_count = int(len(dataset.y) * (1 - preprocessing.test_size) * treatment.train_fraction)
        for count in find_params(classifier.estimator, "n_neighbors").values():
            if isinstance(count, int) and count > row_count:
                raise UnsupportedError(
                    f"n_neighbors={count} exceeds the {row_count} training rows. Lower it."
                )
        if treatment.unseen_explanation and not self._call_cached(find_holdout_classes, dataset):
            raise UnsupportedError(
                "unseen_explanation requires explanations from the data, and a label that has "
                "at least two."
            )
        for metric in metrics:
            metric.check_label_count(len(dataset.label_names), composed.dataset)

        cell = Cell(
            dataset=self._dataset_cache.describe(composed.dataset, config, dataset, preprocessing),
            preprocessing=preprocessing,
            classifier=composed.classifier,
            hyperparameters=classifier.hyperparameters,
            versions=get_result_versions() | classifier.dependencies.get_versions(self._nonce),
            treatment=treatment,
            payload=self._build_payload(classifier, method if treatment.ted else None, metrics),
            tuning_candidates=classifier.tuning_candidates,
            custom_metrics=tuple(metric.definition for metric in metrics),
            displayed_settings=_select_displayed_settings(
                composed, classifier.default_hyperparameters, ted=treatment.ted
            ),
            default_hyperparameters=classifier.default_hyperparameters,
        )
        return cell, dataset

    def _build_payload(
        self,
        classifier: components.BuiltEstimator,
        method: components.BuiltMethod | None,
        metrics: list[components.BuiltMetric],
    ) -> TrialPayload:
        code, libraries = LocalCode(), get_result_versions()
        for component in filter(None, [classifier, *metrics, method]):
            code |= component.dependencies.local_code
            libraries |= component.dependencies.libraries
            if component.dependencies.untraceable_module:
                self.untraceable_modules.add(component.dependencies.untraceable_module)
        return TrialPayload(
            classifier.pickled,
            method.pickled if method else b"",
            {metric.definition.name: metric.pickled for metric in metrics},
            code,
            libraries,
        )


def _select_displayed_settings(
    composed: ComposedCell, default_hyperparameters: Settings, *, ted: bool
) -> Settings:
    """Return the options that differ from their defaults, however the command spelled them."""
    groups = ["dataset", "classifier", "method"] if ted else ["dataset", "classifier"]
    class_defaults = flatten_settings({"classifier": default_hyperparameters})
    options = flatten_settings({group: composed.settings[group] for group in groups})
    # A key that was deleted from the YAML file has the class's default.
    options |= {k: v for k, v in class_defaults.items() if k not in options}
    return {
        key: options[key]
        for key in sorted(encode_changed_settings(options, class_defaults | composed.file_settings))
        if key not in UNDISPLAYED_KEYS
        and options[key] != SEED_PLACEHOLDER
        and not str(options[key]).startswith(OBJECT_PREFIX)
    }


def _get_dataset_config(cell: ComposedCell) -> Settings:
    config = cell.settings.get("dataset")
    if not isinstance(config, dict) or not config.keys() >= set(dataset_loading.COMMON_KEYS):
        raise UserError(
            f"A dataset requires the keys {format_list(dataset_loading.COMMON_KEYS)}. "
            "Select one with dataset=NAME."
        )
    return config


def _accepts_path(config: Settings) -> bool:
    return "path" in instantiation.get_parameters(instantiation.import_target(config["_target_"]))


def _normalize_treatment(treatment: Treatment, dataset: Dataset) -> Treatment:
    """Reset the settings that have no effect, so that equivalent trials have the same id."""
    if not treatment.ted:
        return treatment.to_baseline()
    perturbation = treatment.perturbation
    if perturbation.pool:
        perturbation = Perturbation(pool=True)
    if perturbation.clusters:
        perturbation = replace(perturbation, shuffle=False)
    if perturbation.clusters or not (perturbation.missing or dataset.is_partly_annotated):
        perturbation = replace(perturbation, on_missing=OnMissing.DROP)
    return replace(treatment, perturbation=perturbation)
