"""Run executors without a store."""

import threading

from ted_bench.core.outcome import TrialFailure
from ted_bench.core.trial import WorkerOptions
from ted_bench.execution.job import Job, batch_trials_by_split

TROUBLED = "dataset=iris classifier=troubled ted=true"


def build_job(plan):
    """Return a job, and the dict in which it collects its outcomes by trial."""
    outcomes = {}
    job = Job(
        batches=batch_trials_by_split(plan.trials.values()),
        datasets=plan.datasets,
        options=WorkerOptions(plan.options.kernel_memory_mb),
        emit=outcomes.__setitem__,
        stop=threading.Event(),
        trial_timeout=plan.options.trial_timeout,
        environment=plan.options.environment,
    )
    return job, outcomes


def get_causes_by_seed(outcomes):
    return {t.seed: o.cause for t, o in outcomes.items() if isinstance(o, TrialFailure)}


def read_log(path):
    """Return one entry per fit of the `troubled` classifier: by default, its process id."""
    return path.read_text().split() if path.exists() else []
