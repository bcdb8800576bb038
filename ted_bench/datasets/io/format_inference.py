"""Select the format of each column, with the other columns as evidence, and convert the table."""

import re
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from ted_bench.core.errors import UserError
from ted_bench.core.text import format_list
from ted_bench.datasets.io import cells, date_parsing
from ted_bench.datasets.io.column_format import (
    IDENTIFIER_PATTERN,
    ColumnFormat,
    ColumnKind,
    NumberProfile,
)
from ted_bench.datasets.io.columns import normalize_name
from ted_bench.datasets.io.format_candidates import Candidates, ParseOptions, find_candidates
from ted_bench.datasets.io.free_text import is_free_text
from ted_bench.datasets.io.number_parsing import strip_affixes

__all__ = ["ParseOptions", "describe_inferences", "parse_columns"]

MAX_SPELLINGS = 100
MIN_SERIAL_DATE, MAX_SERIAL_DATE = 36_526, 51_136  # The years 2000 to 2039.


def parse_columns(
    table: pd.DataFrame, options: ParseOptions
) -> tuple[pd.DataFrame, dict[str, ColumnFormat]]:
    """Return the typed table, and the format that parses further rows of each column."""
    by_column = {name: find_candidates(column, options) for name, column in table.items()}
    # A column with only one valid format is evidence for the file's ambiguous columns.
    evidence = [c.formats[0] for c in by_column.values() if c.is_sensitive and len(c.formats) == 1]
    columns, formats = {}, {}
    for name, candidates in by_column.items():
        column = table[name]
        column_format = _select_format(column, candidates, evidence, options)
        columns[name], formats[name] = _convert_and_profile(column, column_format)
        words = sorted(set(column_format.missing_markers) - set(options.missing_markers))
        if words and (word_name := f"{name} (word)") not in table:
            formats[word_name] = ColumnFormat(
                ColumnKind.CATEGORY, missing_markers=tuple(words), source_column=name
            )
            columns[word_name] = formats[word_name].convert_column(column)
    formats = {name: replace(f, has_header=options.has_header) for name, f in formats.items()}
    return pd.DataFrame(columns, table.index, copy=False), formats


def _select_format(
    column: pd.Series, candidates: Candidates, evidence: list[ColumnFormat], options: ParseOptions
) -> ColumnFormat:
    default = candidates.formats[0]
    if len(candidates.formats) > 1:
        resolve = _resolve_day_order if default.kind is ColumnKind.DATE else _resolve_mark
        return resolve(cells.convert_to_text(column), default, evidence, options)
    if candidates.is_sensitive:
        return default
    is_inferred = column.name not in options.categorical_columns
    if default.kind is ColumnKind.CATEGORY and is_inferred and is_free_text(column):
        return ColumnFormat(ColumnKind.TEXT)
    # The column's own values leave the convention open, but new rows may depend on it.
    if default.kind is ColumnKind.DATE:
        return replace(default, day_first=options.day_first)
    if default.kind is ColumnKind.NUMBER:
        return replace(default, decimal_mark=_find_file_mark(evidence, options) or ".")
    return default


def _convert_and_profile(
    column: pd.Series, column_format: ColumnFormat
) -> tuple[pd.Series, ColumnFormat]:
    """Return the typed column, and its format with what only the values can tell."""
    values = column_format.convert_column(column)
    is_text = isinstance(column.dtype, pd.StringDtype)
    if column_format.kind is ColumnKind.NUMBER:
        has_mark = is_text and column.str.contains(column_format.decimal_mark, regex=False).any()
        profile = NumberProfile.from_values(values.to_numpy(), has_decimal_mark=has_mark)
        return values, replace(column_format, profile=profile)
    if column_format.kind is ColumnKind.DATE:
        texts = column if is_text or column.dtype == object else column[:0]
        separators = date_parsing.find_short_year_separators(cells.convert_to_text(texts))
        return values, replace(column_format, short_year_separators=separators)
    if column_format.kind is ColumnKind.CATEGORY:
        if values.cat.categories.str.contains(IDENTIFIER_PATTERN).any():
            column_format = replace(column_format, hashes_identifiers=True)
            return column_format.convert_column(column), column_format
        texts = cells.convert_to_text(column).value_counts().index[:MAX_SPELLINGS]
        spellings = {column_format.format_category(t): normalize_name(t) for t in texts[::-1]}
        return values, replace(column_format, spellings=tuple(sorted(spellings.items())))
    return values, column_format


