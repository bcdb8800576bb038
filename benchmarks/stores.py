"""Measure the store: its write rate, and whole commands beside the baseline commit.

python benchmarks/stores.py [write] [read] [sweeps]
`sweeps` includes PostgreSQL under `.ci/with-postgres`.
"""

import os
import statistics
import time
import uuid

import sqlalchemy
from interfaces import FILE_OVERRIDES, write_table
from measure import CURRENT_PYTHON, BenchmarkSession, measure_command, run_benchmarks
from sweeps import LARGE_SWEEP, SMALL_SWEEP

from ted_bench.core.trial import WorkerOptions
from ted_bench.learning.evaluation.trial_runner import TrialRunner
from ted_bench.planning.compose import open_hydra_session
from ted_bench.planning.planner import plan_sweep
from ted_bench.tracking.records import WriteRequest
from ted_bench.tracking.store import Store
from ted_bench.tracking.writing import write_runs

RUN = ["-m", "ted_bench", "run"]
BATCH_SIZE = 128


def benchmark_write_rate(session: BenchmarkSession) -> None:
    """Time one writer on finished Iris trials, from building the records to closing the store."""
    database = session.create_store_directory() / "mlflow.db"
    with open_hydra_session([*SMALL_SWEEP[1:], f"tracking.uri={database}"]) as hydra:
        (plan,) = plan_sweep(hydra)
    (dataset,), runner = plan.datasets.values(), TrialRunner()
    requests = [
        WriteRequest(
            trial, runner.run(trial, dataset, WorkerOptions()), plan.sweep_id, plan.command
        )
        for trial in plan.trials.values()
    ]
    start_time = time.perf_counter()
    with Store(plan.options.tracking_uri) as store:
        for start in range(0, len(requests), BATCH_SIZE):
            write_runs(store, requests[start : start + BATCH_SIZE])
    seconds = time.perf_counter() - start_time
    detail = f"{len(requests):,} runs in {seconds:.2f} s"
    session.check_at_least("runs stored a second, SQLite", detail, len(requests) / seconds, 500)


def benchmark_reading(session: BenchmarkSession) -> None:
    """Each version reads a store of its own, since the version is part of a trial's identity."""
    pythons = (CURRENT_PYTHON, session.baseline_python)
    versions = [(python, session.create_directory()) for python in pythons]

    def measure_versions(arguments: list[str]) -> list[float]:
        return [measure_command([*python, *arguments], path).seconds for python, path in versions]

    session.check_speedup("12,000 Iris runs", *measure_versions([*RUN, *LARGE_SWEEP]), minimum=1)
    for title, arguments in (
        ("`load_runs` on those", ["-c", "import ted_bench; ted_bench.load_runs()"]),
        ("the 12,000 again, all finished", [*RUN, *LARGE_SWEEP]),
    ):
        rounds = [measure_versions(arguments) for _ in range(3)]
        session.check_speedup(title, *map(statistics.median, zip(*rounds, strict=True)), minimum=2)


def create_postgres_database() -> str:
    engine = sqlalchemy.create_engine(
        os.environ["TED_BENCH_POSTGRES"], isolation_level="AUTOCOMMIT"
    )
    name = f"benchmark_{uuid.uuid4().hex}"
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return engine.url.set(database=name).render_as_string(hide_password=False)


def benchmark_other_sweeps(session: BenchmarkSession) -> None:
    """Each sweep starts in an empty directory, so its time includes creating the store."""
    table = [*FILE_OVERRIDES, f"dataset.path={write_table(5_000, session.root / 'table.csv')}"]
    grid = ["-m", "classifier=tree,logistic", "weighting=none,balanced", "seed=range(10)"]
    sweeps = {
        "6 Iris runs": lambda: ["-m", "dataset=iris"],
        "80 Retention runs": lambda: [*grid, "dataset=retention"],
        "80 runs on a CSV of 5,000 rows": lambda: [*grid, *table],
    }
    if "TED_BENCH_POSTGRES" in os.environ:
        title = "1,200 Iris runs on PostgreSQL"
        sweeps[title] = lambda: [*SMALL_SWEEP, f"tracking.uri='{create_postgres_database()}'"]
    for title, build_arguments in sweeps.items():
        seconds = [
            measure_command([*python, *RUN, *build_arguments()], session.create_directory()).seconds
            for python in (CURRENT_PYTHON, session.baseline_python)
        ]
        session.check_speedup(title, *seconds, minimum=1)


if __name__ == "__main__":
    run_benchmarks(
        {"write": benchmark_write_rate, "read": benchmark_reading, "sweeps": benchmark_other_sweeps}
    )
