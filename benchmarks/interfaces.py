"""Measure every command and Python entry point on a small and a large input.

python benchmarks/interfaces.py

audits.py measures the large audits.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import STOCK_COMMAND, TED_BENCH_COMMAND, BenchmarkSession, measure_command

COLUMN_FLAGS = ["--label", "decision", "--explanation", "reason"]
FILE_OVERRIDES = ["dataset=file", "dataset.label=decision", "dataset.explanation=reason"]
READ_SCRIPT = "from ted_bench.datasets.table import load; load('{}', 'decision', 'reason')"
UI_SCRIPT = f"""
import signal, subprocess
ui = subprocess.Popen({[*TED_BENCH_COMMAND, "ui"]!r}, stdout=subprocess.PIPE, text=True)
assert ui.stdout.readline().startswith('Runs table')
ui.send_signal(signal.SIGTERM)
ui.wait()
"""
CLASSIFIER_SCRIPT = """
import pandas as pd, sklearn.tree, ted_bench
X = pd.read_csv('{}', engine='pyarrow').fillna({{'reason': ''}})
y, e = X.pop('decision'), X.pop('reason')
X = X.select_dtypes('number')
ted_bench.TEDClassifier(sklearn.tree.DecisionTreeClassifier(max_depth=5)).fit(X, y, e).explain(X)
"""
AUDIT_SCRIPT = """
import pandas as pd, ted_bench
ted_bench.audit(pd.read_csv('{}'), label='decision', explanation='reason')
"""
SMALL, MEDIUM, LARGE = 1_000, 100_000, 1_000_000


def write_table(row_count: int, path: Path) -> Path:
    """Write 30 columns: 24 numeric, 3 categorical, a date, the label and one of 8 noisy reasons."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 24)).round(4)
    noisy = X[:, :8] + rng.normal(0, 0.3, (row_count, 8))
    is_refused = noisy.max(axis=1) > 1.6
    table = pd.DataFrame(X).add_prefix("x")
    for level_count in (4, 50, 3000):
        levels = pd.Series(rng.integers(0, level_count, row_count))
        table[f"kind{level_count}"] = levels.map("k{}".format)
    days = pd.to_timedelta(rng.integers(0, 999, row_count), "D")
    table["day"] = pd.Timestamp("2020-01-01") + days
    table["decision"] = np.where(is_refused, "refuse", "approve")
    table["reason"] = np.where(is_refused, np.array(list("abcdefgh"))[noisy.argmax(axis=1)], "")
    table.to_csv(path, index=False)
    return path


def measure_interfaces(session: BenchmarkSession) -> None:
    paths = {n: str(write_table(n, session.root / f"{n}.csv")) for n in (SMALL, MEDIUM, LARGE)}
    stock_seconds = measure_command(STOCK_COMMAND, session.create_store_directory()).seconds
    print("| work | seconds | stock runs | main MB | largest worker MB |")
    print("| --- | --: | --: | --: | --: |")

    def print_row(title: str, command: list[str], directory: Path | None) -> None:
        result = measure_command(command, directory or session.create_directory())
        times = f"{result.seconds:.1f} | {result.seconds / stock_seconds:.1f}"
        print(f"| {title} | {times} | {result.main_mb:.0f} | {result.worker_mb:.0f} |", flush=True)

    def measure_cli(title: str, arguments: list[str], directory: Path | None = None) -> None:
        print_row(title, [*TED_BENCH_COMMAND, *arguments], directory)

    def measure_script(title: str, script: str, directory: Path | None = None) -> None:
        print_row(title, [sys.executable, "-c", script], directory)

    for seed_count in (1, 200):
        size, directory = f"{6 * seed_count:,} runs", session.create_directory()
        script = f"import ted_bench; ted_bench.sweep(dataset='iris', seed=range({seed_count}))"
        measure_script(f"`sweep`, {size}", script, directory)
        measure_script(f"`load_runs`, {size}", "import ted_bench; ted_bench.load_runs()", directory)
        measure_cli(f"`report`, {size}", ["report"], directory)
        measure_script(f"`ui` up and down again, {size}", UI_SCRIPT, directory)
        for name in ("compare", "write_report"):
            script = f"import ted_bench; ted_bench.{name}(ted_bench.load_runs())"
            measure_script(f"`{name}` with loading, {size}", script, directory)
    for row_count, path in paths.items():
        measure_script(f"reading a CSV, {row_count:,} rows", READ_SCRIPT.format(path))
    for row_count in (SMALL, LARGE):
        size, path = f"{row_count:,} rows", paths[row_count]
        measure_script(f"`TEDClassifier`, depth 5, {size}", CLASSIFIER_SCRIPT.format(path))
        measure_cli(f"`run`, one tree, {size}", ["run", *FILE_OVERRIDES, f"dataset.path={path}"])
    for row_count in (SMALL, MEDIUM):
        size, path, directory = f"{row_count:,} rows", paths[row_count], session.create_directory()
        measure_cli(f"`fit`, {size}", ["fit", path, *COLUMN_FLAGS], directory)
        arguments = ["predict", "model", path, "--out", "scored.csv"]
        measure_cli(f"`predict`, {size}", arguments, directory)
    measure_cli(f"`audit`, {SMALL:,} rows", ["audit", paths[SMALL], *COLUMN_FLAGS])
    measure_script(f"`ted_bench.audit`, {SMALL:,} rows", AUDIT_SCRIPT.format(paths[SMALL]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        measure_interfaces(BenchmarkSession(Path(root)))
