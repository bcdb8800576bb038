"""Read delimited text, such as CSV, in blocks of complete rows, with every cell as a string."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import islice, zip_longest
from typing import TextIO

import pandas as pd
import pyarrow.compute
import pyarrow.csv

from ted_bench.core.errors import UserError
from ted_bench.datasets.io.layout import HEAD_ROW_COUNT, MAX_BYTES, FileLayout, find_header

SEPARATORS = ("\t", ";", "|", ",")  # The comma is last: on a tie it is a decimal mark.
BLOCK_CHARACTERS = 2**23
NUMBER_PATTERN = r"[-+]?\d[\d.,]*"


class DelimitedReader:
    def __init__(self, file: TextIO, layout: FileLayout, required_column: object) -> None:
        csv.field_size_limit(MAX_BYTES - 1)  # The default of 128 kB would reject a long text.
        self._file = file
        self._quotes = layout.quotes
        lines = list(islice(file, HEAD_ROW_COUNT))
        head = "".join(lines)
        _check_no_nul(head, first_line=1)
        self.separator = self._select_separator(head, layout.separator)
        records = list(self._iterate_records(head, self.separator))
        start, self.header = find_header(
            [[cell.strip() for cell in cells] for _, cells in records], layout, required_column
        )
        self._check_quoted_line(self.header, records[max(0, start - 1)][0])
        self._first_data_line = records[start][0] if start < len(records) else len(lines) + 1
        self._buffered_data = "".join(lines[self._first_data_line - 1 :])

    def iterate_chunks(self) -> Iterator[pd.DataFrame]:
        """Yield an empty chunk that has the header, and then one chunk for each block."""
        yield pd.DataFrame(columns=self.header, dtype="str")
        line_number = self._first_data_line
        block = self._read_block(self._buffered_data, line_number)
        while block:
            _check_no_nul(block, line_number)
            table = self._parse_with_arrow(block)
            if table is None:
                table = self._parse_with_csv(block, line_number)
            line_count = block.count("\n") or block.count("\r")
            if self._quotes is None and '"' in block and line_count >= len(table):
                self._check_multiline_cells(table, block, line_number)
            yield table.set_axis(self.header, axis=1)
            line_number += line_count
            block = self._read_block("", line_number)

    def _select_separator(self, head: str, setting: str | None) -> str:
        if setting is None:
            # If no separator splits a row, the whole lines may be quoted: take the most frequent.
            counts = [self._count_modal_width_rows(head, separator) for separator in SEPARATORS]
            if not any(counts):
                return max(SEPARATORS, key=head.count)
            return SEPARATORS[counts.index(max(counts))]
        separator = str(setting).replace("\\t", "\t")
        if len(separator) != 1 or separator in '"\r\n':
            raise UserError(
                f"dataset.separator={setting!r} is not valid. Use one character other than a "
                "quote or a line break. For a tab, write \\t."
            )
        return separator

    def _check_quoted_line(self, cells: list[str], line_number: int) -> None:
        """Reject a row of one cell that contains an entire row."""
        if len(cells) == 1 and self.separator in cells[0]:
            fields = next(self._iterate_records(cells[0], self.separator))[1]
            if len(fields) > 2 and len(self.header) in (1, len(fields)):
                raise UserError(
                    f"Line {line_number:,} is enclosed in quotes as a whole, so it is one cell. A "
                    "spreadsheet does that to a file that it opened as one column. Split the "
                    "column (Text to Columns) and save again, or use the original file."
                )

    def _count_modal_width_rows(self, text: str, separator: str) -> int:
        widths = Counter(len(cells) for _, cells in self._iterate_records(text, separator))
        return max((count for width, count in widths.items() if width > 1), default=0)

    def _read_block(self, prefix: str, first_line: int) -> str:
        """Read about BLOCK_CHARACTERS characters, up to a line break outside quotes."""
        block = prefix + self._file.read(BLOCK_CHARACTERS) + self._file.readline()
        while self._quotes is not False and _has_unclosed_quote(block, self.separator):
            lines = []
            for line in self._file:
                lines.append(line)
                if line.count('"') % 2:
                    break
            if not lines:
                records = self._iterate_records(block, self.separator, first_line)
                raise _build_quote_error(max(line_number for line_number, _ in records))
            block += "".join(lines)
        return block

    def _parse_with_arrow(self, block: str) -> pd.DataFrame | None:
        """The fast path. Return None for rows of uneven width, or a space before a quote."""
        separator = self.separator
        has_padded_quote = ' "' in block and re.search(rf'(?m)(^|{re.escape(separator)}) +"', block)
        if has_padded_quote or separator == " " or not separator.isascii():
            return None
        names = [str(index) for index in range(len(self.header))]
        data = block.encode()
        try:
            return pyarrow.csv.read_csv(
                pyarrow.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    quote_char=False if self._quotes is False else '"',
                    newlines_in_values=True,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pyarrow.large_string())
                ),
            ).to_pandas(use_threads=False)
        except pyarrow.ArrowInvalid:
            return None

    def _parse_with_csv(self, block: str, first_line: int) -> pd.DataFrame:
        width = len(self.header)
        rows = []
        for line_number, cells in self._iterate_records(block, self.separator, first_line):
            if any(cell.strip() for cell in cells[width:]):
                raise UserError(
                    f"Line {line_number:,} has more cells than the table's {width} columns. Quote "
                    f"the values that contain {self.separator!r}, and close any unclosed quote."
                )
            self._check_quoted_line(cells, line_number)
            if cells:
                rows.append(cells)
        # The leading row of indices creates every column, even if all rows are short.
        columns = islice(zip_longest(range(width), *rows, fillvalue=""), width)
        return pd.DataFrame({cells[0]: pd.array(cells[1:], dtype="str") for cells in columns})

    def _check_multiline_cells(self, table: pd.DataFrame, block: str, first_line: int) -> None:
        row_index = _find_row_with_embedded_rows(table, self.separator)
        if row_index is not None:
            records = self._iterate_records(block, self.separator, first_line)
            raise _build_quote_error(
                [line_number for line_number, cells in records if cells][row_index],
                hint=" If the cell is intended to span lines, set dataset.quotes=true.",
            )

    def _iterate_records(
        self, text: str, separator: str, first_line: int = 1
    ) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number on which each row starts, and the row's cells."""
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=separator,
            skipinitialspace=True,
            quotechar=None if self._quotes is False else '"',
        )
        line_number = first_line
        for cells in reader:
            yield line_number, cells
            line_number = first_line + reader.line_num


