"""Parse cells that together give several reasons: flags, lists, or one column for each reason."""

import re

import numpy as np
import pandas as pd

from ted_bench.core.errors import UserError
from ted_bench.core.text import format_list
from ted_bench.datasets.io import cells
from ted_bench.datasets.tabular.rows import strip_zero_fraction

ReasonSet = tuple[str, ...]
# Values that fill a cell with no reason in it.
PADDING = re.compile(
    r"|none|nil|null|nan|na|n/a|n\.a|not applicable|no reason( given)?|[-\u2013\u2014]+"
)
ZEROS = ("0", "0.0", "0,0")  # Either padding or a reason code.


class ReasonColumn:
    def __init__(self, column: pd.Series) -> None:
        self.name = str(column.name)
        self.codes, distinct = pd.factorize(cells.convert_to_text(column))
        self.texts: list[str] = distinct.tolist()  # Indexed by `codes`.
        self.tokens = {t.lower() for t in self.texts if not (_is_padding(t) or t in ZEROS)}
        self.index = column.index

    def match_rows(self, *tokens: str) -> np.ndarray:
        return pd.Index([text.lower() for text in self.texts]).isin(tokens)[self.codes]


# For each column, the reasons in each of its distinct texts.
ParsedColumns = dict[ReasonColumn, list[ReasonSet]]


def parse_cells(
    columns: list[ReasonColumn], separator: str | None, y: np.ndarray
) -> tuple[ParsedColumns, list[str]]:
    """Return the reasons in each cell, and notes for the user.

    A true flag contributes its column's name. Any other cell contributes its items.
    """
    true_values = _find_flag_columns(columns) if len(columns) > 1 else {}
    flags: ParsedColumns = {
        column: [(column.name,) if text.lower() in values else () for text in column.texts]
        for column, values in true_values.items()
    }
    items = {c: [_split_items(t, separator) for t in c.texts] for c in columns if c not in flags}
    has_zero = any(item in ZEROS for sets in items.values() for s in sets for item in s)
    if not has_zero or _is_zero_a_code(items, y):
        return flags | items, []
    note = (
        f"Read 0 as no reason in {format_list((column.name for column in items), 4)}. "
        "If it is a reason code, rename it in the file."
    )
    items = {c: [tuple(i for i in s if i not in ZEROS) for s in sets] for c, sets in items.items()}
    return flags | items, [note]


def _is_zero_a_code(items: ParsedColumns, y: np.ndarray) -> bool:
    """As padding, 0 repeats within a row, fills every unused cell, or is all that a label has."""
    item_counts = np.array([np.array([len(s) for s in sets])[c.codes] for c, sets in items.items()])
    zero_counts = np.sum(
        [
            np.array([sum(i in ZEROS for i in s) for s in sets])[c.codes]
            for c, sets in items.items()
        ],
        axis=0,
    )
    has_other_padding = (item_counts.any(axis=0) & ~item_counts.all(axis=0)).any()
    is_only_zero = (zero_counts == 1) & (item_counts.sum(axis=0) == 1)
    return bool(
        zero_counts.max() == 1
        and (has_other_padding or len(items) == 1)
        and (np.bincount(y, is_only_zero) <= 0.9 * np.bincount(y)).all()
    )


def _is_padding(text: str) -> bool:
    return bool(PADDING.fullmatch(text.lower().rstrip(".")))


def _split_items(text: str, separator: str | None) -> ReasonSet:
    if _is_padding(text):
        return ()
    items = text.replace(separator or cells.ITEM_SEPARATOR, cells.ITEM_SEPARATOR)
    return tuple(i for i in map(str.strip, items.split(cells.ITEM_SEPARATOR)) if not _is_padding(i))


def _find_flag_columns(columns: list[ReasonColumn]) -> dict[ReasonColumn, tuple[str, ...]]:
    """Return the flag columns, each with the values that mean true."""
    _check_stray_flag_values(columns)
    flags = [column for column in columns if _has_flag_values(column)]
    others = [column for column in columns if column not in flags]
    tokens = {token for column in others for token in column.tokens}
    if len(tokens) == 1 and len(others) > 1:  # One symbol in all of them, such as a check mark.
        return dict.fromkeys(flags, cells.TRUE_VALUES) | dict.fromkeys(others, tuple(tokens))
    # Unlike a flag's value, a reason does not occur twice in one row.
    if len(tokens) == 2 and any(np.max(sum(c.match_rows(t) for c in others)) > 1 for t in tokens):
        raise UserError(
            f"Columns {format_list((column.name for column in others), 4)} look like flags with "
            f"the values {' and '.join(map(repr, sorted(tokens)))}. Use 1 and 0, or yes and no."
        )
    if any(strip_zero_fraction(t).isdecimal() for column in others for t in column.texts):
        # Beside numeric reason codes, a column of digits and empty cells contains codes too.
        flags = [c for c in flags if not ("" in c.texts and c.match_rows("1", "1.0", *ZEROS).any())]
    return dict.fromkeys(flags, cells.TRUE_VALUES)


def _check_stray_flag_values(columns: list[ReasonColumn]) -> None:
    """Reject a few other values among flags, which would turn "1" into the name of a reason."""
    stray_rows = {}
    for column in columns:
        rows = np.flatnonzero(column.match_rows(*_find_non_flag_tokens(column)))
        true_count = column.match_rows(*cells.TRUE_VALUES).sum()
        if true_count and len(rows) <= max(1, true_count / 3):
            stray_rows[column] = rows
    for column, rows in stray_rows.items():
        # In a single such column, 1 may be the most frequent reason code.
        if len(rows) and len(stray_rows) > 1:
            raise UserError(
                f"Column {column.name!r} contains flags, but data row {column.index[rows[0]] + 1} "
                f"has {column.texts[column.codes[rows[0]]]!r}. Correct that cell."
            )


def _has_flag_values(column: ReasonColumn) -> bool:
    """A missing value such as "?" means false, but in a column with no true it may be a reason."""
    if column.tokens.isdisjoint(cells.TRUE_VALUES):
        return column.tokens.issubset(cells.FLAG_VALUES)
    return not _find_non_flag_tokens(column)


def _find_non_flag_tokens(column: ReasonColumn) -> set[str]:
    tokens = column.tokens.difference(cells.FLAG_VALUES)
    return {token for token in tokens if not re.fullmatch(cells.MISSING_PATTERN, token)}
