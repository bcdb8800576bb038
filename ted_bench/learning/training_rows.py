"""The rows that a method is fitted on. Labels `y` and explanations `e` are int64 codes from 0."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ted_bench.datasets.io.column_format import ColumnFormat
from ted_bench.learning.fitting import Features, take_rows
from ted_bench.learning.preprocessing.encoding import TableEncoder


@dataclass(frozen=True)
class TableSource:
    """What the codes and features of the rows passed to `Method.fit` stand for."""

    recorded_e: np.ndarray  # each row's index into `reason_matrix`, before merging or imputation
    reason_matrix: np.ndarray  # ReasonMembership.matrix
    encoder: TableEncoder | None  # None if X is the user's own array or DataFrame
    formats: Mapping[str, ColumnFormat]
    adjacent_rows_correlated: bool


@dataclass(frozen=True)
class TrainingRows:
    X: Features
    y: np.ndarray
    e: np.ndarray
    explained: np.ndarray  # the mask of rows whose explanation may be used for training
    labels: int  # the number of label codes
    explanations: int  # the number of explanation codes
    source: TableSource | None = None

    def select_explained(self) -> "TrainingRows":
        mask = self.explained
        return replace(
            self, X=take_rows(self.X, mask), y=self.y[mask], e=self.e[mask], explained=mask[mask]
        )
