import numpy as np
import pytest
from sklearn.svm import SVC

from ted_bench.learning import kernel


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("gamma", ["auto", "scale", 0.7, 0.0])
def test_shared_kernel_fit_is_bitwise_equal_to_libsvm(seed, gamma):
    rng = np.random.default_rng(seed)
    if seed % 2:
        X = kernel.round_to_grid(rng.normal(size=(600, 7)))
    else:
        X = rng.integers(0, 40, (600, 7)).astype(float)
    X_train, X_test = X[:500], X[500:]
    y, weights = rng.integers(0, 4, 500), rng.random(500) + 0.1
    assert kernel.can_share_kernel(X_train, X_test, 100)
    svm = SVC(gamma=gamma)
    shared = kernel.SharedKernel(X_train, y // 2, X_test, kernel.compute_gamma(svm, X_train))
    actual, expected = kernel.KernelSVM(svm, shared, y, weights), svm.fit(X_train, y, weights)
    assert (actual.svm.dual_coef_ == expected.dual_coef_).all()
    assert (actual.decision_function(X_test) == expected.decision_function(X_test)).all()


def test_kernel_is_not_shared_for_features_off_the_grid():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    assert not kernel.can_share_kernel(X, X[:10], 100)


@pytest.mark.parametrize(("memory_mb", "expected"), [(7, False), (8, True)])
def test_kernel_is_shared_only_within_memory_limit(memory_mb, expected):
    X = kernel.round_to_grid(np.random.default_rng(0).normal(size=(1000, 3)))
    assert kernel.can_share_kernel(X, X[:10], memory_mb) == expected
