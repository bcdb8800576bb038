import math
from dataclasses import replace

import pytest

from ted_bench.analysis.comparisons import rank_seed
from ted_bench.analysis.stats.paired_tests import Remark
from ted_bench.core.metrics import (
    ACCURACY,
    ACCURACY_MATCHED,
    ACCURACY_RESIDUAL,
    ACCURACY_SHIFT,
    AUC,
    BALANCED_ACCURACY,
    LOG_LOSS,
    CustomMetric,
)
from ted_bench.core.predictions import Predictions
from tests.analysis.factories import (
    compare,
    fit_balanced_runs,
    make_paired_runs,
)


def test_shared_label_model_is_equivalent_without_a_test():
    effect = compare(make_paired_runs(settings={"method": "hierarchical"}, noise=0)).headline
    assert not effect.is_tested
    assert effect.mean == 0
    assert effect.remark == Remark.SAME_MODEL


def test_equal_scores_are_equivalent():
    effect = compare(make_paired_runs()).headline
    assert effect.verdict == "equivalent"
    assert effect.remark is None


@pytest.mark.parametrize(
    ("ted_scores", "metric", "remark"),
    [
        ({LOG_LOSS: 0.03}, AUC, Remark.LOG_LOSS_DIFFERS),
        ({ACCURACY: 0.795}, AUC, Remark.ACCURACY_DIFFERS),
        ({"recall/Yes": 0.75, "recall/No": 0.85}, BALANCED_ACCURACY, Remark.RECALL_FALLS),
    ],
)
def test_change_in_another_metric_revokes_equivalence(ted_scores, metric, remark):
    effect = compare(make_paired_runs(ted_scores)).effects[metric]
    assert effect.verdict == "inconclusive"
    assert effect.remark == remark


@pytest.mark.parametrize(("auc", "expected"), [(0.99, LOG_LOSS), (0.9, AUC)])
def test_log_loss_is_the_gain_metric_only_if_auc_is_saturated(auc, expected):
    runs = make_paired_runs({AUC: auc + 0.001, LOG_LOSS: 0.1}, {AUC: auc})
    assert compare(runs).gain_metric == expected


@pytest.mark.parametrize(
    ("rest", "residual", "expected"),
    [(0, -0.1, 0.75), (-0.3, -0.1, 0.25), (0.05, 0.05, 1), (0, -0.5, 0), (0, None, None)],
)
def test_threshold_share_is_what_both_directions_agree_on(rest, residual, expected):
    ted = {ACCURACY: 0.4, ACCURACY_SHIFT: -0.4 - rest, ACCURACY_MATCHED: rest}
    baseline = dict.fromkeys([ACCURACY_SHIFT, ACCURACY_MATCHED, ACCURACY_RESIDUAL], 0)
    runs = make_paired_runs(ted | {ACCURACY_RESIDUAL: residual}, baseline, noise=0)
    assert compare(runs).compute_threshold_share(ACCURACY) == pytest.approx(expected)


def test_residual_of_the_balanced_tree_equals_that_of_a_direct_computation():
    comparison = compare(fit_balanced_runs())
    ted, baseline = (arm.load_predictions(0) for arm in (comparison.arm, comparison.reference))
    odds, count = ted.scores[:, 1], baseline.predicted_y.sum()
    threshold = sorted(odds)[-count]
    tie_share = (count - (odds > threshold).sum()) / (odds == threshold).sum()
    positive = (odds > threshold) + tie_share * (odds == threshold)
    expected = 1 - abs(positive - ted.y).mean() - (baseline.predicted_y == baseline.y).mean()
    assert comparison.compute_differences(ACCURACY_RESIDUAL)[0] == pytest.approx(expected)
    assert comparison.effects[ACCURACY_RESIDUAL].verdict == "hurts"
    assert comparison.effects[ACCURACY_MATCHED].mean == pytest.approx(0, abs=0.005)


def test_ted_without_scores_has_no_residual():
    runs = []
    for run in fit_balanced_runs():
        stored = replace(Predictions.from_bytes(run.predictions), scores=None).to_bytes()
        runs.append(replace(run, predictions=stored) if run.cell.treatment.ted else run)
    effects = compare(runs).effects
    assert ACCURACY_SHIFT in effects
    assert ACCURACY_RESIDUAL not in effects


@pytest.mark.parametrize(("value", "win_share"), [(math.inf, 4 / 6), (math.nan, 0)])
def test_seeds_with_a_non_finite_custom_metric_are_counted_and_prevent_a_test(value, win_share):
    runs = [
        replace(run, custom_metrics=(CustomMetric("odds", "1"),))
        for run in make_paired_runs({"odds": 5}, {"odds": 9})
    ]
    runs[:4] = [replace(run, metrics={**run.metrics, "odds": value}) for run in runs[:4]]
    effect = compare(runs).effects["odds"]
    assert (effect.seed_count, effect.win_share) == (6, win_share)
    assert (effect.verdict, effect.remark) == ("inconclusive", Remark.NOT_FINITE)


def test_rank_seed_returns_both_tail_shares():
    first_run, *runs = make_paired_runs(seeds=range(20))
    outlier = replace(first_run, metrics={**first_run.metrics, ACCURACY: 0.9})
    (rank,) = rank_seed([compare([outlier, *runs])], 0)
    assert (rank.upper_tail, rank.lower_tail) == (1 / 20, 1)


def test_rank_seed_requires_twenty_seeds():
    assert list(rank_seed([compare(make_paired_runs(seeds=range(19)))], 0)) == []
