"""The figure of precision against recall, with the threshold of each model."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from ted_bench.analysis.threshold_curves import ThresholdCurves
from ted_bench.core.text import format_count
from ted_bench.reporting.figures import style
from ted_bench.summaries.formatting import format_arm_name, format_label


def plot_precision_recall(panels: Sequence[ThresholdCurves]) -> Figure:
    """Plot precision against recall, as a ROC curve is too optimistic for a rare label."""
    figure = style.create_figure(2.1 * len(panels))
    figure.subplots(len(panels))
    for axes, curves in zip(figure.axes, panels, strict=True):
        for curve, color in (
            (curves.baseline_curve, style.DARK_GREY),
            (curves.ted_curve, style.BLUE),
        ):
            if curve:
                axes.plot(100 * curve.recall, 100 * curve.precision, color=color, linewidth=1.2)
        points = (curves.baseline_point, curves.ted_point, curves.matched_point)
        axes.scatter(
            [100 * point.recall for point in points],
            [100 * point.precision for point in points],
            s=[30, 30, 110],
            facecolors=[style.DARK_GREY, style.BLUE, "none"],
            edgecolors=[style.DARK_GREY, style.BLUE, style.PINK],
            zorder=3,
        )
        name = format_arm_name(curves.comparison.arm, [peer.comparison.arm for peer in panels])
        axes.set(
            title=style.wrap_text(f"{name}; {format_count(curves.seed_count, 'seed')}", 46),
            xlabel=style.wrap_text(f"recall of {format_label(curves.label)}, %", 46),
            ylabel="precision, %",
            xlim=(-3, 103),
            ylim=(-3, 104),
        )
        axes.grid(True)
    return style.add_legend(
        figure,
        {
            "no TED": style.create_legend_marker(style.DARK_GREY),
            "TED": style.create_legend_marker(style.BLUE),
            "no TED, threshold moved": style.create_legend_marker(style.PINK, fill="none"),
        },
    )
