"""Select the data rows of a table, and encode each row's label, group and time."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ted_bench.core.errors import UserError
from ted_bench.core.text import format_count
from ted_bench.datasets.io.cells import convert_objects, convert_to_text
from ted_bench.datasets.io.columns import (
    DUPLICATE_SUFFIX,
    TOTAL_WORDS,
    UNNAMED_PREFIX,
    casefold_name,
    normalize_name,
)
from ted_bench.datasets.io.format_inference import ParseOptions, parse_columns

MIN_ROWS = 10
MAX_CLASSES = 1_000


def select_data_rows(table: pd.DataFrame, label: str) -> tuple[pd.DataFrame, dict[str, int]]:
    """Drop unlabelled rows, repeated headers and the footer, and count them by cause.

    The remaining rows keep their index.
    """
    is_unlabelled = (convert_to_text(table[label]) == "").to_numpy()
    is_metadata = _mask_repeated_headers(table, label) | _mask_footer(table, label, is_unlabelled)
    masks = {"with no label": is_unlabelled, "of footer or repeated header": is_metadata}
    dropped_counts = {cause: int(mask.sum()) for cause, mask in masks.items() if mask.any()}
    table = table[~(is_unlabelled | is_metadata)]
    if len(table) < MIN_ROWS:
        raise UserError(
            f"Column {label!r} has a label in only {format_count(len(table), 'row')}; "
            f"at least {MIN_ROWS} are required."
        )
    return table, dropped_counts


def _mask_repeated_headers(table: pd.DataFrame, label: str) -> np.ndarray:
    mask = np.ones(len(table), dtype=bool)
    for name in (label, *table.columns):
        codes, texts = pd.factorize(convert_to_text(table[name][mask]))
        # A repeated header has an empty cell where the first header had no name.
        header_texts = {casefold_name(name.replace(DUPLICATE_SUFFIX, ""))}
        if name.startswith(UNNAMED_PREFIX):
            header_texts.add("")
        mask[mask] = texts.map(casefold_name).isin(header_texts)[codes]
        if not mask.any():
            break
    return mask


def _mask_footer(table: pd.DataFrame, label: str, is_unlabelled: np.ndarray) -> np.ndarray:
    """Mark the totals and the one-cell remarks at the end of `table`."""
    mask = np.zeros(len(table), dtype=bool)
    for index in np.flatnonzero(~is_unlabelled)[::-1]:
        first, *others = filter(None, convert_to_text(table.iloc[index].astype(object)))
        # The label or category of a data row would occur in other rows too.
        if (others and casefold_name(first).rstrip(":") not in TOTAL_WORDS) or any(
            (convert_to_text(table[name]) == first).sum() > 1 for name in (table.columns[0], label)
        ):
            break
        mask[index] = True
    return mask


def encode_groups(column: pd.Series) -> np.ndarray:
    """Return consecutive codes from 0. A row with a missing value forms a group by itself."""
    if _has_consecutive_codes_from_zero(column):
        return column.to_numpy(dtype=np.int64)
    text = convert_to_text(column)
    codes = np.where(text == "", -1 - np.arange(len(text)), pd.factorize(text)[0])
    return pd.factorize(codes)[0].astype(np.int64)


def rank_times(column: pd.Series, options: ParseOptions | None = None) -> np.ndarray:
    """Return dense chronological ranks from 0. Rows with a missing time rank last."""
    if _has_consecutive_codes_from_zero(column):
        return column.to_numpy(dtype=np.int64)
    keys = column = convert_objects(column)
    if column.dtype != "category" or not column.cat.ordered:
        column = convert_to_text(column) if column.dtype == "category" else column
        options = replace(options or ParseOptions(), categorical_columns=(), text_columns=())
        keys = parse_columns(column.to_frame(), options)[0].iloc[:, 0]
        if keys.dtype == "category":
            keys = _build_sort_keys(convert_to_text(column))
    return keys.rank(method="dense", na_option="bottom").to_numpy(dtype=np.int64) - 1


def _has_consecutive_codes_from_zero(column: pd.Series) -> bool:
    return bool(
        column.dtype.kind == "i"
        and not column.hasnans
        and 0 <= column.min() <= column.max() < len(column)
        and np.bincount(column).all()
    )


def _build_sort_keys(text: pd.Series) -> pd.Series:
    """Order codes such as 2024-Q1 and A9 by their numbers. Reject Jan, and the ambiguous 12/23."""
    error = UserError(f"Cannot infer the order of {text.name!r}. Use a column of numbers or dates.")
    present = text[text != ""]
    patterns = present.str.replace(r"\d+", "0", regex=True).unique()
    if len(patterns) != 1 or "0" not in patterns[0]:
        raise error
    fields = [f for _, f in present.str.extract(r"\D*(\d+)" * patterns[0].count("0")).items()]
    years = [field for field in fields if field.str.fullmatch(r"(19|20)\d\d").all()]
    if not years and sum(field.nunique() > 1 for field in fields) > 1:
        raise error
    # The year is the most significant field in any position: Q4 2023 precedes Q1 2024.
    first, *others = (field.str.zfill(field.str.len().max()) for field in (*years, *fields))
    return sum(others, start=first).reindex(text.index)


def encode_labels(column: pd.Series, letter_case: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's index into the sorted label names, and those names."""
    codes, values = pd.factorize(convert_to_text(column))
    texts = [strip_zero_fraction(value) for value in values.tolist()]
    names = build_class_names(texts, np.bincount(codes).tolist(), column.name, letter_case)
    label_names = tuple(sorted(set(names), key=get_sort_key))
    if len(label_names) < 2:
        raise UserError(
            f"Column {column.name!r} has only the label {label_names[0]!r}. "
            "Select a column with two or more labels."
        )
    check_cardinality(column.name, len(label_names), len(codes), "Select a column of classes.")
    return pd.Index(label_names).get_indexer(names)[codes].astype(np.int64), label_names


