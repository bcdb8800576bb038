"""`TEDClassifier`: TED as a scikit-learn estimator, on the user's label and explanation values."""

from collections.abc import Hashable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import yaml
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, assert_all_finite, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ted_bench.core.errors import UserError, build_unknown_name_error, check_choice
from ted_bench.core.installation import CONFIG_DIRECTORY
from ted_bench.core.pairs import UNKNOWN
from ted_bench.core.settings import Balancing, OnMissing
from ted_bench.learning.estimator import (
    Estimator,
    clone_with_seed,
    has_predict_proba,
)
from ted_bench.learning.fitting import Features, count_rows
from ted_bench.learning.methods.method import Method
from ted_bench.learning.model import ModelSpec
from ted_bench.learning.prediction_columns import build_prediction_columns
from ted_bench.learning.rules.method import build_rule_table
from ted_bench.learning.support import check_support
from ted_bench.learning.tuning import check_search, train_model


class TEDClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Train any classifier to predict an explanation with each label.

    Parameters
    ----------
    estimator : classifier or Pipeline, default a decision tree
        It is cloned, and never modified.
    method : str or Method
        The name of a built-in method, the path of a `method/NAME.yaml` file, or an instance.
    weighting : {"none", "balanced", "label", "within_label"}
        "balanced" assigns equal weight to each training class, which under TED is a (label,
        explanation) pair. "label" assigns equal weight to each label. "within_label" keeps the
        weight of each label, and divides it equally among the label's pairs.
    weight_power : float from 0 to 4
        The exponent of the weights. 0 is no weighting.
    resampling : {"none", "over", "under", "smote"}
        Equalizes the sizes of the training classes, before the weights are computed.
    prior_correction : bool
        Undoes the change of the class shares by weights and resampling when the label is chosen.
    on_missing : {"keep", "drop", "fill"}
        For rows whose explanation is None or NaN: keep "no explanation" as a class, drop the
        rows, or impute the explanation with a model of the explained rows of the same label.
    random_state : int, optional
        Assigned to every `random_state` of the estimator that is None, and seeds the resampling.

    Attributes
    ----------
    classes_ : ndarray (labels,)
    explanations_ : ndarray (explanations,), or None when fitted without explanations
    pair_counts_ : dict from each (label, explanation) training class to its row count
    label_weight_share_ : ndarray (labels,), each label's fraction of the training weight
    best_params_ : dict, the parameters that a search selected; empty for any other estimator
    rules_ : DataFrame, the rules of method="rules"; it has no rows for any other method
    """

    # With metadata routing enabled, request explanations without a call to `set_fit_request`.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"explanations": True}

    def __init__(
        self,
        estimator: Estimator = None,
        *,
        method: str | Path | Method = "cartesian",
        weighting: str = "none",
        weight_power: float = 1.0,
        resampling: str = "none",
        prior_correction: bool = False,
        on_missing: str = "keep",
        random_state: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.weighting = weighting
        self.weight_power = weight_power
        self.resampling = resampling
        self.prior_correction = prior_correction
        self.on_missing = on_missing
        self.random_state = random_state

    def fit(self, X: Features, y: ArrayLike, explanations: ArrayLike | None = None) -> Self:
        """Fit on X (n, ...), y (n,) and explanations (n,), matched by position.

        An explanation that is a `set` contains several reasons. Without explanations this fits
        the estimator on the labels only, under the same weighting and resampling.
        """
        method = _resolve_method(self.method)
        balancing = Balancing.from_settings(vars(self))
        on_missing = check_choice("on_missing", self.on_missing, OnMissing)
        estimator = clone_with_seed(self._get_estimator(), self.random_state)
        if explanations is None:
            check_support(estimator, balancing)
        else:
            check_support(estimator, balancing, type(method).__name__.lower(), method.needs)
        check_search(estimator)
        validate_data(self, X, y, skip_check_array=True)
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        X, y = indexable(X, y)
        if count_rows(X) == 0:
            raise UserError("X has 0 samples; at least 1 is required.")
        self.classes_, label_codes = np.unique(y, return_inverse=True)
        values, e = _encode_explanations(explanations, len(label_codes))
        spec = ModelSpec(
            estimator=estimator,
            method=None if explanations is None else method,
            balancing=balancing,
            on_missing=on_missing,
            label_count=len(self.classes_),
            reason_sets=[_get_reasons(value) for value in values.tolist()],
            seed=self.random_state,
        )
        self.model_ = train_model(spec, X, label_codes, e, label_values=self.classes_)
        if (e == UNKNOWN).any():
            values = np.append(values.astype(object), np.array([None]))
        self.explanations_ = None if explanations is None else values
        self.label_weight_share_ = self.model_.label_weight_share
        self.best_params_ = self.model_.tuned_params
        self.pair_counts_ = {} if explanations is None else self._count_pairs(values)
        return self

    @property
    def rules_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return build_rule_table(self.model_, self.classes_.tolist())

    def predict(self, X: Features) -> np.ndarray:
        """Return the labels, shaped (n,)."""
        X = self._validate_features(X)
        return self.classes_[self.model_.predict(X)]

    @available_if(lambda self: has_predict_proba(self._get_estimator()))
    def predict_proba(self, X: Features) -> np.ndarray:
        """Return the label probabilities, shaped (n, labels).

        Cartesian predicts the most probable pair, whose label need not be the most probable one.
        """
        X = self._validate_features(X)
        return self.model_.label_proba(X)

    def predict_explain(self, X: Features) -> tuple[np.ndarray, np.ndarray]:
        """Return labels and explanations, each shaped (n,). Every pair occurred in training."""
        X = self._validate_features(X)
        y, e = self.model_.predict_explain(X)
        return self.classes_[y], self._decode_explanations(X, y, e)

    def explain(self, X: Features, label: ArrayLike | None = None) -> np.ndarray:
        """Return explanations, shaped (n,), of the predictions or of `label` (scalar or (n,))."""
        if label is None:
            return self.predict_explain(X)[1]
        X = self._validate_features(X)
        y = self._encode_labels(label, count_rows(X))
        return self._decode_explanations(X, y, self.model_.explain(X, y))

    def predict_table(
        self, X: Features, *, reasons: int | None = None, label: ArrayLike | None = None
    ) -> pd.DataFrame:
        """Return the label and the `reasons` most probable single reasons, with probabilities.

        `label`, a scalar or shaped (n,), is explained instead of the predicted label.
        """
        X, model = self._validate_features(X), self.model_
        y = model.predict(X) if label is None else self._encode_labels(label, count_rows(X))
        proba = model.label_proba(X) if model.has_probabilities else None
        columns = build_prediction_columns(
            model, X, y, proba, self.classes_, tuple(map(str, self.classes_)), reasons
        )
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)

    def _count_pairs(self, explanations: np.ndarray) -> dict[tuple[Hashable, Hashable], int]:
        y, e, counts = self.model_.get_training_pairs()
        pairs = zip(self.classes_[y].tolist(), explanations[e].tolist(), strict=True)
        return dict(zip(pairs, counts.tolist(), strict=True))

    def _decode_explanations(self, X: Features, y: np.ndarray, e: np.ndarray) -> np.ndarray:
        values = np.asarray(self.explanations_)[e]
        for row, reasons in self.model_.predict_reason_sets(X, y, e).items():
            values[row] = frozenset(reasons)
        return values

    def _encode_labels(self, label: ArrayLike, row_count: int) -> np.ndarray:
        labels = np.broadcast_to(np.asarray(label, dtype=object), row_count)
        codes = pd.Index(self.classes_.tolist(), dtype=object).get_indexer(labels)
        if (codes < 0).any():
            raise build_unknown_name_error("label", labels[codes.argmin()], self.classes_.tolist())
        return codes

    def _get_estimator(self) -> Estimator:
        return DecisionTreeClassifier() if self.estimator is None else self.estimator

    def _validate_features(self, X: Features) -> Features:
        check_is_fitted(self)
        (X,) = indexable(X)
        # One-dimensional input, such as text, is validated by the estimator itself.
        if getattr(X, "ndim", 2) == 2:
            validate_data(self, X, reset=False, skip_check_array=True)
        return X

    def __sklearn_tags__(self) -> Tags:
        tags, inner_tags = super().__sklearn_tags__(), get_tags(self._get_estimator())
        tags.input_tags.sparse = inner_tags.input_tags.sparse
        tags.input_tags.allow_nan = inner_tags.input_tags.allow_nan
        return tags


def _resolve_method(method: str | Path | Method) -> Method:
    if isinstance(method, Method):
        return method
    builtin_files = {file.stem: file for file in sorted(CONFIG_DIRECTORY.glob("method/*.yaml"))}
    file = builtin_files.get(str(method), Path(str(method)))
    if not file.is_file():
        raise build_unknown_name_error("method", method, builtin_files)
    options = yaml.safe_load(file.read_bytes())
    return resolve_name(options.pop("_target_"))(**options)


def _get_reasons(explanation: Hashable) -> tuple[Hashable, ...]:
    if isinstance(explanation, frozenset):
        return tuple(sorted(explanation, key=str))
    return () if explanation == "" else (explanation,)


def _to_hashable(explanation: Hashable | set[Hashable] | list[Hashable] | np.ndarray) -> Hashable:
    if isinstance(explanation, np.ndarray):  # a list that was read from a Parquet file
        return tuple(explanation.tolist())
    if isinstance(explanation, list):
        return tuple(explanation)
    return frozenset(explanation) if isinstance(explanation, set) else explanation


def _encode_explanations(explanations: Any, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct values, and each row's index into them or UNKNOWN."""
    if explanations is None:
        return np.array([]), np.full(row_count, UNKNOWN)
    if getattr(explanations, "ndim", 1) != 1:
        if explanations.shape[1:] != (1,):
            raise UserError(
                f"explanations has shape {explanations.shape}. Combine each row into one value."
            )
        explanations = np.asarray(explanations).ravel()
    if not hasattr(explanations, "dtype") or explanations.dtype == object:
        # With dtype=object, 7 remains an integer beside None or "other".
        explanations = pd.Series(map(_to_hashable, explanations), dtype=object).convert_dtypes()
    if len(explanations) != row_count:
        raise UserError(
            f"explanations has {len(explanations)} values and X has {row_count} rows. "
            "Pass one explanation per row."
        )
    try:
        codes, values = pd.factorize(explanations, sort=True)
    except TypeError:  # unorderable values remain in order of first appearance
        codes, values = pd.factorize(explanations)
    return np.asarray(values), codes.astype(np.int64)
