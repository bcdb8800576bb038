import numpy as np
import pytest
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from ted_bench.core import ranking


@pytest.mark.parametrize("seed", range(8))
def test_ranking_metrics_match_scikit_learn(seed):
    label_count = 2 + seed % 3
    y = np.resize(range(label_count), 80)
    proba = np.random.default_rng(seed).integers(0, 5, (80, label_count)) + 1e-3
    proba /= proba.sum(axis=1, keepdims=True)
    one_hot = np.eye(label_count)[y]
    assert ranking.compute_auc(y, proba) == pytest.approx(roc_auc_score(one_hot, proba))
    expected = average_precision_score(one_hot, proba)
    assert ranking.compute_average_precision(y, proba) == pytest.approx(expected)
    assert ranking.compute_log_losses(y, proba).mean() == pytest.approx(log_loss(y, proba))