def strip_zero_fraction(text: str) -> str:
    """Return "1" for "1.0", which is how an integer column with missing values is exported."""
    return re.sub(r"^(-?\d+)[.,]00?$", r"\1", text)


def build_class_names(
    values: Sequence[str], row_counts: Sequence[int], column_name: object, letter_case: str | None
) -> list[str]:
    """Return each value's class name. Case variants take the name of the most frequent one."""
    names = [normalize_name(value) for value in values]
    if letter_case == "keep":
        return names
    canonical_names: dict[str, str] = {}
    for index in np.argsort(-np.asarray(row_counts), kind="stable"):
        canonical = canonical_names.setdefault(
            casefold_name(names[index]).rstrip("."), names[index]
        )
        if canonical != names[index] and letter_case is None:
            raise UserError(
                f"Column {column_name!r} has both {canonical!r} and {names[index]!r}. Set "
                "dataset.letter_case=merge if they are one class, or =keep if they are not."
            )
        names[index] = canonical
    return names


def find_class_values(
    column: pd.Series, codes: np.ndarray, names: Sequence[str], *, from_text: bool
) -> dict[str, object]:
    """Map each class name to its value in `column`; with `from_text`, as pandas would parse it."""
    first_codes = pd.Series(codes).drop_duplicates()
    is_present = (convert_to_text(column.iloc[first_codes.index]) != "").to_numpy()
    first_codes = first_codes[(first_codes >= 0) & is_present]
    class_names = [names[code] for code in first_codes]
    if from_text:
        with suppress(ValueError):  # JSON rejects 007, so such codes remain strings.
            parsed = {name: json.loads(name.lower()) for name in class_names}
            if all(isinstance(value, int | float) for value in parsed.values()):
                return parsed
    values = zip(class_names, column.iloc[first_codes.index].tolist(), strict=True)
    return {name: name if isinstance(value, str) else value for name, value in values}


def check_cardinality(column_name: object, value_count: int, row_count: int, hint: str) -> None:
    if value_count > MAX_CLASSES or value_count > max(10, 0.7 * row_count):
        limit = f"; the limit is {MAX_CLASSES:,}" if value_count > MAX_CLASSES else ""
        raise UserError(
            f"Column {column_name!r} has {value_count:,} distinct values in {row_count:,} "
            f"rows{limit}. {hint}"
        )


def get_sort_key(name: str) -> tuple[float, str, str]:
    """Sort numbers first, by value. Class order decides a tree's ties and the dummy's draws."""
    try:
        number = float(name.replace(",", "."))
    except ValueError:
        number = np.inf
    return (np.inf if np.isnan(number) else number, name.casefold(), name)
