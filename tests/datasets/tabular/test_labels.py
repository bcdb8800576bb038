import pytest

from ted_bench import UserError
from tests.datasets.helpers import CSV, FRAME, assign_cycle, load_table, write_csv


def test_na_like_values_and_leading_zeros_are_class_names(tmp_path):
    frame = assign_cycle("reason", "NA", "None", "007", "7", "10", "")
    dataset = load_table(write_csv(tmp_path, frame.to_csv(index=False)))
    assert dataset.explanation_names == ("007", "7", "10", "NA", "no reason given", "None")


def test_zero_fraction_does_not_create_a_class(tmp_path):
    frame = FRAME.assign(decision=["1", "0", "1.0", "0.0"] * 30, reason=["7", "7.0", "8"] * 40)
    dataset = load_table(write_csv(tmp_path, frame.to_csv(index=False)))
    assert dataset.label_values == {"0": 0, "1": 1}
    assert dataset.explanation_names == ("7", "8")


def test_case_variants_require_letter_case(tmp_path):
    path = write_csv(tmp_path, CSV.replace("approve", "Approve", 3))
    with pytest.raises(UserError, match=r"dataset\.letter_case"):
        load_table(path)
    assert load_table(path, letter_case="merge").label_names == ("approve", "refuse")
