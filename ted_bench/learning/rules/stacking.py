"""Combines the probabilities of several models, with weights fitted on held-out predictions."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

MIN_PROBABILITY = 0.005  # which bounds the influence of one model's certainty
WEIGHT_PENALTY, INTERCEPT_PENALTY = 2.0, 10.0  # towards an even average, and towards 0


@dataclass(frozen=True)
class Stack:
    """The softmax of `intercepts` plus the weighted sum of the models' log probabilities."""

    weights: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def fit(cls, proba: np.ndarray, codes: np.ndarray) -> "Stack":
        """Fit on `proba`, shaped (models, rows, classes), with weights of zero or more."""
        model_count, row_count, class_count = proba.shape
        logarithms, rows = _compute_logarithms(proba), np.arange(row_count)
        start = np.r_[np.full(model_count, 1 / model_count), np.zeros(class_count)]
        penalties = np.repeat([WEIGHT_PENALTY, INTERCEPT_PENALTY], [model_count, class_count])

        def compute_loss(params: np.ndarray) -> tuple[float, np.ndarray]:
            logits = np.tensordot(params[:model_count], logarithms, 1) + params[model_count:]
            log_proba = special.log_softmax(logits, axis=1)
            residuals = np.exp(log_proba)
            residuals[rows, codes] -= 1
            gradient = np.r_[np.tensordot(logarithms, residuals, 2), residuals.sum(axis=0)]
            loss = penalties @ (params - start) ** 2 / 2 - log_proba[rows, codes].sum()
            return loss, gradient + penalties * (params - start)

        bounds = [(0, None)] * model_count + [(None, None)] * class_count
        result = optimize.minimize(compute_loss, start, jac=True, bounds=bounds, tol=1e-6)
        return cls(result.x[:model_count], result.x[model_count:])

    def shift_prior(self, ratios: np.ndarray) -> "Stack":
        """Multiply each class's probability by its ratio, before normalization."""
        with np.errstate(divide="ignore"):
            return Stack(self.weights, self.intercepts + np.log(ratios))

    def combine_probas(self, proba: np.ndarray) -> np.ndarray:
        logits = np.tensordot(self.weights, _compute_logarithms(proba), 1) + self.intercepts
        return special.softmax(logits, axis=1)


def _compute_logarithms(proba: np.ndarray) -> np.ndarray:
    return np.log(proba + MIN_PROBABILITY)
