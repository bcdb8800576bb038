"""Measure how often `fit --recall` holds on new rows, on simulated tables.

python benchmarks/recall_floor.py classifier=logistic --positives 15 40 200 --fits 100
"""

import argparse
import json

import numpy as np
import pandas as pd

import ted_bench

POSITIVE_RATE = 0.1
TEST_ROW_COUNT = 20_000


def make_table(positive_count: int, negative_count: int, seed: int) -> pd.DataFrame:
    """A fraud shifts one of two features, its reason, by 2 standard deviations. Two are noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(positive_count + negative_count, 4))
    shifted = rng.integers(2, size=positive_count)
    X[np.arange(positive_count), shifted] += 2
    table = pd.DataFrame(X, columns=list("abcd")).assign(decision="ok", reason="")
    table.loc[: positive_count - 1, "decision"] = "fraud"
    table.loc[: positive_count - 1, "reason"] = np.array(["amount", "velocity"])[shifted]
    return table.sample(frac=1, random_state=seed, ignore_index=True)


def measure_fit(positive_count: int, recall: float, settings: list[str], seed: int) -> pd.Series:
    negative_count = round(positive_count * (1 - POSITIVE_RATE) / POSITIVE_RATE)
    model = ted_bench.fit(
        make_table(positive_count, negative_count, seed),
        *settings,
        label="decision",
        explanation="reason",
        recall={"fraud": recall},
        progress=False,
    )
    new_rows = make_table(TEST_ROW_COUNT, 0, seed + 1_000_000)
    actual = (model.predict(new_rows, reasons=0)["label"] == "fraud").mean()
    stated = min(recall, json.loads(model.files["model.json"])["recall"]["supported"])
    return pd.Series(
        {
            "floor_holds": actual >= stated,
            "request_is_supported": stated == recall,
            "stated_floor": stated,
            "recall": actual,
        },
        dtype=float,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", help="of fit, such as classifier=logistic")
    parser.add_argument("--positives", type=int, nargs="+", default=[15, 40, 200])
    parser.add_argument("--recall", type=float, default=0.9)
    parser.add_argument("--fits", type=int, default=100)
    options = parser.parse_args()
    for count in options.positives:
        seeds = range(options.fits)
        fits = pd.DataFrame(
            [measure_fit(count, options.recall, options.settings, s) for s in seeds]
        )
        print(f"{count} rows of the label, mean of {options.fits} fits:", end=" ")
        print(fits.mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
