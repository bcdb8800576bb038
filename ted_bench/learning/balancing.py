"""Sample weights, resampling, and the class totals that an estimator trains on as a result."""

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import Pipeline

from ted_bench.core.errors import UserError
from ted_bench.core.settings import Balancing, Resampling, Weighting
from ted_bench.learning.adaptation import SMOTE_NEIGHBORS, compute_row_repeats, repeat_small_classes
from ted_bench.learning.estimator import Estimator, list_components
from ted_bench.learning.fitting import Features, take_rows

MAX_RESAMPLED_ROWS = 5_000_000


def compute_weights(
    balancing: Balancing, y: np.ndarray, class_codes: np.ndarray
) -> np.ndarray | None:
    """Return sample weights with a mean of 1, or None if they would all be equal."""
    weighting, power = balancing.weighting, balancing.weight_power
    if weighting == Weighting.NONE:
        return None
    codes = y if weighting == Weighting.LABEL else class_codes
    # Each group of rows keeps its total weight.
    groups = y if weighting == Weighting.WITHIN_LABEL else np.zeros_like(y)
    weights = np.empty(len(y))
    for group in np.unique(groups):
        mask = groups == group
        _, inverse, counts = np.unique(codes[mask], return_inverse=True, return_counts=True)
        group_weights = (len(inverse) / (len(counts) * counts))[inverse] ** power
        # At power 1 the mean is already 1, and rounding errors would change a tree's ties.
        weights[mask] = group_weights if power == 1 else group_weights / group_weights.mean()
    return None if (weights == 1).all() else weights


def resample_rows(
    resampling: Resampling, X: Features, y: np.ndarray, seed: int | None
) -> tuple[Features, np.ndarray]:
    """Equalize the sizes of the classes `y`, which are codes from 0.

    Return the new features, and for each new row the index of a row of its class. The indices
    are sorted, so that the contiguous folds of `AutoDepthTree` keep a row with its duplicates.
    """
    counts = np.bincount(y)
    if resampling == Resampling.NONE or counts.min() == counts.max():
        return X, np.arange(len(y))
    row_count = counts.max() * len(counts)
    if resampling != Resampling.UNDER and row_count > MAX_RESAMPLED_ROWS:
        raise UserError(
            f"resampling={resampling} would create {row_count:,} rows, and the limit is "
            f"{MAX_RESAMPLED_ROWS:,}. Use weighting=balanced."
        )
    if resampling == Resampling.SMOTE:
        return _apply_smote(X, y, seed)
    # imbalanced-learn is slow to import.
    from imblearn.over_sampling import RandomOverSampler
    from imblearn.under_sampling import RandomUnderSampler

    sampler_class = RandomOverSampler if resampling == Resampling.OVER else RandomUnderSampler
    sampler = sampler_class(random_state=seed)
    indices = np.sort(sampler.fit_resample(np.arange(len(y))[:, None], y)[0].ravel())
    return take_rows(X, indices), indices


def _apply_smote(X: Features, y: np.ndarray, seed: int | None) -> tuple[Features, np.ndarray]:
    from imblearn.over_sampling import SMOTE

    indices = np.repeat(np.arange(len(y)), repeat_small_classes(y, SMOTE_NEIGHBORS + 1))
    sampler = SMOTE(k_neighbors=SMOTE_NEIGHBORS, random_state=seed)
    try:
        # With integer features, SMOTE would truncate the interpolated values.
        X = X.astype(float) if hasattr(X, "astype") else np.asarray(X, dtype=float)
        X, _ = sampler.fit_resample(take_rows(X, indices), y[indices])
    except (TypeError, ValueError) as error:
        raise UserError(
            "resampling=smote requires numeric features without missing values. "
            "Encode the features first, or use resampling=over."
        ) from error
    synthetic_indices = [
        np.resize(np.flatnonzero(y == code), count)
        for code, count in sampler.sampling_strategy_.items()
    ]
    indices = np.concatenate([indices, *synthetic_indices])
    order = np.argsort(indices, kind="stable")
    return take_rows(X, order), indices[order]


def compute_class_totals(
    fitted: Estimator, X: Features, y: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Return each class's training weight, on any scale, with any balancing inside `fitted`."""
    totals, counts = np.bincount(y, weights), np.bincount(y)
    if not any(map(_balances_classes, list_components(fitted))):
        return totals
    indices = np.repeat(np.arange(len(y)), compute_row_repeats(fitted, y, weights))
    return totals / counts * _replay_balancing(fitted, take_rows(X, indices), y[indices])


def _balances_classes(estimator: Estimator) -> bool:
    return _has_balanced_weights(estimator) or any(
        hasattr(estimator, name) for name in ("fit_resample", "sampling_strategy")
    )


def _has_balanced_weights(estimator: Estimator) -> bool:
    return getattr(estimator, "class_weight", None) in ("balanced", "balanced_subsample")


def _replay_balancing(fitted: Estimator, X: Features, y: np.ndarray) -> np.ndarray:
    """Return the share of each class in the final classifier, or its mean over several."""
    class_count = y.max() + 1
    if isinstance(fitted, Pipeline):
        for _, step in fitted.steps[:-1]:
            if hasattr(step, "fit_resample"):
                X, y = clone(step).fit_resample(X, y)
            elif hasattr(step, "transform"):
                X = step.transform(X)
        shares = _replay_balancing(fitted.steps[-1][1], X, y)
        return np.pad(shares, (0, class_count - len(shares)))  # a sampler can remove a class
    if hasattr(fitted, "best_estimator_"):
        return _replay_balancing(fitted.best_estimator_, X, y)
    if isinstance(fitted, VotingClassifier):
        return np.mean([_replay_balancing(member, X, y) for member in fitted.estimators_], axis=0)
    if _has_balanced_weights(fitted):
        return np.full(class_count, 1 / class_count)
    if hasattr(fitted, "base_sampler_"):  # imbalanced-learn's forest and boosting
        y = clone(fitted.base_sampler_).fit_resample(np.zeros((len(y), 1)), y)[1]
    elif hasattr(fitted, "sampling_strategy"):  # its bagging ensembles, whose members are pipelines
        return _replay_balancing(fitted.estimator_, X, y)
    return np.bincount(y, minlength=class_count) / len(y)
