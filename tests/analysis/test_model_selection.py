import numpy as np
import pytest

from ted_bench.core.metrics import AUC, BALANCED_ACCURACY, LOG_LOSS
from tests.analysis.factories import make_paired_runs, make_runs, recommend


def test_accurate_model_without_probabilities_beats_a_dummy():
    svm = make_runs(scores={AUC: None, LOG_LOSS: None}, classifier="svm")
    dummy = make_runs(scores={AUC: 0.5, BALANCED_ACCURACY: 0.5}, classifier="dummy")
    assert recommend(svm + dummy).best.model == "svm"


def test_better_model_with_fewer_seeds_is_recommended():
    runs = make_runs() + make_runs(scores={AUC: 0.95}, classifier="forest", seeds=range(3))
    assert recommend(runs).best.model == "forest"


def test_worse_model_with_fewer_seeds_does_not_restrict_the_seeds():
    runs = make_runs(seeds=range(3)) + make_runs(scores={AUC: 0.95}, classifier="forest")
    recommendation = recommend(runs)
    assert recommendation.best.model == "forest"
    assert len(recommendation.selection.best.held_out_scores) == 6


def test_baseline_wins_if_explanations_cost_auc():
    recommendation = recommend(make_paired_runs({AUC: 0.87}))
    assert not recommendation.best.treatment.ted
    assert recommendation.explanation_cost == pytest.approx(0.03, abs=0.001)


def test_ted_wins_if_explanations_cost_no_auc():
    assert recommend(make_paired_runs({LOG_LOSS: 0.31})).best.treatment.ted


def test_held_out_mean_has_no_selection_bias():
    selected = []
    for noise_seed in range(25):
        options = {"noise": 0.05, "noise_seed": noise_seed}
        runs = make_paired_runs(**options) + make_paired_runs(classifier="forest", **options)
        selected.append(recommend(runs).selection.best)
    assert np.mean([best.compute_mean(AUC) for best in selected]) < 0.905
    assert np.mean([best.arm.compute_mean(AUC) for best in selected]) > 0.912


def test_model_without_probabilities_competes_only_on_shared_seeds():
    svm_scores = {AUC: None, LOG_LOSS: None, BALANCED_ACCURACY: 0.88}
    runs = make_runs(scores=svm_scores, classifier="svm", seeds=range(3))
    runs += make_runs(scores={BALANCED_ACCURACY: 0.9}, seeds=range(3))
    runs += make_runs(scores={BALANCED_ACCURACY: 0.7}, seeds=range(3, 6))
    assert recommend(runs).best.model == "tree"