def describe_inferences(
    features: pd.DataFrame, formats: Mapping[str, ColumnFormat], options: ParseOptions
) -> list[str]:
    notes = []
    if word_formats := [formats[name] for name in features if formats[name].source_column]:
        words = sorted({word for item in word_formats for word in item.missing_markers})
        names = format_list((item.source_column for item in word_formats), 4)
        notes.append(
            f"Read {format_list(map(repr, words), 12)} in {names} as a missing value and a "
            "category of its own; dataset.categorical or dataset.gaps overrides this."
        )
    for name, column in features.items():
        is_inferred = formats[name].last_year != date_parsing.DEFAULT_LAST_YEAR
        if options.last_year is None and is_inferred:
            min_year, max_year = column.min().year, column.max().year
            if min_year < 2000 or max_year > pd.Timestamp.now().year:
                notes.append(
                    f"Read the two-digit years of {name} as {min_year} to {max_year}; "
                    "dataset.last_year overrides this."
                )
        if (
            column.dtype.kind == "f"
            and MIN_SERIAL_DATE <= column.min() < column.max() < MAX_SERIAL_DATE
        ):
            notes.append(
                f"Read {name} as numbers. If they are Excel dates, add 'date' to its name."
            )
    return notes


def _resolve_day_order(
    text: pd.Series, default: ColumnFormat, evidence: list[ColumnFormat], options: ParseOptions
) -> ColumnFormat:
    orders = (
        {other.day_first for other in evidence if other.kind is ColumnKind.DATE}
        if options.day_first is None
        else {options.day_first}
    )
    if len(orders) == 1:
        return replace(default, day_first=orders.pop())
    raise UserError(
        f"Column {text.name!r} has dates such as {_find_example(text)}, where either number could "
        "be the day. Set dataset.day_first=true or dataset.day_first=false."
    )


def _resolve_mark(
    text: pd.Series, default: ColumnFormat, evidence: list[ColumnFormat], options: ParseOptions
) -> ColumnFormat:
    if mark := _find_file_mark(evidence, options):
        return replace(default, decimal_mark=mark)
    example, stripped = _find_example(text), text.map(strip_affixes)
    # A program that writes 1.2 as 1.200 writes 950 as 950.000, so a bare 950 suggests thousands.
    has_integer = stripped.str.fullmatch(r"-?[1-9]\d*").any()
    suggests_thousands = has_integer and stripped.str.contains(r"[.,]\d\d0$").any()
    if "," in example:
        is_point = suggests_thousands or text.str.match("-?[$\u00a3]").any()
    else:
        is_point = not (suggests_thousands or (has_integer and options.separator == "\t"))
    if options.separator == ";" or not is_point:
        raise UserError(
            f"Column {text.name!r} has numbers such as {example}, where the mark could be a "
            "decimal mark or a thousands separator. Set dataset.decimal=comma or "
            "dataset.decimal=point."
        )
    return default


def _find_file_mark(evidence: list[ColumnFormat], options: ParseOptions) -> str | None:
    marks = {other.decimal_mark for other in evidence if other.kind is ColumnKind.NUMBER}
    return options.decimal_mark or (marks.pop() if len(marks) == 1 else None)


def _find_example(text: pd.Series) -> str:
    return next((value for value in text if re.search(r"\d[-/.,]\d", value)), text.max())
