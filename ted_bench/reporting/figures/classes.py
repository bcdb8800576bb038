"""Figures of classes: the YE histogram, shares of weight and predictions, and the Iris tree."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ted_bench.analysis.arm import Arm
from ted_bench.analysis.class_statistics import build_class_frame, build_label_frame
from ted_bench.reporting.figures import style
from ted_bench.summaries.formatting import format_amount, format_arm_name, format_label

MAX_LABELLED_HEIGHT_INCHES = 8
TEXT_WIDTH_INCHES = 7.0  # Both columns of a paper.
ROW_COUNT_LABEL = "training rows, log scale"
SHARE_TITLES = {
    "weight_share": "weight",
    "prediction_share": "predictions",
}


def _assign_label_colors(arm: Arm) -> tuple[dict[str, str], style.Legend]:
    """Assign the palette to the most frequent labels, and light grey to all others."""
    frequent = build_label_frame(arm)["row_share"].nlargest(len(style.PALETTE)).index
    colors = dict(zip(sorted(frequent, key=arm.labels.index), style.PALETTE, strict=False))
    legend: style.Legend = {
        format_label(label): Patch(color=color) for label, color in colors.items()
    }
    if len(arm.labels) > len(colors):
        legend[f"{len(arm.labels) - len(colors)} other labels"] = Patch(color=style.LIGHT_GREY)
    return dict.fromkeys(arm.labels, style.LIGHT_GREY) | colors, legend


def plot_class_histogram(arm: Arm) -> Figure:
    label_colors, legend = _assign_label_colors(arm)
    classes = build_class_frame(arm).query("train > 0")
    counts, colors = classes["train"], [label_colors[label] for label in classes["label"]]
    lower_limit = min(0.7, counts.min() / 1.5)
    rows = style.RowLayout(classes["explanation"], 36)
    if rows.height_inches <= MAX_LABELLED_HEIGHT_INCHES:
        figure = style.create_figure(0.6 + rows.height_inches)
        axes = figure.subplots()
        axes.bar_label(
            axes.barh(rows.positions, counts, 1.3, color=colors),
            labels=list(map(format_amount, counts)),
            padding=3,
        )
        rows.apply(axes)
        axes.set(xscale="log", xlabel=ROW_COUNT_LABEL, xlim=(lower_limit, counts.max() * 6))
        style.set_log_ticks(axes.xaxis, multiples=(1,))
    else:
        figure = style.create_figure(2.1)
        axes = figure.subplots()
        axes.vlines(range(len(counts)), lower_limit, counts, colors, linewidth=150 / len(counts))
        axes.set(
            xticks=[],
            xlim=(-1, len(counts)),
            xlabel=f"{len(counts)} classes, by label and then by size",
            yscale="log",
            ylabel=ROW_COUNT_LABEL,
            ylim=(lower_limit, None),
        )
        style.set_log_ticks(axes.yaxis)
    return style.add_legend(figure, legend)


def plot_label_shares(arms: Sequence[Arm]) -> Figure:
    label_colors, legend = _assign_label_colors(arms[0])
    frames = [build_label_frame(arm) for arm in arms]
    rows = style.RowLayout(
        ["training rows", *(format_arm_name(arm, with_method=True) for arm in arms)]
    )
    figure = style.create_figure(0.8 + rows.height_inches)
    for axes, (column, title) in zip(figure.subplots(1, 2), SHARE_TITLES.items(), strict=True):
        shares = pd.DataFrame([frames[0]["row_share"], *(frame[column] for frame in frames)])
        percentages = (100 * shares).T.groupby(label_colors, sort=False).sum()
        starts = percentages.cumsum() - percentages
        for color, widths in percentages.iterrows():
            axes.bar_label(
                axes.barh(rows.positions, widths, 1.35, left=starts.loc[color], color=color),
                [f"{width:.0f}" if width >= 18 else "" for width in widths],
                label_type="center",
                color=style.DARK_GREY if color == style.LIGHT_GREY else "white",
                fontsize=6.5,
            )
        axes.set(xlim=(0, 100), xticks=[], xlabel="percent", title=title)
        rows.apply(axes, with_labels=axes is figure.axes[0])
    return style.add_legend(figure, legend)


def plot_iris_tree() -> Figure:
    """Plot the tree whose leaves are the explanations of `dataset=iris`."""
    from sklearn.tree import plot_tree

    from ted_bench.datasets.builtin import iris

    dataset, figure = iris.load_train_only(), style.create_figure(4.6, TEXT_WIDTH_INCHES)
    FigureCanvasAgg(figure)  # plot_tree needs a canvas to measure its boxes.
    plot_tree(
        iris.fit_explanation_tree(dataset).tree,
        feature_names=list(dataset.features),
        class_names=list(dataset.label_names),
        node_ids=True,
        impurity=False,
        label="none",
        rounded=True,
        precision=2,
        fontsize=6,
        ax=figure.subplots(),
    )
    return figure
