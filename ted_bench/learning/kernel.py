"""One RBF kernel matrix for all the SVM fits of a split, bitwise equal to libsvm's.

That requires exact squared distances, and so features on a binary grid: integers, or scaled
features after `round_to_grid`. With other features, libsvm computes the kernel itself.
"""

import numpy as np
from scipy.special import inv_boxcox
from sklearn import clone, config_context
from sklearn.svm import SVC

from ted_bench.learning.estimator import Estimator

GRID_STEPS_PER_UNIT = 2.0**16
BLOCK_ELEMENTS = 130_000  # small enough for the CPU cache
UNDERFLOW_EXPONENT = -746.0  # exp is exactly 0 below this


def round_to_grid(X: np.ndarray) -> np.ndarray:
    return np.round(X * GRID_STEPS_PER_UNIT) / GRID_STEPS_PER_UNIT


def is_rbf_svm(estimator: Estimator) -> bool:
    return type(estimator) is SVC and estimator.kernel == "rbf"


def can_share_kernel(X_train: np.ndarray, X_test: np.ndarray, memory_mb: int) -> bool:
    kernel_bytes = 8 * len(X_train) * (len(X_train) + len(X_test))
    # With fewer rows, libsvm's kernel is as fast.
    if len(X_train) < 500 or kernel_bytes > memory_mb * 2**20:
        return False
    X = np.vstack([X_train, X_test]).astype(np.float64)
    max_squared_distance = 4 * np.square(X).sum(axis=1).max()
    return any(
        (X * steps % 1 == 0).all() and max_squared_distance * steps * steps < 2**53
        for steps in (1.0, GRID_STEPS_PER_UNIT)
    )


def compute_gamma(svm: SVC, X: np.ndarray) -> float:
    if svm.gamma == "auto":
        return 1.0 / X.shape[1]
    if svm.gamma == "scale":
        variance = np.asarray(X, dtype=np.float64).var()
        return 1.0 / (X.shape[1] * variance) if variance else 1.0
    return float(svm.gamma)


def compute_rbf_kernel(X: np.ndarray, Y: np.ndarray, gamma: float) -> np.ndarray:
    X, Y = X.astype(np.float64), Y.astype(np.float64)
    # |x - y|^2 as one matrix product.
    left = np.column_stack([-2 * X, np.square(X).sum(axis=1), np.ones(len(X))])
    right = np.column_stack([Y, np.ones(len(Y)), np.square(Y).sum(axis=1)]).T
    lookup_table = _build_lookup_table(np.vstack([X, Y]), gamma)
    kernel, step = np.empty((len(X), len(Y))), 1 + BLOCK_ELEMENTS // len(Y)
    for start in range(0, len(X), step):
        squared_distances, block = left[start : start + step] @ right, kernel[start : start + step]
        if lookup_table is None:
            block[:] = _compute_libm_exp(-gamma * squared_distances)
        else:
            lookup_table.take(squared_distances.astype(np.intp), mode="clip", out=block)
    return kernel


def _build_lookup_table(X: np.ndarray, gamma: float) -> np.ndarray | None:
    """Tabulate the kernel of integer features by squared distance, up to where it underflows."""
    max_squared_distance = np.square(np.ptp(X, axis=0)).sum()
    if gamma > 0:
        max_squared_distance = min(max_squared_distance, np.ceil(UNDERFLOW_EXPONENT / -gamma))
    if max_squared_distance > 1_000_000 or (X % 1).any():
        return None
    return _compute_libm_exp(-gamma * np.arange(max_squared_distance + 1))


def _compute_libm_exp(exponents: np.ndarray) -> np.ndarray:
    # This calls the C library's exp, as libsvm does. NumPy's can differ in the last bit.
    return inv_boxcox(exponents, 0.0)


class SharedKernel:
    """The training and test kernels, with training rows sorted by label for memory locality.

    libsvm groups rows by class anyway, so the fit is unchanged for classes nested within labels.
    """

    def __init__(
        self, X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray, gamma: float
    ) -> None:
        self.row_order = np.argsort(y_train, kind="stable")
        self.X_train, self.X_test, self.gamma = X_train[self.row_order], X_test, gamma
        self.train_matrix = compute_rbf_kernel(self.X_train, self.X_train, gamma)
        self.test_matrix = compute_rbf_kernel(X_test, self.X_train, gamma)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (
            self.test_matrix
            if X is self.X_test
            else compute_rbf_kernel(X, self.X_train, self.gamma)
        )


class KernelSVM:
    """An SVC that is fitted on the shared kernel, and predicts from feature rows."""

    @config_context(assume_finite=True)
    def __init__(
        self, svm: SVC, kernel: SharedKernel, y: np.ndarray, weights: np.ndarray | None
    ) -> None:
        self.kernel, self.decision_function_shape = kernel, svm.decision_function_shape
        self.svm = clone(svm).set_params(kernel="precomputed", gamma=kernel.gamma)
        self.svm.fit(
            kernel.train_matrix,
            y[kernel.row_order],
            sample_weight=None if weights is None else weights[kernel.row_order],
        )

    @config_context(assume_finite=True)
    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.svm.predict(self.kernel.transform(X))

    @config_context(assume_finite=True)
    def decision_function(self, X: np.ndarray) -> np.ndarray:
        self.svm.decision_function_shape = self.decision_function_shape
        return self.svm.decision_function(self.kernel.transform(X))
