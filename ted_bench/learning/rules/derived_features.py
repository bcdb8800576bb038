"""Gives the classifier the differences, products and ratios that the rules use."""

import numpy as np
import pandas as pd
from scipy import sparse

from ted_bench.learning.fitting import Features
from ted_bench.learning.rules.terms import Term, TermTable

CLIP_QUANTILE = 0.001  # a ratio can be huge or infinite


class DerivedFeatures:
    """Appends each term with unit variance and no negative value, which suits any classifier."""

    def __init__(self, terms: list[Term], table: TermTable) -> None:
        # The minimum, median, maximum and standard deviation of each term.
        self.statistics: dict[Term, tuple[float, ...]] = {}
        for term in terms:
            values = table.get_values(term)
            values = values[np.isfinite(values)]
            low, median, high = np.quantile(values, [CLIP_QUANTILE, 0.5, 1 - CLIP_QUANTILE])
            self.statistics[term] = (low, median, high, values.clip(low, high).std() or 1.0)

    def transform(self, table: TermTable) -> Features:
        if not self.statistics:
            return table.X  # the same object, so that the caches of fits and predictions apply
        features = np.column_stack(
            [
                (np.nan_to_num(table.get_values(term), nan=median).clip(low, high) - low)
                / deviation
                for term, (low, median, high, deviation) in self.statistics.items()
            ]
        )
        if sparse.issparse(table.X):
            matrix = sparse.csr_matrix(table.X)
            return sparse.hstack([matrix, sparse.csr_matrix(features)], "csr", matrix.dtype)
        if not isinstance(table.X, pd.DataFrame):
            X = np.asarray(table.X)
            return np.hstack([X, features.astype(np.result_type(X.dtype, np.float32))])
        names = pd.RangeIndex(table.X.shape[1], table.X.shape[1] + features.shape[1])
        if isinstance(table.X.columns[0], str):  # scikit-learn rejects names of mixed types
            names = pd.Index([f"derived feature {index}" for index in names])
        return pd.concat([table.X, pd.DataFrame(features, table.X.index, names)], axis=1)
