"""Compare `fit` and `predict` on text with a baseline pipeline of TF-IDF and logistic regression.

    python benchmarks/text.py [--rows 5000 200000]

Each side is a whole process that reads a CSV file of generated texts. The baseline makes the
same fits as `fit`: a model of the labels and one of the YE classes, on one fold of at most 20,000
rows and then on all rows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_union

VOCABULARY_SIZE, REASON_COUNT, KEYWORDS_PER_REASON = 30_000, 4, 200
MAX_TIME_RATIO, MAX_MEMORY_MB, MAX_AUC_LOSS = 2, 2_048, 0.01
BASELINE, TED_BENCH = [sys.executable, __file__, "--baseline"], [sys.executable, "-m", "ted_bench"]
COMMANDS = {
    ("baseline", "fit"): [*BASELINE, "fit"],
    ("baseline", "predict"): [*BASELINE, "predict"],
    ("ted-bench", "fit"): [
        *TED_BENCH,
        "fit",
        "train.csv",
        "--label",
        "y",
        "--explanation",
        "e",
        "--out",
        "model",
    ],
    ("ted-bench", "predict"): [
        *TED_BENCH,
        "predict",
        "model",
        "test.csv",
        "--out",
        "ted-bench.csv",
    ],
}


def generate_texts(row_count: int, seed: int) -> pd.DataFrame:
    """Draw 15 words by Zipf's law. Four in five rows with a reason have one of its keywords."""
    rng = np.random.default_rng(0)
    letters = list("abcdefghiklmnoprstuvw")
    words = np.array(
        ["".join(rng.choice(letters, rng.integers(3, 9))) for _ in range(VOCABULARY_SIZE)], object
    )
    rng, frequencies = np.random.default_rng(seed), 1 / np.arange(1, VOCABULARY_SIZE + 1)
    codes = rng.choice(VOCABULARY_SIZE, (row_count, 15), p=frequencies / frequencies.sum())
    reasons = rng.integers(-2 * REASON_COUNT, REASON_COUNT, row_count)
    keywords = (
        5_000 + reasons * KEYWORDS_PER_REASON + rng.integers(KEYWORDS_PER_REASON, size=row_count)
    )
    rows = np.flatnonzero((reasons >= 0) & (rng.random(row_count) < 0.8))
    codes[rows, rng.integers(15, size=len(rows))] = keywords[rows]
    return pd.DataFrame(
        {
            "text": [" ".join(row) for row in words[codes]],
            "y": np.where(reasons < 0, "keep", "remove"),
            "e": [f"rule {reason}" if reason >= 0 else "none" for reason in reasons],
        }
    )


def fit_baseline(table: pd.DataFrame) -> tuple:
    options = {"min_df": 2, "sublinear_tf": True}
    vectorizer = make_union(
        TfidfVectorizer(ngram_range=(1, 2), **options),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), **options),
    )
    X = vectorizer.fit_transform(table["text"])
    return vectorizer, *(LogisticRegression(C=4, max_iter=1_000).fit(X, table[c]) for c in "ye")


def predict_baseline(model: tuple, table: pd.DataFrame) -> pd.DataFrame:
    vectorizer, label_model, reason_model = model
    X = vectorizer.transform(table["text"])
    proba = label_model.predict_proba(X)[:, 1]
    return pd.DataFrame({"probability/remove": proba, "reason_1": reason_model.predict(X)})


def run_baseline(step: str) -> None:
    if step == "fit":
        table = pd.read_csv("train.csv")
        fold_size = min(len(table), 20_000) // 5
        predict_baseline(fit_baseline(table[fold_size : 5 * fold_size]), table[:fold_size])
        joblib.dump(fit_baseline(table), "baseline.joblib")
    else:
        predict_baseline(joblib.load("baseline.joblib"), pd.read_csv("test.csv")).to_csv(
            "baseline.csv"
        )


def measure_process(command: list[str], directory: Path) -> tuple[float, float]:
    """Return its CPU seconds and its peak resident megabytes."""
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1_024


def compare_pipelines(row_count: int, directory: Path) -> bool:
    """Print the measurements, and return whether they are within the bounds."""
    generate_texts(row_count, 1).to_csv(directory / "train.csv", index=False)
    test = generate_texts(row_count, 2)
    test[["text"]].to_csv(directory / "test.csv", index=False)
    seconds, megabytes, aucs = {}, {}, {}
    for key, command in COMMANDS.items():
        seconds[key], megabytes[key] = measure_process(command, directory)
        print(
            f"{row_count:,} texts, {' '.join(key)}: {seconds[key]:.1f} s, {megabytes[key]:,.0f} MB",
            flush=True,
        )
    for side in ("baseline", "ted-bench"):
        proba = pd.read_csv(directory / f"{side}.csv")["probability/remove"]
        aucs[side] = roc_auc_score(test["y"] == "remove", proba)
        print(f"{row_count:,} texts, {side}: AUC {100 * aucs[side]:.1f}")
    return aucs["ted-bench"] >= aucs["baseline"] - MAX_AUC_LOSS and all(
        seconds["ted-bench", step] <= MAX_TIME_RATIO * seconds["baseline", step]
        and megabytes["ted-bench", step] <= MAX_MEMORY_MB
        for step in ("fit", "predict")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000, 200_000])
    parser.add_argument("--baseline", choices=["fit", "predict"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.baseline:
        return run_baseline(arguments.baseline)
    with tempfile.TemporaryDirectory() as directory:
        results = [compare_pipelines(count, Path(directory)) for count in arguments.rows]
    sys.exit(0 if all(results) else "A measurement is outside its bound.")


if __name__ == "__main__":
    main()
