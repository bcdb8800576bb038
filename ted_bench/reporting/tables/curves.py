"""The table of a swept setting, and the rows of curves.csv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.arm import Arm
from ted_bench.analysis.class_statistics import is_stratified_dummy
from ted_bench.analysis.curves import CurveSet
from ted_bench.analysis.stats.decomposition import TERM_KEYS
from ted_bench.analysis.stats.paired_tests import MIN_SPLITS
from ted_bench.analysis.variance import estimate_mean
from ted_bench.core import metrics
from ted_bench.reporting.tables.effects_frame import build_arm_columns
from ted_bench.reporting.tables.results import format_mean, format_seed_scope
from ted_bench.reporting.tables.table import Row, TextTable
from ted_bench.summaries.curves import name_curves
from ted_bench.summaries.data_description import ORIGIN_CAVEATS
from ted_bench.summaries.formatting import MISSING, format_effect, format_percent

MAX_VALUE_COLUMNS = 5
CHANGE_NOTE = "The change is TED minus no TED, in points, with its Holm-adjusted interval."
COMPACT_NOTE = (
    "Each point is the label accuracy with its 95% interval, and in brackets the mean recall of "
    "the reasons. The report has every value, and the models without TED."
)


def build_curve_table(
    analysis: Analysis, curve_set: CurveSet, *, with_headline: bool = False
) -> TextTable:
    """Tabulate one row per point. `with_headline` adds the verdict and its metric."""
    has_one_seed_count = len({len(arm.runs) for arm in curve_set.arms}) == 1
    rows = [
        {
            "model": ", ".join(name_parts),
            curve_set.short_name: f"{value:g}",
            "seeds": "" if has_one_seed_count else len(arm.runs),
            **_build_score_cells(analysis, arm, with_headline),
        }
        for curve, name_parts in name_curves(curve_set.curves).items()
        for value, arm in curve.points.items()
    ]
    has_intervals = any(len(arm.runs) >= MIN_SPLITS and arm.baseline for arm in curve_set.arms)
    return _build_table(curve_set, rows, CHANGE_NOTE if has_intervals else "")


def build_compact_curve_table(curve_set: CurveSet) -> TextTable:
    """Tabulate one row per curve, and one column for each of up to MAX_VALUE_COLUMNS values."""
    values = curve_set.values
    indices = np.unique(np.linspace(0, len(values) - 1, MAX_VALUE_COLUMNS).round().astype(int))
    rows: list[Row] = [
        {
            "model": ", ".join(name_parts),
            **{
                f"{values[index]:g}": _format_point(curve.points.get(values[index]))
                for index in indices
            },
        }
        for curve, name_parts in name_curves(curve_set.curves).items()
    ]
    return _build_table(curve_set, rows, COMPACT_NOTE)


def _build_table(curve_set: CurveSet, rows: list[Row], note: str) -> TextTable:
    return TextTable.from_rows(
        f"{curve_set.table_name}: accuracy in percent against {curve_set.setting}, "
        f"{format_seed_scope(curve_set.arms, 'mean')}",
        rows,
        f"{note} {ORIGIN_CAVEATS[curve_set.arms[0].cell.origin]}",
    )


def _format_point(arm: Arm | None) -> str:
    """Format the accuracy, the half width of its interval, and the mean recall of the reasons."""
    if arm is None:
        return MISSING
    estimate = estimate_mean(arm, metrics.ACCURACY)
    half_width = format_percent((estimate.ci_high - estimate.ci_low) / 2, 1)
    recall = format_percent(arm.compute_mean(metrics.REASON_RECALL_GIVEN_LABEL), 0)
    interval = "" if half_width == MISSING else f" \u00b1{half_width:<4}"
    return f"{format_percent(estimate.mean, 1)}{interval} {f'({recall})':>4}"


def _build_score_cells(analysis: Analysis, arm: Arm, with_headline: bool) -> Row:
    comparison = analysis.ted_comparisons.get(arm)
    baseline, ted = (arm.baseline, arm) if arm.treatment.ted else (arm, None)
    cells: Row = {
        "Y without TED": _format_accuracy(baseline, with_interval=not comparison),
        "Y with TED": _format_accuracy(ted, with_interval=not comparison),
        "chance": format_mean(arm if is_stratified_dummy(arm) else None, metrics.CHANCE_ACCURACY),
        "change in Y": format_effect(comparison.effects[metrics.ACCURACY] if comparison else None),
        "E with TED": format_mean(ted, metrics.EXPLANATION_ACCURACY),
        "mean recall of reasons": format_mean(ted, metrics.REASON_RECALL_GIVEN_LABEL),
    }
    if comparison and with_headline:
        headline = comparison.headline
        cells[f"change in {headline.definition.title}"] = format_effect(headline)
        cells[f"verdict on {headline.definition.title}"] = headline.verdict
    return cells


def _format_accuracy(arm: Arm | None, *, with_interval: bool) -> str:
    if arm is None or not with_interval:
        return format_mean(arm, metrics.ACCURACY)
    estimate = estimate_mean(arm, metrics.ACCURACY)
    mean, low, high = map(format_percent, (estimate.mean, estimate.ci_low, estimate.ci_high))
    return mean if low == MISSING else f"{mean} [{low}, {high}]"


def build_curve_frame(analysis: Analysis, curve_sets: Sequence[CurveSet]) -> pd.DataFrame:
    """Return one row per swept setting, cell and metric. Baselines have rows too."""
    rows: list[Row] = []
    for curve_set in curve_sets:
        points = dict.fromkeys(
            (value, member)
            for curve in curve_set.curves
            for value, arm in curve.points.items()
            for member in (arm.baseline, arm)
            if member
        )
        for value, arm in points:
            keys, settings = {"setting": curve_set.setting, "value": value}, build_arm_columns(arm)
            rows += [
                keys | _build_metric_columns(analysis, arm, metric) | settings
                for metric in arm.scores
                if metric not in TERM_KEYS or arm.treatment.ted
            ]
    return pd.DataFrame(rows)


def _build_metric_columns(analysis: Analysis, arm: Arm, metric: str) -> Row:
    comparison = analysis.ted_comparisons.get(arm)
    effect = comparison.effects.get(metric) if comparison else None
    return {
        "metric": metric,
        **vars(estimate_mean(arm, metric)),
        "mean_difference": effect.mean if effect else None,
        "difference_ci_low": effect.corrected.low if effect and effect.is_tested else None,
        "difference_ci_high": effect.corrected.high if effect and effect.is_tested else None,
        "verdict": effect.verdict.value if effect else None,
    }
