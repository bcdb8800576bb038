"""How much better a rule describes which rows are positive than no rule does."""

import numpy as np
from scipy.special import betaln, gammaln

# Beta priors (positive, negative) on the share of positives. A rule is expected to be nearly pure.
INSIDE_PRIOR, OUTSIDE_PRIOR = (3.0, 0.25), (0.5, 1.0)


class RuleLikelihood:
    """The Beta-Bernoulli log marginal likelihood ratio, tabulated for each count of rows."""

    def __init__(self, positives: np.ndarray, negatives: np.ndarray) -> None:
        self.positives, self.negatives = positives, negatives  # disjoint masks of rows
        self.positive_count = int(np.count_nonzero(positives))
        self.negative_count = int(np.count_nonzero(negatives))
        (a, b), (c, d) = INSIDE_PRIOR, OUTSIDE_PRIOR
        self._positive_terms = _tabulate(self.positive_count, a, c)
        self._negative_terms = _tabulate(self.negative_count, b, d)
        no_rule = betaln(self.positive_count + c, self.negative_count + d)
        row_count = self.positive_count + self.negative_count
        self._total_terms = _tabulate(row_count, a + b, c + d) + betaln(a, b) + no_rule
        self.max_gain = float(self.compute_gains(self.positive_count, 0))

    def compute_gains(self, positive: np.ndarray | int, negative: np.ndarray | int) -> np.ndarray:
        """Return the gain in nats of rules that hold on these counts of rows."""
        gains = (
            self._positive_terms[positive]
            + self._negative_terms[negative]
            - self._total_terms[positive + negative]
        )
        is_enriched = positive * self.negative_count > negative * self.positive_count
        return np.where(is_enriched, gains, -np.inf)

    def compute_mask_gain(self, mask: np.ndarray) -> float:
        counts = (int(np.count_nonzero(mask & rows)) for rows in (self.positives, self.negatives))
        return float(self.compute_gains(*counts))


def _tabulate(total: int, inside_prior: float, outside_prior: float) -> np.ndarray:
    counts = np.arange(total + 1)
    return gammaln(counts + inside_prior) + gammaln(total - counts + outside_prior)
