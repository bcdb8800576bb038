"""Validation and conversion of the arguments of `Dataset`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ted_bench import UserError
from ted_bench.core.pairs import UNKNOWN
from ted_bench.core.settings import Preprocessing
from ted_bench.datasets.dataset import Dataset
from ted_bench.learning.preprocessing.encoding import TableEncoder

X = pd.DataFrame({"size": np.arange(12.0)})
Y = np.resize([0, 1], 12)
NAMES = ("no", "yes")


def decode_explanations(dataset):
    return [dataset.explanation_names[code] for code in dataset.e]


@pytest.mark.parametrize(
    "e",
    [[0, 1, 2], [1, 2, 3], [1.0, 2.0, 3.0], ["a", "b", "c"], np.array([0, 1, 2], dtype=np.int8)],
)
def test_indices_and_names_encode_to_int64_indices(e):
    dataset = Dataset(X, Y, NAMES, np.tile(e, 4), ("a", "b", "c"))
    assert decode_explanations(dataset) == ["a", "b", "c"] * 4
    assert dataset.e.dtype == np.int64


def test_column_vector_y_is_flattened():
    np.testing.assert_array_equal(Dataset(X, Y.reshape(-1, 1), NAMES).y, Y, strict=True)


def test_int8_codes_do_not_overflow():
    codes = (np.arange(400) % 20).astype(np.int8)
    assert len(np.unique(Dataset(codes[:, None], codes, e=codes).pair_codes)) == 20


def test_array_columns_are_numbered_from_1():
    assert list(Dataset(X.to_numpy(), Y).features) == ["1"]


def test_label_names_are_inferred_from_values():
    dataset = Dataset(X, Y * 10 + 5)
    assert dataset.label_names == ("5", "15")
    assert dataset.label_values == {"5": 5, "15": 15}


def test_explanation_names_are_inferred_from_values():
    dataset = Dataset(X, Y, e=[None, 7] * 6)
    assert decode_explanations(dataset)[:2] == ["no reason given", "7"]
    assert dataset.reason_sets == (("7",), ())
    assert dataset.explanation_values == {"7": 7}


def test_groups_encode_in_order_of_appearance():
    assert Dataset(X, Y, groups=list("aabbccddeeff")).groups[:3].tolist() == [0, 0, 1]


def test_times_encode_as_ranks():
    assert Dataset(X, Y, times=-X["size"]).times[:2].tolist() == [11, 10]


def test_lists_and_sets_encode_as_reason_sets():
    assert Dataset(X, Y, e=[[], ["b", "a"], [], {"a", "b"}] * 3).reason_sets == (("a", "b"), ())


def test_missing_explanation_index_is_unknown():
    assert Dataset(X, Y, NAMES, [np.nan, 0] * 6, ("a",)).e[:2].tolist() == [UNKNOWN, 0]


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"y": Y[:5]}, "features has 12 rows, y has 5 rows"),
        ({"y": None}, "y is a NoneType"),
        ({"y": pd.Series(Y)[::-1]}, r"y\.loc\[features\.index\]"),
        ({"y": Y * 2}, "y has '2'"),
        ({"y": Y - 1}, "y has '-1'"),
        ({"y": Y / 2}, "y has '0.5'"),
        ({"y": [None, "a", "b"] * 4, "label_names": ()}, "y has missing"),
        ({"y": np.ones((12, 2))}, r"y .*\(12, 2\)"),
        ({"y": "decision"}, "y has 8 rows"),
        ({"label_names": ("a", "a")}, "label_names"),
        ({"features": X[["size", "size"]]}, "features .*unique"),
        ({"features": np.arange(12)}, "features .*2-D"),
        ({"groups": np.zeros(12)}, r"dataset\.group"),
        ({"e": Y, "explanation_names": NAMES, "reason_sets": ((),)}, "reason_sets"),
    ],
)
def test_invalid_argument_is_rejected(arguments, pattern):
    with pytest.raises(UserError, match=pattern):
        Dataset(**({"features": X, "y": Y, "label_names": NAMES} | arguments))


def test_missing_category_is_a_separate_level(mixed_features):
    features = Dataset(mixed_features, Y).features[["town"]]
    encoded = TableEncoder(features, Preprocessing()).transform(features)
    np.testing.assert_array_equal(encoded[:3], np.eye(3))


def test_revalidation_is_idempotent_and_zero_copy(mixed_features):
    dataset = Dataset(
        mixed_features.set_axis(range(12, 0, -1)), Y, e=["", "late"] * 6, groups=Y + 5
    )
    copy = replace(dataset, notes=("read",))
    assert copy.fingerprint == dataset.fingerprint
    assert copy.formats == dataset.formats
    assert np.shares_memory(copy.features["size"].to_numpy(), dataset.features["size"].to_numpy())


def test_constructor_does_not_mutate_features(mixed_features):
    original = mixed_features.copy()
    Dataset(mixed_features, Y)
    pd.testing.assert_frame_equal(mixed_features, original)


def test_take_rows_preserves_source_row_numbers():
    subset = Dataset(X, Y).take_rows(np.array([2, 5, 7])).take_rows(np.array([0, 2]))
    assert subset.row_numbers.tolist() == [3, 8]
    assert subset.features["size"].tolist() == [2, 7]


def test_fingerprint_depends_on_dtype_and_category_order():
    dtypes = [
        "int64",
        "float32",
        "category",
        pd.CategoricalDtype([2, 1]),
        pd.CategoricalDtype([1, 2], ordered=True),
        pd.CategoricalDtype([1, 2, 3]),
    ]
    column = pd.Series([1, 2] * 6)
    fingerprints = {Dataset(X.assign(c=column.astype(dtype)), Y).fingerprint for dtype in dtypes}
    assert len(fingerprints) == len(dtypes)
