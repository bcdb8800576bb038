"""Detect new rows whose missing values, categories or ranges differ from the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from ted_bench.datasets.io.cells import Cells, map_cells

MIN_EXCESS_SHARE = 0.2  # of the rows, above the share in training
SIGNIFICANCE_LEVEL = 0.001
MAX_RARE_SHARE = 0.05  # With more missing values in training, one more is no cause for a warning.
RANGE_MARGIN = 0.1  # as a fraction of the training range, at each end
# `pandas.read_csv` turns these categories into missing values.
PANDAS_NA_VALUES = frozenset(("na", "n/a", "nan", "none", "null", "#n/a"))
MISSING, UNSEEN_CATEGORY, OUT_OF_RANGE = "missing", "unseen_category", "out_of_range"
DESCRIPTIONS = {
    MISSING: "is missing",
    UNSEEN_CATEGORY: "has a category that is not in the training data",
    OUT_OF_RANGE: "is outside the range of the training data",
}

AnomalyKey = tuple[str, str]  # column name and kind of anomaly


def find_missing_values(column: Cells) -> np.ndarray:
    return np.asarray(column == "" if column.dtype.kind == "O" else np.isnan(column))


@dataclass(frozen=True)
class DriftDetector:
    training_row_count: int
    training_shares: dict[AnomalyKey, float]
    categories: dict[str, pd.Index]
    ranges: dict[str, tuple[float, float]]

    @classmethod
    def from_features(cls, features: pd.DataFrame) -> "DriftDetector":
        shares, categories, ranges = {}, {}, {}
        for name, column in features.items():
            shares[name, MISSING] = float(find_missing_values(column).mean())
            if column.dtype == "category":
                counts = column.value_counts()
                categories[name] = pd.Index([*counts.index[counts > 0], ""]).unique()
                # Good-Turing: the share of singletons estimates the share of unseen categories.
                shares[name, UNSEEN_CATEGORY] = float((counts == 1).sum() / len(features))
            elif column.dtype.kind in "fiu":
                ranges[name] = float(column.min()), float(column.max())
        return cls(len(features), shares, categories, ranges)

    @cached_property
    def _category_sets(self) -> dict[str, frozenset[str]]:
        return {name: frozenset(values) for name, values in self.categories.items()}

    def find_anomalies(self, features: Mapping[str, np.ndarray]) -> dict[AnomalyKey, np.ndarray]:
        """Return the mask of rows for each anomaly that occurs."""
        masks = {}
        for name, values in features.items():
            masks[name, MISSING] = find_missing_values(values)
            if categories := self._category_sets.get(name):
                masks[name, UNSEEN_CATEGORY] = ~map_cells(categories.__contains__, values, bool)
            elif name in self.ranges:
                low, high = self.ranges[name]
                margin = RANGE_MARGIN * (high - low)
                masks[name, OUT_OF_RANGE] = (values < low - margin) | (values > high + margin)
        return {key: mask for key, mask in masks.items() if np.count_nonzero(mask)}

    def describe_anomaly(self, name: str, anomaly: str) -> str | None:
        """Return the warning for a row with this anomaly, or None if it is usual in training."""
        is_expected = anomaly == MISSING and self.training_shares[name, MISSING] > MAX_RARE_SHARE
        if is_expected and PANDAS_NA_VALUES.isdisjoint(self._category_sets.get(name, ())):
            return None
        return f"{name} {DESCRIPTIONS[anomaly]}"

    def describe_drift(self, counts: Mapping[AnomalyKey, int], row_count: int) -> list[str]:
        """Return a warning for each anomaly that is far more frequent than in training."""
        resolution = 1 / self.training_row_count
        messages = []
        for (name, anomaly), count in counts.items():
            share, training_share = count / row_count, self.training_shares.get((name, anomaly), 0)
            p_value = special.bdtrc(count - 1, row_count, max(training_share, resolution))
            is_significant = p_value < max(SIGNIFICANCE_LEVEL, 2 * resolution)
            if is_significant and share > training_share + MIN_EXCESS_SHARE:
                suffix = f", against {training_share:.0%} in training" if anomaly == MISSING else ""
                messages.append(
                    f"In {share:.0%} of the rows, column {name!r} {DESCRIPTIONS[anomaly]}{suffix}."
                )
        return messages
