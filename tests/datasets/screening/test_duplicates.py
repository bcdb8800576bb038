import numpy as np
import pandas as pd
import pytest

from tests.datasets.helpers import load_table
from tests.helpers import make_applications

FRAME = make_applications(800)


def test_duplicates_share_a_code_despite_distinct_ids():
    source_rows = np.random.default_rng(0).permutation(np.r_[np.arange(300), np.arange(100)])
    dataset = load_table(FRAME.iloc[source_rows].assign(row_id=np.arange(400)))
    np.testing.assert_array_equal(dataset.duplicate_groups, pd.factorize(source_rows)[0])


def test_duplicates_are_detected_among_small_integers():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (500, 7))).add_prefix("q")
    frame = frame.assign(decision=FRAME["decision"], reason=FRAME["reason"])
    assert (np.bincount(load_table(pd.concat([frame] * 3)).duplicate_groups) >= 3).all()


@pytest.mark.parametrize(
    ("row_count", "column_count"), [(100, 4), (1_000, 2), (1_000, 10), (10_000, 10)]
)
def test_rows_equal_by_chance_are_not_duplicates(row_count, column_count):
    rng = np.random.default_rng(row_count)
    values = rng.normal(size=(row_count, 1)) + rng.normal(0, 0.6, (row_count, column_count))
    features = pd.DataFrame(values.round().clip(-1, 1)).add_prefix("q")
    assert features.duplicated().any()
    frame = features.assign(decision=rng.integers(0, 2, row_count), reason="any")
    assert load_table(frame).duplicate_groups is None
