"""Run trials on a Dask cluster. Its workers receive the datasets and never access the store."""

import logging
import math
import pickle
import queue
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING

from ted_bench.core import processes
from ted_bench.core.errors import ExecutorError, UserError
from ted_bench.core.outcome import Outcome, TrialFailure
from ted_bench.core.trial import Trial
from ted_bench.datasets.dataset import Dataset
from ted_bench.execution.job import Job, note_running_trials
from ted_bench.execution.local_executor import list_running_trial_ids, run_locally

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_TIMEOUT_SECONDS = 8
INITIAL_RESULT_TIMEOUT_SECONDS = 10
TASKS_PER_THREAD = 4
THREAD_COUNT_TTL_SECONDS = 2  # workers can join and leave during a sweep


def run_on_dask(job: Job, scheduler: str, print_message: Callable[[str], None]) -> None:
    try:
        import distributed
    except ImportError:
        raise UserError("dask_scheduler requires Dask: pip install 'dask[distributed]'.") from None
    is_verbose = processes.is_library_logging_enabled()
    if not is_verbose:
        for name in ("distributed", "distributed.client", "tornado.application"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
    # Dask warns of large graphs and version mismatches; trials check the relevant versions.
    with warnings.catch_warnings(action=None if is_verbose else "ignore"):
        try:
            client = distributed.Client(
                scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ExecutorError(
                f"Cannot reach a Dask scheduler at {scheduler}. Start one, or correct "
                "dask_scheduler=tcp://HOST:PORT."
            ) from error
        try:
            with note_running_trials(lambda: _list_running_trials(job, client)):
                _Dispatcher(job, client, scheduler, print_message).run_tasks()
            with suppress(Exception):  # this only frees memory
                client.run(processes.stop_idle_workers)
        finally:
            with suppress(OSError):
                client.close()


def _list_running_trials(job: Job, client: "Client") -> list[Trial]:
    trial_ids: set[str] = set()
    with suppress(Exception):  # an unresponsive cluster must not prevent the exit
        replies = client.sync(client.run, list_running_trial_ids, callback_timeout=3)
        trial_ids.update(*replies.values())
    return [trial for batch in job.batches for trial in batch if trial.id in trial_ids]


def run_dask_task(pickled_task: bytes, dataset: Dataset) -> list[Outcome]:
    """Run trials in a child process, so that a crash does not kill the Dask worker."""
    trials, fields = pickle.loads(pickled_task)
    outcomes: dict[Trial, Outcome] = {}
    run_locally(
        Job(
            [trials],
            {trials[0].cell.fingerprint: dataset},
            emit=outcomes.__setitem__,
            stop=threading.Event(),
            **fields,
        ),
        workers=1,
    )
    return [outcomes[trial] for trial in trials]


class _Dispatcher:
    """Submits a bounded number of tasks. A task has the trials that share a split and a setup."""

    def __init__(
        self, job: Job, client: "Client", scheduler: str, print_message: Callable[[str], None]
    ) -> None:
        self._job, self._client, self._print_message = job, client, print_message
        self._connection_error = ExecutorError(
            f"Lost the Dask scheduler at {scheduler}. Start it and rerun the command; "
            "finished runs are stored."
        )
        self._datasets: dict[str, Future] = {}  # by fingerprint
        self._pending = deque(
            list(trials)
            for batch in job.batches
            for _, trials in groupby(batch, key=lambda trial: trial.cell.setup_id)
        )
        # Dask fails every task of a worker that dies. To find the trial that killed it, those
        # trials run again one at a time, while nothing else runs.
        self._retries: deque[Trial] = deque()
        self._isolated_future: Future | None = None
        self._running: dict[Future, list[Trial]] = {}
        self._finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._result_timeout = INITIAL_RESULT_TIMEOUT_SECONDS
        self._thread_count, self._thread_count_expiry = -1, -math.inf

    def run_tasks(self) -> None:
        while (self._pending or self._running or self._retries) and not self._job.stop.is_set():
            self._check_connection()
            try:
                # An adaptive cluster without workers scales up only if it has tasks.
                self._submit_tasks(TASKS_PER_THREAD * max(1, self._count_threads()))
            except Exception:
                self._check_connection()
                raise
            with suppress(queue.Empty):
                self._collect_task(self._finished.get(timeout=0.5))

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise self._connection_error

    def _count_threads(self) -> int:
        if time.monotonic() > self._thread_count_expiry:
            try:
                thread_count = sum(self._client.nthreads().values())
            except OSError as error:
                raise self._connection_error from error
            if thread_count == 0 and self._thread_count != 0:
                self._print_message(
                    "The Dask cluster has no worker; waiting for one to join. Ctrl-C stops the "
                    "sweep and keeps the finished runs."
                )
            self._thread_count = thread_count
            self._thread_count_expiry = time.monotonic() + THREAD_COUNT_TTL_SECONDS
        return self._thread_count

    def _submit_tasks(self, max_task_count: int) -> None:
        if self._retries and not self._running:
            self._isolated_future = self._submit_task([self._retries.popleft()])
        if not self._retries and not self._isolated_future:
            while self._pending and len(self._running) < max_task_count:
                self._submit_task(self._pending.popleft())

    def _submit_task(self, trials: list[Trial]) -> "Future":
        fingerprint = trials[0].cell.fingerprint
        dataset = self._datasets.get(fingerprint)
        # `Client.restart` cancels every future.
        if dataset is None or dataset.status in ("error", "cancelled"):
            # Unlike scattered data, the result of a task is recomputed if its worker dies.
            self._datasets[fingerprint] = self._client.submit(
                pickle.loads, pickle.dumps(self._job.datasets[fingerprint]), pure=False
            )
        task = pickle.dumps((trials, self._job.get_remote_fields()))
        future = self._client.submit(run_dask_task, task, self._datasets[fingerprint], pure=False)
        self._running[future] = trials
        future.add_done_callback(self._finished.put)
        return future

    def _collect_task(self, future: "Future") -> None:
        from distributed import KilledWorker

        trials, was_isolated = self._running.pop(future), future is self._isolated_future
        self._isolated_future = None
        try:
            outcomes = future.result(self._result_timeout)
        except Exception as error:
            self._check_connection()
            # Either the result was lost with its worker, or its transfer needs more time.
            if isinstance(error, TimeoutError) and future.status != "error":
                self._result_timeout *= 2
                self._retries.extend(trials)
                return
            is_killed = isinstance(error, KilledWorker)
            if future.cancelled() or (is_killed and not was_isolated):
                self._retries.extend(trials)
                return
            context = "The trial killed its Dask worker. " if is_killed else ""
            outcomes = [TrialFailure.from_exception(error, context)] * len(trials)
        for trial, outcome in zip(trials, outcomes, strict=True):
            self._job.emit(trial, outcome)
