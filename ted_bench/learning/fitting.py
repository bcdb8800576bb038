"""Fitting any classifier on integer class codes, with sample weights that always take effect."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn import clone, config_context
from sklearn.utils import _safe_indexing  # documented as public, despite its name

from ted_bench.learning.adaptation import adapt_params, compute_row_repeats
from ted_bench.learning.estimator import Estimator, find_params, find_weight_keyword, get_final_step

Features: TypeAlias = np.ndarray | pd.DataFrame | pd.Series | sparse.spmatrix | list[Any]
# (unfitted estimator, X, class codes from 0, sample weights or None) -> fitted estimator
Fitter = Callable[[Estimator, Features, np.ndarray, np.ndarray | None], Estimator]


def count_rows(X: Features) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Features, rows: np.ndarray) -> Features:
    # The caches recognize `X` by identity, so it is not copied needlessly.
    if rows.dtype == bool and rows.all():
        return X
    return X[rows] if isinstance(X, np.ndarray) else _safe_indexing(X, rows)  # which costs 0.2 ms


def fit_estimator(
    estimator: Estimator, X: Features, y: np.ndarray, weights: np.ndarray | None
) -> Estimator:
    fitted = clone(estimator)
    repeats = compute_row_repeats(fitted, y, weights)
    if repeats.max() > 1:
        indices = np.repeat(np.arange(len(y)), repeats)
        X, y = take_rows(X, indices), y[indices]
        weights = None if weights is None else (weights / repeats)[indices]
    adapt_params(fitted, X, y)
    if weights is None:
        fitted.fit(X, y)
    else:
        with config_context(enable_metadata_routing=False):
            fitted.fit(X, y, **{str(find_weight_keyword(fitted)): weights})
    return fitted


def limit_neighbors(estimator: Estimator, row_count: int) -> Estimator:
    """Cap `n_neighbors` at `row_count`, for a model that is fitted on a subset of the rows."""
    limits = {
        key: row_count
        for key, value in find_params(estimator, "n_neighbors").items()
        if isinstance(value, int) and value > row_count
    }
    if not limits:
        return estimator
    warnings.warn(
        "A subset of the rows is smaller than n_neighbors, so all of it is used.", stacklevel=1
    )
    return clone(estimator).set_params(**limits)


class CodeClassifier:
    """A classifier of arbitrary integer codes, which the estimator receives as 0..k-1.

    Probabilities and decision values have one column for each of the sorted `codes`.
    """

    # With prior correction: each class's training weight divided by its original row count.
    prior_ratios: np.ndarray | None = None

    def __init__(
        self, train: Callable[[Features, np.ndarray], tuple[Estimator, np.ndarray | None]]
    ) -> None:
        """`train` returns the fitted estimator, which is None for one class, and `prior_ratios`."""
        self._train = train

    def fit(self, X: Features, codes: np.ndarray) -> Self:
        self.codes, dense_codes = np.unique(codes, return_inverse=True)
        self.fitted_estimator, self.prior_ratios = self._train(X, dense_codes)
        del self._train  # it references training data, which must not be pickled
        return self

    def predict(self, X: Features) -> np.ndarray:
        if self.fitted_estimator is None:
            return np.full(count_rows(X), self.codes[0])
        if self.prior_ratios is not None:
            return self.codes[self.predict_proba(X).argmax(axis=1)]
        return self.codes[call_cached(self.fitted_estimator, "predict", X).ravel().astype(np.intp)]

    def predict_proba(self, X: Features) -> np.ndarray:
        return correct_prior(self.predict_uncorrected_proba(X), self.prior_ratios)

    def predict_uncorrected_proba(self, X: Features) -> np.ndarray:
        """Return probabilities or, if the estimator has none, scores that rank the classes."""
        if hasattr(self.fitted_estimator, "predict_proba"):
            return call_cached(self.fitted_estimator, "predict_proba", X)
        if (values := self.compute_decision_values(X)) is not None:
            return special.softmax(values, axis=1)
        return (self.predict(X)[:, None] == self.codes).astype(float)

    def compute_decision_values(self, X: Features) -> np.ndarray | None:
        # The shape "ovo" has one column per pair of classes, which is of no use here.
        shape = getattr(get_final_step(self.fitted_estimator), "decision_function_shape", "ovr")
        if shape != "ovr" or not hasattr(self.fitted_estimator, "decision_function"):
            return None
        values = call_cached(self.fitted_estimator, "decision_function", X)
        return np.column_stack([np.zeros(len(values)), values]) if values.ndim == 1 else values


def correct_prior(proba: np.ndarray, prior_ratios: np.ndarray | None) -> np.ndarray:
    if prior_ratios is None:
        return proba
    corrected = np.divide(proba, prior_ratios, out=np.zeros(proba.shape), where=prior_ratios > 0)
    return corrected / corrected.sum(axis=1, keepdims=True)


def expand_class_columns(
    scores: np.ndarray, class_codes: np.ndarray, class_count: int, fill_value: float = 0.0
) -> np.ndarray:
    if len(class_codes) == class_count:
        return scores
    expanded = np.full((len(scores), class_count), fill_value)
    expanded[:, class_codes] = scores
    return expanded


_active_cache: ContextVar["PredictionCache | None"] = ContextVar("active_cache", default=None)


class PredictionCache:
    def __init__(self, X: object) -> None:
        self.X = X
        # By estimator, for as long as it is alive, and then by method name and arguments.
        self.predictions: WeakKeyDictionary[Any, dict[object, np.ndarray]] = WeakKeyDictionary()
        # The cache of each transformation of `X`, by transformer.
        self.transformed: WeakKeyDictionary[Any, PredictionCache] = WeakKeyDictionary()

    @contextmanager
    def activate(self) -> Iterator[None]:
        token = _active_cache.set(self)
        try:
            yield
        finally:
            _active_cache.reset(token)


def call_cached(estimator: Any, method_name: str, X: object, *arrays: np.ndarray) -> np.ndarray:
    """Return `estimator.method_name(X, *arrays)`, computed once if the cache of `X` is active."""
    cache, method = _active_cache.get(), getattr(estimator, method_name)
    if cache is None or cache.X is not X or type(estimator).__hash__ is None:
        return np.asarray(method(X, *arrays))
    predictions = cache.predictions.setdefault(estimator, {})
    key = (method_name, *(array.tobytes() for array in arrays))
    if key not in predictions:
        predictions[key] = np.asarray(method(X, *arrays))
    return predictions[key].copy()


@contextmanager
def transform_cached(
    transformer: object, X: Features, transform: Callable[[], Features]
) -> Iterator[Any]:
    """Yield `transform()`. While the cache of `X` is active, cache it and the predictions on it."""
    cache = _active_cache.get()
    if cache is None or cache.X is not X:
        yield transform()
        return
    if transformer not in cache.transformed:
        cache.transformed[transformer] = PredictionCache(transform())
    nested_cache = cache.transformed[transformer]
    with (cache if nested_cache.X is X else nested_cache).activate():
        yield nested_cache.X
