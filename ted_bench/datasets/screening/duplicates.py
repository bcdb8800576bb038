"""Find rows that are equal more often than chance explains."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import gammainc

from ted_bench.datasets.screening.column import FactorizedColumn

# A larger set of equal rows is a common case, which new data will contain too.
MAX_DUPLICATE_COUNT = 10


def find_duplicate_groups(columns: Sequence[FactorizedColumn]) -> np.ndarray | None:
    """Return a code for each row, equal for duplicates, or None if there are no duplicates."""
    if not columns:
        return None
    keys = np.asarray(sum(_hash_values(column, index) for index, column in enumerate(columns)))
    groups = pd.factorize(keys)[0]
    sizes = np.bincount(groups)
    row_count = len(groups)
    equals_one_column = any(
        c.is_category and not c.is_text and len(c.counts) == len(sizes) for c in columns
    )
    if len(sizes) == row_count or np.median(sizes) >= MAX_DUPLICATE_COUNT or equals_one_column:
        return None
    # The expected number of rows equal to each row, if the columns were independent.
    expected = np.full(row_count, float(row_count))
    for column in columns:
        # Two texts are not equal by chance, unless they are empty.
        counts = column.counts * column.missing_levels if column.is_text else column.counts
        expected *= (counts / row_count)[column.codes]
    is_rare = (expected < 1) & (sizes[groups] <= max(MAX_DUPLICATE_COUNT, 0.05 * row_count))
    pair_count = _count_equal_pairs(keys[is_rare])
    if _exceeds_chance(pair_count, expected[is_rare].sum() / 2) and _exceeds_chance(
        pair_count, _estimate_correlated_pairs(columns, keys, is_rare, pair_count)
    ):
        return pd.factorize(np.where(is_rare, groups, -1 - np.arange(row_count)))[0]
    return None


def find_first_rows(duplicate_groups: np.ndarray) -> np.ndarray:
    return pd.Series(duplicate_groups).drop_duplicates().index.to_numpy()


def _hash_values(column: FactorizedColumn, seed: int) -> np.ndarray:
    """Map each value to a random integer, so that a column can be subtracted from a row's sum."""
    return np.random.default_rng(seed).integers(2**64, size=len(column.counts), dtype=np.uint64)[
        column.codes
    ]


def _count_equal_pairs(keys: np.ndarray) -> int:
    sizes = np.bincount(pd.factorize(keys)[0])
    return int((sizes * (sizes - 1)).sum() // 2)


def _exceeds_chance(count: int, expected: float) -> bool:
    # gammainc(k, mean) is the Poisson probability of k or more.
    return count > 3 * expected and gammainc(count, expected) < 1e-3


def _estimate_correlated_pairs(
    columns: Sequence[FactorizedColumn], keys: np.ndarray, is_rare: np.ndarray, pair_count: int
) -> float:
    """Estimate the equal pairs due to correlation, from the pairs that differ in one column."""
    estimates = [0.0]
    for index, column in enumerate(columns):
        collision = ((column.counts / len(keys)) ** 2).sum()
        if collision <= 0.75 and not column.is_text:
            near_count = (
                _count_equal_pairs((keys - _hash_values(column, index))[is_rare]) - pair_count
            )
            estimates.append(near_count * collision / (1 - collision))
    # Each estimate is too low if all columns are correlated, as in a questionnaire.
    return max(*estimates, sum(estimates) / 2)
