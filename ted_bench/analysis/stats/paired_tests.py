"""Paired t-tests over splits with their variance estimates, Holm's adjustment, and verdicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto

import numpy as np
from scipy import special

from ted_bench.analysis.seed_count import count_seeds_needed
from ted_bench.analysis.stats.influences import RowVariance
from ted_bench.core import metrics
from ted_bench.core.histogram import SplitDesign

ALPHA = 0.05
DEFAULT_MARGIN = 0.01
MIN_SPLITS = 3
MIN_GROUPS = 10
# A test row of one split is a training row of the others, which can inflate its contribution to
# the variance by this factor.
ROW_REUSE_INFLATION = 1.6
TIE_TOLERANCE = 1e-12  # Differences of equal accuracies carry rounding error.


class Verdict(StrEnum):
    HELPS = "helps"
    HURTS = "hurts"
    EQUIVALENT = "equivalent"
    INCONCLUSIVE = "inconclusive"

    @property
    def is_difference(self) -> bool:
        return self in (Verdict.HELPS, Verdict.HURTS)


class Remark(Enum):
    """The reason that an effect is untested or inconclusive."""

    SAME_MODEL = auto()
    TOO_FEW_SEEDS = auto()
    TOO_FEW_SPLITS = auto()
    TOO_FEW_GROUPS = auto()
    ZERO_VARIANCE = auto()
    NOT_FINITE = auto()
    NEEDS_MORE_SEEDS = auto()
    HAS_ENOUGH_SEEDS = auto()
    NEEDS_MORE_ROWS = auto()
    # The effect is within the margin, but another metric changes significantly.
    ACCURACY_DIFFERS = auto()
    LOG_LOSS_DIFFERS = auto()
    RECALL_FALLS = auto()


@dataclass
class TTest:
    """A confidence interval and a p-value. The defaults represent the absence of evidence."""

    low: float
    high: float
    p_value: float = 1.0
    standard_error: float = math.inf
    degrees_of_freedom: float = 1.0
    p_adjusted: float = 1.0
    confidence_level: float = 1 - ALPHA

    @classmethod
    def from_mean(cls, mean: float, standard_error: float, degrees_of_freedom: float) -> "TTest":
        p_value = float(2 * special.stdtr(degrees_of_freedom, -abs(mean) / standard_error))
        test = cls(mean, mean, p_value, standard_error, degrees_of_freedom)
        half_width = test.compute_half_width(ALPHA)
        return replace(test, low=mean - half_width, high=mean + half_width)

    def compute_half_width(self, alpha: float) -> float:
        return float(special.stdtrit(self.degrees_of_freedom, 1 - alpha / 2)) * self.standard_error


@dataclass
class Effect:
    """The paired differences of one metric."""

    definition: metrics.MetricDefinition
    seed_count: int
    mean: float
    standard_deviation: float
    win_share: float  # Fraction of the seeds, like `tie_share`.
    tie_share: float
    corrected: TTest  # Generalizes to new data from the same source.
    uncorrected: TTest  # Treats the splits as independent, so it holds only for these rows.
    min_standard_error: float = math.inf  # Limit of the corrected one as seeds are added.
    is_tested: bool = False
    verdict: Verdict = Verdict.INCONCLUSIVE
    remark: Remark | None = None
    exceeds_margin: bool = False  # The verdict is a difference, and the mean reaches the margin.
    seeds_needed: int | None = None  # For a mean within the margin; set with NEEDS_MORE_SEEDS.

    @property
    def is_improvement(self) -> bool:
        return (self.mean > 0) == self.definition.higher_is_better

    @property
    def is_nominally_significant(self) -> bool:
        """Whether the effect is significant before Holm's adjustment, or a nonzero constant."""
        if self.remark == Remark.ZERO_VARIANCE:
            return self.tie_share < 1
        return self.corrected.p_value < ALPHA


def estimate_effect(
    differences: np.ndarray,
    designs: Sequence[SplitDesign],
    definition: metrics.MetricDefinition,
    row_variance: RowVariance | None = None,
    *,
    is_same_model: bool = False,
) -> Effect:
    """Test one difference per seed. `assign_verdicts` then sets the verdict of a tested effect."""
    design, by_split = designs[0], _average_by_split(differences, designs)
    with np.errstate(invalid="ignore"):  # Infinite differences give NaN.
        mean, deviation = by_split.mean(), by_split.std(ddof=1) if len(by_split) > 1 else 0.0
    improvements = differences if definition.higher_is_better else -differences
    effect = Effect(
        definition,
        seed_count=len(differences),
        mean=float(mean),
        standard_deviation=float(deviation),
        win_share=float((improvements > TIE_TOLERANCE).mean()),
        tie_share=float((np.abs(improvements) <= TIE_TOLERANCE).mean()),
        corrected=TTest(-definition.value_range, definition.value_range),
        uncorrected=TTest(-definition.value_range, definition.value_range),
    )
    # Additional seeds add no groups and no disjoint blocks.
    unit_count = min(filter(None, (len(by_split), design.group_count, design.block_count)))
    if is_same_model and effect.tie_share == 1:
        effect.corrected = effect.uncorrected = TTest(0, 0)
        effect.verdict, effect.remark = Verdict.EQUIVALENT, Remark.SAME_MODEL
    elif not math.isfinite(mean):
        effect.remark = Remark.NOT_FINITE
    elif design.group_count is not None and design.group_count < MIN_GROUPS:
        effect.remark = Remark.TOO_FEW_GROUPS
    elif unit_count < MIN_SPLITS:
        effect.remark = Remark.TOO_FEW_SEEDS if len(designs) < MIN_SPLITS else Remark.TOO_FEW_SPLITS
    elif effect.standard_deviation <= TIE_TOLERANCE:
        effect.remark = Remark.ZERO_VARIANCE
    else:
        _run_t_tests(effect, designs, len(by_split), unit_count - 1, row_variance)
    return effect


