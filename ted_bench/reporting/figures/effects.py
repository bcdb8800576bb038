"""Figures of effects: the verdicts, the parts of a change, the seeds, and the ranks."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ted_bench.analysis.comparisons import Comparison
from ted_bench.analysis.ranks import Ranking
from ted_bench.analysis.stats.decomposition import Term
from ted_bench.analysis.stats.paired_tests import Effect, Verdict
from ted_bench.core.metrics import ACCURACY, METRICS
from ted_bench.reporting.figures import style
from ted_bench.summaries.formatting import format_arm_name, format_ranked_setting

DIFFERENCE_LABEL = "TED minus no TED, points"
VERDICT_COLORS = {
    Verdict.HELPS: style.BLUE,
    Verdict.HURTS: style.ORANGE,
    Verdict.EQUIVALENT: style.GREEN,
    Verdict.INCONCLUSIVE: style.GREY,
}
TERM_COLORS = {Term.SHIFT: style.PINK, Term.REST: style.DARK_GREY, Term.RESIDUAL: style.BLUE}


def _format_row_labels(comparisons: Sequence[Comparison]) -> list[str]:
    arms = [comparison.arm for comparison in comparisons]
    return [format_arm_name(arm, arms) for arm in arms]


def _format_headline_metrics(comparisons: Sequence[Comparison]) -> str:
    return " or ".join(dict.fromkeys(item.headline.definition.title for item in comparisons))


def _draw_effects(axes: Axes, marks: Sequence[tuple[float, Effect, str]]) -> None:
    """Draw each (position, effect, colour) as a dot with its interval, or as a hollow dot."""
    tested = [(y, effect.corrected, color) for y, effect, color in marks if effect.is_tested]
    axes.hlines(
        [y for y, _, _ in tested],
        [100 * test.low for _, test, _ in tested],
        [100 * test.high for _, test, _ in tested],
        [color for _, _, color in tested],
        linewidth=1.4,
    )
    axes.scatter(
        [100 * effect.mean for _, effect, _ in marks],
        [y for y, _, _ in marks],
        s=13,
        facecolors=[color if effect.is_tested else "white" for _, effect, color in marks],
        edgecolors=[color for _, _, color in marks],
        zorder=3,
    )


def _draw_zero_line(axes: Axes) -> None:
    axes.axvline(0, color=style.DARK_GREY, linewidth=0.7)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(True, axis="x")


def plot_verdicts(by_title: Mapping[str, Sequence[Comparison]], margin: float) -> Figure:
    """Plot the headline effects, under a heading per dataset if there are several."""
    comparisons = [comparison for group in by_title.values() for comparison in group]
    labels: list[tuple[str, bool]] = []
    for title, group in by_title.items():
        labels += [(title, True)] if len(by_title) > 1 else []
        labels += [(label, False) for label in _format_row_labels(group)]
    texts, is_heading = zip(*labels, strict=True)
    rows = style.RowLayout(texts, min_lines=1.8 if len(texts) < 8 else 1)
    figure = style.create_figure(0.75 + rows.height_inches)
    axes = figure.subplots()
    effects = [comparison.headline for comparison in comparisons]
    colors = [VERDICT_COLORS[effect.verdict] for effect in effects]
    axes.axvspan(-100 * margin, 100 * margin, color=style.BAND_COLOR, linewidth=0, zorder=0)
    _draw_effects(
        axes, list(zip(rows.positions[~np.array(is_heading)], effects, colors, strict=True))
    )
    _draw_zero_line(axes)
    rows.apply(axes)
    for tick_label, is_bold in zip(axes.get_yticklabels(), is_heading, strict=True):
        tick_label.set_fontweight("bold" if is_bold else "normal")
    axes.set_xlabel(
        style.wrap_text(f"change in {_format_headline_metrics(comparisons)} with TED, points", 26)
    )
    legend: style.Legend = {
        verdict: style.create_legend_marker(color)
        for verdict, color in VERDICT_COLORS.items()
        if color in colors
    }
    return style.add_legend(figure, legend)


def plot_decomposition(comparisons: Sequence[Comparison], metric: str) -> Figure:
    """Plot the change in `metric`, accuracy or balanced accuracy, with its parts."""
    rows = style.RowLayout(_format_row_labels(comparisons), min_lines=2.2)
    figure = style.create_figure(0.6 + rows.height_inches)
    axes = figure.subplots()
    changes = [100 * comparison.effects[metric].mean for comparison in comparisons]
    bars = axes.barh(rows.positions, changes, 2.3, color=style.LIGHT_GREY, alpha=0.6)
    legend: style.Legend = {"whole change": bars[0]}
    for (term, color), offset in zip(TERM_COLORS.items(), (-0.7, 0, 0.7), strict=True):
        marks = [
            (y + offset, effect, color)
            for y, comparison in zip(rows.positions, comparisons, strict=True)
            if (effect := comparison.get_term(metric, term))
        ]
        if marks:
            _draw_effects(axes, marks)
            legend[term.name.lower()] = style.create_legend_marker(color)
    _draw_zero_line(axes)
    axes.use_sticky_edges = False
    axes.set_xlabel(f"{METRICS[metric].title},\n{DIFFERENCE_LABEL}")
    rows.apply(axes)
    return style.add_legend(figure, legend)


def plot_seed_distribution(comparisons: Sequence[Comparison], seed: int) -> Figure:
    rows = style.RowLayout(_format_row_labels(comparisons))
    figure = style.create_figure(0.7 + rows.height_inches)
    axes = figure.subplots()
    differences = [100 * comparison.compute_differences(ACCURACY) for comparison in comparisons]
    minimum, lower_quartile, median, upper_quartile, maximum = np.transpose(
        [np.quantile(values, (0, 0.25, 0.5, 0.75, 1)) for values in differences]
    )
    axes.hlines(rows.positions, minimum, maximum, style.GREY, linewidth=1)
    axes.hlines(rows.positions, lower_quartile, upper_quartile, style.GREY, linewidth=8)
    axes.scatter(median, rows.positions, 64, style.DARK_GREY, marker="|", linewidth=1, zorder=3)
    axes.scatter(
        [values[seed] for values in differences],
        rows.positions,
        22,
        style.ORANGE,
        marker="D",
        zorder=4,
    )
    _draw_zero_line(axes)
    rows.apply(axes)
    axes.set_xlabel(f"accuracy,\n{DIFFERENCE_LABEL}")
    return style.add_legend(
        figure,
        {
            "the middle half of the seeds": Patch(color=style.GREY),
            f"seed {seed}": style.create_legend_marker(style.ORANGE, "D"),
        },
    )


def plot_ranking(ranking: Ranking) -> Figure:
    ranks, trailing = ranking.mean_ranks, ranking.trailing_methods
    rows = style.RowLayout(ranks.index)
    figure = style.create_figure(0.7 + rows.height_inches)
    axes = figure.subplots()
    # Unless Friedman's test is significant, the band covers every method.
    band_end = ranks.min() + ranking.critical_difference if trailing else len(ranks)
    axes.axvspan(ranks.min(), band_end, color=style.BAND_COLOR, linewidth=0, zorder=0)
    colors = [style.ORANGE if method in trailing else style.BLUE for method in ranks.index]
    axes.scatter(ranks, rows.positions, s=22, c=colors, zorder=3)
    axes.set(
        xlim=(0.7, len(ranks) + 0.3),
        xticks=range(1, len(ranks) + 1),
        xlabel="mean rank; 1 is the best",
        title=style.wrap_text(format_ranked_setting(ranking.example_arm), 34),
    )
    axes.grid(True, axis="x")
    rows.apply(axes)
    return figure
