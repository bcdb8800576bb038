"""The terms that separate a moved threshold from a changed model, in both directions."""

from collections.abc import Mapping
from enum import Enum, auto

import numpy as np

from ted_bench.analysis.stats.threshold_matching import compute_matched_correctness
from ted_bench.core import metrics, ranking
from ted_bench.core.predictions import Predictions


class Term(Enum):
    SHIFT = auto()  # The baseline at TED's label counts, minus the baseline.
    REST = auto()  # TED, minus the baseline at TED's label counts.
    RESIDUAL = auto()  # TED at the baseline's label counts, minus the baseline.

    def get_key(self, metric: str) -> str:
        """Return the metric key of this term of accuracy or of balanced accuracy."""
        keys = (*metrics.DECOMPOSITIONS[metric], metrics.RESIDUALS[metric])
        return dict(zip(Term, keys, strict=True))[self]


TERM_KEYS = [term.get_key(metric) for metric in metrics.DECOMPOSITIONS for term in Term]


def compute_row_terms(ted: Predictions, baseline: Predictions) -> dict[Term, np.ndarray]:
    """Return each row's value of each term. Moving a model's threshold requires its scores."""
    is_ted_correct, is_baseline_correct = (item.predicted_y == item.y for item in (ted, baseline))
    terms = {}
    if (moved_baseline := compute_matched_correctness(baseline, ted)) is not None:
        terms[Term.SHIFT] = moved_baseline - is_baseline_correct
        terms[Term.REST] = is_ted_correct - moved_baseline
    if (moved_ted := compute_matched_correctness(ted, baseline)) is not None:
        terms[Term.RESIDUAL] = moved_ted - is_baseline_correct
    return terms


def average_row_terms(row_terms: Mapping[Term, np.ndarray], y: np.ndarray) -> dict[str, float]:
    """Return the terms of accuracy and of balanced accuracy, by metric key."""
    means = {}
    for term, values in row_terms.items():
        means[term.get_key(metrics.ACCURACY)] = float(values.mean())
        means[term.get_key(metrics.BALANCED_ACCURACY)] = ranking.compute_balanced_accuracy(
            y, values
        )
    return means
