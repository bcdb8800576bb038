import numpy as np
import pandas as pd
import pytest

from ted_bench.core.settings import Preprocessing
from ted_bench.learning.preprocessing.encoding import TableEncoder

UNIQUE_TOWNS = pd.DataFrame({"town": pd.Categorical([f"t{index}" for index in range(200)])})


def test_only_frequent_levels_of_high_cardinality_column_get_indicators():
    towns = ["big"] * 50 + ["small"] * 5 + [f"t{index}" for index in range(100)] * 4
    train = pd.DataFrame({"town": towns, "shop": ["a"] * 454 + ["b"]}).astype("category")
    expected = ["town is big", "town is small", "town rarity", "shop is a", "shop is b"]
    assert TableEncoder(train, Preprocessing()).feature_names == expected


def test_rare_levels_have_distinct_encodings():
    X = TableEncoder(UNIQUE_TOWNS, Preprocessing()).transform(UNIQUE_TOWNS)
    assert len(np.unique(X, axis=0)) == 200


def test_unseen_level_sets_no_indicator():
    encoder = TableEncoder(UNIQUE_TOWNS, Preprocessing())
    assert encoder.transform(pd.DataFrame({"town": pd.Categorical(["new"])}))[0, :-1].sum() == 0


@pytest.mark.parametrize("constant", [0.0, 0.1, 19.99, -1e6 / 3])
def test_constant_column_is_not_scaled_by_rounding_error(constant):
    encoder = TableEncoder(pd.DataFrame({"fee": [constant] * 1000}), Preprocessing(scale=True))
    X = encoder.transform(pd.DataFrame({"fee": [constant, constant + 1]}))
    assert X.ravel() == pytest.approx([0, 1], abs=1e-6)


def test_imputed_number_without_an_indicator_is_restored_as_missing():
    train = pd.DataFrame({"indicated": [1, np.nan], "complete": [2.0, 4.0]})
    encoder = TableEncoder(train, Preprocessing(scale=False))
    row = {"indicated": np.array([np.nan]), "complete": np.array([np.nan])}
    X = encoder.transform(row)
    np.testing.assert_array_equal(encoder.restore_missing_values(X, row), [[1, 1, np.nan]])
    np.testing.assert_array_equal(X, [[1, 1, 3]])
