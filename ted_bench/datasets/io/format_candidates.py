"""Find the formats that can parse a column, from its own values."""

import re
from dataclasses import dataclass, replace

import pandas as pd

from ted_bench.core.errors import UserError
from ted_bench.datasets.io import cells, date_parsing, number_parsing
from ted_bench.datasets.io.column_format import (
    ColumnFormat,
    ColumnKind,
)
from ted_bench.datasets.io.number_parsing import NUMBER_PATTERNS, strip_affixes

MIN_MATCH_FRACTION = 0.9
SAMPLE_SIZE = 200
CODE_PATTERN = r"0\d+|\d{16,}"  # Leading zeros, as in 007, or an id that a float would round.
MAX_CATEGORY_VALUES = 20
DATE_NAME_PATTERN = r"(?<![A-Za-z])(?i:date|datetime|dob|timestamp)(?![a-z])|[a-z]Date"
KNOWN_MARKERS = ("exempt", "withheld", "refused", "not stated", "not recorded", "no data")


@dataclass(frozen=True)
class ParseOptions:
    """The user's settings for parsing, and the file's separator. None means "infer it"."""

    decimal_mark: str | None = None
    day_first: bool | None = None
    keep_case: bool = False
    categorical_columns: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()
    missing_markers: tuple[str, ...] = ()  # Lowercase.
    last_year: int | None = None
    separator: str | None = None  # None: the source is not delimited text.
    has_header: bool = False  # The column names are the source's own, and not 1, 2, 3 and so on.


@dataclass(frozen=True)
class Candidates:
    formats: list[ColumnFormat]  # Each of them parses the entire column.
    is_sensitive: bool = False  # Another decimal mark or day order would change a value.


def find_candidates(column: pd.Series, options: ParseOptions) -> Candidates:
    category = Candidates([ColumnFormat(ColumnKind.CATEGORY, keep_case=options.keep_case)])
    kind = column.dtype.kind
    if column.name in options.text_columns:
        return Candidates([ColumnFormat(ColumnKind.TEXT)])
    if (
        column.name in options.categorical_columns
        or column.dtype == "category"
        or kind == "b"
        or (kind in "iu" and (column.abs() > cells.MAX_EXACT_INTEGER).any())
    ):
        return category
    if kind == "m":
        return Candidates([ColumnFormat(is_time_of_day=True)])
    if kind != "M" and _has_serial_dates(column):
        return Candidates([ColumnFormat(ColumnKind.DATE, missing_markers=options.missing_markers)])
    if kind in "iufM":
        column_kind = ColumnKind.DATE if kind == "M" else ColumnKind.NUMBER
        return Candidates([ColumnFormat(column_kind, missing_markers=options.missing_markers)])
    if column.dtype == object:
        # A typed number is no evidence of a decimal mark, so it is written without one.
        column = column.map(lambda v: f"{v * 1e6:.0f}e-6" if cells.is_fractional(v) else v)
    text = cells.convert_to_text(column)
    if number_parsing.cast_to_float(text) is not None:
        return _find_literal_candidates(text, options) or category
    return _find_formatted_candidates(text, options) or category


def _has_serial_dates(column: pd.Series) -> bool:
    if not re.search(DATE_NAME_PATTERN, str(column.name)):
        return False
    text = cells.convert_to_text(column)
    is_serial = text.str.fullmatch(date_parsing.SERIAL_DATE_PATTERN)
    return bool(is_serial.any() and (is_serial | (text == "")).all())


def _find_literal_candidates(text: pd.Series, options: ParseOptions) -> Candidates | None:
    """`text` holds float literals. Return None if they are codes."""
    has_point = text.str.contains(".", regex=False)
    if text[~has_point].str.fullmatch(CODE_PATTERN).any():
        return None
    dotted = text[has_point]
    # The points may separate thousands. The sample usually disproves that early.
    is_ambiguous = len(dotted) > 0 and all(
        part.str.fullmatch(NUMBER_PATTERNS[","]).all() for part in (dotted[:SAMPLE_SIZE], dotted)
    )
    marks = ".," if is_ambiguous else "."
    formats = [ColumnFormat(decimal_mark=m, missing_markers=options.missing_markers) for m in marks]
    return Candidates(formats, len(dotted) > 0)


