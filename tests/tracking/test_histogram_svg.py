import random
from xml.etree import ElementTree

import numpy as np
import pytest

from ted_bench.core.histogram import Histogram, SplitDesign
from ted_bench.tracking.histogram_svg import MAX_ROWS, render_histogram


@pytest.mark.parametrize("class_count", [1, 5, MAX_ROWS, 900])
def test_svg_escapes_names_and_counts_every_row(class_count):
    generator, characters = random.Random(0), "<>&\"' \x1b\n\ufffea\u65e5"
    classes = tuple(
        ("<b>", "".join(generator.choices(characters, k=60))) for _ in range(class_count)
    )
    counts = np.random.default_rng(0).integers(1, 3000, (class_count, 5))
    totals = counts[:, :4].sum(0, keepdims=True)
    histogram = Histogram(True, ("<b>",), totals, np.ones(1), classes, counts, SplitDesign(0.25))
    svg = ElementTree.fromstring(render_histogram(histogram, "</svg>"))
    texts = [element for element in svg if element.tag.endswith("text")]
    assert texts[0].text == "</svg>"
    cells = [text.text for text in texts if text.get("x") != "8" and not text.get("font-weight")]
    rows = np.array([int(cell.replace(",", "")) for cell in cells]).reshape(-1, 3)
    assert len(rows) == 1 + min(class_count, MAX_ROWS)
    assert rows[0].tolist() == rows[1:].sum(0).tolist() == totals[0, :3].tolist()


def test_small_class_has_a_visible_bar_beside_a_dominant_one():
    counts = np.array([[5_000] * 5, [50] * 5])
    totals, classes = counts[:, :4].sum(0, keepdims=True), (("No", "none"), ("No", "rare"))
    histogram = Histogram(True, ("No",), totals, np.ones(1), classes, counts, SplitDesign(0.25))
    svg = ElementTree.fromstring(render_histogram(histogram, ""))
    widths = [float(element.get("width")) for element in svg if element.tag.endswith("rect")]
    assert widths[-1] == pytest.approx(widths[-4] * np.log(51) / np.log(5_001), abs=0.1)
