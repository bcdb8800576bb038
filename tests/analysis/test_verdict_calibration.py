"""Small samples of benchmarks/verdicts.py."""

import pytest
import verdicts

from tests.helpers import get_data_file


@pytest.mark.parametrize(
    ("design", "model"),
    [("5 folds, twice", "logistic"), ("20 groups", "tree"), ("forward, 10 folds", "tree")],
)
def test_false_positives_are_rare(design, model):
    tested_count, false_count = verdicts.count_false_positives(design, model, range(12))
    assert tested_count == 12
    assert false_count <= 1


@pytest.mark.parametrize("design", ["2 groups", "3 groups", "5 groups"])
def test_few_groups_are_not_tested(design):
    assert verdicts.count_false_positives(design, "tree", range(1)) == (0, 0)


def test_gain_on_1500_ai4i_rows_is_detected():
    path = get_data_file("ai4i2020.csv")
    detected_count, _ = verdicts.count_detected_gains(path, "dataset.folds=5", range(4))
    assert detected_count == 4
