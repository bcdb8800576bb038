"""What a comparison shows about the explanations, given its size and its controls."""

from dataclasses import dataclass
from enum import Enum, auto

import pandas as pd

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.arm import Arm
from ted_bench.analysis.class_statistics import build_label_frame
from ted_bench.analysis.comparisons import Comparison
from ted_bench.analysis.stats.paired_tests import Verdict
from ted_bench.core import metrics

MIN_EXCESS_WEIGHT_SHARE = 0.05


class FindingKind(Enum):
    """In the order in which findings are reported."""

    GAIN = auto()
    PROBABILITY_GAIN = auto()  # In the log loss, at a saturated AUC.
    UNCONTROLLED_GAIN = auto()  # The method needs a pooled control, and none was run.
    METHOD_GAIN = auto()  # Not significantly above the pooled control.
    SMALL_GAIN = auto()  # Significant, but under the margin.
    LOSS = auto()
    BALANCING_LOSS = auto()  # A loss with the YE classes balanced, which reweights the labels.
    SMALL_LOSS = auto()
    ACCURACY_LOSS = auto()  # With no significant change in the headline.
    EQUIVALENT = auto()
    INCONCLUSIVE = auto()


@dataclass(frozen=True, eq=False)
class Finding:
    kind: FindingKind
    comparison: Comparison  # TED minus its baseline.
    evidence: Comparison  # The source of `kind`: `comparison`, or TED minus its pooled control.

    @property
    def is_gain(self) -> bool:
        return self.kind in (FindingKind.GAIN, FindingKind.PROBABILITY_GAIN)

    @property
    def is_harm(self) -> bool:
        is_loss = self.kind in (FindingKind.LOSS, FindingKind.BALANCING_LOSS)
        return is_loss or (self.comparison.loses_accuracy and not self.comparison.gain_metric)


def classify_comparison(analysis: Analysis, comparison: Comparison) -> Finding:
    if comparison.gain_metric is None:
        return Finding(_classify_without_gain(comparison), comparison, comparison)
    kind, arm = _classify_gain(comparison), comparison.arm
    if kind == FindingKind.SMALL_GAIN:
        return Finding(kind, comparison, comparison)
    controlled = analysis.controlled_effects.get(arm)
    pooled = controlled.pooled_contrast if controlled else None
    if pooled and pooled.gain_metric:
        return Finding(_classify_gain(pooled), comparison, pooled)
    if arm.needs_pooled_control:
        is_controlled = pooled or arm.treatment.perturbation.pool
        kind = FindingKind.METHOD_GAIN if is_controlled else FindingKind.UNCONTROLLED_GAIN
    return Finding(kind, comparison, comparison)


def _classify_gain(comparison: Comparison) -> FindingKind:
    assert comparison.gain_metric
    if not comparison.effects[comparison.gain_metric].exceeds_margin:
        return FindingKind.SMALL_GAIN
    is_log_loss = comparison.gain_metric == metrics.LOG_LOSS
    return FindingKind.PROBABILITY_GAIN if is_log_loss else FindingKind.GAIN


def _classify_without_gain(comparison: Comparison) -> FindingKind:
    headline = comparison.headline
    if headline.exceeds_margin:
        is_reweighted = find_overweighted_label(comparison.arm) is not None
        return FindingKind.BALANCING_LOSS if is_reweighted else FindingKind.LOSS
    if headline.verdict == Verdict.HURTS:
        return FindingKind.SMALL_LOSS
    if comparison.loses_accuracy:
        return FindingKind.ACCURACY_LOSS
    is_equivalent = headline.verdict == Verdict.EQUIVALENT
    return FindingKind.EQUIVALENT if is_equivalent else FindingKind.INCONCLUSIVE


def find_overweighted_label(arm: Arm) -> pd.Series | None:
    """Return the row of `build_label_frame` whose training weight TED raises most, if any.

    The logged weights cover resampling, and a classifier that balances its classes itself.
    """
    shares = build_label_frame(arm)
    expected = shares["row_share"].clip(lower=1 / len(shares))
    if arm.baseline:
        expected = build_label_frame(arm.baseline)["weight_share"]
    excess = shares["weight_share"] - expected
    return shares.loc[excess.idxmax()] if excess.max() > MIN_EXCESS_WEIGHT_SHARE else None
