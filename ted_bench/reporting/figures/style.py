"""Colours, matplotlib settings and layout helpers that all figures share."""

import math
import textwrap
from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from ted_bench.core.text import make_printable

COLUMN_WIDTH_INCHES = 3.3  # Of a two-column paper.
LINE_HEIGHT_INCHES = 0.12
ROW_SPACING_LINES = 0.7
CHARACTERS_PER_INCH = 18
GREY, LIGHT_GREY, DARK_GREY = "#8b9198", "#c9cdd1", "#333333"
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#d55e00", "#009e73", "#cc79a7"  # Colour-blind safe.
PALETTE = (BLUE, ORANGE, GREEN, PINK, "#b8860b", "#3a9fd6", "#7b4fa3", "#8c564b", "#6b8e23")
BAND_COLOR = "#e3efe9"
RC_PARAMS = {
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "text.parse_math": False,  # A class name may be "$5 to $10".
    "svg.fonttype": "none",
    "svg.hashsalt": "ted-bench",
    "pdf.fonttype": 42,
}
Legend = dict[str, Artist]


def create_figure(height_inches: float, width_inches: float = COLUMN_WIDTH_INCHES) -> Figure:
    return Figure(figsize=(width_inches, height_inches), layout="constrained")


def wrap_text(text: object, width: int) -> str:
    return textwrap.fill(make_printable(text), width, max_lines=8, placeholder=" \u2026")


class RowLayout:
    """Labelled rows from top to bottom, each as high as its wrapped label."""

    def __init__(self, labels: Iterable[object], width: int = 26, min_lines: float = 1) -> None:
        self.labels = [wrap_text(label, width) for label in labels]
        line_counts = [max(min_lines, label.count("\n") + 1) for label in self.labels]
        heights = np.array(line_counts) + ROW_SPACING_LINES
        self.positions, self.line_count = heights.cumsum() - heights / 2, float(heights.sum())
        self.height_inches = LINE_HEIGHT_INCHES * self.line_count

    def apply(self, axes: Axes, *, with_labels: bool = True) -> None:
        axes.set_yticks(self.positions if with_labels else [], self.labels if with_labels else [])
        axes.set_ylim(self.line_count, 0)
        axes.tick_params(axis="y", length=0)


def set_log_ticks(axis: Axis, multiples: tuple[int, ...] = (1, 3)) -> None:
    """Label a logarithmic `axis` with decimal numbers; the default labels need math text."""
    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}")
    axis.set_ticks([], minor=True)


def create_legend_marker(color: str, marker: str = "o", fill: str | None = None) -> Line2D:
    return Line2D([], [], color=color, marker=marker, linestyle="", markerfacecolor=fill or color)


def add_legend(figure: Figure, handles: Mapping[str, Artist]) -> Figure:
    """Return `figure` with a legend below the axes, enlarged to fit it."""
    # Without the leading space, matplotlib omits a label that starts with an underscore.
    labels = [f" {wrap_text(label, 52)}" for label in handles]
    widths = [max(map(len, label.splitlines())) + 6 for label in labels]
    max_width = int(CHARACTERS_PER_INCH * figure.get_figwidth())
    column_count = len(labels) if sum(widths) <= max_width else max(1, max_width // max(widths))
    row_height = LINE_HEIGHT_INCHES * max(label.count("\n") + 1.4 for label in labels)
    figure.set_figheight(
        figure.get_figheight() + row_height * math.ceil(len(labels) / column_count)
    )
    figure.legend(
        handles.values(),
        labels,
        loc="outside lower center",
        ncols=column_count,
        handlelength=2.4,
        handletextpad=0.3,
        columnspacing=1.0,
    )
    return figure
