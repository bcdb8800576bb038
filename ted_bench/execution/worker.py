"""The functions that the local executor calls in a worker process."""

import os
from collections.abc import Iterable
from contextlib import suppress

from ted_bench.core.outcome import Outcome
from ted_bench.core.trial import Trial, WorkerOptions, unpickle_with_seed
from ted_bench.datasets.dataset import Dataset
from ted_bench.learning.evaluation.trial_runner import TrialRunner
from ted_bench.models.export import export_model

_runner = TrialRunner(export_model)
_dataset: Dataset | None = None
_initial_environment = dict(os.environ)


def set_inputs(dataset: Dataset | None, environment: Iterable[tuple[str, str]] = ()) -> None:
    """Set the dataset and environment variables of the next trials, and clear the cache."""
    global _dataset
    os.environ.clear()
    os.environ.update(_initial_environment | dict(environment))
    _runner.clear_cache()
    _dataset = dataset


def import_estimator(trial: Trial) -> None:
    """Import the classifier's libraries in advance, so that trial_timeout excludes that time."""
    # `run_trial` reports any error as the trial's failure.
    with suppress(Exception, SystemExit), trial.cell.payload.code.activate():
        unpickle_with_seed(trial.cell.payload.estimator, trial.seed)


def run_trial(trial: Trial, options: WorkerOptions) -> Outcome:
    assert _dataset is not None
    return _runner.run(trial, _dataset, options)
