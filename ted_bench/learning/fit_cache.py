"""Caches of the work that the trials of one split share. They never change a prediction."""

import hashlib
import warnings
from dataclasses import dataclass

import cloudpickle
import numpy as np
from scipy import sparse

from ted_bench.learning import kernel
from ted_bench.learning.auto_depth_tree import MAX_LEAVES, AutoDepthTree
from ted_bench.learning.estimator import Estimator
from ted_bench.learning.fitting import Features, PredictionCache, fit_estimator

# A fit's size is rows times classes, to which the memory of a forest is proportional.
MAX_TOTAL_SIZE = 4_000_000


@dataclass(frozen=True)
class _CacheEntry:
    fitted_estimator: Estimator
    warnings: list[warnings.WarningMessage]
    size: int


class FitCache:
    """Reuses identical fits, and the RBF kernel matrix.

    The methods marginal and cartesian make the same fit, as do hierarchical and the baseline.
    """

    def __init__(self, X_train: Features, y_train: np.ndarray, X_test: Features) -> None:
        self.X_train, self.y_train, self.X_test = X_train, y_train, X_test
        self.test_predictions = PredictionCache(X_test)
        self._entries: dict[tuple[object, ...], _CacheEntry] = {}  # least recently used first
        self._kernel: kernel.SharedKernel | None = None

    def fit(
        self,
        estimator: Estimator,
        X: Features,
        y: np.ndarray,
        weights: np.ndarray | None,
        *,
        setup_id: str,
        model_seed: int,
        kernel_memory_mb: int,
        standalone: bool,
    ) -> Estimator:
        """Act as a `Fitter`. With `standalone`, the result references no data of this split."""
        np.random.seed(model_seed)  # for libraries that use NumPy's global generator
        if standalone or not isinstance(X, np.ndarray | sparse.csr_matrix):
            return fit_estimator(estimator, X, y, weights)
        buffers = (X,) if isinstance(X, np.ndarray) else (X.data, X.indices, X.indptr)
        arrays = (*(() if X is self.X_train else buffers), y, weights)
        key = (setup_id, model_seed, cloudpickle.dumps(estimator), *map(_hash_array, arrays))
        entry = self._entries.pop(key, None)
        if entry is None:
            with warnings.catch_warnings(record=True) as caught:
                fitted = self._fit_uncached(estimator, X, y, weights, kernel_memory_mb)
            # A single tree of bounded size is small relative to a forest, for any row count.
            max_rows = MAX_LEAVES // 10 if isinstance(fitted, AutoDepthTree) else len(y)
            entry = _CacheEntry(fitted, caught, min(len(y), max_rows) * (int(y.max()) + 1))
        self._entries[key] = entry
        while (
            len(self._entries) > 128
            or sum(cached.size for cached in self._entries.values()) > MAX_TOTAL_SIZE
        ):
            del self._entries[next(iter(self._entries))]
        for warning in entry.warnings:  # every run that uses the fit records them
            warnings.warn(warning.message, stacklevel=1)
        return entry.fitted_estimator

    def _fit_uncached(
        self,
        estimator: Estimator,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        kernel_memory_mb: int,
    ) -> Estimator:
        X_test = np.asarray(self.X_test)
        if not (
            kernel.is_rbf_svm(estimator)
            and not hasattr(estimator, "predict_proba")
            and X is self.X_train
            and kernel.can_share_kernel(X, X_test, kernel_memory_mb)
        ):
            return fit_estimator(estimator, X, y, weights)
        gamma = kernel.compute_gamma(estimator, X)
        if self._kernel is None or self._kernel.gamma != gamma:
            # Only one kernel fits in the memory limit, so release all references to the old one.
            self._entries.clear()
            self._kernel = None
            self._kernel = kernel.SharedKernel(X, self.y_train, X_test, gamma)
        return kernel.KernelSVM(estimator, self._kernel, y, weights)


def _hash_array(array: np.ndarray | None) -> bytes | None:
    return None if array is None else hashlib.sha256(np.ascontiguousarray(array).data).digest()
