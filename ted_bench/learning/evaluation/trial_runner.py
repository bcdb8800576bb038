"""Runs a Trial and returns its Outcome, independently of Hydra and MLflow."""

import math
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from threadpoolctl import ThreadpoolController

from ted_bench.core.installation import get_installed_version
from ted_bench.core.outcome import Outcome, SavedModel, TrialFailure, TrialResult
from ted_bench.core.text import format_value, get_first_line
from ted_bench.core.trial import Cell, SplitKey, Trial, WorkerOptions, unpickle_with_seed
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.generated import draw_sample
from ted_bench.learning.estimator import clone_with_seed
from ted_bench.learning.evaluation.scoring import Evaluation
from ted_bench.learning.fit_cache import FitCache
from ted_bench.learning.model import ModelSpec
from ted_bench.learning.preprocessing.perturbation import TrainingExplanations, perturb_explanations
from ted_bench.learning.preprocessing.splits import Split, split_dataset
from ted_bench.learning.tuning import train_model


class TrialRunner:
    """Runs trials one at a time, and caches the latest split for the trials that share it.

    `export_model` serializes the fitted model of a trial that runs with `log_models`.
    Without `samples_predictions`, a result has the predictions of all test rows, however many.
    """

    def __init__(
        self,
        export_model: Callable[..., SavedModel] | None = None,
        *,
        samples_predictions: bool = True,
    ) -> None:
        self._export_model, self._samples_predictions = export_model, samples_predictions
        # Warning filters, thread limits and libsvm's random state are all process-wide.
        self._lock = threading.Lock()
        self._split_cache: dict[SplitKey, tuple[Split, FitCache]] = {}  # at most one entry

    def clear_cache(self) -> None:
        self._split_cache.clear()

    def run(self, trial: Trial, dataset: Dataset, options: WorkerOptions) -> Outcome:
        with self._lock, warnings.catch_warnings(record=True, action="always") as caught:
            try:
                _check_versions(trial.cell)
                with trial.cell.payload.code.activate():
                    result = self._fit_and_score(trial, dataset, options)
            except (Exception, SystemExit) as error:
                return TrialFailure.from_exception(error)
        messages = (
            f"{warning.category.__name__}: {get_first_line(warning.message)[:200]}"
            for warning in caught
        )
        return replace(result, warnings=tuple(dict.fromkeys(messages)))

    def _get_split(self, key: SplitKey, dataset: Dataset) -> tuple[Split, FitCache]:
        if key not in self._split_cache:
            self.clear_cache()
            split = split_dataset(dataset, key)
            self._split_cache[key] = (
                split,
                FitCache(split.X_train, split.y_train, split.X_test),
            )
        return self._split_cache[key]

    def _fit_and_score(self, trial: Trial, dataset: Dataset, options: WorkerOptions) -> TrialResult:
        start_time, cell = time.perf_counter(), trial.cell
        split, fit_cache = self._get_split(trial.split_key, dataset)
        fitter = partial(
            fit_cache.fit,
            setup_id=cell.setup_id,
            model_seed=trial.model_seed,
            kernel_memory_mb=options.kernel_memory_mb,
            standalone=options.log_models,  # a logged model cannot reference the shared kernel
        )
        # With one thread, floating-point sums have the same order on every machine.
        with (
            _get_threadpool_controller(cell.payload.estimator).limit(limits=1),
            fit_cache.test_predictions.activate(),
        ):
            explanations = perturb_explanations(split, cell.treatment.perturbation, trial.seed)
            spec = build_model_spec(trial, split, explanations)
            model = train_model(spec, split.X_train, split.y_train, explanations.e, fitter)
            evaluation = Evaluation(model, split, explanations)
            metrics = evaluation.compute_metrics()
        for name, pickled_metric in cell.payload.scorers.items():
            value = unpickle_with_seed(pickled_metric, trial.seed)(evaluation)
            if value is not None and not math.isnan(value):
                metrics[name] = float(value)
        saved_model = None
        if self._export_model and options.log_models:
            sample = draw_sample(dataset, trial.seed)
            saved_model = self._export_model(model, split, explanations, sample, cell.payload)
        sample_seed = trial.seed if self._samples_predictions else None
        return TrialResult(
            metrics=metrics,
            histogram=evaluation.histogram,
            predictions=evaluation.sample_predictions(sample_seed).to_bytes(),
            tuned_params={key: format_value(value) for key, value in model.tuned_params.items()},
            duration_seconds=time.perf_counter() - start_time,
            model=saved_model,
        )


def build_model_spec(trial: Trial, split: Split, explanations: TrainingExplanations) -> ModelSpec:
    payload, treatment, seed = trial.cell.payload, trial.cell.treatment, trial.model_seed
    return ModelSpec(
        estimator=clone_with_seed(unpickle_with_seed(payload.estimator, seed), seed),
        method=unpickle_with_seed(payload.method, seed) if treatment.ted else None,
        balancing=treatment.balancing,
        on_missing=treatment.perturbation.on_missing,
        label_count=len(split.label_names),
        reason_sets=explanations.reason_sets,
        predicts_reasons=not treatment.perturbation.replaces_explanations,
        adjacent_rows_correlated=not trial.cell.preprocessing.split.shuffles_rows,
        encoder=split.encoder,
        formats=split.formats,
        seed=trial.seed,
    )


@cache  # scanning for thread pools is slow, and only a new estimator can load another one
def _get_threadpool_controller(pickled_estimator: bytes) -> ThreadpoolController:
    unpickle_with_seed(pickled_estimator, seed=0)  # imports the estimator's library
    return ThreadpoolController()


def _check_versions(cell: Cell) -> None:
    # A worker with other versions would store its result under the wrong trial id.
    for library, expected in cell.payload.libraries.items():
        if (installed := get_installed_version(library)) != expected:
            raise RuntimeError(
                f"This worker has {library} {installed}, and the sweep has {expected}. "
                "Install the same version on both, and restart the outdated process."
            )
