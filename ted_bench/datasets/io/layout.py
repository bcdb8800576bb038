"""The layout options of a file, the size limits of a table, and header detection."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from ted_bench.core.errors import UserError
from ted_bench.core.text import format_list
from ted_bench.datasets.io.columns import casefold_name, normalize_name

WORKBOOK_SUFFIXES = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
MAX_BYTES = 2 * 2**30
HEAD_ROW_COUNT = 100  # The header must be within this many rows of the start.
EMPTY_TABLE_MESSAGE = "The table is empty: it has no rows of data. Check the file and the sheet."


@dataclass(frozen=True)
class FileLayout:
    sheet: str | int | None = None
    header: bool | None = None  # None: expect a header, and raise if it looks like data.
    separator: str | None = None  # None: detect it.
    encoding: str = "utf-8-sig"
    quotes: bool | None = None  # None: quotes enclose cells, and raise if they enclose rows.


def check_size(row_count: int = 0, column_count: int = 0, byte_count: int = 0) -> None:
    if byte_count > MAX_BYTES:
        raise UserError(
            f"The table's uncompressed size exceeds the limit of {MAX_BYTES >> 30} GB. "
            "Use a sample of its rows."
        )
    if column_count > MAX_COLUMNS:
        raise UserError(
            f"The table has {column_count:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Save it with fewer columns."
        )
    if row_count > MAX_ROWS or row_count * column_count > MAX_CELLS:
        raise UserError(
            f"The table has {column_count:,} columns and at least {row_count:,} rows. The limits "
            f"are {MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Use a sample of its rows."
        )


def find_header(
    head: Sequence[list[str]], layout: FileLayout, required_column: object
) -> tuple[int, list[str]]:
    """Return the index of the first data row in `head`, and the column names.

    `required_column` is a name in the header, which distinguishes the header from a title.
    """
    cell_counts = [sum(map(bool, row)) for row in head]
    if not any(cell_counts):
        raise UserError(EMPTY_TABLE_MESSAGE)
    modal_count = mode(count for count in cell_counts if count)
    dense_rows = [index for index, count in enumerate(cell_counts) if count > modal_count / 2]
    if layout.header is False:
        width = max(len(head[index]) for index in dense_rows)
        # The first data rows may be sparse. A title has one cell, or is narrower than the table.
        wide_rows = [i for i, row in enumerate(head) if cell_counts[i] > 1 and len(row) == width]
        return min(dense_rows + wide_rows), [str(number) for number in range(1, width + 1)]
    key = casefold_name(required_column)
    matches = [i for i in dense_rows if not key.isdecimal() and key in map(casefold_name, head[i])]
    # A preamble such as "label: outcome" can contain the name too, but is narrower.
    index = max(matches, key=lambda i: min(cell_counts[i], modal_count), default=dense_rows[0])
    if layout.header is None and not matches and _is_data_row(head[index], head[index + 1 :]):
        raise UserError(
            f"The first row ({format_list(map(normalize_name, head[index]), 5)}) looks like data. "
            "If the file has no header, set dataset.header=false and select columns by number, "
            "from 1. Otherwise set dataset.header=true."
        )
    return index + 1, head[index]


def _is_data_row(row: list[str], later_rows: Sequence[list[str]]) -> bool:
    number_count = sum(bool(re.fullmatch(r"[-+]?[\d.,]+", cell)) for cell in row)
    return number_count > sum(map(bool, row)) / 2 or any(
        cell and cell == later_cell
        for later_row in later_rows
        for cell, later_cell in zip(row, later_row, strict=False)
    )
