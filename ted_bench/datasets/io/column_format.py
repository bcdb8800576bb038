"""The format of a column, which converts each raw cell without regard to the other cells.

Saved models store these classes: see models/schema.py.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from ted_bench.core.errors import UserError
from ted_bench.core.hashing import compute_digest
from ted_bench.datasets.io import cells, date_parsing, number_parsing
from ted_bench.datasets.io.cells import Cells, format_nullable_cell, map_cells
from ted_bench.datasets.io.columns import casefold_name, normalize_name

# An e-mail address, a telephone number, or a US social security number.
IDENTIFIER_PATTERN = r"[^@\s]@[^@\s]+\.\w\w|^\+\d[\d ().-]{7,}$|^\(?\d{3}\)?[ .-]\d{2,3}[ .-]\d{4}$"
NUMBER_TYPES = (float, int, np.floating, np.integer, np.bool_, Decimal)
BOOLEAN_NUMBERS = {"true": 1.0, "false": 0.0}
# Databases write the first and the last possible date for "none" and "never".
MIN_DATE, MAX_DATE = np.datetime64("0002-01-01", "us"), np.datetime64("9999-01-01", "us")
DATE_EXAMPLES = {None: "2024-12-31", True: "31/12/2024", False: "12/31/2024"}
DECIMAL_HINT = "Correct it, or set the file's decimal mark with --decimal."
DAY_ORDER_HINT = "Write it as 2024-12-31, or set --day-first or --no-day-first."


class ColumnKind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"


class CellError(UserError):
    """An invalid or ambiguous cell. The message continues "Column X has VALUE in row N, "."""

    def __init__(self, value: object, message: str) -> None:
        super().__init__(message)
        self.value = value

    def locate(self, column_name: object, values: Cells, row_numbers: np.ndarray) -> UserError:
        text = format_nullable_cell(self.value)
        index = np.argmax(map_cells(format_nullable_cell, values, object) == text)
        return UserError(
            f"Column {column_name!r} has {text[:80]!r} in data row {row_numbers[index]}, {self}"
        )


@dataclass(frozen=True)
class NumberProfile:
    """The non-zero magnitudes of a training column, which expose a cell in another convention."""

    minimum: float
    median: float
    maximum: float
    is_integer: bool

    @classmethod
    def from_values(cls, values: np.ndarray, *, has_decimal_mark: bool) -> Self:
        magnitudes = np.abs(values[np.abs(values) > 0])
        low, median, high = np.quantile(
            magnitudes if len(magnitudes) else [0], [0, 0.5, 1]
        ).tolist()
        return cls(low, median, high, not (has_decimal_mark or (magnitudes % 1).any()))

    def is_unusual(self, numbers: np.ndarray | float, has_mark: np.ndarray | bool) -> np.ndarray:
        """A mark in the other convention changes a number by a factor of 1,000."""
        is_too_small = has_mark & (self.is_integer | (np.abs(numbers) < self.minimum / 10))
        return is_too_small | (np.abs(numbers) > self.maximum * 10) & np.logical_not(has_mark)


@dataclass(frozen=True)
class ColumnFormat:
    kind: ColumnKind = ColumnKind.NUMBER
    decimal_mark: str = "."
    day_first: bool | None = None  # None: unknown, so ambiguous dates are rejected.
    keep_case: bool = False
    is_time_of_day: bool = False  # Times are converted to seconds.
    last_year: int = date_parsing.DEFAULT_LAST_YEAR  # The latest year that two digits can denote.
    missing_markers: tuple[str, ...] = ()  # Lowercase, in addition to MISSING_PATTERN.
    unit: str = ""  # The suffix of each number.
    is_percent: bool = False  # The training cells had percent signs.
    profile: NumberProfile | None = None
    is_mark_declared: bool = False  # The user set `decimal_mark` for the new rows.
    short_year_separators: str = "-/."  # With these, 23-05-20 is known to end with the year.
    hashes_identifiers: bool = False  # A digest replaces each match of IDENTIFIER_PATTERN.
    # If set, the value is the one of `missing_markers` that this other column has, or "".
    source_column: str = ""
    has_header: bool = False  # The column's name is not a number from 1 that the reader assigned.
    # Frequent categories, each with its commonest spelling in the training table.
    spellings: tuple[tuple[str, str], ...] = ()

    def convert_column(self, column: pd.Series) -> pd.Series:
        """Return `column` in this format's dtype. Raise UserError for an invalid value."""
        try:
            values = self.convert_cells(column)
        except CellError as error:
            raise error.locate(column.name, column, column.index + 1) from None
        converted = pd.Series(values, column.index, "str" if values.dtype == object else None)
        return converted.astype("category") if self.kind is ColumnKind.CATEGORY else converted

    def convert_cells(self, values: Cells) -> np.ndarray:
        """Return floats, datetimes or strings. Raise CellError for an invalid value."""
        if self.kind is ColumnKind.NUMBER:
            return self._convert_numbers(values)
        if self.kind is ColumnKind.DATE:
            return self._convert_dates(values)
        is_text = self.kind is ColumnKind.TEXT
        return map_cells(format_nullable_cell if is_text else self.format_category, values, object)

    def format_category(self, value: object) -> str:
        text = format_nullable_cell(value)
        if self.source_column:
            return text.lower() if text.lower() in self.missing_markers else ""
        text = normalize_name(text) if self.keep_case else casefold_name(text)
        is_identifier = self.hashes_identifiers and re.search(IDENTIFIER_PATTERN, text)
        return f"#{compute_digest(text)}" if is_identifier else text

    def parse_texts(self, text: pd.Series) -> pd.Series:
        """Return the numbers or dates as written, ignoring percent signs. Invalid ones are null."""
        parsed = self._parse_common_texts(text).copy()
        is_pending = np.isnan(parsed)
        parsed[is_pending] = map_cells(self._parse_text, text[is_pending], parsed.dtype)
        return pd.Series(parsed, text.index)

    def _parse_common_texts(self, text: pd.Series) -> np.ndarray:
        if self.kind is ColumnKind.DATE:
            return date_parsing.parse_common_dates(text, self.day_first)
        if self.is_time_of_day:
            return np.full(len(text), np.nan)
        return number_parsing.parse_common_numbers(text, self.decimal_mark)

    def _parse_text(self, text: str) -> float | datetime | None:
        if self.kind is ColumnKind.DATE:
            return date_parsing.parse_date(text, bool(self.day_first), self.last_year)
        if self.is_time_of_day:
            return number_parsing.parse_time_of_day(text)
        return self._parse_number_text(text, self.decimal_mark)

    def _is_missing(self, text: str) -> bool:
        return text.lower() in self.missing_markers or bool(cells.MISSING_REGEX.fullmatch(text))

    def _convert_numbers(self, values: Cells) -> np.ndarray:
        if len(values) <= cells.MAX_LOOP_ROWS or self.is_percent or self.is_time_of_day:
            numbers = map_cells(self._convert_number, values, float)
        else:
            numbers = self._convert_long_column(values, self._convert_number, float)
        for marker in self._marker_numbers:
            numbers[numbers == marker] = np.nan
        return numbers

    @cached_property
    def _marker_numbers(self) -> list[float]:
        """The markers that are numbers, such as -999."""
        numbers = (self._parse_number_text(text, ".") for text in self.missing_markers)
        return [number for number in numbers if number is not None]

    def _convert_long_column(
        self, values: pd.Series, convert_cell: Callable[[object], object], dtype: DTypeLike
    ) -> np.ndarray:
        """Return the result of `convert_cell` on each cell, but call it for unusual cells only."""
        if values.dtype.kind in "iufb" and dtype is float:
            numbers = values.to_numpy(float, na_value=np.nan)
            return np.where(np.isinf(numbers), np.nan, numbers)
        if not isinstance(values.dtype, pd.StringDtype):
            return map_cells(convert_cell, values, dtype)
        text = cells.convert_to_text(values)
        parsed = self._parse_common_texts(text).copy()
        is_pending = ~np.isfinite(parsed)
        if self.missing_markers:
            is_pending |= text.isin(self.missing_markers).to_numpy()
        if self.profile:
            has_mark = text.str.contains(self.decimal_mark, regex=False).to_numpy()
            is_pending |= self.profile.is_unusual(parsed, has_mark)
        parsed[is_pending] = map_cells(convert_cell, text[is_pending], dtype)
        return parsed

    def _convert_number(self, value: object) -> float:
        if isinstance(value, NUMBER_TYPES) and not self.is_time_of_day:
            number, has_percent_sign = float(value), False
        elif isinstance(value, timedelta) and self.is_time_of_day:
            return value.total_seconds()
        elif self._is_missing(text := format_nullable_cell(value)):
            return np.nan
        else:
            number, has_percent_sign = self._read_number(text), "%" in text
        if abs(number) == np.inf:
            return np.nan
        if has_percent_sign or self.is_percent:
            return self._scale_percent(value, number, has_percent_sign)
        return number

    def _parse_number_text(self, text: str, decimal_mark: str) -> float | None:
        number = number_parsing.parse_number(text.removesuffix(self.unit), decimal_mark)
        return BOOLEAN_NUMBERS.get(text.lower()) if number is None else number

    def _read_number(self, text: str) -> float:
        if self.is_time_of_day:
            if (seconds := number_parsing.parse_time_of_day(text)) is None:
                raise CellError(text, "which is not a time such as 14:30. Correct or clear it.")
            return seconds
        number = self._parse_number_text(text, self.decimal_mark)
        profile = None if self.is_mark_declared or "%" in text else self.profile
        if number is not None and not (
            profile and profile.is_unusual(number, self.decimal_mark in text)
        ):
            return number
        alternative = self._parse_number_text(text, number_parsing.OTHER_MARK[self.decimal_mark])
        if number is None:
            example = f"1234{self.decimal_mark}5 {self.unit}".strip()
            hint = "Correct or clear it." if alternative is None else DECIMAL_HINT
            raise CellError(text, f"which is not a number such as {example}. {hint}")
        if alternative not in (None, number):
            raise CellError(text, f"which could be {number:g} or {alternative:g}. {DECIMAL_HINT}")
        return number

    def _scale_percent(self, value: object, number: float, has_sign: bool) -> float:
        """Return a fraction, which is what a workbook stores for a cell that shows a percentage."""
        if not has_sign:
            if abs(number) > max(1, 2 * self.profile.maximum if self.profile else 0):
                raise CellError(value, "in a column of percentages. Write it with a percent sign.")
            return number
        if not self.is_percent and self.profile is None:
            return number  # The model's release ignored percent signs in training too.
        if not self.is_percent and self.profile and self.profile.median > 1.5:
            raise CellError(value, "but had no percentages in training. Write a plain number.")
        return number_parsing.convert_percent(number)

    def _convert_dates(self, values: Cells) -> np.ndarray:
        if values.dtype.kind == "M":
            dates = pd.to_datetime(values, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
        elif len(values) <= cells.MAX_LOOP_ROWS:
            dates = map_cells(self._convert_date, values, "datetime64[us]")
        else:
            dates = self._convert_long_column(values, self._convert_date, "datetime64[us]")
        is_marker = (dates < MIN_DATE) | (dates >= MAX_DATE)
        for text in self.missing_markers:  # A marker can be a date, such as 1900-01-01.
            is_marker |= dates == np.array(self._parse_text(text), dates.dtype)
        return np.where(is_marker, np.datetime64("NaT", "us"), dates)

    def _convert_date(self, value: object) -> datetime | None:
        if self._is_missing(text := format_nullable_cell(value)):
            return None
        orders = (False, True) if self.day_first is None else (self.day_first,)
        dates = {date_parsing.parse_date(text, order, self.last_year) for order in orders} - {None}
        if not dates:
            example = DATE_EXAMPLES[self.day_first]
            raise CellError(text, f"which is not a date such as {example}. {DAY_ORDER_HINT}")
        if len(dates) > 1:
            raise CellError(text, f"where either number could be the day. {DAY_ORDER_HINT}")
        year_first = re.match(date_parsing.YEAR_FIRST_PATTERN, text)
        if year_first and (
            self.day_first is None or year_first[1] not in self.short_year_separators
        ):
            raise CellError(text, f"which could start or end with the year. {DAY_ORDER_HINT}")
        return dates.pop()
