"""Read a file of any supported format into a table with named columns, whole or in chunks."""

import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa

from ted_bench.core.errors import UserError
from ted_bench.core.text import get_first_line
from ted_bench.datasets.io.cells import convert_objects, convert_to_text
from ted_bench.datasets.io.columns import build_unique_names, normalize_name
from ted_bench.datasets.io.delimited import DelimitedReader
from ted_bench.datasets.io.layout import (
    EMPTY_TABLE_MESSAGE,
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    FileLayout,
    check_size,
)
from ted_bench.datasets.io.parquet import iterate_parquet_chunks
from ted_bench.datasets.io.text_files import check_decompressed_size, open_text
from ted_bench.datasets.io.workbooks import read_workbook

# What the libraries raise for a corrupt or inaccessible file.
READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException)
JSON_CHUNK_ROWS = 20_000


def read_table(
    filename: str, layout: FileLayout, required_column: object
) -> tuple[pd.DataFrame, str | None]:
    """Return the cleaned table, and its separator if the file is delimited text.

    `required_column` is a name in the header, which distinguishes the header from a title.
    """
    path = _resolve_path(filename)
    check_size(byte_count=path.stat().st_size)
    chunks = []
    row_count = 0
    for chunk, separator in _iterate_chunks(path, layout, required_column, streaming=False):
        row_count += len(chunk)
        check_size(row_count, chunk.shape[1])
        if separator is not None and chunk.shape[1] < 2:
            raise UserError(
                f"{normalize_name(path.name)} parses as one column. Set its separator, "
                "such as dataset.separator=\"' '\"."
            )
        chunks.append(_reset_named_index(chunk))
    return clean_table(pd.concat(chunks, ignore_index=len(chunks) > 1)), separator


def read_chunks(name: str, layout: FileLayout, required_column: object) -> Iterator[pd.DataFrame]:
    """Yield the raw rows of a file of any size, indexed from 0. Only blank lines are skipped.

    `required_column` is a name in the header. A workbook is one chunk. A chunk of JSON Lines has
    every column that has occurred so far. A header without rows gives one empty chunk.
    """
    start = 0
    for chunk, _ in _iterate_chunks(_resolve_path(name), layout, required_column, streaming=True):
        chunk = _reset_named_index(chunk).set_axis(range(start, start + len(chunk)))
        chunk = chunk.set_axis(build_unique_names(chunk), axis=1)
        if len(chunk):
            yield chunk
        start += len(chunk)
    if start == 0:
        yield chunk


def clean_table(table: pd.DataFrame) -> pd.DataFrame:
    """Make the names unique strings, strip text, and drop empty rows and empty unnamed columns."""
    check_size(*table.shape)
    table = _reset_named_index(table)
    columns = {}
    has_value = pd.Series(False, table.index)
    for name, (raw_name, column) in zip(build_unique_names(table), table.items(), strict=True):
        column = convert_objects(column)
        is_text = isinstance(column.dtype, pd.StringDtype)
        column = convert_to_text(column) if is_text else column
        is_present = column != "" if is_text else column.notna()
        has_value |= is_present.to_numpy()
        if normalize_name(raw_name) or is_present.any():
            columns[name] = column.array
    if not has_value.any():
        raise UserError(EMPTY_TABLE_MESSAGE)
    table = pd.DataFrame(columns, copy=False)
    return table if has_value.all() else table[has_value.to_numpy()].reset_index(drop=True)


def _reset_named_index(table: pd.DataFrame) -> pd.DataFrame:
    levels = [name for name in table.index.names if name and name not in table.columns]
    return table.reset_index(levels) if levels else table


def _resolve_path(filename: str) -> Path:
    path = Path(filename) if Path(filename).exists() else Path(filename).expanduser()
    if not path.exists():
        matches = get_close_matches(path.name, [file.name for file in path.parent.glob("*")], n=1)
        hint = f"Did you mean {path.parent / matches[0]}?" if matches else "Check the path."
        raise UserError(normalize_name(f"There is no file {filename}. {hint}"))
    return path


def _iterate_chunks(
    path: Path, layout: FileLayout, required_column: object, *, streaming: bool
) -> Iterator[tuple[pd.DataFrame, str | None]]:
    """Yield each chunk of raw rows with its separator, which is None except in delimited text."""
    suffix = path.suffix.lower()
    name = normalize_name(path)
    if layout.sheet is not None and suffix not in WORKBOOK_SUFFIXES:
        raise UserError(f"{name} is not a workbook, so it has no sheets. Remove dataset.sheet.")
    try:
        if suffix in PARQUET_SUFFIXES or path.is_dir():
            yield from (
                (chunk, None) for chunk in iterate_parquet_chunks(path, streaming=streaming)
            )
        elif suffix in WORKBOOK_SUFFIXES:
            yield read_workbook(path, layout, required_column), None
        else:
            if not streaming:
                check_decompressed_size(path)
            with open_text(path, str(layout.encoding)) as (file, content_suffix):
                if content_suffix in (".jsonl", ".ndjson", ".json"):
                    yield from ((chunk, None) for chunk in _iterate_json_chunks(file))
                else:
                    reader = DelimitedReader(file, layout, required_column)
                    yield from ((chunk, reader.separator) for chunk in reader.iterate_chunks())
    except READ_ERRORS as error:
        cause = normalize_name(get_first_line(error)).rstrip(".")
        raise UserError(f"Cannot read {name}: {cause}. Repair it, or save it again.") from error


def _iterate_json_chunks(file: TextIO) -> Iterator[pd.DataFrame]:
    """Parse with the json module, because the pandas reader rounds long ids to floats."""
    rows = (_parse_json_line(line, number) for number, line in enumerate(file, 1) if line.strip())
    chunk = pd.DataFrame()
    while batch := list(islice(rows, JSON_CHUNK_ROWS)):
        earlier_columns = chunk.columns
        chunk = pd.DataFrame(batch, dtype=object)
        for name in earlier_columns.difference(chunk.columns):
            chunk[name] = None
        yield chunk
    if chunk.empty:
        raise UserError(EMPTY_TABLE_MESSAGE)


def _parse_json_line(line: str, line_number: int) -> dict[str, object]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise UserError(
            f"Line {line_number:,} is not a JSON object. Save JSON Lines: one object per line."
        )
    return row
