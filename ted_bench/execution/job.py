"""The input of an executor: trials, their datasets, and a callback for the outcomes."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass

from ted_bench.core.grouping import group_by
from ted_bench.core.outcome import Outcome
from ted_bench.core.trial import Trial, WorkerOptions
from ted_bench.datasets.dataset import Dataset


@dataclass(frozen=True)
class Job:
    batches: list[list[Trial]]
    datasets: Mapping[str, Dataset]  # by fingerprint
    options: WorkerOptions
    emit: Callable[[Trial, Outcome], None]  # thread-safe; blocks while the write queue is full
    stop: threading.Event  # once it is set, no further trial starts
    trial_timeout: float | None = None  # in seconds
    environment: tuple[tuple[str, str], ...] = ()  # the variables to set for the trials

    def get_remote_fields(self) -> dict[str, object]:
        """Return the fields that a Dask task or a launcher's job copies into its Job."""
        return {
            "options": self.options,
            "trial_timeout": self.trial_timeout,
            "environment": self.environment,
        }


def batch_trials_by_split(trials: Iterable[Trial]) -> list[list[Trial]]:
    """Group the trials that share a split, and make those that can share a fit adjacent."""
    batches = group_by(trials, lambda trial: trial.split_key)
    return [sorted(batch, key=_get_fit_key) for batch in batches.values()]


def _get_fit_key(trial: Trial) -> tuple[object, ...]:
    treatment = trial.cell.treatment
    return trial.cell.setup_id, astuple(treatment.balancing), treatment.perturbation


@contextmanager
def note_running_trials(list_running_trials: Callable[[], Iterable[Trial]]) -> Iterator[None]:
    """Add the names of the running trials to a KeyboardInterrupt, which SIGTERM raises too."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        for trial in list_running_trials():
            interrupt.add_note(f"Running: {trial.name}")
        raise
