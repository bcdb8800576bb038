"""Compare sweeps with the stock script's, as ratios that are measured in one session.

python benchmarks/sweeps.py [small] [peer] [svm] [large]
"""

import shutil
import statistics
import sys
from pathlib import Path

from measure import (
    ROOT,
    RUN_COMMAND,
    STOCK_COMMAND,
    TED_BENCH_COMMAND,
    BenchmarkSession,
    measure_command,
    run_benchmarks,
)

GRID = ["ted=true,false", "weighting=none,balanced"]
IRIS_GRID = ["-m", "dataset=iris", "classifier=svm,tree,dummy", *GRID]
SMALL_SWEEP = [*IRIS_GRID, "seed=range(100)"]
LARGE_SWEEP = [*IRIS_GRID, "seed=range(1000)"]
SVM_SWEEP = ["-m", "dataset=retention", "classifier=svm", *GRID, "seed=range(4)"]


def measure_median_seconds(command: list[str], directory: Path) -> float:
    return statistics.median(measure_command(command, directory).seconds for _ in range(3))


def compare_with_stock(
    session: BenchmarkSession, title: str, overrides: list[str], min_speedup: float
) -> None:
    """Alternate between the two programs, so that a drift in the machine's speed affects both."""

    def measure_seconds(command: list[str]) -> float:
        return measure_command(command, session.create_store_directory()).seconds

    durations, stock_durations = [measure_seconds(RUN_COMMAND + overrides)], []
    for launcher in ([], ["hydra/launcher=joblib"]):
        stock_durations.append(measure_seconds(STOCK_COMMAND + overrides + launcher))
        durations.append(measure_seconds(RUN_COMMAND + overrides))
    seconds, (serial, parallel) = statistics.median(durations), stock_durations
    detail = f"{seconds:.1f} s; stock {serial:.0f} s serial, {parallel:.0f} s joblib"
    speedup = min(stock_durations) / seconds
    session.check_at_least(f"{title}: times faster", detail, speedup, min_speedup)


def benchmark_small_sweep(session: BenchmarkSession) -> None:
    compare_with_stock(session, "1,200 Iris runs", SMALL_SWEEP, 15)
    directory = session.create_directory()
    measure_command(RUN_COMMAND + SMALL_SWEEP, directory)
    stock_seconds = measure_median_seconds(STOCK_COMMAND, session.create_store_directory())
    for title, command, max_ratio in (
        ("the 1,200 again", RUN_COMMAND + SMALL_SWEEP, 2),
        ("`python run.py --help`", [*RUN_COMMAND, "--help"], 0.25),
        ("`ted-bench --help`", [*TED_BENCH_COMMAND, "--help"], 0.25),
    ):
        seconds = measure_median_seconds(command, directory)
        detail = f"{seconds:.2f} s; a stock run {stock_seconds:.1f} s"
        session.check_at_most(f"{title}: stock runs", detail, seconds / stock_seconds, max_ratio)


def benchmark_against_benchopt(session: BenchmarkSession) -> None:
    """benchopt does the same fits but stores no run."""
    command = [
        str(Path(sys.executable).with_name("benchopt")),
        "run",
        ".",
        "--no-plot",
        "--no-cache",
    ]

    def measure_benchopt_seconds(job_count: int) -> float:
        directory = shutil.copytree(ROOT / "benchmarks/peer", session.create_directory() / "peer")
        return measure_command([*command, "--n-jobs", str(job_count)], directory).seconds

    serial, parallel = measure_benchopt_seconds(1), measure_benchopt_seconds(2)
    seconds = measure_command(RUN_COMMAND + SMALL_SWEEP, session.create_store_directory()).seconds
    detail = f"{seconds:.1f} s; benchopt {serial:.1f} s serial, {parallel:.1f} s with two jobs"
    speedup = min(serial, parallel) / seconds
    session.check_at_least("1,200 Iris runs: times as fast as benchopt", detail, speedup, 1.1)


def benchmark_svm_sweep(session: BenchmarkSession) -> None:
    compare_with_stock(session, "16 Retention SVM runs", SVM_SWEEP, 3)


def benchmark_large_sweep(session: BenchmarkSession) -> None:
    small = measure_command(RUN_COMMAND + SMALL_SWEEP, session.create_directory())
    directory = session.create_directory()
    large = measure_command(RUN_COMMAND + LARGE_SWEEP, directory)
    detail = f"{large.seconds:.0f} s; 1,200 {small.seconds:.1f} s"
    slowdown = large.seconds / small.seconds / 10
    session.check_at_most("12,000 runs: time a run, over the 1,200's", detail, slowdown, 1.25)
    session.check_at_most("12,000 runs: GB", "main process", large.main_mb / 1024, 1)

    report = measure_command([*TED_BENCH_COMMAND, "report"], directory)
    stock_seconds = measure_median_seconds(STOCK_COMMAND, session.create_store_directory())
    detail = f"{report.seconds:.1f} s; a stock run {stock_seconds:.1f} s"
    ratio = report.seconds / stock_seconds
    session.check_at_most("report on 12,000: stock runs", detail, ratio, 10)
    session.check_at_most("report on 12,000: GB", "all processes", report.total_mb / 1024, 1)


if __name__ == "__main__":
    run_benchmarks(
        {
            "small": benchmark_small_sweep,
            "peer": benchmark_against_benchopt,
            "svm": benchmark_svm_sweep,
            "large": benchmark_large_sweep,
        }
    )
