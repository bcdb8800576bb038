import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from ted_bench.core.ranking import compute_balanced_accuracy


@pytest.mark.parametrize("seed", range(5))
def test_balanced_accuracy_agrees_with_scikit_learn(seed):
    y, predicted = np.random.default_rng(seed).choice([0, 2, 5], (2, 60))
    expected = balanced_accuracy_score(y, predicted)
    assert compute_balanced_accuracy(y, y == predicted) == pytest.approx(expected)
