"""Report the progress of a sweep on standard error."""

import sys
import threading

from tqdm import tqdm

from ted_bench.core.text import format_count, make_printable
from ted_bench.planning.plan import Plan

REFRESH_SECONDS = 5


class SilentProgress:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def start(self, pending_count: int) -> None: ...
    def advance(self, trial_count: int) -> None: ...
    def print_message(self, message: str) -> None: ...
    def close(self) -> None: ...


class ProgressBar(SilentProgress):
    """Shows a bar in a terminal or a notebook, and erases it at the end."""

    def start(self, pending_count: int) -> None:
        for note in self.plan.notes:
            self.print_message(note)
        has_bar = pending_count > 0 and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._bar = tqdm(total=pending_count, unit="run", leave=False, disable=not has_bar)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._total, self._stored_count, self._printed_count = pending_count, 0, 0
        threading.Thread(target=self._refresh_periodically, daemon=True).start()

    def _refresh_periodically(self) -> None:
        """Without this, the last trials to finish before a slow one would not be shown."""
        while not self._closed.wait(REFRESH_SECONDS):
            with self._lock:
                self._refresh()

    def _refresh(self) -> None:
        self._bar.refresh()

    def advance(self, trial_count: int) -> None:
        with self._lock:
            self._stored_count += trial_count
            self._bar.update(trial_count)

    def print_message(self, message: str) -> None:
        print(make_printable(message), file=sys.stderr, flush=True)

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._refresh()
            self._bar.close()


class VerboseProgress(ProgressBar):
    """Also prints the datasets' notes and the trial counts, and text lines if there is no bar."""

    def start(self, pending_count: int) -> None:
        for note in (note for dataset in self.plan.datasets.values() for note in dataset.notes):
            self.print_message(note)
        trial_count = len(self.plan.trials)
        self.print_message(
            f"Sweep {self.plan.sweep_id}: {format_count(trial_count, 'trial')}, "
            f"{trial_count - pending_count:,} already done, {pending_count:,} to run."
        )
        super().start(pending_count)

    def _refresh(self) -> None:
        super()._refresh()
        if self._bar.disable and self._stored_count > self._printed_count:
            self._printed_count = self._stored_count
            self.print_message(f"{self._stored_count:,} of {self._total:,} stored")