def _find_formatted_candidates(text: pd.Series, options: ParseOptions) -> Candidates | None:
    """Try formatted numbers, times and dates. Return None for a categorical column."""
    value_counts = text.value_counts(sort=False)
    values = pd.Series(value_counts.index, name=text.name)
    values = values[~cells.is_missing(values, options.missing_markers)]
    counts = pd.Series(value_counts.to_numpy())[values.index]
    formats = _propose_formats(values, counts, options) if len(values) else []
    if not formats:
        return None
    proposed_count = len(formats)
    if len(values) > SAMPLE_SIZE:  # Parsing is slow where it fails, so a sample eliminates first.
        valid_counts = [item.parse_texts(_take_sample(values)).count() for item in formats]
        formats = [f for f, n in zip(formats, valid_counts, strict=True) if n == max(valid_counts)]
    results = [column_format.parse_texts(values) for column_format in formats]
    is_invalid = max(results, key=lambda parsed: counts[parsed.notna()].sum()).isna()
    invalid = values[is_invalid]
    if len(invalid):
        has_few_values = len(values) <= min(MAX_CATEGORY_VALUES, counts.sum() / 5)
        are_markers = invalid.str.lower().isin(KNOWN_MARKERS).all()
        if formats[0].kind is ColumnKind.NUMBER and has_few_values and not are_markers:
            return None  # Binned counts, such as 0, 1, 2 and 3+.
        _check_missing_markers(text, invalid, counts[is_invalid], formats[0].kind)
    markers = tuple(sorted({*options.missing_markers, *invalid.str.lower()}))
    valid_formats = [
        replace(column_format, missing_markers=markers)
        for column_format, parsed in zip(formats, results, strict=True)
        if parsed[~is_invalid].notna().all()
    ]
    is_sensitive = len(formats) < proposed_count or not results[0].equals(results[-1])
    return Candidates(valid_formats if is_sensitive else valid_formats[:1], is_sensitive)


def _take_sample(values: pd.Series) -> pd.Series:
    return values.iloc[:: max(1, len(values) // SAMPLE_SIZE)]


def _propose_formats(
    values: pd.Series, counts: pd.Series, options: ParseOptions
) -> list[ColumnFormat]:
    """Return the formats to try on the distinct `values`, which occur `counts` times each."""
    sample = _take_sample(values)

    def is_mostly(pattern: str, ignore_affixes: bool = False) -> bool:
        # Distinct values count first, so that one frequent word cannot make amounts categorical.
        # With few distinct values, `sample` has all of them, and rows count too.
        matches = (sample.map(strip_affixes) if ignore_affixes else sample).str.fullmatch(pattern)
        return matches.mean() >= MIN_MATCH_FRACTION or (
            len(values) <= SAMPLE_SIZE
            and counts[matches].sum() / counts.sum() >= MIN_MATCH_FRACTION
        )

    if is_mostly("|".join(NUMBER_PATTERNS.values()), ignore_affixes=True):
        if values.str.fullmatch(CODE_PATTERN).any():
            return []
        is_percent = bool(values.str.contains("%", regex=False).any())
        return [ColumnFormat(decimal_mark=mark, is_percent=is_percent) for mark in ".,"]
    if len(values) > MAX_CATEGORY_VALUES and (
        unit := number_parsing.find_common_unit(sample, MIN_MATCH_FRACTION)
    ):
        formats = _propose_formats(values.str.removesuffix(unit).str.strip(), counts, options)
        return [replace(f, unit=unit) for f in formats if f.kind is ColumnKind.NUMBER]
    if is_mostly(number_parsing.TIME_PATTERN):
        return [ColumnFormat(is_time_of_day=True)]
    if is_mostly(date_parsing.DATE_PATTERN):
        year = date_parsing.infer_last_year(values, options.day_first, options.last_year)
        return [ColumnFormat(ColumnKind.DATE, day_first=d, last_year=year) for d in (False, True)]
    return []


def _check_missing_markers(
    text: pd.Series, invalid: pd.Series, counts: pd.Series, kind: ColumnKind
) -> None:
    """Accept a few frequent words, such as "Exempt", as markers. Anything else may be a typo."""
    markers = invalid.str.lower()
    is_frequent = counts.groupby(markers).transform("sum") >= 5
    is_typo = invalid.str.contains(r"\d") | ~(is_frequent | markers.isin(KNOWN_MARKERS))
    if is_typo.any() or markers.nunique() > 3:
        value = invalid[is_typo.idxmax()]
        raise UserError(
            f"Column {text.name!r} contains {kind}s, but data row {(text == value).idxmax() + 1} "
            f"has {value!r}. Correct that cell, list such values in dataset.gaps to read them as "
            "missing, or add the column to dataset.categorical or dataset.drop."
        )
