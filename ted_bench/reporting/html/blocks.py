"""The blocks that the page consists of."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure

from ted_bench.reporting.tables.csv_files import CsvName
from ted_bench.reporting.tables.table import TextTable
from ted_bench.summaries.conclusions import Section

MAX_FIGURES_PER_KIND = 4


@dataclass(frozen=True, eq=False)
class FigureBlock:
    name: str  # Determines the file names.
    source: CsvName | None  # The file that has the plotted numbers.
    caption: str
    plot: Callable[[], Figure]


@dataclass(frozen=True, eq=False)
class TableBlock:
    name: str  # Determines the file names and the LaTeX label.
    table: TextTable

    def __bool__(self) -> bool:
        return bool(self.table.rows)


Block = FigureBlock | TableBlock | Section | str  # An empty table or string is omitted.


@dataclass(frozen=True, eq=False)
class Subsection:
    name: str  # Determines the anchor.
    question: str
    definitions: str
    blocks: Sequence[Block]


def paginate_figure(
    name: str,
    source: CsvName,
    caption: str,
    plot: Callable[..., Figure],
    items: Sequence[object],
    page_size: int = 16,
) -> Iterator[FigureBlock]:
    """Distribute `items` evenly over figures of at most `page_size` items."""
    count = min(len(items), page_size * MAX_FIGURES_PER_KIND)
    if count < len(items):
        caption += f" Only the first {count} of {len(items)} are drawn."
    page_count = math.ceil(count / page_size)
    for page in range(page_count):
        page_items = items[page * count // page_count : (page + 1) * count // page_count]
        yield FigureBlock(name, source, caption, partial(plot, page_items))
