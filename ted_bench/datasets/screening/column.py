"""The columns and targets that screening compares, and the reasons to exclude a column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ted_bench.core.pairs import UNKNOWN, encode_pairs

MAX_LOG_P_VALUE = np.log(1e-6)  # An association with a higher p-value may be chance.


class ExclusionReason(StrEnum):
    """Runs store these values, and `audit --json` prints them, so they must not change."""

    DROPPED = "dropped"
    NOT_SELECTED = "not in features"
    GROUP = "group"
    ORDER = "order"
    EMPTY = "empty"
    ROW_ID = "row id"
    ID = "id"
    MISSINGNESS_LEAKS_LABEL = "gaps follow the label"
    RESTATES_LABEL = "restates the label"
    RESTATES_REASON = "restates the reason"
    CONTAINS_LABEL = "contains the label"
    CONTAINS_REASON = "contains the reason"
    REFINES_LABEL = "finer form of the label"
    REFINES_REASON = "finer form of the reason"
    COARSENS_LABEL = "coarser form of the label"
    COARSENS_REASON = "coarser form of the reason"


class FactorizedColumn:
    """A typed column with a code for each distinct value (level), including the missing value."""

    def __init__(self, values: pd.Series) -> None:
        self.values = values
        self.name = str(values.name)
        self.is_text = values.dtype == "str"
        self.is_category = self.is_text or values.dtype == "category"
        codes, levels = pd.factorize(values, use_na_sentinel=False)
        self.codes: np.ndarray = codes.astype(np.int32)
        self.levels = pd.Series(levels.astype("str") if self.is_category else levels)
        self.counts = np.bincount(codes)  # The row count of each level.
        self.missing_levels = np.array(
            self.levels == "" if self.is_category else self.levels.isna()
        )
        self.present_counts = self.counts[~self.missing_levels]

    @cached_property
    def is_discrete(self) -> bool:
        return self.is_category or (
            self.levels.dtype.kind in "iuf" and bool((self.levels.dropna() % 1 == 0).all())
        )


def is_function_of(dependent: np.ndarray, codes: np.ndarray) -> bool:
    for row_count in (1_000, len(codes)):  # Most columns fail on the first rows.
        mapping = np.empty(codes[:row_count].max() + 1, dtype=dependent.dtype)
        mapping[codes[:row_count]] = dependent[:row_count]
        if (mapping[codes[:row_count]] != dependent[:row_count]).any():
            return False
    return True


@dataclass(frozen=True, eq=False)
class Targets:
    y: np.ndarray
    label_names: Sequence[str]
    e: np.ndarray | None
    reason_sets: Sequence[tuple[str, ...]]
    reason_columns: Sequence[np.ndarray]  # The codes of each raw column, if there are several.

    def take_rows(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            y=self.y[rows],
            e=None if self.e is None else self.e[rows],
            reason_columns=[codes[rows] for codes in self.reason_columns],
        )

    @cached_property
    def annotated_rows(self) -> np.ndarray | slice:
        return self.e != UNKNOWN if self.e is not None and UNKNOWN in self.e else slice(None)

    @cached_property
    def annotated_e(self) -> np.ndarray:
        return np.asarray(self.e)[self.annotated_rows]

    @cached_property
    def annotated_pairs(self) -> np.ndarray:
        """The YE class of each annotated row, as consecutive codes from 0."""
        return pd.factorize(encode_pairs(self.y[self.annotated_rows], self.annotated_e))[0]

    @cached_property
    def sample_rows(self) -> np.ndarray:
        return sample_by_label(self.y, max(10, 1_000 // len(self.label_names)))

    @cached_property
    def reason_counts(self) -> np.ndarray:
        return np.zeros(0) if self.e is None else self.count_reasons(slice(None))

    def count_reasons(self, mask: np.ndarray | slice) -> np.ndarray:
        """Count the annotated rows in `mask` that have each single reason."""
        explanation_codes, reason_codes = self._memberships
        counts = np.bincount(self.annotated_e[mask], minlength=len(self.reason_sets))
        return np.bincount(reason_codes, counts[explanation_codes])

    @cached_property
    def _memberships(self) -> tuple[np.ndarray, np.ndarray]:
        """Parallel arrays of explanation codes and reason codes."""
        reasons = pd.Series({i: s for i, s in enumerate(self.reason_sets) if s}).explode()
        return reasons.index.to_numpy(dtype=np.int64), pd.factorize(reasons)[0]


def sample_by_label(y: np.ndarray, max_count: int) -> np.ndarray:
    """Return the indices of up to `max_count` rows of each label, in a fixed random order."""
    rows = np.random.default_rng(0).permutation(len(y))
    return rows[pd.Series(rows).groupby(y[rows]).cumcount().to_numpy() < max_count]
