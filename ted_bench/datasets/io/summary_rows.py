"""Find the totals, notes and repeated headers among new rows, each from its own cells alone."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from ted_bench.datasets.io.cells import Cells, convert_to_text, format_nullable_cell, map_cells
from ted_bench.datasets.io.columns import TOTAL_WORDS, casefold_name

TOTAL_TEXTS = frozenset((*TOTAL_WORDS, *(f"{word}:" for word in TOTAL_WORDS)))
NOTE_REGEX = re.compile(r"[^\W\d]{3}")


def find_summary_rows(
    columns: Sequence[Cells],
    feature_indices: Mapping[str, int],
    is_known_value: Callable[[str, str], bool],
    category_names: Collection[str],
) -> np.ndarray:
    """Return the mask of rows that are not data. `feature_indices` are indices into `columns`."""
    names = {index: name for name, index in feature_indices.items()}

    def is_summary(row: list[str]) -> bool:
        if all(casefold_name(row[index]) == casefold_name(name) for index, name in names.items()):
            return True
        filled = [index for index, text in enumerate(row) if text]
        if filled and row[filled[0]].lower() in TOTAL_TEXTS:
            # A data row can start with such a word too, but it has categories.
            return not any(
                names.get(index) in category_names and is_known_value(names[index], row[index])
                for index in filled
            )
        is_note = filled == [0] and 0 in names and len(names) > 1 and NOTE_REGEX.search(row[0])
        return bool(is_note) and not is_known_value(names[0], row[0])

    mask = _find_candidates(columns, min(names), names[min(names)])
    if mask.any():
        texts = [map_cells(format_nullable_cell, column[mask], object) for column in columns]
        mask[mask] = [is_summary(list(row)) for row in zip(*texts, strict=True)]
    return mask


def _find_candidates(columns: Sequence[Cells], header_index: int, header: str) -> np.ndarray:
    """Return a superset of the summary rows, by reading few columns of most rows."""
    mask = _match_texts(columns[header_index], {header.lower()})
    pending = np.ones(len(mask), dtype=bool)  # The rows that are empty after their first cell.
    for index, column in enumerate(columns):
        values = column[pending]
        mask[pending] |= _match_texts(values, TOTAL_TEXTS)
        if index:
            pending[pending] = _match_texts(values, {""})
        if not pending.any():
            break
    return mask | pending


def _match_texts(values: Cells, lowercase_texts: Collection[str]) -> np.ndarray:
    if values.dtype.kind != "O":
        return np.asarray(pd.isna(values)) & ("" in lowercase_texts)
    if isinstance(values.dtype, pd.StringDtype):
        return convert_to_text(values).str.lower().isin(lowercase_texts).to_numpy(copy=True)
    return map_cells(lambda v: format_nullable_cell(v).lower() in lowercase_texts, values, bool)
