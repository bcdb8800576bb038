import pytest

from ted_bench.analysis.findings import FindingKind, classify_comparison
from ted_bench.core.metrics import ACCURACY, AUC, LOG_LOSS
from tests.analysis.factories import analyze, make_paired_runs, make_runs


def classify(runs):
    analysis = analyze(runs)
    return classify_comparison(analysis, next(iter(analysis.ted_comparisons.values())))


@pytest.mark.parametrize(
    ("ted_scores", "expected"),
    [
        ({AUC: 0.95}, FindingKind.GAIN),
        ({AUC: 0.901}, FindingKind.SMALL_GAIN),
        ({}, FindingKind.EQUIVALENT),
        ({AUC: 0.899}, FindingKind.SMALL_LOSS),
        ({AUC: 0.85}, FindingKind.LOSS),
        ({ACCURACY: 0.664}, FindingKind.ACCURACY_LOSS),
    ],
)
def test_finding_depends_on_the_sign_and_the_margin(ted_scores, expected):
    assert classify(make_paired_runs(ted_scores)).kind == expected


@pytest.mark.parametrize(
    ("log_loss", "expected"), [(0.1, FindingKind.PROBABILITY_GAIN), (0.299, FindingKind.SMALL_GAIN)]
)
def test_small_gain_in_a_saturated_auc_is_judged_by_the_log_loss(log_loss, expected):
    runs = make_paired_runs({AUC: 0.991, LOG_LOSS: log_loss}, {AUC: 0.99})
    assert classify(runs).kind == expected


@pytest.mark.parametrize(
    ("pooled_auc", "expected", "credited_gain"),
    [
        (None, FindingKind.UNCONTROLLED_GAIN, 0.05),
        (0.95, FindingKind.METHOD_GAIN, 0.05),
        (0.947, FindingKind.SMALL_GAIN, 0.003),
        (0.93, FindingKind.GAIN, 0.02),
    ],
)
def test_custom_method_is_credited_only_beyond_its_pooled_control(
    pooled_auc, expected, credited_gain
):
    runs = make_paired_runs({AUC: 0.95}, settings={"method": "bagged"})
    if pooled_auc:
        runs += make_runs({"method": "bagged", "explanations.pool": True}, {AUC: pooled_auc})
    finding = classify(runs)
    assert finding.kind == expected
    assert finding.evidence.headline.mean == pytest.approx(credited_gain, abs=5e-4)


@pytest.mark.parametrize(
    ("weight_share", "expected"), [(0.96, FindingKind.BALANCING_LOSS), (0.5, FindingKind.LOSS)]
)
def test_balancing_inside_the_classifier_is_found_from_the_logged_weights(weight_share, expected):
    ted = make_runs({}, {AUC: 0.7}, weight_share=weight_share)
    assert classify(ted + make_runs({"ted": False}, weight_share=0.5)).kind == expected
