"""Fits the models that a method asks for. docs/extending.md is the reference."""

import warnings
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ted_bench.core.histogram import compute_share
from ted_bench.core.pairs import encode_pairs
from ted_bench.core.settings import Balancing, Resampling
from ted_bench.learning.balancing import compute_class_totals, compute_weights, resample_rows
from ted_bench.learning.estimator import Estimator, is_multi_output
from ted_bench.learning.fitting import CodeClassifier, Features, Fitter, limit_neighbors, take_rows
from ted_bench.learning.submodels import ExplanationModels, LabelModel, MultiOutputModel, PairModel
from ted_bench.learning.training_rows import TrainingRows


@dataclass(frozen=True)
class Learner:
    """Fits the trial's classifier under its balancing. Identical fits on one split are cached."""

    fitter: Fitter
    estimator: Estimator
    balancing: Balancing = field(default_factory=Balancing)
    # Each label's fraction of the total weight, for each fitted model that predicts labels.
    label_weight_shares: list[np.ndarray] = field(default_factory=list)
    seed: int | None = None  # of the resampling
    label_count: int = 0
    # The labels of all training rows and of the explained ones, for `classes` to choose from.
    training_labels: tuple[np.ndarray, ...] = ()

    def labels(self, rows: TrainingRows) -> LabelModel:
        """Fit the model without TED, on all rows."""
        return LabelModel(self.classes(rows.X, rows.y, labels=rows.y), rows.labels)

    def pairs(self, rows: TrainingRows) -> PairModel:
        """Fit one model with a class for each (label, explanation) pair."""
        rows = rows.select_explained()
        return PairModel(CodeClassifier(partial(self._fit_classes, y=rows.y)), rows)

    def explanations(self, rows: TrainingRows) -> ExplanationModels:
        """Fit a model of the explanations for each label."""
        balancing, classifiers = replace(self.balancing, prior_correction=False), {}
        for label in np.unique(rows.y[rows.explained]).tolist():
            mask = rows.explained & (rows.y == label)
            estimator = limit_neighbors(self.estimator, int(mask.sum()))
            classifiers[label] = replace(self, estimator=estimator, balancing=balancing).classes(
                take_rows(rows.X, mask), rows.e[mask], labels=rows.y[mask]
            )
        return ExplanationModels(classifiers, rows.explanations)

    def outputs(self, rows: TrainingRows) -> MultiOutputModel:
        """Fit one model with an output for the label and an output for the explanation."""
        rows = rows.select_explained()
        codes, columns = zip(
            *(np.unique(codes, return_inverse=True) for codes in (rows.y, rows.e)), strict=True
        )
        # Trees and neighbors get one target column per output; a network gets one-hot targets.
        if not (has_output_columns := is_multi_output(self.estimator)):
            columns = tuple(np.eye(codes.max() + 1, dtype=np.int64)[codes] for codes in columns)
        classes = np.unique(encode_pairs(rows.y, rows.e), return_inverse=True)[1]
        fitted, row_weights = self._fit_balanced(
            rows.X, classes, rows.y, targets=np.column_stack(columns)
        )
        prior_ratios = self._compute_prior_ratios(rows.y, row_weights, rows.labels)
        return MultiOutputModel(
            (rows.labels, rows.explanations), codes, has_output_columns, fitted, prior_ratios
        )

    def classes(
        self,
        X: Features,
        codes: np.ndarray,
        weights: np.ndarray | None = None,
        *,
        labels: np.ndarray | None = None,
    ) -> CodeClassifier:
        """Fit a model of arbitrary integer `codes`. Sample `weights` replace the weighting.

        `labels` holds each row's label. It is inferred for all rows, or all explained rows.
        """
        if labels is None:
            labels = next((y for y in self.training_labels if _is_nested(codes, y)), None)
        if labels is None and (weights is not None or self.balancing.is_active):
            warnings.warn(
                "weight_share omits a model whose rows have unknown labels. "
                "Pass labels= to learner.classes.",
                stacklevel=2,
            )
        return CodeClassifier(partial(self._fit_classes, y=labels, weights=weights)).fit(X, codes)

    def get_label_prior(self, rows: TrainingRows) -> np.ndarray:
        """Return the label shares that the probabilities of `pairs(rows)` reflect."""
        y, e, weights = rows.y[rows.explained], rows.e[rows.explained], None
        if not self.balancing.prior_correction:
            classes = encode_pairs(y, e)
            if self.balancing.resampling != Resampling.NONE:  # all classes get the same size
                classes, first_rows = np.unique(classes, return_index=True)
                y = y[first_rows]
            weights = compute_weights(self.balancing, y, classes)
        return np.bincount(y, weights, rows.labels) / len(y)

    def _fit_classes(
        self,
        X: Features,
        classes: np.ndarray,
        *,
        y: np.ndarray | None,
        weights: np.ndarray | None = None,
    ) -> tuple[Estimator, np.ndarray | None]:
        fitted, row_weights = self._fit_balanced(X, classes, y, weights)
        return fitted, self._compute_prior_ratios(classes, row_weights)

    def _fit_balanced(
        self,
        X: Features,
        classes: np.ndarray,
        y: np.ndarray | None,
        weights: np.ndarray | None = None,
        targets: np.ndarray | None = None,
    ) -> tuple[Estimator, np.ndarray]:
        """Balance `classes`, fit `targets` or else `classes`, and record the label shares.

        Return the estimator, and the weight that each row had in effect.
        """
        if targets is None and not classes.any():  # one class needs no estimator
            return None, np.ones(len(classes))
        X, indices = resample_rows(self.balancing.resampling, X, classes, self.seed)
        if weights is None:
            labels = classes if y is None else y
            weights = compute_weights(self.balancing, labels[indices], classes[indices])
        else:
            weights = np.asarray(weights)[indices]
        targets = classes if targets is None else targets
        estimator = self.estimator
        if len(indices) < len(classes):
            estimator = limit_neighbors(estimator, len(indices))
        fitted = self.fitter(estimator, X, targets[indices], weights)
        totals = compute_class_totals(fitted, X, classes[indices], weights)
        row_weights = (totals / np.bincount(classes))[classes]
        if y is not None and y.min() < y.max() and _is_nested(classes, y):
            label_totals = np.bincount(y, row_weights, self.label_count)
            self.label_weight_shares.append(label_totals / label_totals.sum())
        return fitted, row_weights

    def _compute_prior_ratios(
        self, codes: np.ndarray, row_weights: np.ndarray, code_count: int = 0
    ) -> np.ndarray | None:
        if not self.balancing.prior_correction:
            return None
        totals = np.bincount(codes, row_weights, code_count)
        return compute_share(totals, np.bincount(codes, minlength=code_count))


def _is_nested(codes: np.ndarray, y: np.ndarray) -> bool:
    """Return whether the rows of each class in `codes` have one label in `y`."""
    if len(codes) != len(y):
        return False
    _, first_rows, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return bool((y[first_rows][inverse] == y).all())
