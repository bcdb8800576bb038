"""`classifier.max_depth=auto`: a decision tree that selects its depth by cross-validation."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, get_tags

MAX_DEPTH, MAX_LEAVES = 32, 50_000
MAX_VALIDATION_ROWS = 200_000


class AutoDepthTree(ClassifierMixin, BaseEstimator):
    """Selects the depth with the best weighted accuracy on held-out folds of the training rows.

    Folds are contiguous. Training rows arrive shuffled, grouped or ordered according to the split,
    so the folds are of the same kind as the split.
    """

    def __init__(self, estimator: DecisionTreeClassifier) -> None:
        self.estimator = estimator

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        X, row_count = np.asarray(X, dtype=np.float32), len(y)
        weights = np.ones(row_count) if sample_weight is None else sample_weight
        tree = clone(self.estimator).set_params(max_depth=MAX_DEPTH)
        if tree.min_samples_leaf == 1:
            tree.set_params(min_samples_leaf=max(1, row_count // MAX_LEAVES))
        indices = np.arange(min(row_count, MAX_VALIDATION_ROWS))
        folds = np.array_split(indices, min(3, row_count))
        scores = np.zeros(MAX_DEPTH + 1)
        # With many rows, only the last fold is validated.
        for test in folds[-1:] if row_count >= 50_000 else folds:
            train = np.delete(indices, test)
            full_tree = clone(tree).fit(X[train], y[train], sample_weight=weights[train])
            scores += _score_depths(full_tree, X[test], y[test], weights[test])
        self.depth_ = int(scores[1:].argmax()) + 1
        self.tree_ = tree.set_params(max_depth=self.depth_).fit(X, y, sample_weight=sample_weight)
        self.classes_ = self.tree_.classes_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.tree_.predict(np.asarray(X))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.tree_.predict_proba(np.asarray(X))

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


def _score_depths(
    tree: DecisionTreeClassifier, X: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the total weight of the correctly predicted rows with `tree` pruned to each depth."""
    classes = tree.classes_
    if y.ndim == 2:  # with several outputs, the first is the label
        classes, y = classes[0], y[:, 0]
    node_classes = classes[tree.tree_.value[:, 0].argmax(axis=1)]
    paths = tree.decision_path(X)
    roots, leaves = paths.indptr[:-1], paths.indptr[1:] - 1
    levels = (paths.indices[np.minimum(roots + depth, leaves)] for depth in range(MAX_DEPTH + 1))
    return np.array([weights[node_classes[nodes] == y].sum() for nodes in levels])
