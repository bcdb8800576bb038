import pytest

from ted_bench.analysis.threshold_curves import compute_threshold_curves
from tests.analysis.factories import analyze, fit_balanced_runs, get_dataset_id


@pytest.fixture(scope="module")
def curves():
    analysis = analyze(fit_balanced_runs())
    return compute_threshold_curves(analysis, get_dataset_id(analysis))[0]


def test_operating_points_match_the_logged_recall(curves):
    ted, baseline, key = (
        curves.comparison.arm,
        curves.comparison.reference,
        f"recall/{curves.label}",
    )
    assert curves.ted_point.recall == pytest.approx(ted.compute_mean(key), abs=0.01)
    assert curves.baseline_point.recall == pytest.approx(baseline.compute_mean(key), abs=0.01)


def test_matched_baseline_reaches_the_recall_of_ted(curves):
    assert curves.matched_point.recall == pytest.approx(curves.ted_point.recall, abs=0.02)


def test_curve_ends_with_every_row_predicted_positive(curves):
    assert curves.baseline_curve.recall[-1] == curves.baseline_curve.false_alarms[-1] == 1
