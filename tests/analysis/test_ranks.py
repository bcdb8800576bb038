import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ted_bench.analysis import ranks
from ted_bench.core.metrics import MetricSubject
from tests.analysis.factories import analyze, make_ranked_runs


def rank_scores(scores):
    return ranks.compute_ranking(pd.DataFrame(scores).rename(columns=str), MetricSubject.LABELS)


def test_permutation_test_matches_friedman_and_nemenyi_on_many_datasets():
    scores = np.random.default_rng(0).normal(size=(40, 4)) + np.array([0, 0, 0.2, 0.6])
    ranking = rank_scores(scores)
    assert ranking.p_value == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue, abs=0.01)
    nemenyi = stats.studentized_range.ppf(0.95, 4, np.inf) * np.sqrt(4 * 5 / (12 * 40))
    assert ranking.critical_difference == pytest.approx(nemenyi, abs=0.04)
    assert ranking.mean_ranks.tolist() == pytest.approx(
        stats.rankdata(-scores, axis=1).mean(axis=0)
    )


def test_three_wins_out_of_three_are_not_significant():
    ranking = rank_scores({"a": [1] * 3, "b": [0] * 3})
    assert ranking.p_value == pytest.approx(2 / 2**3, abs=0.02)
    assert ranking.trailing_methods == []


def test_eight_wins_out_of_eight_are_significant():
    assert rank_scores({"a": [1] * 8, "b": [0] * 8}).trailing_methods == ["b"]


def test_tied_methods_are_merged_and_do_not_inflate_false_positives(monkeypatch):
    monkeypatch.setattr(ranks, "PERMUTATION_COUNT", 399)
    rng = np.random.default_rng(0)
    rankings = [rank_scores(rng.normal(size=(7, 3))[:, [0, 1, 2, 2, 2]]) for _ in range(200)]
    assert list(rankings[0].mean_ranks.index) == ["0", "1", "2 = 3 = 4"]
    assert np.mean([ranking.p_value < 0.05 for ranking in rankings]) <= 0.08


def test_variant_of_a_table_is_not_a_third_dataset():
    variant = make_ranked_runs("b", fingerprint="0" * 16, params={"dataset.drop": "region"})
    assert (
        ranks.rank_methods(analyze(make_ranked_runs("a") + make_ranked_runs("b") + variant)) == {}
    )


def test_label_ranking_includes_the_baseline_and_excludes_hierarchical():
    runs = [run for dataset in "abc" for run in make_ranked_runs(dataset)]
    (ranking,) = ranks.rank_methods(analyze(runs))[MetricSubject.LABELS]
    assert ranking.mean_ranks.to_dict() == {"blend": 1, "marginal": 2, "no TED": 3}
