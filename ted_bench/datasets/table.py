"""The loader of `dataset=file`: a user's table, from a file or a DataFrame."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ted_bench.core.errors import UserError, check_boolean, check_choice, check_integer
from ted_bench.core.text import describe_dropped_rows
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.embedding import embed_text_columns
from ted_bench.datasets.io.cells import convert_to_text, format_cell
from ted_bench.datasets.io.columns import (
    DUPLICATE_SUFFIX,
    ColumnSelector,
    find_column,
    find_columns,
)
from ted_bench.datasets.io.files import clean_table, read_table
from ted_bench.datasets.io.format_inference import ParseOptions, describe_inferences, parse_columns
from ted_bench.datasets.io.layout import FileLayout
from ted_bench.datasets.io.number_parsing import DECIMAL_MARKS
from ted_bench.datasets.screening import screen
from ted_bench.datasets.screening.column import ExclusionReason, Targets
from ted_bench.datasets.screening.names import is_id_name
from ted_bench.datasets.tabular.reasons import Explanations, encode_explanations
from ted_bench.datasets.tabular.rows import (
    MAX_CLASSES,
    encode_labels,
    find_class_values,
    rank_times,
    select_data_rows,
)


def load(
    path: str | pd.DataFrame | None = None,
    label: str | int | None = None,
    explanation: ColumnSelector = None,
    *,
    reason_separator: str | None = None,
    derive_leaves: int | None = None,
    empty_explanation: str | None = None,
    features: ColumnSelector = None,
    drop: ColumnSelector = None,
    keep: ColumnSelector = None,
    categorical: ColumnSelector = None,
    text: ColumnSelector = None,
    embedding: str | None = None,
    group: str | int | None = None,
    order: str | int | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    separator: str | None = None,
    quotes: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    last_year: int | None = None,
    gaps: str | float | Sequence[str | float] | None = None,
    letter_case: str | None = None,
) -> Dataset:
    """Read, parse and screen a table.

    Each argument is the setting `dataset.<name>`, which docs/tables.md describes.
    """
    if path is None or label is None:
        raise UserError("dataset=file needs dataset.path=FILE and dataset.label=COLUMN.")
    _check_explanation_settings(explanation, derive_leaves, reason_separator, empty_explanation)
    _check_parse_settings(header, quotes, day_first, decimal, letter_case, last_year)

    # Read the rows.
    if isinstance(path, pd.DataFrame):
        table = clean_table(path)
    else:
        table, separator = read_table(
            str(path),
            FileLayout(sheet, header, separator, encoding or FileLayout.encoding, quotes),
            label,
        )
    names = list(table.columns)
    label, reason_columns = _find_target_columns(names, label, explanation)
    group = None if group is None else find_column(names, group)
    order = None if order is None else find_column(names, order)
    table, dropped_rows = select_data_rows(table, label)

    # Encode the targets.
    from_text = separator is not None
    y, label_names = encode_labels(table[label], letter_case)
    explanations = Explanations()
    if reason_columns:
        explanations = encode_explanations(
            table[reason_columns],
            y,
            letter_case,
            separator=reason_separator,
            empty_is_unknown=None if empty_explanation is None else empty_explanation == "unknown",
            from_text=from_text,
        )

    # Select and parse the features.
    options = ParseOptions(
        decimal_mark=DECIMAL_MARKS[decimal] if decimal else None,
        day_first=day_first,
        keep_case=letter_case == "keep",
        categorical_columns=tuple(find_columns(names, categorical)),
        text_columns=tuple(find_columns(names, text)),
        missing_markers=_normalize_markers(gaps),
        last_year=last_year,
        separator=separator,
        has_header=header is not False,
    )
    requested = [*find_columns(names, features), *options.text_columns]
    selected = requested if features else names
    protected = {*requested, *find_columns(names, keep)}
    excluded = _exclude_by_settings(names, selected, protected, group, order, drop)
    target_columns = {label, *reason_columns}
    candidates = [n for n in dict.fromkeys(selected) if not (n in target_columns or n in excluded)]
    parsed, formats = parse_columns(table[candidates], options)

    # Screen them.
    screening = screen.screen_features(
        parsed,
        formats,
        Targets(
            y, label_names, explanations.codes, explanations.reason_sets, explanations.column_codes
        ),
        protected,
    )
    parsed = parsed[
        [n for n in parsed if (formats[n].source_column or n) not in screening.excluded]
    ]
    excluded |= screening.excluded
    excluded = {n: excluded[n] for n in names if n in excluded and n not in target_columns}
    notes = (
        *describe_dropped_rows(dropped_rows),
        *explanations.notes,
        *screen.describe_screening(excluded, screening.rule_inputs),
        *describe_inferences(parsed, formats, options),
    )
    if parsed.shape[1] == 0:
        raise UserError(" ".join(["No feature columns remain.", *notes]))

    group_candidates = [n for n, reason in excluded.items() if reason in screen.POSSIBLE_GROUP]
    return Dataset(
        features=parsed,
        y=y,
        label_names=label_names,
        e=explanations.codes,
        explanation_names=explanations.names,
        max_leaves=derive_leaves,
        groups=None if group is None else _normalize_group_ids(table[group]),
        times=None if order is None else rank_times(table[order], options),
        duplicate_groups=screening.duplicate_groups,
        reason_sets=explanations.reason_sets,
        formats=formats,
        notes=notes,
        dropped_rows=dropped_rows,
        excluded_columns={name: reason.value for name, reason in excluded.items()},
        label_values=find_class_values(table[label], y, label_names, from_text=from_text),
        explanation_values=explanations.values,
        group_candidates=table[group_candidates].reset_index(drop=True),
        row_numbers=table.index.to_numpy() + 1,
        embedder=None if embedding is None else embed_text_columns(parsed, str(embedding)),
    )


def _check_explanation_settings(
    explanation: ColumnSelector,
    derive_leaves: int | None,
    separator: object,
    empty_explanation: str | None,
) -> None:
    if (explanation in (None, [], ())) == (derive_leaves is None):
        raise UserError(
            "Either set the reason columns with --explanation or dataset.explanation, or derive "
            "explanations from a tree's leaves with dataset.derive_leaves=8."
        )
    if derive_leaves is not None:
        check_integer("dataset.derive_leaves", derive_leaves, 2, MAX_CLASSES // 4)
    if separator is not None and not (isinstance(separator, str) and separator and explanation):
        raise UserError(
            "dataset.reason_separator must be the text between the reasons in a cell of "
            "dataset.explanation, such as dataset.reason_separator=\"';'\"."
        )
    if empty_explanation is not None:
        check_choice("dataset.empty_explanation", empty_explanation, ("no_reason", "unknown"))


def _check_parse_settings(
    header: object,
    quotes: object,
    day_first: object,
    decimal: object,
    letter_case: object,
    last_year: object,
) -> None:
    for key, flag in {"header": header, "quotes": quotes, "day_first": day_first}.items():
        if flag is not None:
            check_boolean(f"dataset.{key}", flag)
    if decimal is not None:
        check_choice("dataset.decimal", decimal, tuple(DECIMAL_MARKS))
    if letter_case is not None:
        check_choice("dataset.letter_case", letter_case, ("merge", "keep"))
    if last_year is not None:
        check_integer("dataset.last_year", last_year, 1800, 2200)


def _find_target_columns(
    names: list[str], label: str | int, explanation: ColumnSelector
) -> tuple[str, list[str]]:
    label = find_column(names, label)
    reason_columns = find_columns(names, explanation)
    if label in reason_columns:
        raise UserError(f"Column {label!r} is both label and explanation. Select two columns.")
    for name in (label, *reason_columns):
        if name + DUPLICATE_SUFFIX in names:
            raise UserError(f"Two columns are named {name!r}. Rename one of them.")
    return label, reason_columns


def _normalize_markers(gaps: str | float | Sequence[str | float] | None) -> tuple[str, ...]:
    markers = [gaps] if isinstance(gaps, str | int | float) else gaps
    return () if markers is None else tuple(sorted({format_cell(m).lower() for m in markers}))


def _exclude_by_settings(
    names: list[str],
    selected: list[str],
    protected: set[str],
    group: str | None,
    order: str | None,
    drop: ColumnSelector,
) -> dict[str, ExclusionReason]:
    excluded = dict.fromkeys(set(names) - set(selected), ExclusionReason.NOT_SELECTED)
    if order is not None and order not in protected and is_id_name(order):
        excluded[order] = ExclusionReason.ORDER
    if group is not None and group not in protected:
        excluded[group] = ExclusionReason.GROUP
    return excluded | dict.fromkeys(find_columns(names, drop), ExclusionReason.DROPPED)


def _normalize_group_ids(column: pd.Series) -> np.ndarray:
    """Make ids equal if they differ only in letter case or in a trailing ".0"."""
    return convert_to_text(column).str.lower().str.replace(r"^(\d+)\.0$", r"\1", regex=True).array
