import numpy as np
import pytest
from scipy import stats

from ted_bench.analysis.stats.influences import RowVariance
from ted_bench.analysis.stats.paired_tests import (
    Remark,
    adjust_holm,
    assign_verdicts,
    estimate_effect,
)
from ted_bench.core.histogram import SplitDesign
from ted_bench.core.metrics import ACCURACY, LOG_LOSS, METRICS

DESIGN = SplitDesign(0.25)


def make_effect(mean, sd, seed_count, design=DESIGN, metric=ACCURACY, row_variance=None):
    """Return an effect with exactly this `mean` and `sd`, in points."""
    differences = (mean + sd * stats.zscore(np.arange(seed_count), ddof=1)) / 100
    return estimate_effect(differences, [design] * seed_count, METRICS[metric], row_variance)


@pytest.mark.parametrize("seed", range(5))
def test_t_tests_match_scipy(seed):
    differences = np.random.default_rng(seed).normal(0.01, 0.02, 12)
    effect = estimate_effect(differences, [DESIGN] * 12, METRICS[ACCURACY])
    expected, uncorrected = stats.ttest_1samp(differences, 0), effect.uncorrected
    assert uncorrected.p_value == pytest.approx(expected.pvalue)
    assert (uncorrected.low, uncorrected.high) == pytest.approx(expected.confidence_interval())
    corrected_statistic = abs(expected.statistic) / np.sqrt(1 + 12 * 0.25)
    assert effect.corrected.p_value == pytest.approx(2 * stats.t.sf(corrected_statistic, 11))


def test_uncorrected_test_is_never_weaker_than_the_corrected_one():
    effect = make_effect(3, 2, 4, row_variance=RowVariance(0.013**2, 999))
    assert effect.uncorrected.p_value <= effect.corrected.p_value < stats.t.sf(3, 3) * 2


def test_adjust_holm_returns_p_values_and_levels_in_input_order():
    p_values, alphas = adjust_holm([0.04, 0.01, 0.03, 0.5])
    assert p_values == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert alphas == pytest.approx([0.05 / 3, 0.05 / 4, 0.05 / 3, 0.05 / 3])


@pytest.mark.parametrize(
    ("effect", "verdict"),
    [
        (make_effect(-3.78, 1.23, 60), "hurts"),
        (make_effect(3, 1, 20), "helps"),
        (make_effect(-3, 1, 20, metric=LOG_LOSS), "helps"),
        (make_effect(0.05, 0.3, 30), "equivalent"),
    ],
)
def test_conclusive_verdict_has_no_remark(effect, verdict):
    assign_verdicts([effect])
    assert effect.verdict == verdict
    assert effect.remark is None


@pytest.mark.parametrize(
    ("effect", "remark"),
    [
        (make_effect(2, 1.5, 4), Remark.NEEDS_MORE_SEEDS),
        (make_effect(0.5, 1.2, 12), Remark.HAS_ENOUGH_SEEDS),
        (make_effect(30, 0.1, 2), Remark.TOO_FEW_SEEDS),
        (make_effect(2, 0, 50), Remark.ZERO_VARIANCE),
        (make_effect(30, 1, 50, SplitDesign(0.25, group_count=5)), Remark.TOO_FEW_GROUPS),
        (make_effect(30, 1, 50, SplitDesign(0.25, test_block_index=0)), Remark.TOO_FEW_SPLITS),
    ],
)
def test_inconclusive_verdict_has_a_remark(effect, remark):
    assign_verdicts([effect])
    assert effect.verdict == "inconclusive"
    assert effect.remark == remark


def test_seeds_needed_is_the_first_count_with_a_mean_within_the_margin():
    effect = make_effect(1, 4, 5, SplitDesign(0.0))
    assign_verdicts([effect])
    enough, too_few = (
        make_effect(0, 4, count, SplitDesign(0.0)).corrected.high
        for count in (effect.seeds_needed, effect.seeds_needed - 1)
    )
    assert enough <= 0.01 < too_few


@pytest.mark.parametrize(
    "effect",
    [
        make_effect(-22.43, 19.54, 300, SplitDesign(0.5)),
        make_effect(3, 1, 10, row_variance=RowVariance(0.05**2, 999)),
    ],
    ids=["overlapping_splits", "high_row_variance"],
)
def test_uncorrected_significance_is_not_a_verdict(effect):
    assign_verdicts([effect])
    assert effect.uncorrected.p_adjusted < 0.05
    assert effect.verdict == "inconclusive"
    assert effect.remark == Remark.NEEDS_MORE_ROWS


@pytest.mark.parametrize("seed", range(20))
def test_adjusted_interval_agrees_with_the_verdict(seed):
    rng = np.random.default_rng(seed)
    scales = 10 ** rng.uniform(-0.5, 1.6, 12)
    family = [make_effect(rng.normal(0, scale), scale / 2, rng.integers(3, 12)) for scale in scales]
    assign_verdicts(family)
    for effect in family:
        assert -1 <= effect.corrected.low < effect.corrected.high <= 1
        assert (effect.verdict == "helps") == (effect.corrected.low > 0)
        assert (effect.verdict == "hurts") == (effect.corrected.high < 0)
