"""Read one sheet of an Excel or OpenDocument workbook."""

import re
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from ted_bench.core.errors import UserError
from ted_bench.core.text import format_list
from ted_bench.datasets.io.cells import format_cell
from ted_bench.datasets.io.columns import casefold_name, find_column, normalize_name
from ted_bench.datasets.io.layout import (
    EMPTY_TABLE_MESSAGE,
    HEAD_ROW_COUNT,
    MAX_CELLS,
    FileLayout,
    check_size,
    find_header,
)

# Each pattern captures the column letters and the row number of a reference in a sheet's XML.
LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')
NONEMPTY_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_workbook(path: Path, layout: FileLayout, required_column: object) -> pd.DataFrame:
    """Read a sheet. Error cells become their text, and a merged cell fills all of its rows."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

    _check_used_ranges(path)
    has_merges = path.suffix.lower() != ".ods"
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = [s.name for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        if layout.sheet is not None:
            names = [find_column(workbook.sheet_names, layout.sheet, "sheet")]
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names]
    except CalamineError as error:
        raise OSError(error) from error
    sheet = _select_sheet([sheet for sheet in sheets if sheet.height], required_column, path.name)
    check_size(sheet.height, sheet.width)
    rows = [
        [cell.value if isinstance(cell, CellError) else cell for cell in row]
        for row in sheet.to_python(preserve_errors=True)
    ]
    head = [[format_cell(cell) for cell in row] for row in rows[:HEAD_ROW_COUNT]]
    data_start, header = find_header(head, layout, required_column)
    top, left = sheet.start or (0, 0)
    for (first_row, column), (last_row, _) in sheet.merged_cell_ranges if has_merges else ():
        # Ranges are relative to cell A1, and `rows` is relative to the first non-empty cell.
        first_row, last_row, column = first_row - top, last_row - top, column - left
        if not (0 <= first_row < len(rows) and 0 <= column < sheet.width):
            continue
        if first_row >= data_start:
            for row in rows[first_row + 1 : last_row + 1]:
                row[column] = rows[first_row][column]
        elif last_row >= data_start - 1 and layout.header is not False:
            header[column] = head[first_row][column]  # The name spans two header rows.
    return pd.DataFrame(rows[data_start:], columns=header, dtype=object)


def _select_sheet(sheets: list[Any], required_column: object, filename: str) -> Any:
    if not sheets:
        raise UserError(EMPTY_TABLE_MESSAGE)
    key = casefold_name(required_column)
    matches = [
        sheet
        for sheet in sheets
        if len(sheets) == 1
        or any(key in map(casefold_name, row) for row in sheet.to_python(nrows=HEAD_ROW_COUNT))
    ]
    if len(matches) != 1:
        names = format_list(normalize_name(sheet.name) for sheet in matches or sheets)
        raise UserError(
            f"{filename} has several candidate sheets: {names}. "
            "Select one with --sheet or dataset.sheet."
        )
    return matches[0]


def _check_used_ranges(path: Path) -> None:
    """Reject a distant stray value, because calamine allocates every cell up to the last value."""
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        check_size(byte_count=sum(member.file_size for member in archive.infolist()))
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            with archive.open(name) as xml:
                declared_count = _count_cells(LAST_CELL.findall(xml.read(4096)))
            # The declared range includes empty formatted cells, which calamine skips.
            if (
                declared_count > MAX_CELLS
                and _count_cells(NONEMPTY_CELL.findall(archive.read(name))) > MAX_CELLS
            ):
                raise UserError(
                    f"A sheet of {normalize_name(path.name)} spans over {MAX_CELLS:,} cells. "
                    "Delete the values outside its table (Ctrl+End selects the last cell)."
                )


def _count_cells(references: list[tuple[bytes, bytes]]) -> int:
    """Return the size of the smallest range from A1 that contains all `references`."""
    column_numbers = (
        sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
        for letters in {letters for letters, _ in references}
    )
    return max(column_numbers, default=0) * max((int(row) for _, row in references), default=0)
