"""Convert cell values to text, and recognize missing values."""

import re
from collections.abc import Callable
from datetime import date, datetime
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

Cells: TypeAlias = pd.Series | np.ndarray  # The values of one column.

# Missing values in a numeric or date column. In a categorical column they are ordinary values.
MISSING_PATTERN = (
    r"(?i:|na|n/a|n\.a\.|<na>|[+-]?nan|nat|null|\\N|none|nil|missing|unknown|\?|\.|[+-]?inf"
    r"|[+-]?infinity|not (applicable|available)|#(n/a|div/0!|value!|ref!|num!|name\?|null!)"
    "|[-\u2013\u2014]+)"
)
MISSING_REGEX = re.compile(MISSING_PATTERN)
TRUE_VALUES = ("1", "1.0", "1,0", "true", "t", "yes", "y", "x")
FLAG_VALUES = (*TRUE_VALUES, "", "0", "0.0", "0,0", "false", "f", "no", "n")
ITEM_SEPARATOR = "\x1f"  # Joins the items of a list. Unlike a comma, it occurs in no item.
MAX_EXACT_INTEGER = 2**53  # float64 rounds larger integers, which would merge distinct ids.
MAX_LOOP_ROWS = 50  # Up to this many rows, a Python loop is faster than a call to pandas.


def format_cell(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, list | tuple | np.ndarray | set | frozenset):
        items = (item for item in value if not (item is None or item is pd.NA or item is np.nan))
        return ITEM_SEPARATOR.join(sorted(map(format_cell, items)))
    if isinstance(value, datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    return value.isoformat() if isinstance(value, date) else str(value).strip()


def is_null(value: object) -> bool:
    return not isinstance(value, str) and pd.isna(value) is True


def is_fractional(value: object) -> bool:
    return isinstance(value, float) and value % 1 > 0


def format_nullable_cell(value: object) -> str:
    return "" if is_null(value) else format_cell(value)


def map_cells(function: Callable[[Any], object], values: Cells, dtype: DTypeLike) -> np.ndarray:
    """Apply `function` to each cell. In a long column, it is called once per distinct value."""
    # Factorizing mixed objects would merge 1 with True, and fail on a list.
    if len(values) <= MAX_LOOP_ROWS or (
        values.dtype == object and pd.api.types.infer_dtype(values) != "string"
    ):
        return np.array([function(value) for value in values], dtype)
    codes, distinct = pd.factorize(values)
    nulls = [None] if codes.min() < 0 else []  # Their code is -1.
    return np.array([function(value) for value in distinct.tolist() + nulls], dtype)[codes]


def convert_to_text(column: pd.Series) -> pd.Series:
    """Return `column` as stripped strings, with "" for each missing value."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str").fillna("").str.strip()
    if column.dtype == object:
        column = column.map(format_cell, na_action="ignore")
    codes, values = pd.factorize(column)
    texts = pd.array([*map(format_cell, values), ""], dtype="str")
    return pd.Series(texts.take(codes), column.index, name=column.name)


def is_missing(text: pd.Series, lowercase_markers: tuple[str, ...]) -> pd.Series:
    return text.str.fullmatch(MISSING_PATTERN) | text.str.lower().isin(lowercase_markers)


def convert_objects(column: pd.Series) -> pd.Series:
    """Convert an object column to the dtype that its values share, or else to text.

    Text mixed with fractional numbers stays as it is: as text, 1.125 could be read as 1,125.
    """
    if column.dtype != object:
        return column
    column = column.mask(np.array([isinstance(v, str) and not v for v in column], dtype=bool))
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    if inferred in ("integer", "decimal", "integer-na", "floating", "mixed-integer-float"):
        if inferred != "floating" and column.dropna().abs().max() > MAX_EXACT_INTEGER:
            return convert_to_text(column)
        numbers = column.where(column.notna(), np.nan).astype("float64")
        return numbers.astype("Int64") if inferred == "integer" else numbers
    if inferred.startswith("mixed") and any(map(is_fractional, column)):
        return column
    column = column.infer_objects()
    return convert_to_text(column) if column.dtype == object else column
