"""Each test row's contribution to a metric, and the sampling variance that follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ted_bench.analysis.stats.decomposition import Term
from ted_bench.core import metrics, ranking
from ted_bench.core.predictions import Predictions

MIN_VARIANCE = 1e-24  # A smaller value is rounding error.


@dataclass(frozen=True)
class RowVariance:
    """The sampling variance of one split's paired difference, estimated from its test rows."""

    variance: float
    degrees_of_freedom: int  # Number of independent row groups, minus one.


def compute_influences(
    predictions: Predictions, row_terms: Mapping[Term, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return each row's centered contribution, by metric. For AUC these are DeLong's terms."""
    y, scores = predictions.y, predictions.scores
    correctness = (predictions.predicted_y == y).astype(float)
    unstratified = np.zeros(len(y), dtype=np.int64)
    influences = {}
    for metric, strata in ((metrics.ACCURACY, unstratified), (metrics.BALANCED_ACCURACY, y)):
        terms = {term.get_key(metric): values for term, values in row_terms.items()}
        for key, values in {metric: correctness, **terms}.items():
            influences[key] = _center(values, strata) / np.count_nonzero(np.bincount(strata))
    if scores is not None and predictions.are_probabilities:
        influences[metrics.LOG_LOSS] = _center(ranking.compute_log_losses(y, scores), unstratified)
        placement_values = [
            _center(ranking.compute_placement_values(is_positive, column), is_positive.astype(int))
            for is_positive, column in ranking.iterate_one_vs_rest(y, scores)
        ]
        if placement_values:
            influences[metrics.AUC] = np.mean(placement_values, axis=0)
    return influences


def _center(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Center by stratum, and scale so that the squares sum to the variance of the stratum means."""
    sizes = np.bincount(strata)
    means = np.bincount(strata, values) / np.maximum(sizes, 1)
    return (values - means[strata]) / np.sqrt(np.maximum(sizes * (sizes - 1.0), 1))[strata]


def estimate_row_variance(
    influences: Sequence[np.ndarray], group_ids: Sequence[np.ndarray]
) -> RowVariance | None:
    """Average over splits, with one array per split. Rows with one group id count as one unit."""
    variances = []
    for split_influences, split_group_ids in zip(influences, group_ids, strict=True):
        sums = np.bincount(np.unique(split_group_ids, return_inverse=True)[1], split_influences)
        if len(sums) < 2:
            return None
        variances.append(sums @ sums * len(sums) / (len(sums) - 1))
    variance, group_count = float(np.mean(variances)), len(np.unique(np.concatenate(group_ids)))
    return None if variance < MIN_VARIANCE else RowVariance(variance, group_count - 1)
