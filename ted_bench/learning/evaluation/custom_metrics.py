"""The metrics that a user lists in `metrics`: scikit-learn scorers and functions."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ted_bench.learning.evaluation.scoring import Evaluation
from ted_bench.learning.tuning import PrecomputedClassifier

METRIC_ARGUMENTS = ("y_true", "y_pred", "labels", "proba", "e_true", "e_pred")


@dataclass(frozen=True)
class ScorerMetric:
    """A scikit-learn scorer, applied to label codes. Of two labels, the second is positive."""

    scorer: Callable[..., float]

    def score_codes(
        self, y: np.ndarray, predicted_y: np.ndarray, label_count: int, proba: np.ndarray | None
    ) -> float:
        return PrecomputedClassifier(np.arange(label_count), predicted_y, proba).apply_scorer(
            self.scorer, y
        )

    def __call__(self, evaluation: Evaluation) -> float | None:
        split = evaluation.split
        try:
            return self.score_codes(
                split.y_test, evaluation.predicted_y, len(split.label_names), evaluation.proba
            )
        except (AttributeError, ValueError) as error:  # no probabilities, or an untested label
            warnings.warn(f"{self.scorer} could not score this run: {error}", stacklevel=1)
            return None


@dataclass(frozen=True)
class FunctionMetric:
    """A function of any of METRIC_ARGUMENTS, which hold names rather than codes.

    Its value is None if a required argument is unavailable, such as `e_pred` without TED.
    """

    function: Callable[..., float | None]

    def __call__(self, evaluation: Evaluation) -> float | None:
        split, predicted_e = evaluation.split, evaluation.predicted_e
        labels = np.array(split.label_names, dtype=object)
        explanations = np.array([*evaluation.explanation_names[:-1], None], dtype=object)
        available = {
            "y_true": labels[split.y_test],
            "y_pred": labels[evaluation.predicted_y],
            "labels": labels,
            "proba": evaluation.proba,
            "e_true": explanations[split.e_test],
            "e_pred": None if predicted_e is None else explanations[predicted_e],
        }
        parameters = inspect.signature(self.function).parameters
        arguments = {name: value for name, value in available.items() if name in parameters}
        is_computable = all(
            value is not None or parameters[name].default is not inspect.Parameter.empty
            for name, value in arguments.items()
        )
        return self.function(**arguments) if is_computable else None
