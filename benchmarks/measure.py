"""Measure the time and memory of whole commands, each in a separate directory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
BASELINE_COMMIT = "bfcec80"  # version 0.3.0
CURRENT_PYTHON = [sys.executable]
RUN_COMMAND = [sys.executable, str(ROOT / "run.py")]
TED_BENCH_COMMAND = [str(Path(sys.executable).with_name("ted-bench"))]
STOCK_COMMAND = [sys.executable, str(ROOT / "benchmarks/stock/stock.py")]
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith("MLFLOW_")} | {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PYTHONDONTWRITEBYTECODE": "",  # uncompiled imports take three times as long
}
CREATE_STORE_SCRIPT = (
    "import mlflow; mlflow.MlflowClient('sqlite:///mlflow.db').create_experiment('stock')"
)


@dataclass(frozen=True)
class Measurement:
    """The wall time of a command, and its peak resident memory."""

    seconds: float
    main_mb: float
    worker_mb: float  # of the largest child process
    total_mb: float


def measure_command(command: list[str], directory: Path) -> Measurement:
    main_peak = worker_peak = total_peak = 0
    with tempfile.TemporaryFile() as log:
        start_time = time.perf_counter()
        process = psutil.Popen(command, cwd=directory, env=ENVIRONMENT, stdout=log, stderr=log)
        while True:
            with suppress(psutil.TimeoutExpired):
                exit_code = process.wait(0.25)
                break
            with suppress(psutil.Error):
                main_rss = process.memory_info().rss
                worker_rss = [child.memory_info().rss for child in process.children(True)]
                main_peak, worker_peak = max(main_peak, main_rss), max([worker_peak, *worker_rss])
                total_peak = max(total_peak, main_rss + sum(worker_rss))
        seconds = time.perf_counter() - start_time
        if exit_code:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode()[-2000:]}")
    return Measurement(seconds, main_peak / 2**20, worker_peak / 2**20, total_peak / 2**20)


@dataclass
class BenchmarkSession:
    """Creates the benchmarks' directories under `root`, and checks results against bounds."""

    root: Path
    missed_bounds: list[str] = field(default_factory=list)

    def create_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.root))

    def create_store_directory(self) -> Path:
        """Return a directory with an empty store, which the stock script's jobs cannot create."""
        directory = self.create_directory()
        command = [sys.executable, "-c", CREATE_STORE_SCRIPT]
        subprocess.run(command, cwd=directory, env=ENVIRONMENT, check=True, capture_output=True)
        return directory

    @cached_property
    def baseline_python(self) -> list[str]:
        """The command that starts Python with the package of BASELINE_COMMIT."""
        directory = self.create_directory()
        archive = subprocess.check_output(["git", "archive", BASELINE_COMMIT], cwd=ROOT)
        subprocess.run(["tar", "-x"], cwd=directory, input=archive, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", directory], check=True)
        return ["env", f"PYTHONPATH={directory}", sys.executable]

    def check_speedup(
        self, title: str, seconds: float, baseline_seconds: float, minimum: float
    ) -> None:
        detail = f"{seconds:.1f} s; {BASELINE_COMMIT} {baseline_seconds:.1f} s"
        self.check_at_least(f"{title}: times faster", detail, baseline_seconds / seconds, minimum)

    def check_at_least(self, title: str, detail: str, value: float, minimum: float) -> None:
        self._print_row(title, detail, value, f"at least {minimum:g}", passed=value >= minimum)

    def check_at_most(self, title: str, detail: str, value: float, maximum: float) -> None:
        self._print_row(title, detail, value, f"at most {maximum:g}", passed=value <= maximum)

    def _print_row(
        self, title: str, detail: str, value: float, bound: str, *, passed: bool
    ) -> None:
        if not passed:
            self.missed_bounds.append(title)
            bound += " MISSED"
        print(f"| {title} | {detail} | {value:.2f} | {bound} |", flush=True)


def run_benchmarks(benchmarks: dict[str, Callable[[BenchmarkSession], None]]) -> None:
    """Run the benchmarks named on the command line, or all. Exit with 1 if one misses a bound."""
    if unknown_names := set(sys.argv[1:]) - benchmarks.keys():
        sys.exit(f"Unknown benchmark {unknown_names.pop()}. Choose from: {', '.join(benchmarks)}.")
    with tempfile.TemporaryDirectory() as root:
        session = BenchmarkSession(Path(root))
        for command in (RUN_COMMAND, STOCK_COMMAND):  # warms the bytecode and file caches
            measure_command([*command, "dataset=iris"], session.create_store_directory())
        print("| work | measured | figure | must be |\n| --- | --- | --: | --- |")
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name](session)
    sys.exit(bool(session.missed_bounds))
