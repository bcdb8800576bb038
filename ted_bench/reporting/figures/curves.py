"""The figure of scores against a swept setting."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ted_bench.analysis.arm import NO_TED, Arm
from ted_bench.analysis.curves import Curve
from ted_bench.analysis.variance import estimate_mean
from ted_bench.core import metrics
from ted_bench.reporting.figures import style
from ted_bench.summaries.curves import name_curves

# Each panel shows the first of its metrics that the most points have.
PANEL_METRICS = (
    (metrics.ACCURACY,),
    (metrics.AUC, metrics.BALANCED_ACCURACY),
    (metrics.REASON_RECALL_GIVEN_LABEL, metrics.REASON_ACCURACY, metrics.EXPLANATION_ACCURACY),
)
BASELINE_STYLE: dict[str, Any] = {"linestyle": "--", "linewidth": 0.7}
MIN_LOG_SCALE_RATIO, MAX_VALUE_TICKS = 8, 8


def plot_curves(curves: Sequence[Curve], dummy_curves: Sequence[Curve] = ()) -> Figure:
    """Plot one panel per metric. The first adds `dummy_curves`, with their expected accuracy."""
    names = name_curves(curves)
    shared_parts = [
        part for part in names[curves[0]] if all(part in parts for parts in names.values())
    ]
    colors = dict(zip(curves, cycle(style.PALETTE)))
    line_styles: dict[Curve, dict[str, Any]] = {
        curve: {"marker": marker, "markersize": 2.8, "linewidth": 1.0}
        for curve, marker in zip(curves, cycle("os^vD<>ph"))
    }
    baseline_colors = _assign_baseline_colors(colors)
    metric_names = _select_metrics(curves)
    figure = style.create_figure(0.5 + 1.3 * len(metric_names))
    panels = figure.subplots(len(metric_names), sharex=True)
    for axes, metric in zip(panels, metric_names, strict=True):
        for points, color in baseline_colors.items():
            _draw_means(axes, dict(points), metric, color, **BASELINE_STYLE)
        for curve, color in colors.items():
            _draw_means(axes, curve.points, metric, color, **line_styles[curve])
        axes.set_ylabel(style.wrap_text(f"{metrics.METRICS[metric].title}, %", 25))
        axes.locator_params(axis="y", nbins=5)
        axes.grid(True)
    panels[0].set_title(style.wrap_text(", ".join(shared_parts), 46))
    _set_value_axis(panels[-1], curves)

    legend: style.Legend = {
        ", ".join(part for part in names[curve] if part not in shared_parts)
        or ("TED" if curve.last_arm.treatment.ted else NO_TED): Line2D(
            [], [], color=color, **line_styles[curve]
        )
        for curve, color in colors.items()
    }
    if baseline_colors:
        legend[NO_TED] = Line2D([], [], color=style.DARK_GREY, **BASELINE_STYLE)
    return style.add_legend(figure, legend | _draw_dummies(panels[0], dummy_curves))


def _draw_dummies(axes: Axes, curves: Sequence[Curve]) -> style.Legend:
    """Draw the measured accuracy as marks, on a dotted line of its expectation."""
    measured: style.Legend = {}
    expected: style.Legend = {}
    for (curve, name_parts), marker in zip(name_curves(curves).items(), cycle("x+1234")):
        means = 100 * pd.DataFrame([arm.scores.mean() for arm in curve.arms], list(curve.points))
        (measured[", ".join(name_parts)],) = axes.plot(
            means[metrics.ACCURACY], f"{marker}k", markersize=4
        )
        (expected["chance: the dummy's expectation"],) = axes.plot(
            means[metrics.CHANCE_ACCURACY], ":k", linewidth=1
        )
    return measured | expected


def _assign_baseline_colors(
    colors: Mapping[Curve, str],
) -> dict[tuple[tuple[float, Arm], ...], str]:
    """Give each distinct baseline the colour of its first curve, or grey if there is only one."""
    baselines = {
        tuple((value, arm.baseline) for value, arm in curve.points.items() if arm.baseline): color
        for curve, color in reversed(list(colors.items()))
    }
    baselines.pop((), None)
    return baselines if len(baselines) > 1 else dict.fromkeys(baselines, style.DARK_GREY)


def _select_metrics(curves: Sequence[Curve]) -> list[str]:
    selected = []
    for candidates in PANEL_METRICS:
        counts = {
            metric: sum(metric in arm.scores for curve in curves for arm in curve.arms)
            for metric in candidates
        }
        if any(counts.values()):
            selected.append(max(counts, key=counts.__getitem__))
    return selected


def _draw_means(
    axes: Axes, points: Mapping[float, Arm], metric: str, color: str, **line_style: Any
) -> None:
    """Draw a line through the means of `metric`, in a band of their intervals."""
    estimates = {
        value: estimate_mean(arm, metric) for value, arm in points.items() if metric in arm.scores
    }
    values = list(estimates)
    means, lows, highs = (
        [100 * getattr(estimate, field) for estimate in estimates.values()]
        for field in ("mean", "ci_low", "ci_high")
    )
    axes.fill_between(values, lows, highs, color=color, alpha=0.1, linewidth=0)
    axes.plot(values, means, color=color, **line_style)


def _set_value_axis(axes: Axes, curves: Sequence[Curve]) -> None:
    values = sorted({value for curve in curves for value in curve.points})
    if 0 < MIN_LOG_SCALE_RATIO * values[0] <= values[-1]:
        axes.set_xscale("log")
        style.set_log_ticks(axes.xaxis)
    if len(values) <= MAX_VALUE_TICKS:
        axes.set_xticks(values, [f"{value:g}" for value in values])
    axes.set_xlabel(style.wrap_text(curves[0].setting, 46))
