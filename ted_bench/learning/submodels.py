"""The fitted models that a `Learner` returns, and from which a method builds its predictions."""

import copy
from dataclasses import dataclass

import numpy as np
from aix360.algorithms.ted import TED_CartesianExplainer
from sklearn.pipeline import Pipeline

from ted_bench.core.pairs import encode_pairs
from ted_bench.learning.estimator import Estimator, get_final_step
from ted_bench.learning.fitting import (
    CodeClassifier,
    Features,
    correct_prior,
    expand_class_columns,
    take_rows,
)
from ted_bench.learning.training_rows import TrainingRows


@dataclass(frozen=True)
class LabelModel:
    classifier: CodeClassifier
    label_count: int

    def predict(self, X: Features) -> np.ndarray:
        return self.classifier.predict(X)

    def label_proba(self, X: Features) -> np.ndarray:
        return expand_class_columns(
            self.classifier.predict_proba(X), self.classifier.codes, self.label_count
        )

    def compute_decision_values(self, X: Features) -> np.ndarray | None:
        if (values := self.classifier.compute_decision_values(X)) is None:
            return None
        return expand_class_columns(
            values, self.classifier.codes, self.label_count, values.min() - 1
        )


class PairModel:
    """Wraps AIX360's explainer, which is correct only on dense int64 codes."""

    def __init__(self, classifier: CodeClassifier, rows: TrainingRows) -> None:
        self.classifier = classifier
        self.label_count, self.explanation_count = rows.labels, rows.explanations
        self.explainer = TED_CartesianExplainer(classifier)
        self.explainer.fit(rows.X, rows.y, rows.e)
        # The explainer's classes sort in the same order as the pair codes.
        first_rows = np.unique(encode_pairs(rows.y, rows.e), return_index=True)[1]
        self.class_labels, self.class_explanations = rows.y[first_rows], rows.e[first_rows]

    def predict_explain(self, X: Features) -> tuple[np.ndarray, np.ndarray]:
        y, e = self.explainer.predict_explain(X)
        if self.classifier.prior_ratios is not None:
            e = self.explanation_proba(X, y).argmax(axis=1)
        return y, e

    def compute_decision_values(self, X: Features) -> np.ndarray | None:
        """Return each label's largest decision value among its classes."""
        estimator, values = self.classifier.fitted_estimator, None
        is_svm = hasattr(get_final_step(estimator), "decision_function_shape")
        if is_svm and len(self.class_labels) > 2 and np.ptp(self.class_labels) > 0:
            # An SVC's own values count one-vs-one votes, which rank the rows poorly.
            values = _compute_min_margins(estimator, X, self.class_labels)
        else:
            values = self.classifier.compute_decision_values(X)
        if values is None:
            return None
        labels, first_columns = np.unique(self.class_labels, return_index=True)
        maxima = np.maximum.reduceat(values, first_columns, axis=1)
        return expand_class_columns(maxima, labels, self.label_count, maxima.min() - 1)

    def label_proba(self, X: Features) -> np.ndarray:
        labels, first_columns = np.unique(self.class_labels, return_index=True)
        proba = np.add.reduceat(self.classifier.predict_proba(X), first_columns, axis=1)
        return expand_class_columns(proba, labels, self.label_count)

    def explanation_proba(self, X: Features, y: np.ndarray) -> np.ndarray:
        pair_proba = self.classifier.predict_uncorrected_proba(X)
        proba = np.zeros((len(y), self.explanation_count))
        for label in np.unique(y):
            rows, classes = y == label, self.class_labels == label
            proba[np.ix_(rows, self.class_explanations[classes])] = pair_proba[
                np.ix_(rows, classes)
            ]
        return proba


@dataclass(frozen=True)
class ExplanationModels:
    classifiers_by_label: dict[int, CodeClassifier]
    explanation_count: int

    def explain(self, X: Features, y: np.ndarray) -> np.ndarray:
        # A label without explained training rows gets the last code: "not annotated".
        e = np.full(len(y), self.explanation_count - 1)
        for label, classifier in self.classifiers_by_label.items():
            if (mask := y == label).any():
                e[mask] = classifier.predict(take_rows(X, mask))
        return e

    def explanation_proba(self, X: Features, y: np.ndarray) -> np.ndarray:
        proba = np.zeros((len(y), self.explanation_count))
        for label, classifier in self.classifiers_by_label.items():
            if (mask := y == label).any():
                proba[np.ix_(mask, classifier.codes)] = classifier.predict_proba(take_rows(X, mask))
        return proba


@dataclass(frozen=True)
class MultiOutputModel:
    class_counts: tuple[int, int]  # of labels and of explanations
    codes: tuple[np.ndarray, ...]  # the labels and the explanations that occur in training
    has_output_columns: bool  # False for one-hot targets
    fitted_estimator: Estimator
    prior_ratios: np.ndarray | None = None  # by label code

    def label_proba(self, X: Features) -> np.ndarray:
        return correct_prior(self._predict_output_proba(X, output_index=0), self.prior_ratios)

    def explanation_proba(self, X: Features) -> np.ndarray:
        return self._predict_output_proba(X, output_index=1)

    def _predict_output_proba(self, X: Features, output_index: int) -> np.ndarray:
        outputs = self.fitted_estimator.predict_proba(X)
        if not self.has_output_columns:
            outputs = np.split(outputs + np.finfo(float).tiny, [len(self.codes[0])], axis=1)
        proba = outputs[output_index] / outputs[output_index].sum(axis=1, keepdims=True)
        return expand_class_columns(
            proba, self.codes[output_index], self.class_counts[output_index]
        )


def _compute_min_margins(svm: Estimator, X: Features, class_labels: np.ndarray) -> np.ndarray:
    """Return each class's smallest one-vs-one margin against a class of another label."""
    margins = _copy_as_one_vs_one(svm).decision_function(X)
    first, second = np.triu_indices(len(class_labels), k=1)
    minima = np.empty((len(margins), len(class_labels)))
    for index in range(len(class_labels)):
        mask = ((first == index) | (second == index)) & (
            class_labels[first] != class_labels[second]
        )
        signs = np.where(first[mask] == index, 1, -1)
        minima[:, index] = (margins[:, mask] * signs).min(axis=1)
    return minima


def _copy_as_one_vs_one(svm: Estimator) -> Estimator:
    svm = copy.copy(svm)
    if isinstance(svm, Pipeline):
        *steps, (name, final_step) = svm.steps
        svm.steps = [*steps, (name, _copy_as_one_vs_one(final_step))]
    else:
        svm.decision_function_shape = "ovo"
    return svm
