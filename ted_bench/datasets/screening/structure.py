"""Detect that rows are not independent: they form groups, or have an order."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ted_bench.core.errors import UserError
from ted_bench.core.text import format_list
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.io.format_inference import ParseOptions, parse_columns
from ted_bench.datasets.screening import names
from ted_bench.datasets.screening.column import FactorizedColumn, is_function_of
from ted_bench.datasets.screening.duplicates import find_first_rows
from ted_bench.datasets.screening.screen import MIN_GROUP_COUNT, is_group_id

MIN_INTRACLASS_CORRELATION = 0.25
VALUES_PER_BIN = 5
MAX_SAMPLE_ROWS = 100_000
MAX_SAMPLE_COLUMNS = 50


@dataclass(frozen=True)
class RowStructure:
    # "forward" follows the dates in `column`; "order" is drift without a date column.
    split: Literal["group", "forward", "order"]
    column: str | None
    evidence: str
    order_column: str | None = None  # The dates that order the rows, with or without groups.


def detect_row_structure(dataset: Dataset) -> RowStructure | None:
    if dataset.duplicate_groups is not None:
        # Duplicates are similar, and may be adjacent, without any group or order.
        dataset = dataset.take_rows(find_first_rows(dataset.duplicate_groups))
    groups, order = _detect_groups(dataset), _detect_order(dataset)
    return replace(groups, order_column=order.order_column) if groups and order else groups or order


def is_monotonic(dates: pd.Series) -> bool:
    present = dates.dropna()
    return bool(present.is_monotonic_increasing or present.is_monotonic_decreasing)


def _detect_groups(dataset: Dataset) -> RowStructure | None:
    columns = _factorize_discrete_columns(dataset)
    row_count = len(dataset.y)
    categories = [
        c for c in columns if names.is_category_name(c.name) and len(c.counts) <= row_count / 2
    ]
    numeric = dataset.features.select_dtypes("number")
    ranks = numeric.iloc[:MAX_SAMPLE_ROWS, :: 1 + numeric.shape[1] // MAX_SAMPLE_COLUMNS].rank()
    matches = []
    for column in columns:
        sizes = column.present_counts
        if sizes[sizes > 1].sum() < row_count / 10 or sizes.max() > row_count / 2:
            continue
        is_named = _is_named_group(column)
        if not (is_named or _is_possible_group(column, categories)):
            continue
        other_ranks = ranks.drop(columns=column.name, errors="ignore")
        correlation = _compute_intraclass_correlation(other_ranks, column.codes[:MAX_SAMPLE_ROWS])
        if correlation >= MIN_INTRACLASS_CORRELATION and not (is_named or column.is_category):
            # Rows with equal values of a measurement are similar, but so are those in one bin.
            bins = (
                column.values[:MAX_SAMPLE_ROWS].rank(method="dense", na_option="top")
                // VALUES_PER_BIN
            )
            correlation -= _compute_intraclass_correlation(other_ranks, pd.factorize(bins)[0])
        is_contiguous = (
            column.is_category
            and np.count_nonzero(np.diff(column.codes)) < 1.5 * len(sizes)
            and len(sizes) ** 2 >= row_count
        )
        if is_named or is_contiguous or correlation >= MIN_INTRACLASS_CORRELATION:
            matches.append((names.is_group_name(column.name), correlation, column.name, len(sizes)))
    if not matches:
        return None
    _, _, name, count = max(matches)
    removal = ", which is removed from the features" if name in dataset.features else ""
    return RowStructure("group", name, f"Rows seem to come in {count:,} groups, by {name}{removal}")


def _factorize_discrete_columns(dataset: Dataset) -> list[FactorizedColumn]:
    """Include the excluded columns, because an id that is not a feature still defines groups."""
    columns = dict(dataset.features.items())
    for name, raw in pd.DataFrame(dataset.group_candidates).items():
        with suppress(UserError):
            columns.setdefault(name, parse_columns(raw.to_frame(), ParseOptions())[0][name])
    return [
        FactorizedColumn(values)
        for values in columns.values()
        if values.dtype == "category"
        or (values.dtype.kind in "iuf" and (values[:MAX_SAMPLE_ROWS].dropna() % 1 == 0).all())
    ]


def _is_named_group(column: FactorizedColumn) -> bool:
    # A few non-numeric values under "subject" or "client" are school subjects or browsers.
    return is_group_id(column) or (
        len(column.present_counts) >= 5 and _has_digits(column) and names.is_group_name(column.name)
    )


def _is_possible_group(column: FactorizedColumn, categories: list[FactorizedColumn]) -> bool:
    """Match many infrequent codes that are not an attribute of a category such as a city."""
    return (
        len(column.present_counts) >= MIN_GROUP_COUNT
        # A value on more of the rows will recur in new data.
        and column.present_counts.max() <= 0.1 * len(column.codes)
        and not names.is_category_name(column.name)
        and not names.is_measurement_name(column.name)
        and _has_digits(column)
        and not any(is_function_of(column.codes, category.codes) for category in categories)
    )


def _has_digits(column: FactorizedColumn) -> bool:
    return not column.is_category or bool(column.levels.str.contains(r"\d").mean() > 0.5)


def _compute_intraclass_correlation(ranks: pd.DataFrame, groups: np.ndarray) -> float:
    """Return the mean fraction of variance that is between `groups`; 0 is the chance level."""
    ranks = ranks.loc[:, ranks.var() > 0]
    grouped = ranks.groupby(groups)
    # Weighting by degrees of freedom discounts a column with many missing values.
    degrees = (grouped.count() - 1).clip(lower=0)
    explained = degrees.sum() - (grouped.var() * degrees).sum() / ranks.var()
    return float(explained.sum() / max(degrees.sum().sum(), len(groups) - grouped.ngroups, 1))


def _detect_order(dataset: Dataset) -> RowStructure | None:
    dates = {
        name: column
        for name, column in dataset.features.select_dtypes("datetime").items()
        if not names.has_token(name, names.BIRTH_TOKENS)
        # A date column with more missing values cannot order the rows.
        and column.count() >= 0.95 * len(column)
        and column.nunique() > 1
    }
    for name in sorted(dates, key=lambda name: not is_monotonic(dates[name])):
        rows = dates[name].sort_values(kind="stable").index
        if not _is_sorted_by_target(dataset, rows) and (
            is_monotonic(dates[name]) or _find_drifting_features(dataset, rows)
        ):
            return RowStructure("forward", name, f"Rows seem to come in order of {name}", name)
    rows = dataset.features.index
    if not _is_sorted_by_target(dataset, rows) and (
        drifting := _find_drifting_features(dataset, rows)
    ):
        evidence = (
            f"Rows seem to come in order: adjacent rows are similar in {format_list(drifting, 4)}"
        )
        return RowStructure("order", None, evidence)
    return None


def _is_sorted_by_target(dataset: Dataset, rows: pd.Index) -> bool:
    """A split into blocks of such rows would hold out entire classes."""
    return _is_sorted(dataset.y[rows]) or _is_sorted(dataset.pair_codes[rows])


def _find_drifting_features(dataset: Dataset, rows: pd.Index) -> list[str]:
    """Return the features that are autocorrelated when the rows are in the order `rows`."""
    sample = rows[:MAX_SAMPLE_ROWS]
    ranks = dataset.features.select_dtypes("number").loc[sample].rank()
    ranks -= ranks.groupby(dataset.pair_codes[sample]).transform("mean")
    with np.errstate(all="ignore"):
        return [
            name
            for name, column in ranks.loc[:, ranks.std() > 0].items()
            # Fewer than `min_periods` pairs are often correlated by chance.
            if column.corr(column.shift(), min_periods=30) > 0.6
            # The table may merely be sorted by this column, as tenure is by the date of hire.
            and not _is_sorted(dataset.features[name].to_numpy()[rows])
        ]


def _is_sorted(values: np.ndarray) -> bool:
    """Return whether each value forms one long run, or the values are nearly monotonic."""
    values = values[~np.isnan(values)]
    steps = np.diff(values)
    run_count = np.count_nonzero(steps) + 1
    has_long_runs = run_count == len(np.unique(values)) and run_count <= len(values) / 2
    reversal_count = min((steps > 0).sum(), (steps < 0).sum())
    return bool(has_long_runs or reversal_count <= min(3, run_count / 20))
