"""Write outcomes to the store in batches, on background threads."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress

import joblib

from ted_bench.core.grouping import group_by
from ted_bench.core.outcome import Outcome, TrialFailure
from ted_bench.core.run import Run, RunStatus
from ted_bench.core.trial import Trial
from ted_bench.planning.plan import Plan
from ted_bench.tracking.records import WriteRequest
from ted_bench.tracking.store import Store
from ted_bench.tracking.writing import write_runs

# One SQL writer is faster than the fits. MLflow's client blocks on a server, so it uses several.
SQL_BATCH_SIZE, CLIENT_BATCH_SIZE = 128, 8
MAX_CLIENT_WRITERS = 4
TRIALS_PER_CLIENT_WRITER = 150  # fewer would not amortize a process start
MAX_QUEUED_OUTCOMES, MAX_QUEUED_MODELS = 1_024, 2
BATCH_DELAY_SECONDS = 0.3
REPLACEABLE_STATUSES = (RunStatus.FINISHED, RunStatus.FILES_LOST, RunStatus.KILLED)


class ResultWriter:
    """A context manager. On exit, every submitted outcome has been stored."""

    def __init__(
        self, plan: Plan, trial_count: int, stored_runs: list[Run], on_stored: Callable[[int], None]
    ) -> None:
        self.written_runs: list[Run] = []
        self.stop_event = threading.Event()
        self._plan, self._on_stored, options = plan, on_stored, plan.options
        self._earlier_runs = group_by(stored_runs, lambda run: run.trial_id)
        capacity = MAX_QUEUED_MODELS if options.log_models else MAX_QUEUED_OUTCOMES
        self._queue: queue.Queue[WriteRequest] = queue.Queue(capacity)
        self._closing = threading.Event()
        self._errors: list[Exception] = []
        with Store(options.tracking_uri) as store:
            uses_client = options.log_models or store.uses_client()
        self._batch_size, writer_count = SQL_BATCH_SIZE, 1
        if uses_client:
            self._batch_size = CLIENT_BATCH_SIZE
            writer_count += trial_count // TRIALS_PER_CLIENT_WRITER
        self._threads = [
            threading.Thread(target=self._write_batches, daemon=True)
            for _ in range(min(writer_count, MAX_CLIENT_WRITERS, joblib.cpu_count()))
        ]

    def __enter__(self) -> "ResultWriter":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        if isinstance(error, KeyboardInterrupt):
            error.add_note("Finished runs are stored; the same command resumes the rest.")
        if self._errors and error is None:
            raise self._errors[0]

    def submit(self, trial: Trial, outcome: Outcome) -> None:
        """Queue `outcome`, from any thread. This blocks while the queue is full."""
        plan, cell_id = self._plan, trial.cell.id
        if isinstance(outcome, TrialFailure) and plan.options.fail_fast:
            self.stop_event.set()
        request = WriteRequest(
            trial,
            outcome,
            sweep_id=plan.sweep_id,
            command=plan.get_command(cell_id),
            main_family=plan.main_families.get(cell_id),
            earlier_run_ids=tuple(
                run.id
                for run in self._earlier_runs.get(trial.id, ())
                if run.status in REPLACEABLE_STATUSES
            ),
        )
        while not self._errors:
            with suppress(queue.Full):
                self._queue.put(request, timeout=0.2)
                return

    def _write_batches(self) -> None:
        try:
            with Store(self._plan.options.tracking_uri) as store:
                _ = store.mirror_experiment  # creates what is missing, while the first trials run
                while not self._errors and not (self._closing.is_set() and self._queue.empty()):
                    if batch := self._take_batch():
                        self.written_runs += write_runs(store, batch)
                        self._on_stored(len(batch))
        except Exception as error:
            self._errors.append(error)
            self.stop_event.set()

    def _take_batch(self) -> list[WriteRequest]:
        """Let a batch accumulate. Waking for each outcome would cost more than writing it."""
        batch: list[WriteRequest] = []
        with suppress(queue.Empty):
            batch.append(self._queue.get(timeout=0.05))
            # The short queue of logged models cannot hold a batch, so a delay would stall trials.
            if self._queue.qsize() < self._batch_size <= self._queue.maxsize:
                self._closing.wait(BATCH_DELAY_SECONDS)
            while len(batch) < self._batch_size:
                batch.append(self._queue.get_nowait())
        return batch
