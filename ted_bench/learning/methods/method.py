"""The base class of built-in and custom TED methods."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ted_bench.learning.estimator import Need
from ted_bench.learning.fitting import Features
from ted_bench.learning.learner import Learner
from ted_bench.learning.training_rows import TrainingRows


class Method(ABC):
    """Implement `fit`, `label_proba` and `explanation_proba`, on integer codes from 0."""

    needs: ClassVar[tuple[Need, ...]] = (Need.PROBABILITIES,)
    # True if it predicts the labels of `learner.labels`, which need no test against the baseline.
    keeps_label_model: ClassVar[bool] = False
    # The number of reason columns in a prediction table, unless the caller sets it.
    reason_count = 3

    @abstractmethod
    def fit(self, learner: Learner, rows: TrainingRows) -> None: ...

    @abstractmethod
    def label_proba(self, X: Features) -> np.ndarray:
        """Return the label probabilities, shaped (rows, labels)."""

    @abstractmethod
    def explanation_proba(self, X: Features, y: np.ndarray) -> np.ndarray:
        """Return scores on any scale, shaped (rows, explanations), conditional on labels `y`."""

    def predict(self, X: Features) -> np.ndarray:
        return self.label_proba(X).argmax(axis=1)

    def predict_explain(self, X: Features) -> tuple[np.ndarray, np.ndarray | None]:
        """Return labels and explanations. None selects the most probable explanations."""
        return self.predict(X), None

    def compute_decision_values(self, X: Features) -> np.ndarray | None:
        """Return label scores, shaped (rows, labels), for a classifier without probabilities."""
        return None

    def select_reasons(self, X: Features, y: np.ndarray, proba: np.ndarray) -> np.ndarray:
        """Revise `proba`, shaped (rows, single reasons). A reason with 0 is not listed."""
        return proba

    def describe_evidence(
        self, X: Features, y: np.ndarray, reasons: np.ndarray
    ) -> np.ndarray | None:
        """Return a text or None for each index in `reasons`, which is (rows, ranks), -1 padded."""
        return None
