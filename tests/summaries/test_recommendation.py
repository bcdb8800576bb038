import pytest

from ted_bench.core.metrics import AUC, REASON_ACCURACY, REASON_MAJORITY
from ted_bench.summaries import recommendation
from tests.analysis.factories import compare, make_paired_runs, recommend


@pytest.mark.parametrize(("auc", "sentence_count"), [(0.51, 2), (0.6, 1)])
def test_near_chance_auc_adds_a_warning(auc, sentence_count):
    result = recommend(make_paired_runs({AUC: auc}, {AUC: auc}))
    assert len(list(recommendation.describe_recommendation(result))) == sentence_count


def test_explanation_cost_is_stated_if_the_baseline_wins():
    *_, sentence = recommendation.describe_recommendation(recommend(make_paired_runs({AUC: 0.87})))
    assert "3.0" in sentence.split()


@pytest.mark.parametrize(("accuracy", "has_warning"), [(0.37, True), (0.6, False)])
def test_reason_accuracy_below_the_majority_baseline_adds_a_warning(accuracy, has_warning):
    arm = compare(make_paired_runs({REASON_ACCURACY: accuracy, REASON_MAJORITY: 0.52})).arm
    (sentence,) = recommendation.describe_reason_accuracy(arm)
    assert "52%" in sentence
    assert sentence.endswith("52%.") != has_warning


def test_label_that_is_never_predicted_has_no_precision():
    arm = compare(make_paired_runs({"precision/No": 0.75}, noise=0)).arm
    scores = recommendation.compute_label_scores(arm)
    assert scores["No"] == pytest.approx((0.8, 0.75))
    assert scores["Yes"].precision is None
