"""A small table, and functions that load variants of it."""

from pathlib import Path

import numpy as np
import pandas as pd

from ted_bench.datasets import table
from tests.helpers import make_applications

FRAME = make_applications()
CSV = FRAME.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)


def load_table(source, **options):
    source = str(source) if isinstance(source, Path) else source
    return table.load(source, **({"label": "decision", "explanation": "reason"} | options))


def write_csv(directory, text):
    path = directory / "data.csv"
    path.write_text(text, encoding="utf-8", newline="")
    return path


def assign_cycle(name, *values):
    """Return FRAME with a column that repeats `values`."""
    return FRAME.assign(**{name: np.resize(values, len(FRAME))})


def format_dates(date_format):
    return FRAME.assign(applied=pd.to_datetime(FRAME["applied"]).dt.strftime(date_format))


def assert_datasets_equal(actual, expected):
    """Compare the features by position, and the targets."""
    features = actual.features.set_axis(list(expected.features), axis=1)
    pd.testing.assert_frame_equal(features, expected.features)
    np.testing.assert_array_equal(actual.y, expected.y)
    np.testing.assert_array_equal(actual.e, expected.e)
