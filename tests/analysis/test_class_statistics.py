import numpy as np
import pytest

from ted_bench.analysis.class_statistics import (
    build_reason_frame,
    count_confusions,
    find_misclassified_rows,
    load_prediction_frame,
)
from ted_bench.core.metrics import ACCURACY, EXPLANATION_ACCURACY, REASON_ACCURACY
from ted_bench.datasets.builtin import retention
from tests.analysis.factories import compare, fit_unweighted_runs


@pytest.fixture(scope="module")
def arm():
    return compare(fit_unweighted_runs()).arm


def test_error_counts_match_the_logged_accuracy(arm):
    predictions = load_prediction_frame(arm)
    expected = round(6 * 2000 * (1 - arm.compute_mean(ACCURACY)))
    assert find_misclassified_rows(predictions)["times_wrong_label"].sum() == expected
    assert (
        count_confusions(predictions, "label").query("true != predicted")["rows"].sum() == expected
    )


def test_row_numbers_refer_to_the_dataset(arm):
    rows, dataset = find_misclassified_rows(load_prediction_frame(arm)), retention.load()
    assert (np.array(dataset.label_names)[dataset.y[rows["row"] - 1]] == rows["label"]).all()


def test_reason_frame_excludes_the_absence_of_a_reason(arm):
    assert "no rule applies" not in build_reason_frame(arm).index


def test_pooled_reason_recall_matches_the_logged_reason_accuracy(arm):
    reasons = build_reason_frame(arm)
    recall = np.average(reasons["recall"], weights=reasons["test"])
    assert recall == pytest.approx(arm.compute_mean(REASON_ACCURACY), abs=0.002)
    assert recall < 0.6 < 0.8 < arm.compute_mean(EXPLANATION_ACCURACY)
