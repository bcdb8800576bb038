"""Run trials through a Hydra launcher, such as joblib or submitit.

The launcher's jobs read their trials from a spool directory and write the outcomes to it. The
parent process moves the outcomes to the store, so a SQLite file is written from one host only.
"""

import os
import pickle
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple
from functools import cache, partial
from itertools import islice, takewhile
from pathlib import Path

import psutil
from omegaconf import DictConfig

from ted_bench.core.outcome import Outcome, TrialFailure
from ted_bench.core.trial import Trial
from ted_bench.execution.job import Job, note_running_trials
from ted_bench.execution.local_executor import run_locally
from ted_bench.planning.hydra_internals import HydraSession

MAX_JOBS = 256  # SLURM limits the size of a job array
POLL_SECONDS = 0.2


def run_on_launcher(session: HydraSession, job: Job) -> None:
    sweep_directory = Path(session.master_config.hydra.sweep.dir).resolve()
    is_temporary = sweep_directory.name.startswith(".ted-bench-")  # and not set by the user
    sweep_directory.mkdir(parents=True, exist_ok=True)
    spool = Path(tempfile.mkdtemp(prefix="trials-", dir=sweep_directory))
    pending = {trial.id: trial for batch in job.batches for trial in batch}
    jobs_ended = threading.Event()
    collector = threading.Thread(target=_collect_outcomes, args=(spool, pending, job, jobs_ended))
    collector.start()
    try:
        try:
            with note_running_trials(lambda: _list_running_trials(spool, pending)):
                error = _launch_jobs(session, spool, job)
        finally:
            jobs_ended.set()
            collector.join()
            shutil.rmtree(spool, ignore_errors=True)
        if pending and not job.stop.is_set():
            failure = _report_lost_job(error, sweep_directory, is_temporary=is_temporary)
            for trial in takewhile(lambda _: not job.stop.is_set(), pending.values()):
                job.emit(trial, failure)
    finally:
        if is_temporary:
            shutil.rmtree(sweep_directory, ignore_errors=True)


def _launch_jobs(session: HydraSession, spool: Path, job: Job) -> Exception:
    """Run the jobs, and return the exception to report for a trial without an outcome."""
    for fingerprint, dataset in job.datasets.items():
        (spool / f"{fingerprint}.data").write_bytes(pickle.dumps(dataset))
    job_count = min(len(job.batches), MAX_JOBS)
    for index in range(job_count):
        (spool / f"{index}.job").write_bytes(
            pickle.dumps((job.batches[index::job_count], job.get_remote_fields()))
        )
    task = partial(_run_launcher_job, spool, socket.gethostname(), os.getpid())
    try:
        session.launch_jobs(task, [[f"+job={index}"] for index in range(job_count)])
    except Exception as error:
        return error
    return RuntimeError("Check that the jobs can access hydra.sweep.dir.")


def _report_lost_job(
    error: Exception, sweep_directory: Path, *, is_temporary: bool
) -> TrialFailure:
    """Move the launcher's logs out of a temporary directory, and name them in the failure."""
    log_directory = str(sweep_directory)
    if is_temporary:
        log_directory = tempfile.mkdtemp(prefix="ted-bench-logs-", dir=sweep_directory.parent)
        sweep_directory.replace(log_directory)
    failure = TrialFailure.from_exception(
        error, f"The launcher's job returned no result; its logs are in {log_directory}. "
    )
    return TrialFailure(
        *(text.replace(str(sweep_directory), log_directory) for text in astuple(failure))
    )


def _list_running_trials(spool: Path, pending: dict[str, Trial]) -> Iterator[Trial]:
    """A job runs its trials in order, so it is running the first that has no outcome."""
    for file in spool.glob("*.started"):
        unfinished = (
            pending.get(trial_id)
            for trial_id in file.read_text().split()
            if not (spool / f"{trial_id}.outcome").exists()
        )
        yield from islice(filter(None, unfinished), 1)


def _collect_outcomes(
    spool: Path, pending: dict[str, Trial], job: Job, jobs_ended: threading.Event
) -> None:
    is_last_poll = False
    while not is_last_poll:
        is_last_poll = jobs_ended.wait(POLL_SECONDS)
        for file in spool.glob("*.outcome"):
            if trial := pending.pop(file.stem, None):  # a requeued job repeats its trials
                job.emit(trial, pickle.loads(file.read_bytes()))
            file.unlink()
        if job.stop.is_set():
            (spool / "stop").touch()


def _run_launcher_job(spool: Path, parent_host: str, parent_pid: int, config: DictConfig) -> None:
    if (spool / "stop").exists():
        return
    _start_parent_monitor(parent_host, parent_pid)
    batches, fields = pickle.loads((spool / f"{config.job}.job").read_bytes())
    datasets = {
        fingerprint: pickle.loads((spool / f"{fingerprint}.data").read_bytes())
        for fingerprint in {batch[0].cell.fingerprint for batch in batches}
    }
    (spool / f"{config.job}.started").write_text(
        " ".join(trial.id for batch in batches for trial in batch)
    )
    stop = threading.Event()

    def write_outcome(trial: Trial, outcome: Outcome) -> None:
        temporary_file = spool / f"{trial.id}.tmp"
        temporary_file.write_bytes(pickle.dumps(outcome))
        temporary_file.replace(temporary_file.with_suffix(".outcome"))
        if (spool / "stop").exists():
            stop.set()

    # The trials run in a child process, so that a crash does not kill the job.
    run_locally(Job(batches, datasets, emit=write_outcome, stop=stop, **fields), workers=1)


@cache  # a launcher may reuse a process for several jobs
def _start_parent_monitor(parent_host: str, parent_pid: int) -> None:
    if parent_host == socket.gethostname() and parent_pid != os.getpid():
        threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_SECONDS)
    os._exit(1)
