"""Compare `model.predict` with its bare estimators, in CPU time, on one row and on a large batch.

python benchmarks/scoring.py [default] [forest] [logistic]

The bare time is one `predict_proba` of each fitted estimator on a matrix that is already encoded.
`model.predict` starts from a DataFrame of 28 raw columns, and adds reasons and warnings.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import pandas as pd
from interfaces import write_table
from measure import BenchmarkSession, run_benchmarks
from threadpoolctl import threadpool_limits

import ted_bench
from ted_bench.learning.rules.method import Rules
from ted_bench.learning.rules.terms import TermTable

TRAINING_ROW_COUNT = 2_000
REPEAT_COUNTS = {1: 200, 50_000: 3}  # by the number of rows


def measure_cpu_seconds(functions: list[Callable[[], object]], repeat_count: int) -> list[float]:
    """Return each function's median time. They alternate, so that a slow period affects all."""
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(repeat_count):
        for function, seconds in zip(functions, times, strict=True):
            start_time = time.process_time()
            function()
            seconds.append(time.process_time() - start_time)
    return list(map(statistics.median, times))


def benchmark_classifier(session: BenchmarkSession, classifier: str) -> None:
    path = session.create_directory() / "table.csv"
    table = pd.read_csv(write_table(TRAINING_ROW_COUNT + max(REPEAT_COUNTS), path))
    overrides = [] if classifier == "default" else [f"classifier={classifier}", "method=blend"]
    options = {"label": "decision", "explanation": "reason", "progress": False}
    model = ted_bench.fit(table[:TRAINING_ROW_COUNT], *overrides, **options)
    method = model.ted_model.predictor
    estimators = [m.classifier.fitted_estimator for m in (method.label_model, method.pair_model)]

    def predict_bare(X: object) -> list[object]:
        return [estimator.predict_proba(X) for estimator in estimators]

    for row_count, repeat_count in REPEAT_COUNTS.items():
        rows = table[-row_count:]
        X = model.encoder.transform(model.row_parser.parse_rows(rows))
        if isinstance(method, Rules):
            X = method.derived_features.transform(TermTable(X))
        with threadpool_limits(1):
            seconds, bare_seconds = measure_cpu_seconds(
                [partial(model.predict, rows), partial(predict_bare, X)], repeat_count
            )
        title = f"{classifier}, batch of {row_count:,}: times as long"
        detail = f"{seconds * 1e3:,.1f} ms; the bare estimators {bare_seconds * 1e3:,.1f} ms"
        session.check_at_most(title, detail, seconds / bare_seconds, 2)


if __name__ == "__main__":
    names = ("default", "forest", "logistic")
    run_benchmarks({name: partial(benchmark_classifier, classifier=name) for name in names})
