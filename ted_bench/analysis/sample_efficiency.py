"""The number of training rows that explanations save, interpolated from learning curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.arm import Arm, find_shared_seeds
from ted_bench.analysis.comparisons import Comparison, compare_arms
from ted_bench.analysis.curves import TRAIN_FRACTION, find_curves
from ted_bench.core import metrics

MIN_ROW_RATIO = 1.5  # A smaller ratio is within the interpolation error of a few points.


@dataclass(frozen=True)
class RowSaving:
    """TED on `ted_row_count` rows matches the baseline on `baseline_row_count` rows in `metric`."""

    ted_row_count: int
    baseline_row_count: int
    metric: str
    is_lower_bound: bool  # TED on the smallest training set beats the baseline on the largest.


@dataclass(frozen=True)
class SampleEfficiency:
    arm: Arm
    training_sizes: list[int]  # Ascending.
    saving: RowSaving | None


def estimate_sample_efficiency(
    analysis: Analysis, dataset_id: str, arms: Sequence[Arm]
) -> Iterator[SampleEfficiency]:
    """Yield an estimate for each of the TED `arms` that has a learning curve."""
    for curve in find_curves(analysis.arms_by_dataset[dataset_id], TRAIN_FRACTION):
        full_arm = curve.last_arm
        if full_arm in arms and full_arm.can_change_labels:
            pairs = [(arm, arm.baseline) for arm in curve.arms if arm.baseline]
            points = compare_arms(pairs, analysis.margin)
            if len(points) > 1 and all(point.headline.is_tested for point in points):
                sizes = [
                    round_to_two_digits(point.reference.count_rows("train")) for point in points
                ]
                yield SampleEfficiency(full_arm, sizes, _estimate_saving(points, sizes))


def _estimate_saving(points: list[Comparison], sizes: list[int]) -> RowSaving | None:
    seeds = find_shared_seeds(arm for point in points for arm in (point.arm, point.reference))
    gains = [(index, point.gain_metric) for index, point in enumerate(points) if point.gain_metric]
    if not gains or not seeds:
        return None
    index, metric = gains[-1]
    # Matched balanced accuracy is a difference, so its level is the balanced accuracy.
    level_metric = metrics.BALANCED_ACCURACY if metric == metrics.BALANCED_MATCHED else metric
    levels = np.array([point.reference.scores.loc[seeds, level_metric].mean() for point in points])
    significant_gains = [
        point.compute_differences(metric).reindex(seeds).mean() if point.gain_metric else 0.0
        for point in points
    ]
    # More rows do no harm, so a decrease along a curve is noise.
    sign = 1 if metrics.METRICS[metric].higher_is_better else -1
    baseline, ted = np.maximum.accumulate(sign * np.array([levels, levels + significant_gains]), 1)

    def interpolate_row_count(score: float, curve: np.ndarray) -> int:
        return round_to_two_digits(np.exp(np.interp(score, curve, np.log(sizes))))

    if ted[0] <= baseline[index]:
        ted_count, baseline_count = interpolate_row_count(baseline[index], ted), sizes[index]
    else:
        ted_count, baseline_count = sizes[0], interpolate_row_count(ted[0], baseline)
    saving = RowSaving(ted_count, baseline_count, metric, bool(ted[0] > baseline[-1]))
    return saving if ted_count * MIN_ROW_RATIO <= baseline_count else None


def round_to_two_digits(number: float) -> int:
    return int(float(f"{number:.2g}"))
