"""Assigns rows to the training and test sets, as a function of the dataset and the seed only.

A unit is a set of rows that must stay on one side: a group, duplicates, or a single row.
Training rows are returned shuffled, group by group, or in time order, so that contiguous folds of
them are of the same kind as the split.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import train_test_split

from ted_bench.core.errors import UserError
from ted_bench.core.histogram import SplitDesign
from ted_bench.core.settings import Preprocessing, SplitKind
from ted_bench.datasets.dataset import Dataset

FORWARD_TEST_FRACTION = 0.6  # the latest rows, which forward splits test block by block
SEGMENT_COUNT = 100  # of adjacent rows in an ordered table; each counts as one independent sample
OVERLAP_TEST_FRACTION = 1 / 3  # of the groups that have rows on both sides of a time boundary


class RandomStream(IntEnum):
    """Independent random streams, so that one setting never changes the rows of another."""

    SPLIT = 0
    TRAIN_FRACTION = 1
    NOISE = 2
    MISSING = 3
    SHUFFLE = 4
    STORED_PREDICTIONS = 5

    def create_generator(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.value])


@dataclass(frozen=True)
class RowSplit:
    train: np.ndarray
    test: np.ndarray
    group_ids: np.ndarray  # for every row; equal for rows that are not independent
    design: SplitDesign


def split_rows(dataset: Dataset, preprocessing: Preprocessing, seed: int) -> RowSplit:
    kind = preprocessing.split
    has_groups = dataset.groups is not None and not kind.shuffles_rows
    units = _compute_units(dataset, kind)
    if units.max() == 0:
        raise UserError(
            "Duplicate rows connect all rows into one group, so no test set can be held out. "
            "Remove the duplicates, or set another dataset.group."
        )
    repeat, fold = divmod(seed, preprocessing.folds or 1)
    rng = RandomStream.SPLIT.create_generator(repeat)
    block_index, block_count, group_ids = None, None, units
    if kind in (SplitKind.ORDER, SplitKind.FORWARD):
        ordered_rows = order_rows(dataset, kind, seed)
        if kind == SplitKind.FORWARD:
            # Seed 0 tests the latest block and later seeds earlier ones, trained on all before.
            boundaries = _find_forward_boundaries(_get_times(dataset)[ordered_rows], preprocessing)
            block_count = len(boundaries) - 1
            block_index = seed % block_count
            train, test, _ = np.split(
                ordered_rows, [boundaries[block_index + 1], boundaries[block_index]]
            )
        else:
            train, test = _split_circular_block(ordered_rows, preprocessing, fold, rng)
            block_count = round(len(units) / max(1, len(test)))
        if has_groups:
            train, test = _separate_groups(train, test, units, rng)
        else:
            group_ids = np.argsort(ordered_rows) * SEGMENT_COUNT // len(units)
            test = test[~np.isin(units[test], units[train])]  # drop duplicates of training rows
    else:
        sides = _split_units(dataset.y, units, preprocessing, fold, seed, rng)
        train, test = (_select_unit_rows(side, units) for side in sides)
    if len(train) < 2 or len(test) == 0:
        raise UserError(
            f"dataset.split={kind} leaves {len(train)} training rows and {len(test)} test rows at "
            f"seed {seed}. Use fewer dataset.folds, or another dataset.test_size or dataset.split."
        )
    return RowSplit(
        train,
        test,
        group_ids,
        SplitDesign(
            test_ratio=len(test) / len(train),
            test_block_index=block_index,
            group_count=int(units.max()) + 1 if has_groups else None,
            block_count=block_count,
        ),
    )


def order_rows(dataset: Dataset, kind: SplitKind, seed: int) -> np.ndarray:
    """Return all row indices, in the order in which a split of this `kind` has training rows."""
    if kind in (SplitKind.ORDER, SplitKind.FORWARD):
        return np.argsort(_get_times(dataset), kind="stable")
    units, rng = _compute_units(dataset, kind), RandomStream.SPLIT.create_generator(seed)
    return _select_unit_rows(rng.permutation(units.max() + 1), units)


def _get_times(dataset: Dataset) -> np.ndarray:
    return np.arange(len(dataset.y)) if dataset.times is None else dataset.times


def _compute_units(dataset: Dataset, kind: SplitKind) -> np.ndarray:
    """Return each row's unit id, from 0. Groups that share a duplicate form one unit."""
    groups = None if kind.shuffles_rows else dataset.groups
    duplicates, row_count = dataset.duplicate_groups, len(dataset.y)
    if duplicates is None:
        return np.arange(row_count) if groups is None else groups
    if groups is None:
        return duplicates
    node_count = groups.max() + duplicates.max() + 2
    graph = sparse.coo_array(
        (np.ones(row_count), (groups, groups.max() + 1 + duplicates)), (node_count, node_count)
    )
    return pd.factorize(sparse.csgraph.connected_components(graph, directed=False)[1][groups])[0]