def _check_no_nul(text: str, first_line: int) -> None:
    if "\0" in text:
        line_number = first_line + len(re.findall("\r\n?|\n", text[: text.index("\0")]))
        raise UserError(
            f"Line {line_number:,} contains a NUL character. Remove it. If every line does, the "
            "file is binary or UTF-16: save it as CSV UTF-8, or set dataset.encoding=utf-16-le."
        )


def _build_quote_error(line_number: int, hint: str = "") -> UserError:
    return UserError(
        f'Line {line_number:,} opens a quote (") that encloses the following rows. Close or remove '
        f"it, or set dataset.quotes=false to read quotes as literal characters.{hint}"
    )


def _has_unclosed_quote(text: str, separator: str) -> bool:
    if '"' not in text:
        return False
    ends = rf"\x{{{ord(separator):x}}}\r\n"
    cell = rf' *(?:"(?:[^"]|"")*"(?:[^"{ends}][^{ends}]*)?|[^" {ends}][^{ends}]*)?'
    well_formed = rf"\A(?:{cell}[{ends}])*{cell}\z"
    return not pyarrow.compute.match_substring_regex(
        pyarrow.array([text], pyarrow.large_string()), well_formed
    )[0].as_py()


def _find_row_with_embedded_rows(table: pd.DataFrame, separator: str) -> int | None:
    """Return the first row that has a cell whose lines parse as rows of `table`.

    Two stray quotes, such as inch marks or ditto marks, create such a cell. Free text does not.
    """
    width = table.shape[1]

    @cache
    def get_patterns(column_index: int) -> set[str]:
        """Return a column's values with numbers masked; none for names or free text."""
        patterns = (
            table.iloc[:, column_index]
            .str.strip()
            .str.replace(NUMBER_PATTERN, "0", regex=True)
            .unique()
        )
        return set(patterns) if len(patterns) <= max(2, len(table) / 2) else set()

    def has_embedded_rows(cell: str, column_index: int) -> bool:
        first, *middle, last = (line.split(separator) for line in re.split("[\r\n]+", cell))
        is_full_width = [column_index + len(first) == width, *(len(row) == width for row in middle)]
        # Prose has commas, but not the table's number of them on every line, and has no tabs.
        if all(is_full_width) and (len(middle) >= 5 or separator == "\t"):
            return True
        fields = list(enumerate(first, column_index))
        fields += [field for row in (*middle, last) for field in enumerate(row)]
        # The first and last fields contain the quotes, so they are incomplete.
        fields = [(index, text.strip()) for index, text in fields[1:-1] if text.strip()]
        if not any(is_full_width) and len(fields) < width:
            return False
        matches = [
            index < width and re.sub(NUMBER_PATTERN, "0", text) in get_patterns(index)
            for index, text in fields
            if index >= width or get_patterns(index)
        ]
        return sum(matches) > 0.6 * len(matches)

    return min(
        (
            row_index
            for column_index, (_, column) in enumerate(table.items())
            for row_index, cell in column[column.str.contains("[\r\n]")].items()
            if separator in cell and has_embedded_rows(cell, column_index)
        ),
        default=None,
    )
