"""Hyperparameter search on the training rows, scored on the labels identically in every arm."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
    check_cv,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from ted_bench.core.errors import UnsupportedError
from ted_bench.core.ranking import compute_auc
from ted_bench.learning.estimator import (
    Estimator,
    get_final_step,
    has_predict_proba,
    is_search,
)
from ted_bench.learning.fitting import Features, Fitter, fit_estimator, take_rows
from ted_bench.learning.model import ModelSpec, TedModel
from ted_bench.learning.support import check_support

_FOREST_GRID: dict[str, list[object]] = {
    "min_samples_leaf": [1, 5],
    "max_features": ["sqrt", 0.6, None],
}
# The candidates of tune=true, by the classifier's class name.
PARAMETER_GRIDS: dict[str, dict[str, list[object]]] = {
    "DecisionTreeClassifier": {"min_samples_leaf": [1, 5], "max_depth": [3, 5, 8, 12, None]},
    "RandomForestClassifier": _FOREST_GRID,
    "ExtraTreesClassifier": _FOREST_GRID,
    "LogisticRegression": {"C": [0.01, 0.1, 1.0, 10.0, 100.0]},
    "SVC": {"C": [0.3, 3.0, 30.0], "gamma": ["scale", "auto"]},
    "KNeighborsClassifier": {"n_neighbors": [3, 5, 9, 15]},
    "MLPClassifier": {"alpha": [0.0001, 0.01, 1.0]},
    "HistGradientBoostingClassifier": {"max_leaf_nodes": [7, 31], "min_samples_leaf": [5, 20]},
    "LGBMClassifier": {"num_leaves": [7, 31], "min_child_samples": [5, 20]},
    "XGBClassifier": {"max_depth": [3, 6], "min_child_weight": [0.1, 1.0]},
}


@dataclass(eq=False, repr=False)
class PrecomputedClassifier(ClassifierMixin, BaseEstimator):
    """Presents existing predictions to a scikit-learn scorer as a fitted estimator."""

    classes_: np.ndarray  # the value that the scorer receives for each label code
    predicted_y: np.ndarray
    proba: np.ndarray | None

    def predict(self, X: object) -> np.ndarray:
        return self.classes_[self.predicted_y]

    @available_if(lambda self: self.proba is not None)
    def predict_proba(self, X: object) -> np.ndarray | None:
        return self.proba

    def apply_scorer(self, scorer: Callable[..., float], y: np.ndarray) -> float:
        return float(scorer(self, None, self.classes_[y]))


@dataclass(frozen=True)
class _SearchSpec:
    estimator: Estimator
    candidates: list[dict[str, object]]
    scoring: object
    cv: object

    def score_predictions(self, predictions: PrecomputedClassifier, y: np.ndarray) -> float | None:
        if self.scoring in ("roc_auc", "roc_auc_ovr") and predictions.proba is not None:
            # scikit-learn's AUC fails on a fold that lacks a label.
            return compute_auc(y, predictions.proba)
        return predictions.apply_scorer(get_scorer(self.scoring or "accuracy"), y)


def build_grid_search(estimator: Estimator, fixed_params: set[str]) -> GridSearchCV:
    """Wrap `estimator` in the search of tune=true, over all parameters but `fixed_params`."""
    classifier, params = get_final_step(estimator), estimator.get_params(deep=True)
    prefix = next((f"{key}__" for key, value in params.items() if value is classifier), "")
    name = type(classifier).__name__
    grid = {
        prefix + key: values
        for key, values in PARAMETER_GRIDS.get(name, {}).items()
        if prefix + key not in fixed_params
    }
    if not grid:
        raise UnsupportedError(
            f"tune=true has no parameters to search for {name}. To define a custom grid, use "
            "GridSearchCV as the classifier."
        )
    return GridSearchCV(
        estimator,
        grid,
        scoring="roc_auc_ovr" if has_predict_proba(estimator) else "balanced_accuracy",
        cv=3,
    )


def check_search(estimator: Estimator) -> None:
    """Reject estimators that tune themselves, and scorers that need unavailable probabilities."""
    search = _parse_search(estimator)
    inner = search.estimator if search else estimator
    for component in (inner, *inner.get_params(deep=True).values()):
        tunes_penalty = hasattr(component, "cv") and (
            hasattr(component, "Cs") or hasattr(component, "alphas")
        )
        if hasattr(component, "predict") and (is_search(component) or tunes_penalty):
            raise UnsupportedError(
                f"{type(component).__name__} would tune the TED arm for YE classes and the "
                "baseline for labels. Use tune=true, or wrap the whole classifier in "
                "GridSearchCV or RandomizedSearchCV."
            )
    if search and not has_predict_proba(inner):
        y = np.arange(2)
        try:
            search.score_predictions(PrecomputedClassifier(y, y, None), y)
        except ValueError:
            pass  # a scorer's pos_label may be absent from `y`
        except AttributeError:
            raise UnsupportedError(
                f"scoring={search.scoring} requires label probabilities, which "
                f"{type(get_final_step(inner)).__name__} lacks. Use balanced_accuracy."
            ) from None


def train_model(
    spec: ModelSpec,
    X: Features,
    y: np.ndarray,
    e: np.ndarray,
    fitter: Fitter = fit_estimator,
    *,
    label_values: np.ndarray | None = None,
) -> TedModel:
    """Fit a model. A search scores the whole TED method on the labels of held-out folds.

    A callable scorer receives `label_values` instead of codes, so that it can have a `pos_label`.
    """
    search = _parse_search(spec.estimator)
    if search is None:
        return TedModel(spec, X, y, e, fitter)
    candidates = [
        replace(spec, estimator=clone(search.estimator).set_params(**clone(params, safe=False)))
        for params in search.candidates
    ]
    for candidate in candidates:  # a grid can introduce class weights or another classifier
        check_support(
            candidate.estimator,
            spec.balancing,
            type(spec.method).__name__.lower() if spec.method else "",
            needs=spec.method.needs if spec.method else (),
        )
    if label_values is None or not callable(search.scoring):
        label_values = np.arange(spec.label_count)
    # Stratified folds would split each label at a different row, and so split groups and time.
    splitter = check_cv(search.cv, y, classifier=not spec.adjacent_rows_correlated)
    fold_scores, errors = [], []
    with warnings.catch_warnings(action="ignore"):  # about rare labels and discarded fits
        for train, test in splitter.split(X, y):
            X_train, X_test = take_rows(X, train), take_rows(X, test)
            scores = np.full(len(candidates), np.nan)
            for index, candidate in enumerate(candidates):
                try:
                    model = TedModel(
                        replace(candidate, predicts_reasons=False),
                        X_train,
                        y[train],
                        e[train],
                        fitter,
                    )
                    proba = model.label_proba(X_test) if model.has_probabilities else None
                    predictions = PrecomputedClassifier(label_values, model.predict(X_test), proba)
                    scores[index] = search.score_predictions(predictions, y[test])
                except ValueError as error:
                    errors.append(error.with_traceback(None))  # its frames reference the fold
            # A fold may lack a label to test or any explanation to train on; it is then skipped.
            if not np.isnan(scores).all():
                fold_scores.append(scores)
    if errors and not fold_scores:
        raise errors[0]
    if errors:
        warnings.warn(f"Tuning skipped {len(errors)} failed fits: {errors[0]}", stacklevel=1)
    best_index = int(np.nan_to_num(np.sum(fold_scores, axis=0), nan=-np.inf).argmax())
    model = TedModel(candidates[best_index], X, y, e, fitter)
    model.tuned_params = search.candidates[best_index]
    return model


def _parse_search(estimator: Estimator) -> _SearchSpec | None:
    """Describe the search that `estimator` is, or that is the final step of its pipeline."""
    if isinstance(estimator, Pipeline):
        *steps, (name, final_step) = estimator.steps
        if (search := _parse_search(final_step)) is None:
            return None
        return replace(
            search,
            estimator=clone(estimator).set_params(steps=[*steps, (name, search.estimator)]),
            candidates=[
                {f"{name}__{key}": value for key, value in params.items()}
                for params in search.candidates
            ],
        )
    if isinstance(estimator, GridSearchCV):
        candidates = ParameterGrid(estimator.param_grid)
    elif isinstance(estimator, RandomizedSearchCV):
        candidates = ParameterSampler(
            estimator.param_distributions, estimator.n_iter, random_state=estimator.random_state
        )
    else:
        return None
    scoring = estimator.scoring
    if isinstance(scoring, dict | list | tuple):  # `refit` names the scorer that decides
        scoring = scoring[estimator.refit] if isinstance(scoring, dict) else estimator.refit
    return _SearchSpec(estimator.estimator, list(candidates), scoring, estimator.cv)
