"""Introspection and cloning of scikit-learn-compatible estimators."""

import copy
from enum import Enum
from typing import Any, TypeAlias

from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

# Estimators share no base class, and their methods depend on their parameters.
Estimator: TypeAlias = Any


class Need(Enum):
    """A capability that a method requires. The value describes a classifier that lacks it."""

    PROBABILITIES = "gives no probabilities"
    SEVERAL_OUTPUTS = "cannot learn two outputs in one model"


def get_final_step(estimator: Estimator) -> Estimator:
    return get_final_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def is_search(estimator: Estimator) -> bool:
    return all(hasattr(estimator, name) for name in ("refit", "cv", "estimator"))


def unwrap_classifier(estimator: Estimator) -> Estimator:
    final_step = get_final_step(estimator)
    return unwrap_classifier(final_step.estimator) if is_search(final_step) else final_step


def find_params(estimator: Estimator, name: str) -> dict[str, Any]:
    return {
        key: value
        for key, value in estimator.get_params(deep=True).items()
        if key.rpartition("__")[2] == name
    }


def list_components(estimator: Estimator) -> list[Estimator]:
    """Return `estimator` and all the estimators that are nested in it."""
    # Every fit calls this, and reading attributes is much faster than `get_params`.
    if isinstance(estimator, list | tuple):
        return [component for item in estimator for component in list_components(item)]
    if not hasattr(type(estimator), "get_params"):
        return []
    return [estimator, *list_components(list(vars(estimator).values()))]


def list_samplers(estimator: Estimator) -> list[Estimator]:
    return [step for step in list_components(estimator) if hasattr(step, "fit_resample")]


def list_library_models(estimator: Estimator, library: str) -> list[Estimator]:
    """Return the components whose class is, or inherits from, a class of the package `library`."""
    return [
        component
        for component in list_components(estimator)
        if any(cls.__module__.startswith(f"{library}.") for cls in type(component).__mro__)
    ]


def clone_estimator(estimator: Estimator) -> Estimator:
    """Return an unfitted copy that scikit-learn's `clone` accepts."""
    if list_library_models(estimator, "catboost"):
        # `clone` rejects CatBoost's copies of list parameters, such as cat_features.
        estimator = copy.deepcopy(estimator)
        for model in list_library_models(estimator, "catboost"):
            for key, value in model.get_params().items():
                if isinstance(value, list):
                    model.set_params(**{key: tuple(value)})
    return clone(estimator)


def clone_with_seed(estimator: Estimator, seed: int | None) -> Estimator:
    """Clone `estimator`, setting each `random_state` that is None, in CV splitters too."""
    estimator, updates = clone_estimator(estimator), {}
    for model in list_library_models(estimator, "catboost"):
        # Its `get_params` omits the parameters that are not set.
        if seed is not None and not model.get_params().keys() & {"random_seed", "random_state"}:
            model.set_params(random_seed=seed)
    for key, value in estimator.get_params(deep=True).items():
        is_shuffling_splitter = hasattr(value, "split") and getattr(value, "shuffle", True)
        if is_shuffling_splitter and getattr(value, "random_state", 0) is None:
            value.random_state = seed
        elif key.endswith(("param_grid", "param_distributions")):
            updates[key] = _seed_grid(value, seed)
        elif key.endswith("random_state") and value is None:
            updates[key] = seed
    return estimator.set_params(**updates)


def _seed_grid(grid: object, seed: int | None) -> object:
    # A search's candidates may be estimators, which `get_params` does not traverse.
    if isinstance(grid, dict):
        return {key: _seed_grid(values, seed) for key, values in grid.items()}
    if isinstance(grid, list | tuple):
        return type(grid)(_seed_grid(value, seed) for value in grid)
    return clone_with_seed(grid, seed) if isinstance(grid, BaseEstimator) else grid


def find_weight_keyword(estimator: Estimator) -> str | None:
    """Return the keyword of `fit` that passes sample weights to the classifier, if any."""
    if isinstance(estimator, Pipeline):
        if any(hasattr(step, "fit_resample") for _, step in estimator.steps):
            return None  # resampling misaligns the rows and their weights
        name, final_step = estimator.steps[-1]
        keyword = find_weight_keyword(final_step)
        return keyword and f"{name}__{keyword}"
    if is_search(estimator):
        return find_weight_keyword(estimator.estimator)
    if isinstance(estimator, VotingClassifier | StackingClassifier):
        children = [
            *dict(estimator.estimators).values(),
            getattr(estimator, "final_estimator", None),
        ]
    elif has_fit_parameter(estimator, "sample_weight"):
        children = [getattr(estimator, "estimator", None)]
    else:
        return None
    # A meta-estimator may only warn when one of its children does not support weights.
    keywords = {find_weight_keyword(child) for child in children if hasattr(child, "fit")}
    return "sample_weight" if keywords <= {"sample_weight"} else None


def has_predict_proba(estimator: Estimator) -> bool:
    classifier = unwrap_classifier(estimator)
    # A stack's default final estimator has the method, but exposes it only after fitting.
    return hasattr(classifier, "predict_proba") or (
        isinstance(classifier, StackingClassifier) and classifier.final_estimator is None
    )


def is_multi_output(estimator: Estimator) -> bool:
    return get_tags(get_final_step(estimator)).target_tags.multi_output
