import numpy as np
import pandas as pd
import pytest

from tests.datasets.helpers import FRAME, load_table


@pytest.fixture(scope="session")
def clean_dataset():
    return load_table(FRAME)


@pytest.fixture
def mixed_features():
    """Twelve rows, with one column for each dtype that needs a conversion."""
    return pd.DataFrame(
        {
            "size": np.arange(12.0),
            "town": pd.Categorical(["Oslo", "Bern", None] * 4, ["Oslo", "Bern"]),
            "word": ["A", "a", "007"] * 4,
            "flag": [False, True] * 6,
            "count": pd.array([None, *range(11)], dtype="Int64"),
            "grade": pd.Categorical([3, 1] * 6),
            "day": pd.date_range("2024-01-01", periods=12, tz="Europe/Oslo"),
        }
    )
