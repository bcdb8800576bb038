"""Adapts an estimator to the classes of one fit: YE classes are many, and some have one row."""

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_info

from ted_bench.learning.estimator import (
    Estimator,
    get_final_step,
    list_library_models,
    list_samplers,
)

MAX_MINIBATCH_WEIGHT = 4  # of one row, as a multiple of the mean weight
SMOTE_NEIGHBORS = 5  # imbalanced-learn's default
BINARY_OBJECTIVES = ("binary", "cross_entropy", "xentropy", "Logloss", "CrossEntropy")
# By library: the multiclass objective, and a metric that is valid with it.
MULTICLASS_OBJECTIVES = {
    "lightgbm": ("multiclass", "multi_logloss"),
    "catboost": ("MultiClass", "MultiClass"),
}


def compute_row_repeats(
    estimator: Estimator, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Return how often each row must be repeated for `estimator` to accept it."""
    classifier = get_final_step(estimator)
    # A stratified validation split requires two rows of each class.
    min_class_size = 2 if _has_validation_split(classifier, len(y)) else 1
    for sampler in list_samplers(estimator):
        min_class_size = max(min_class_size, _count_neighbors(sampler) + 1)
    repeats = repeat_small_classes(y, min_class_size)
    if isinstance(classifier, MLPClassifier) and weights is not None:
        # It normalizes the weights of each minibatch, which shrinks a rare, large weight.
        min_repeats = np.ceil(weights / weights.mean() / MAX_MINIBATCH_WEIGHT).astype(int)
        return np.maximum(repeats, min_repeats)
    return repeats


def repeat_small_classes(y: np.ndarray, min_class_size: int) -> np.ndarray:
    """Return the repeats of each row that give every class at least `min_class_size` rows."""
    if y.ndim > 1:  # several outputs are never stratified or resampled
        return np.ones(len(y), dtype=int)
    return np.ceil(min_class_size / np.bincount(y)[y]).astype(int)


def _count_neighbors(sampler: Estimator) -> int:
    """Return the number of neighbors that `sampler` searches for within a class."""
    # SMOTEENN and SMOTETomek create their default SMOTE only during the fit.
    counts = [SMOTE_NEIGHBORS if getattr(sampler, "smote", 0) is None else 0]
    for key, value in sampler.get_params(deep=True).items():
        if key.endswith(("k_neighbors", "n_neighbors")) and isinstance(value, int):
            counts.append(value)
    return max(counts)


def _has_validation_split(classifier: Estimator, row_count: int) -> bool:
    if getattr(classifier, "validation_fraction", None) is None:
        return False
    if isinstance(classifier, GradientBoostingClassifier):
        return classifier.n_iter_no_change is not None
    setting = getattr(classifier, "early_stopping", False)
    # 10,000 rows is scikit-learn's threshold for early_stopping="auto".
    return row_count > 10_000 if setting == "auto" else bool(setting)


def adapt_params(estimator: Estimator, X: object, y: np.ndarray) -> None:
    """Set, in place, the parameters that `estimator` requires to be fitted on `X` and `y`."""
    class_count = int(y.max()) + 1
    classifier = get_final_step(estimator)
    if y.ndim == 1 and _has_validation_split(classifier, len(y)):
        # The validation split requires a row of each class. Its size is rounded up.
        size = classifier.validation_fraction
        min_size = class_count if isinstance(size, int) else (class_count - 0.5) / len(y)
        classifier.set_params(validation_fraction=max(size, min_size))
    for model in list_library_models(estimator, "lightgbm"):
        # With 0 it obeys OpenMP's thread limit, and with None it uses every core.
        _set_default(model, 0, "n_jobs", "num_threads")
        _set_default(model, -1, "verbose", "verbosity")
    for model in list_library_models(estimator, "catboost"):
        _set_default(model, min(pool["num_threads"] for pool in threadpool_info()), "thread_count")
        _set_default(model, False, "verbose", "silent", "logging_level")
        _set_default(model, False, "allow_writing_files", "train_dir")
        if model is estimator and isinstance(X, pd.DataFrame):
            _set_default(model, tuple(X.select_dtypes("category")), "cat_features")
    if class_count > 2:
        set_multiclass_objectives(estimator)


def set_multiclass_objectives(estimator: Estimator) -> None:
    """Replace, in place, each binary objective of LightGBM or CatBoost."""
    for library, (objective, metric) in MULTICLASS_OBJECTIVES.items():
        for model in list_library_models(estimator, library):
            params = model.get_params()
            for key in ("objective", "loss_function"):
                if params.get(key) in BINARY_OBJECTIVES:
                    metric_keys = params.keys() & {"metric", "eval_metric"}
                    model.set_params(**{key: objective}, **dict.fromkeys(metric_keys, metric))


def _set_default(estimator: Estimator, value: object, key: str, *aliases: str) -> None:
    params = estimator.get_params()
    if all(params.get(name) is None for name in (key, *aliases)):
        estimator.set_params(**{key: value})
