"""Reduces the sparse text features to a few dense scores, for a classifier that is not linear."""

from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, SGDClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import randomized_svd

from ted_bench.learning.estimator import Estimator

SPARSE_CLASSIFIERS = (
    LogisticRegression,
    SGDClassifier,
    RidgeClassifier,
    LinearSVC,
    DummyClassifier,
)
FOLD_COUNT = 3
COMPONENT_COUNT, MAX_SVD_ROWS = 8, 5_000
RIDGE_PENALTY = 8.0  # the squared length of a row of n-grams


def adapt_to_text(estimator: Estimator, text_columns: slice) -> Estimator:
    if isinstance(estimator, SPARSE_CLASSIFIERS):
        return estimator
    scorer = TextScorer(text_columns.start, text_columns.stop)
    return Pipeline([("text", scorer), ("classifier", estimator)])


def fit_ridge(X: sparse.csr_matrix, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients, shaped (features, target columns), and the intercepts."""
    ridge = Ridge(RIDGE_PENALTY, solver="lsqr", tol=1e-2).fit(X, targets.astype(np.float32))
    return np.atleast_2d(ridge.coef_).T, ridge.intercept_


def hash_sparse_rows(X: sparse.csr_matrix) -> np.ndarray:
    return X @ np.random.default_rng(0).random(X.shape[1], np.float32)


class TextScorer(TransformerMixin, BaseEstimator):
    """Replaces columns `start` to `stop` with a ridge score for each class, and SVD components.

    A training row gets its scores from the other folds, so that they are as reliable as those of
    a new row. A new row gets the mean of the folds' models.
    """

    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop = start, stop

    def fit(self, X: sparse.csr_matrix, y: np.ndarray) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: sparse.csr_matrix, y: np.ndarray) -> np.ndarray:
        text = X[:, self.start : self.stop]
        classes = np.unique(y, axis=0, return_inverse=True)[1].ravel()
        # With two classes, the second score would only mirror the first.
        targets = classes[:, None] == np.arange(classes.max() == 1, classes.max() + 1)
        folds = pd.factorize(hash_sparse_rows(text))[0] % FOLD_COUNT  # equal texts share a fold
        scores, models = np.zeros(targets.shape), []
        for is_test in (folds == fold for fold in np.unique(folds)):
            is_train = is_test if is_test.all() else ~is_test
            coefficients, intercepts = fit_ridge(text[is_train], targets[is_train])
            # Without the fold's class shares, which are higher where the test rows' are lower.
            intercepts -= targets[is_train].mean(axis=0)
            scores[is_test] = text[is_test] @ coefficients + intercepts
            models.append((coefficients, intercepts))
        scale = 1 / (scores.std() or 1.0)
        coefficients, intercepts = (scale * np.mean(a, axis=0) for a in zip(*models, strict=True))
        # On one score alone, a forest's trees would all be equal and would overfit.
        sample = text[:: 1 + text.shape[0] // MAX_SVD_ROWS]
        components = randomized_svd(sample, COMPONENT_COUNT, n_iter=1, random_state=0)[2].T
        self.coefficients_ = np.hstack([coefficients, components], dtype=np.float32)
        self.intercepts_ = np.pad(intercepts, (0, components.shape[1]))
        return self._replace_text(X, np.hstack([scale * scores, text @ components]))

    def transform(self, X: sparse.csr_matrix) -> np.ndarray:
        scores = X[:, self.start : self.stop] @ self.coefficients_ + self.intercepts_
        return self._replace_text(X, scores)

    def _replace_text(self, X: sparse.csr_matrix, scores: np.ndarray) -> np.ndarray:
        return np.hstack([X[:, : self.start].toarray(), scores, X[:, self.stop :].toarray()])