def _select_unit_rows(selected_units: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return the row indices of `selected_units`, in the order of those units."""
    ranks = pd.Index(selected_units).get_indexer(units)
    rows = np.flatnonzero(ranks >= 0)
    return rows[np.argsort(ranks[rows], kind="stable")]


def _split_units(
    y: np.ndarray,
    units: np.ndarray,
    preprocessing: Preprocessing,
    fold: int,
    seed: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    kind, test_size, unit_sizes = preprocessing.split, preprocessing.test_size, np.bincount(units)
    indices = np.arange(len(unit_sizes))
    if kind == SplitKind.RANDOM and not preprocessing.folds:
        return train_test_split(indices, test_size=test_size, random_state=seed)
    shuffled = rng.permutation(len(unit_sizes))
    strata = _compute_strata(y, units)[shuffled]
    if preprocessing.folds:
        if kind != SplitKind.RANDOM:  # assign folds round-robin within each stratum
            indices = np.argsort(np.argsort(strata, kind="stable"))
        is_test = indices % preprocessing.folds == fold
    elif kind == SplitKind.STRATIFIED:
        # Unlike scikit-learn's, this tests a label of two rows, and trains on a label of one.
        counts = np.bincount(strata)
        quotas = np.minimum(np.maximum(np.round(test_size * counts), 1), counts - 1)
        is_test = pd.Series(strata).groupby(strata).cumcount().to_numpy() < quotas[strata]
    else:
        deviations = unit_sizes[shuffled].cumsum()[:-1] - np.ceil(test_size * len(units))
        is_test = indices <= np.abs(deviations).argmin()
    return shuffled[~is_test], shuffled[is_test]


def _compute_strata(y: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return, for each unit, the frequency rank of its rarest label."""
    label_ranks = np.argsort(np.argsort(np.bincount(y), kind="stable"))
    return pd.Series(label_ranks[y]).groupby(units).min().to_numpy()


def _split_circular_block(
    ordered_rows: np.ndarray, preprocessing: Preprocessing, fold: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Test one block of adjacent rows, which wraps around so that all rows are equally likely."""
    row_count, folds = len(ordered_rows), preprocessing.folds
    start, end = 0, int(np.ceil(preprocessing.test_size * row_count))
    if folds:
        start, end = fold * row_count // folds, (fold + 1) * row_count // folds
    rotated = np.roll(ordered_rows, -rng.integers(row_count) - start)
    return rotated[end - start :], rotated[: end - start]


def _find_forward_boundaries(sorted_times: np.ndarray, preprocessing: Preprocessing) -> list[int]:
    """Return the indices that delimit the test blocks, in descending order."""
    folds, test_size = preprocessing.folds, preprocessing.test_size
    block_count = folds or max(1, int(round(FORWARD_TEST_FRACTION / test_size, 9)))
    block_fraction = FORWARD_TEST_FRACTION / folds if folds else test_size
    candidates = np.flatnonzero(np.diff(sorted_times)) + 1  # never between rows of equal time
    if len(candidates) == 0:
        raise UserError(
            "All rows have the same time, so dataset.split=forward has no earlier rows to train "
            "on. Set another dataset.order."
        )
    targets = len(sorted_times) * (1 - block_fraction * np.arange(1, block_count + 1))
    nearest = np.abs(candidates[None, :] - targets[:, None]).argmin(axis=1)
    return [len(sorted_times), *np.unique(candidates[nearest])[::-1]]


def _separate_groups(
    train: np.ndarray, test: np.ndarray, units: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Assign each group that overlaps both sets to one, and drop its rows from the other."""
    overlap = rng.permutation(np.intersect1d(units[train], units[test]))
    test_units, train_units = np.split(
        overlap, [int(np.ceil(OVERLAP_TEST_FRACTION * len(overlap)))]
    )
    return train[~np.isin(units[train], test_units)], test[~np.isin(units[test], train_units)]
