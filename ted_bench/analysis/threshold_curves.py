"""Recall, precision and false alarm rate of one label at every threshold."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, cast

import numpy as np

from ted_bench.analysis.analysis import Analysis, select_deciding_comparisons
from ted_bench.analysis.arm import find_shared_seeds
from ted_bench.analysis.comparisons import Comparison
from ted_bench.analysis.stats.threshold_matching import compute_matched_correctness
from ted_bench.core.histogram import compute_share
from ted_bench.core.metrics import BALANCED_ACCURACY
from ted_bench.core.predictions import Predictions

MAX_COMPARISONS = 3
MAX_SEEDS = 20
MAX_POINTS = 150


class Rates(NamedTuple):
    """Each array has one value per threshold."""

    false_alarms: np.ndarray
    recall: np.ndarray
    precision: np.ndarray


@dataclass(frozen=True)
class ThresholdCurves:
    """Both arms of a comparison, pooled over seeds, for the baseline's label of lowest recall."""

    comparison: Comparison
    label: str
    seed_count: int
    baseline_curve: Rates | None
    ted_curve: Rates | None  # None if the arm has no scores.
    baseline_point: Rates
    ted_point: Rates
    matched_point: Rates  # The baseline at TED's label counts on each split.


def compute_threshold_curves(analysis: Analysis, dataset_id: str) -> list[ThresholdCurves]:
    """Return the curves of the deciding comparisons whose balanced accuracy changes most."""
    deciding = select_deciding_comparisons(analysis, dataset_id)
    by_change = sorted(
        (comparison for comparison in deciding if comparison.arm.can_change_labels),
        key=lambda comparison: -abs(comparison.effects[BALANCED_ACCURACY].mean),
    )
    largest = islice(filter(None, map(_compute_comparison_curves, by_change)), MAX_COMPARISONS)
    return sorted(largest, key=lambda curves: deciding.index(curves.comparison))


def _compute_comparison_curves(comparison: Comparison) -> ThresholdCurves | None:
    seeds = find_shared_seeds([comparison.arm, comparison.reference])[:MAX_SEEDS]
    baseline = list(filter(None, map(comparison.reference.load_predictions, seeds)))
    ted = list(filter(None, map(comparison.arm.load_predictions, seeds)))
    if min(len(baseline), len(ted)) < len(seeds) or any(split.scores is None for split in baseline):
        return None
    y = np.concatenate([split.y for split in baseline])
    baseline_y = np.concatenate([split.predicted_y for split in baseline])
    ted_y = np.concatenate([split.predicted_y for split in ted])
    matched = cast(list[np.ndarray], list(map(compute_matched_correctness, baseline, ted)))
    label = int(np.nanargmin(compute_share(np.bincount(y, baseline_y == y), np.bincount(y))))
    is_positive = y == label

    def compute_point(predicted_y: np.ndarray, correctness: np.ndarray) -> Rates:
        predicted_count, hit_count = (predicted_y == label).sum(), correctness[is_positive].sum()
        return _compute_rates(is_positive, np.array([predicted_count]), np.array([hit_count]))

    return ThresholdCurves(
        comparison,
        label=baseline[0].label_names[label],
        seed_count=len(seeds),
        baseline_curve=_compute_curve(baseline, label, is_positive),
        ted_curve=_compute_curve(ted, label, is_positive),
        baseline_point=compute_point(baseline_y, baseline_y == y),
        ted_point=compute_point(ted_y, ted_y == y),
        matched_point=compute_point(ted_y, np.concatenate(matched)),
    )


def _compute_curve(splits: list[Predictions], label: int, is_positive: np.ndarray) -> Rates | None:
    """Lower the threshold for `label` step by step, and interpolate within tied scores."""
    scores = [split.scores[:, label] for split in splits if split.scores is not None]
    if len(scores) < len(splits):
        return None
    # Half of the points cover the range where the curve bends.
    ends = (min(len(is_positive), 2 * is_positive.sum()), len(is_positive))
    counts = np.union1d(*(np.linspace(1, end, MAX_POINTS // 2).round() for end in ends))
    _, ranks = np.unique(-np.concatenate(scores), return_inverse=True)
    predicted, hits = np.bincount(ranks).cumsum(), np.bincount(ranks, is_positive).cumsum()
    return _compute_rates(
        is_positive, counts, np.interp(counts, np.r_[0, predicted], np.r_[0, hits])
    )


def _compute_rates(
    is_positive: np.ndarray, predicted_counts: np.ndarray, hit_counts: np.ndarray
) -> Rates:
    return Rates(
        false_alarms=compute_share(predicted_counts - hit_counts, np.array((~is_positive).sum())),
        recall=compute_share(hit_counts, np.array(is_positive.sum())),
        precision=compute_share(hit_counts, predicted_counts),
    )