def _average_by_split(differences: np.ndarray, designs: Sequence[SplitDesign]) -> np.ndarray:
    if designs[0].test_block_index is None:
        return differences
    _, split = np.unique([design.test_block_index or 0 for design in designs], return_inverse=True)
    return np.bincount(split, differences) / np.bincount(split)


def _run_t_tests(
    effect: Effect,
    designs: Sequence[SplitDesign],
    split_count: int,
    degrees_of_freedom: int,
    rows: RowVariance | None,
) -> None:
    variance = effect.standard_deviation**2
    test_ratio = float(np.mean([design.test_ratio for design in designs]))

    def estimate_standard_error(count: float) -> tuple[float, float]:
        """Return the corrected standard error over `count` splits, and its degrees of freedom.

        Splits share rows, so Nadeau and Bengio add `test_ratio` times the variance of one split.
        The test rows estimate that term far more precisely than a few splits do, unless the splits
        vary much more than the rows explain. Satterthwaite's formula combines the two estimates.
        For freshly drawn samples `test_ratio` is 0, which gives the plain t-test.
        """
        if rows is None:
            return math.sqrt(variance * (1 / count + test_ratio)), degrees_of_freedom
        split_term = variance / count + test_ratio * max(0.0, variance - 2 * rows.variance)
        min_total = ROW_REUSE_INFLATION * rows.variance * test_ratio / (1 + test_ratio)
        row_term = max(test_ratio * rows.variance, min_total - split_term)
        denominator = split_term**2 / degrees_of_freedom + row_term**2 / rows.degrees_of_freedom
        return math.sqrt(split_term + row_term), (split_term + row_term) ** 2 / denominator

    effect.is_tested = True
    effect.corrected = TTest.from_mean(effect.mean, *estimate_standard_error(split_count))
    effect.uncorrected = TTest.from_mean(
        effect.mean, effect.standard_deviation / math.sqrt(split_count), split_count - 1
    )
    # On few splits the corrected test can be stronger, and it holds for these rows too.
    if effect.corrected.p_value < effect.uncorrected.p_value:
        effect.uncorrected = replace(effect.corrected)
    # Once every block or held-out class has been tested, additional seeds only repeat them.
    is_exhausted = designs[0].test_block_index is not None and (
        effect.seed_count > split_count or split_count == designs[0].block_count
    )
    effect.min_standard_error, _ = estimate_standard_error(
        split_count if is_exhausted else math.inf
    )


def adjust_holm(p_values: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Return the adjusted p-values, and the significance level applied to each test."""
    order = np.argsort(p_values)
    remaining = np.arange(len(order), 0, -1)
    adjusted = np.minimum(1, np.maximum.accumulate(np.asarray(p_values)[order] * remaining))
    # All retained hypotheses share the level of the first one.
    alphas = ALPHA / np.maximum(remaining, (adjusted >= ALPHA).sum())
    return adjusted[np.argsort(order)], alphas[np.argsort(order)]


def assign_verdicts(family: Sequence[Effect], margin: float = DEFAULT_MARGIN) -> None:
    """Set the verdicts of one Holm family, and widen each interval to agree with its p-value."""
    effects = [effect for effect in family if effect.is_tested]
    _adjust_tests(effects, [effect.corrected for effect in effects])
    _adjust_tests(effects, [effect.uncorrected for effect in effects])
    for effect in effects:
        if effect.corrected.p_adjusted < ALPHA:
            effect.verdict = Verdict.HELPS if effect.is_improvement else Verdict.HURTS
            effect.exceeds_margin = abs(effect.mean) >= margin
        elif -margin <= effect.corrected.low and effect.corrected.high <= margin:
            effect.verdict = Verdict.EQUIVALENT
        else:
            _diagnose_inconclusive(effect, margin)


def _adjust_tests(effects: Sequence[Effect], tests: Sequence[TTest]) -> None:
    p_values, alphas = adjust_holm([test.p_value for test in tests])
    for effect, test, p_value, alpha in zip(effects, tests, p_values, alphas, strict=True):
        half_width = test.compute_half_width(alpha)
        test.low = max(-effect.definition.value_range, effect.mean - half_width)
        test.high = min(effect.definition.value_range, effect.mean + half_width)
        test.p_adjusted, test.confidence_level = float(p_value), float(1 - alpha)


def _diagnose_inconclusive(effect: Effect, margin: float) -> None:
    """Set `remark` and `seeds_needed`.

    Seeds can help if infinitely many would give a verdict for any mean in the uncorrected interval.
    """
    size, drift = abs(effect.mean), effect.uncorrected.compute_half_width(ALPHA)
    z_score = special.ndtri((1 + effect.corrected.confidence_level) / 2)
    half_width = z_score * effect.min_standard_error
    can_conclude = size + drift > half_width or max(0, size - drift) + half_width <= margin
    can_narrow = effect.min_standard_error != effect.corrected.standard_error
    seeds_needed = count_seeds_needed(effect.standard_deviation, margin)
    if not (can_narrow and can_conclude):
        effect.remark = Remark.NEEDS_MORE_ROWS
    elif seeds_needed and seeds_needed <= effect.seed_count:
        effect.remark = Remark.HAS_ENOUGH_SEEDS
    else:
        effect.remark, effect.seeds_needed = Remark.NEEDS_MORE_SEEDS, seeds_needed
