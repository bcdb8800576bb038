"""A run's YE histogram as an image for MLflow's UI. Matplotlib would be slower than a fit."""

import textwrap
from collections.abc import Sequence
from functools import lru_cache
from html import escape

import numpy as np

from ted_bench.core.histogram import Histogram
from ted_bench.core.text import make_printable

SVG_FILE = "ye_histogram.svg"
COLORS = {"train": "#6b7280", "test": "#0072b2", "predicted": "#d55e00"}
MAX_ROWS = 40
WIDTH, NAMES_WIDTH, COLUMN_WIDTH, BAR_WIDTH, LINE_HEIGHT = 600, 255, 115, 58, 17
MAX_NAME_LENGTH, MAX_TITLE_LENGTH, MAX_LINES = 36, 76, 3
BOLD = ' font-weight="bold"'


def render_histogram(histogram: Histogram, title: str) -> bytes:
    class_columns = list(COLORS) if histogram.ted else ["train", "test"]  # none is predicted
    class_names = [f"{label}: {explanation}" for label, explanation in histogram.classes]
    canvas = _Canvas()
    canvas.draw_paragraph(title, MAX_TITLE_LENGTH, BOLD)
    canvas.draw_table("Labels", histogram.labels, list(map(histogram.get_label_counts, COLORS)))
    canvas.draw_table(
        "YE classes (log scale)",
        class_names,
        list(map(histogram.get_class_counts, class_columns)),
        is_logarithmic=True,  # one class may have most of the rows
    )
    size = f'width="{WIDTH}" height="{canvas.y}"'
    header = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {canvas.y}" '
        f'font-family="Arial, Helvetica, sans-serif" font-size="12"><rect {size} fill="#fff"/>'
    )
    return "\n".join([header, *canvas.elements, "</svg>"]).encode()


@lru_cache(maxsize=4096)
def _wrap_and_escape(text: str, width: int) -> list[str]:
    lines = textwrap.wrap(make_printable(text), width, max_lines=MAX_LINES, placeholder="\u2026")
    return [escape(line) for line in lines] or [""]


class _Canvas:
    def __init__(self) -> None:
        self.elements: list[str] = []
        self.y = LINE_HEIGHT

    def draw_paragraph(self, text: str, width: int, attributes: str = "") -> None:
        for line in _wrap_and_escape(text, width):
            self.elements.append(f'<text x="8" y="{self.y}"{attributes}>{line}</text>')
            self.y += LINE_HEIGHT

    def draw_table(
        self,
        heading: str,
        names: Sequence[str],
        columns: list[np.ndarray],
        *,
        is_logarithmic: bool = False,
    ) -> None:
        """Draw each count as a share of its column, on one scale, so that columns compare."""
        # Sorting by training rows gives the runs of one split the same order.
        order = np.argsort(-columns[0], kind="stable")
        counts, names = np.array(columns).T[order], [names[index] for index in order]
        if len(names) > MAX_ROWS:
            shown, remainder = counts[: MAX_ROWS - 1], counts[MAX_ROWS - 1 :]
            names = [*names[: MAX_ROWS - 1], f"the other {len(remainder):,} together"]
            counts = np.vstack([shown, remainder.sum(axis=0)])
        shares = counts / np.maximum(counts.sum(axis=0), 1)
        lengths = np.log1p(shares * counts[:, 0].sum()) if is_logarithmic else shares
        widths = lengths * (BAR_WIDTH / lengths.max())
        offsets = range(NAMES_WIDTH, WIDTH, COLUMN_WIDTH)[: len(columns)]
        self.y += LINE_HEIGHT // 2
        for x, name in zip(offsets, COLORS, strict=False):
            self.elements.append(f'<text x="{x}" y="{self.y}"{BOLD}>{name}</text>')
        self.draw_paragraph(heading, MAX_NAME_LENGTH, BOLD)
        for name, row_counts, row_widths in zip(
            names, counts.tolist(), widths.tolist(), strict=True
        ):
            self.elements.append(f'<path d="M8 {self.y - 13}H{WIDTH - 8}" stroke="#e5e7eb"/>')
            self.elements += [
                f'<rect x="{x}" y="{self.y - 10}" width="{width:.1f}" height="11" fill="{color}"/>'
                f'<text x="{round(x + width) + 3}" y="{self.y}">{count:,}</text>'
                for x, count, width, color in zip(
                    offsets, row_counts, row_widths, COLORS.values(), strict=False
                )
            ]
            self.draw_paragraph(name, MAX_NAME_LENGTH)
