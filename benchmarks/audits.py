"""Compare `audit` and `predict` with their baselines, as ratios that are measured in one session.

python benchmarks/audits.py [ctg] [medium] [large] [predict]

The baseline of an audit is commit bfcec80, from this clone's history. `ctg` needs CTG.xls in the
directory TED_BENCH_DATA.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from interfaces import COLUMN_FLAGS, write_table
from measure import (
    CURRENT_PYTHON,
    TED_BENCH_COMMAND,
    BenchmarkSession,
    measure_command,
    run_benchmarks,
)

# Times what `predict` cannot avoid: pandas' read, and the fitted estimators on an encoded matrix.
PREDICT_BASELINE_SCRIPT = """
import sys, time, pandas as pd
from pathlib import Path
from ted_bench import load_model
model = load_model(Path('model'))
start_time = time.perf_counter()
rows = pd.read_csv(sys.argv[1])
read_seconds = time.perf_counter() - start_time
X = model.encoder.transform(model.row_parser.parse_rows(rows))
start_time = time.perf_counter()
model.ted_model.label_proba(X)
Path('baseline_seconds').write_text(str(read_seconds + time.perf_counter() - start_time))
"""


def compare_with_baseline(session: BenchmarkSession, title: str, arguments: list[str]) -> None:
    seconds = [
        measure_command(
            [*python, "-m", "ted_bench", *arguments], session.create_directory()
        ).seconds
        for python in (CURRENT_PYTHON, session.baseline_python)
    ]
    session.check_speedup(title, *seconds, minimum=1)


def benchmark_ctg_audit(session: BenchmarkSession) -> None:
    path = Path(os.environ.get("TED_BENCH_DATA", "."), "CTG.xls").resolve()
    audit = ["audit", str(path), "--sheet", "Raw Data", "--label", "NSP", "--explanation", "CLASS"]
    compare_with_baseline(session, "CTG audit", audit)


def benchmark_medium_audit(session: BenchmarkSession) -> None:
    rng, path = np.random.default_rng(1), session.create_directory() / "medium.csv"
    X = rng.normal(size=(50_000, 12)).round(3)
    noisy = X[:, :9] + rng.normal(0, 0.4, (len(X), 9))
    strongest_reason = np.array(list("abcdefghi"))[noisy.argmax(axis=1)]
    reason = np.where(noisy.max(axis=1) > 1.7, strongest_reason, "")
    decision = np.where(reason == "", "approve", "refuse")
    table = pd.DataFrame(X).add_prefix("x").assign(decision=decision, reason=reason)
    table.to_csv(path, index=False)

    compare_with_baseline(session, "50,000 rows", ["audit", str(path), *COLUMN_FLAGS])


def benchmark_large_audit(session: BenchmarkSession) -> None:
    directory = session.create_directory()
    path = write_table(1_000_000, directory / "large.csv")
    audit = measure_command([*TED_BENCH_COMMAND, "audit", str(path), *COLUMN_FLAGS], directory)
    detail, peak_gb = f"{audit.seconds:.0f} s", max(audit.main_mb, audit.worker_mb) / 1024
    session.check_at_most("1,000,000 x 30: minutes", detail, audit.seconds / 60, 10)
    session.check_at_most("1,000,000 x 30: GB", "the largest process", peak_gb, 4)


def benchmark_predict(session: BenchmarkSession) -> None:
    directory = session.create_directory()
    train_path, quarter_path, full_path = (
        str(write_table(row_count, directory / f"{row_count}.csv"))
        for row_count in (20_000, 250_000, 1_000_000)
    )
    measure_command([*TED_BENCH_COMMAND, "fit", train_path, *COLUMN_FLAGS], directory)
    predict = [*TED_BENCH_COMMAND, "predict", "model", "--out", "scored.csv"]
    full = measure_command([*predict, full_path], directory)
    quarter = measure_command([*predict, quarter_path], directory)
    measure_command([sys.executable, "-c", PREDICT_BASELINE_SCRIPT, full_path], directory)
    baseline_seconds = float((directory / "baseline_seconds").read_text())

    detail = f"{full.seconds:.1f} s; pandas and the bare model {baseline_seconds:.1f} s"
    time_ratio = full.seconds / baseline_seconds
    session.check_at_most("predict on 1,000,000: times as long", detail, time_ratio, 2)
    detail = f"{full.main_mb:.0f} MB; on 250,000 rows {quarter.main_mb:.0f} MB"
    memory_ratio = full.main_mb / quarter.main_mb
    session.check_at_most("predict: memory for four times the rows", detail, memory_ratio, 1.3)


if __name__ == "__main__":
    run_benchmarks(
        {
            "ctg": benchmark_ctg_audit,
            "medium": benchmark_medium_audit,
            "large": benchmark_large_audit,
            "predict": benchmark_predict,
        }
    )
