"""Selects the differences, products and ratios that are meaningful and may separate a reason."""

import re
from collections.abc import Sequence

import numpy as np

from ted_bench.datasets.io.column_format import ColumnKind
from ted_bench.learning.rules.columns import MAX_CODE_VALUES, Column
from ted_bench.learning.rules.terms import DIFFERENCE, PRODUCT, RATIO, Term, TermTable

# One target mixes all the causes of a label, which makes its nominations less reliable.
MAX_PAIR_TERMS, MAX_PAIR_TERMS_OF_ONE_TARGET = 64, 160
MAX_SCALE_RATIO = 3  # of the typical sizes, and of the spreads, of a difference's columns
MIN_RELATIVE_SPREAD = 0.2  # of a factor: a nearly constant one only rescales the other
VARIANCE_PRIOR_ROWS = 3
UNIT_IN_NAME = re.compile(r"[\[(]([^\])]+)[\])]\s*$")


def select_pair_terms(
    table: TermTable, columns: list[Column], target_masks: Sequence[np.ndarray]
) -> tuple[list[Term], int]:
    """Return the most promising terms, and the number that they were selected from.

    Each target nominates in turn the term whose distribution on its rows departs most from the
    overall one, beyond what either column does alone. That takes only covariance matrices.
    """
    columns = [item for item in columns if not item.levels and _is_quantity(table.get_column(item))]
    if len(columns) < 2:
        return [], 0
    values = np.column_stack([table.get_column(column) for column in columns])
    is_allowed = _find_meaningful_pairs(columns, values)
    values = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)
    logarithms = np.log(np.maximum(values, 0.01 * np.abs(values).mean(axis=0)))
    linear, logarithmic = _Moments(values), _Moments(logarithms)
    best_ranks = np.full(np.count_nonzero(is_allowed), np.inf)
    for mask in target_masks:
        scores = np.concatenate(
            [linear.score_pairs(mask, signs=[-1]), logarithmic.score_pairs(mask, signs=[1, -1])]
        )
        order = np.argsort(-scores[is_allowed], kind="stable")
        best_ranks[order] = np.minimum(best_ranks[order], np.arange(len(order)))
    count = MAX_PAIR_TERMS if len(target_masks) > 1 else MAX_PAIR_TERMS_OF_ONE_TARGET
    selected = np.argwhere(is_allowed)[np.argsort(best_ranks, kind="stable")[:count]]
    terms = [
        Term((DIFFERENCE, PRODUCT, RATIO)[operator], (columns[first], columns[second]))
        for operator, first, second in selected
    ]
    return terms, len(best_ranks)


def _is_quantity(values: np.ndarray) -> bool:
    """Arithmetic on a mostly missing column would be a disguised test for missing values."""
    present = values[~np.isnan(values)]
    return len(present) > len(values) / 2 and len(np.unique(present)) > MAX_CODE_VALUES


def _find_meaningful_pairs(columns: list[Column], values: np.ndarray) -> np.ndarray:
    """Return a mask shaped (3, columns, columns), for differences, products and ratios."""
    minimum, low, median, high = np.nanquantile(values, [0, 0.05, 0.5, 0.95], axis=0)
    size, spread = np.nanmean(np.abs(values), axis=0), high - low
    units = np.array([_get_unit(column) for column in columns])
    is_date = units == ColumnKind.DATE
    is_alike = (units[:, None] == units) & (
        (_is_comparable(size) & _is_comparable(spread)) | is_date
    )
    is_factor = ~is_date & (minimum >= 0) & (spread > MIN_RELATIVE_SPREAD * median)
    are_factors = is_factor[:, None] & is_factor
    is_denominator = low > 0
    is_upper = np.triu(np.ones_like(is_alike), k=1)
    # A ratio and its inverse order the rows alike, so one orientation is enough.
    is_ratio = are_factors & is_denominator & (is_upper | ~is_denominator[:, None])
    return np.stack([is_alike & is_upper, are_factors & is_upper, is_ratio])


def _is_comparable(scales: np.ndarray) -> np.ndarray:
    is_bounded = scales[:, None] <= MAX_SCALE_RATIO * scales
    return is_bounded & is_bounded.T


def _get_unit(column: Column) -> str:
    if column.format.kind is ColumnKind.DATE:
        return ColumnKind.DATE
    if column.format.is_time_of_day:
        return "time of day"
    if column.format.is_percent:
        return "%"
    match = UNIT_IN_NAME.search(column.name)
    return column.format.unit or (match[1] if match else "")


class _Moments:
    """Compares the sums or differences of columns on some rows with those on all rows."""

    def __init__(self, values: np.ndarray) -> None:
        self.centered = values - values.mean(axis=0)
        self.covariance = self.centered.T @ self.centered / len(values)

    def score_pairs(self, mask: np.ndarray, signs: list[int]) -> np.ndarray:
        rows = self.centered[mask]
        mean = rows.mean(axis=0)
        scatter = (rows - mean).T @ (rows - mean) + VARIANCE_PRIOR_ROWS * self.covariance
        covariance = scatter / (len(rows) + VARIANCE_PRIOR_ROWS)
        single = _compute_divergence(mean, covariance.diagonal(), self.covariance.diagonal())
        pairs = [
            _compute_divergence(
                mean[:, None] + sign * mean,
                _compute_pair_variances(covariance, sign),
                _compute_pair_variances(self.covariance, sign),
            )
            for sign in signs
        ]
        return np.stack(pairs) - np.maximum(single[:, None], single)


def _compute_pair_variances(covariance: np.ndarray, sign: int) -> np.ndarray:
    return covariance.diagonal()[:, None] + covariance.diagonal() + 2 * sign * covariance


def _compute_divergence(mean: np.ndarray, variance: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """Return the Kullback-Leibler divergence of N(mean, variance) from N(0, overall), doubled."""
    with np.errstate(all="ignore"):  # a column and its duplicate differ by a constant
        return np.nan_to_num((variance + mean**2) / overall - np.log(variance / overall) - 1)
