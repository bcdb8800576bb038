"""Metrics of label probabilities `proba`, shaped (rows, labels), and balanced accuracy.

scikit-learn's implementations take longer than fitting a small model.
"""

from collections.abc import Iterator

import numpy as np

MIN_PROBABILITY = float(np.finfo(np.float64).eps)


def iterate_one_vs_rest(
    y: np.ndarray, proba: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the row mask and the scores of each label that some, but not all, rows have."""
    label_counts = np.bincount(y)
    for label in np.flatnonzero((label_counts > 0) & (label_counts < len(y))):
        yield y == label, proba[:, label]


def compute_placement_values(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return, for each row, the fraction of the opposite class that it is correctly ranked against.

    Ties count half. The mean over either class is the AUC.
    """
    distinct_scores, ranks = np.unique(scores, return_inverse=True)
    positives = np.bincount(ranks, is_positive, len(distinct_scores))
    negatives = np.bincount(ranks, ~is_positive, len(distinct_scores))
    negatives_below = (negatives.cumsum() - negatives / 2) / negatives.sum()
    positives_above = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    return np.where(is_positive, negatives_below[ranks], positives_above[ranks])


def compute_auc(y: np.ndarray, proba: np.ndarray) -> float | None:
    """Return the macro-averaged one-vs-rest AUC, or None if `y` has only one label."""
    aucs = [
        compute_placement_values(is_positive, scores)[is_positive].mean()
        for is_positive, scores in iterate_one_vs_rest(y, proba)
    ]
    return float(np.mean(aucs)) if aucs else None


def compute_average_precision(y: np.ndarray, proba: np.ndarray) -> float | None:
    label_scores = []
    for is_positive, scores in iterate_one_vs_rest(y, proba):
        ranks = np.unique(-scores, return_inverse=True)[1]
        positives = np.bincount(ranks, is_positive)
        precisions = positives.cumsum() / np.bincount(ranks).cumsum()
        label_scores.append(positives @ precisions / is_positive.sum())
    return float(np.mean(label_scores)) if label_scores else None


def compute_log_losses(y: np.ndarray, proba: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(proba[np.arange(len(y)), y], MIN_PROBABILITY, dtype=np.float64))


def compute_balanced_accuracy(y: np.ndarray, is_correct: np.ndarray) -> float:
    counts = np.bincount(y)
    return float(np.mean(np.bincount(y, is_correct)[counts > 0] / counts[counts > 0]))
