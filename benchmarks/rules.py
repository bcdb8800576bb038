"""Measure `method=rules` through the default `fit`: its errors, reasons, speed and scaling.

    TED_BENCH_DATA=~/data python benchmarks/rules.py [errors] [autogluon] [scaling]

`autogluon` needs AUTOGLUON_PYTHON, the interpreter of the environment of autogluon_fit.py.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from rules_tables import POLICIES, TABLES, Table, draw_lending
from threadpoolctl import threadpool_limits

import ted_bench
from ted_bench.models.table_model import Model

SAMPLE_COUNT, AUTOGLUON_SAMPLE_COUNT = 5, 2
TRAINING_ROWS = dict.fromkeys(POLICIES, 1000)
TRAINING_ROWS |= {"AI4I": 1500, "Retention": 500, "CTG": 1000, "thyroid": 2000}
VARIANTS = {"rules": (), "pooled": ("explanations.pool=true",)}
SCALING_SHAPES = [(10_000, 10), (100_000, 10), (1_000_000, 10), (10_000, 50), (10_000, 200)]


def fit_model(rows: pd.DataFrame, *overrides: str) -> tuple[Model, float]:
    """Return the model, and the CPU seconds of the whole `fit` on one thread."""
    start_time = time.process_time()
    with threadpool_limits(1):
        model = ted_bench.fit(rows, *overrides, label="label", explanation="reason", progress=False)
    return model, time.process_time() - start_time


def score_model(table: Table, row_count: int, *overrides: str) -> dict[str, float]:
    model, cpu_seconds = fit_model(table.rows[:row_count], *overrides)
    fresh = table.rows[row_count:]
    predictions = model.predict(fresh.drop(columns=["label", "reason"]))
    errors = predictions["label"].astype(str) != fresh["label"]
    scores = {"errors %": 100 * errors.mean(), "CPU s": cpu_seconds}
    scores["rules"] = model.rules["support"].count()
    if table.true_reasons is not None:
        holds = table.true_reasons[row_count:]
        reasons = predictions.filter(regex=r"^reason_\d+$")
        listed = np.column_stack([(reasons == reason).any(axis=1) for reason in holds])
        correct_count = np.count_nonzero(listed & holds)
        scores["given are true %"] = 100 * correct_count / reasons.count().sum()
        scores["true are given %"] = 100 * correct_count / np.count_nonzero(holds)
    return scores


def measure_errors() -> pd.DataFrame:
    """Return means over samples, with the standard error of the label errors."""
    records = []
    for name, row_count in TRAINING_ROWS.items():
        for seed in range(SAMPLE_COUNT):
            table = TABLES[name](row_count, seed)
            records += [
                {"table": name, "variant": variant} | score_model(table, row_count, *overrides)
                for variant, overrides in VARIANTS.items()
            ]
    groups = pd.DataFrame(records).groupby(["table", "variant"], sort=False)
    extremes = {"errors SE": groups["errors %"].sem(), "most rules": groups["rules"].max()}
    return groups.mean().assign(**extremes)


def run_autogluon(table: Table, row_count: int) -> dict[str, float]:
    rows = table.rows.drop(columns="reason")
    with tempfile.TemporaryDirectory() as directory:
        rows[:row_count].to_csv(Path(directory, "train.csv"), index=False)
        rows[row_count:].to_csv(Path(directory, "test.csv"), index=False)
        script = Path(__file__).with_name("autogluon_fit.py")
        environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": ""}
        command = [os.environ["AUTOGLUON_PYTHON"], str(script), directory]
        subprocess.run(command, env=environment, check=True)
        result = json.loads(Path(directory, "result.json").read_bytes())
    return {"errors %": 100 * result["error"], "CPU s": result["cpu_seconds"]}


def measure_autogluon() -> pd.DataFrame:
    records = [
        {"table": name} | run_autogluon(TABLES[name](row_count, seed), row_count)
        for name, row_count in TRAINING_ROWS.items()
        for seed in range(AUTOGLUON_SAMPLE_COUNT)
    ]
    return pd.DataFrame(records).groupby("table", sort=False).mean()


def measure_shape(row_count: int, column_count: int) -> dict[str, float]:
    """Fit the lending policy, widened with irrelevant columns."""
    table = draw_lending(row_count, seed=0)
    noise = np.random.default_rng(1).lognormal(5, 1, (len(table.rows), column_count - 10)).round(1)
    rows = table.rows.join(pd.DataFrame(noise).add_prefix("extra "))
    fit_model(rows[:100])  # imports the libraries
    scores = score_model(Table(rows, table.true_reasons), row_count)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # KiB on Linux
    return {"rows": row_count, "columns": column_count} | scores | {"peak GB": peak_gb}


def measure_scaling() -> pd.DataFrame:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor:
        records = executor.map(measure_shape, *zip(*SCALING_SHAPES, strict=True))
        return pd.DataFrame(records).set_index(["rows", "columns"])


BENCHMARKS = {"errors": measure_errors, "autogluon": measure_autogluon, "scaling": measure_scaling}

if __name__ == "__main__":
    if unknown_names := set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"Unknown benchmark {unknown_names.pop()}. Choose from: {', '.join(BENCHMARKS)}.")
    fit_model(draw_lending(0, seed=0).rows[:100])  # imports the libraries
    for benchmark_name in sys.argv[1:] or BENCHMARKS:
        print(BENCHMARKS[benchmark_name]().round(2).to_string(), end="\n\n", flush=True)
