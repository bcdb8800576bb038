"""Run trials on this machine, with one thread and one worker process per slot."""

import math
import threading
import time
from collections import deque
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

import joblib
import psutil

from ted_bench.core import processes
from ted_bench.core.outcome import Outcome, TrialFailure
from ted_bench.core.trial import Trial
from ted_bench.execution.job import Job, note_running_trials

WORKER_BASE_BYTES = 250 * 2**20
DATASET_COPY_COUNT = 6  # the table, its split, the encoded matrices and the classifier's copies
# A job below both limits may finish before a second worker has started. It runs on one worker,
# and starts the others only after it has been running for about as long as their start-up takes.
MAX_SMALL_JOB_BYTES = 50_000
MAX_SMALL_JOB_TRIALS = 200
WORKER_STARTUP_SECONDS = 1.0
POLL_SECONDS = 0.1
# The trial that each slot of this process is running or was running when it was cancelled.
_running_trials: WeakKeyDictionary["WorkerSlot", Trial] = WeakKeyDictionary()


def list_running_trial_ids() -> list[str]:
    return [trial.id for trial in list(_running_trials.values())]


def run_locally(job: Job, workers: int | None) -> None:
    """Run `job` on `workers` processes, or if None on as many as the cores and the memory allow."""
    free_bytes = psutil.virtual_memory().available
    dataset_bytes = max(dataset.features.size for dataset in job.datasets.values()) * 8
    trial_count = sum(map(len, job.batches))
    memory_limit = max(1, free_bytes // (WORKER_BASE_BYTES + DATASET_COPY_COUNT * dataset_bytes))
    slot_count = min(workers or min(joblib.cpu_count(), memory_limit), trial_count)
    # The kernel matrices of all workers together use at most half of the free memory.
    kernel_memory_mb = min(job.options.kernel_memory_mb, free_bytes // 2 // slot_count // 2**20)
    job = replace(job, options=replace(job.options, kernel_memory_mb=kernel_memory_mb))
    is_small = (
        not workers and dataset_bytes < MAX_SMALL_JOB_BYTES and trial_count < MAX_SMALL_JOB_TRIALS
    )
    queue = TrialQueue(job.batches)
    slots = [WorkerSlot(job, queue) for _ in range(slot_count)]
    first_slot, *unstarted_slots = slots
    with (
        note_running_trials(lambda: filter(None, map(_running_trials.get, slots))),
        ThreadPoolExecutor(slot_count) as threads,
    ):
        try:
            running = {threads.submit(first_slot.run_trials)}
            while running and not job.stop.is_set():
                is_slow = time.monotonic() - first_slot.ready_time > WORKER_STARTUP_SECONDS
                while unstarted_slots and (is_slow or not is_small):
                    running.add(threads.submit(unstarted_slots.pop().run_trials))
                finished, running = wait(running, POLL_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                for slot in slots:
                    slot.enforce_timeout()
        finally:
            for slot in slots:
                slot.cancel()


class TrialQueue:
    """Assigns whole batches to slots. If none is left, a slot steals from the longest batch."""

    def __init__(self, batches: list[list[Trial]]) -> None:
        self._unassigned = deque(map(deque, batches))
        self._assigned: dict[object, deque[Trial]] = {}  # by slot
        self._lock = threading.Lock()

    def pop_trial(self, slot: object) -> Trial | None:
        with self._lock:
            if not self._assigned.get(slot) and self._unassigned:
                self._assigned[slot] = self._unassigned.popleft()
            if self._assigned.get(slot):
                return self._assigned[slot].popleft()
            longest_batch = max(self._assigned.values(), key=len)
            return longest_batch.pop() if longest_batch else None


class WorkerSlot:
    """Runs trials one at a time in a worker process, and replaces that process if it dies."""

    def __init__(self, job: Job, queue: TrialQueue) -> None:
        self.ready_time = math.inf  # when its first worker had started, by `time.monotonic`
        self._job, self._queue = job, queue
        self._worker: processes.Worker | None = None
        self._fingerprint: str | None = None  # of the dataset in the worker
        self._deadline = math.inf  # of the running trial, by `time.monotonic`
        self._is_cancelled = False
        self._lock = threading.Lock()  # `cancel` is called from another thread

    def run_trials(self) -> None:
        while not self._job.stop.is_set() and (trial := self._queue.pop_trial(self)):
            _running_trials[self] = trial
            if (outcome := self._run_trial(trial)) is None:
                return
            del _running_trials[self]
            self._job.emit(trial, outcome)
        with suppress(processes.WorkerDiedError), self._lock:
            if self._worker:
                self._worker.call("set_inputs", None)
                processes.release_worker(self._worker)
                self._worker = None

    def _run_trial(self, trial: Trial) -> Outcome | None:
        """Return None if cancelled. A worker may die of low memory, so retry without the kernel."""
        for options in (self._job.options, replace(self._job.options, kernel_memory_mb=0)):
            with self._lock:
                if self._is_cancelled:
                    return None
                worker = self._worker = self._worker or processes.acquire_worker(
                    processes.TRIAL_WORKER_MODULE
                )
            try:
                if self._fingerprint != trial.cell.fingerprint:
                    self._fingerprint = trial.cell.fingerprint
                    worker.call(
                        "set_inputs", self._job.datasets[self._fingerprint], self._job.environment
                    )
                    self.ready_time = min(self.ready_time, time.monotonic())
                if self._job.trial_timeout:
                    worker.call("import_estimator", trial)
                    self._deadline = time.monotonic() + self._job.trial_timeout
                return worker.call("run_trial", trial, options)
            except processes.WorkerDiedError as error:
                failure = TrialFailure.from_exception(error)
                self._worker = self._fingerprint = None
                if time.monotonic() > self._deadline:
                    cause = f"The trial exceeded trial_timeout={self._job.trial_timeout} seconds."
                    return TrialFailure(cause, f"{cause} Its worker was killed: {error}")
            finally:
                self._deadline = math.inf
        return None if self._is_cancelled else failure

    def enforce_timeout(self) -> None:
        if (worker := self._worker) and time.monotonic() > self._deadline:
            worker.kill()

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
            if worker := self._worker:
                worker.kill()
