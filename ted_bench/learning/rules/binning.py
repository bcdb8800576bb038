"""Terms as bin codes, so that two histograms give the row counts of every candidate condition."""

import numpy as np
from scipy.special import gammaln

from ted_bench.learning.rules.conditions import Comparison, Condition, Membership
from ted_bench.learning.rules.terms import Term, TermTable

MAX_BINS = 48  # of a numeric term
# Denser in the tails, where the thresholds of rare reasons lie.
EDGE_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, MAX_BINS + 1)[1:-1])) / 2
MAX_EFFECTIVE_THRESHOLDS = 24  # adjacent thresholds select nearly the same rows


class BinnedTerms:
    """Candidates are indexed (term, side, bin). Side 0 keeps the bins up to `bin`; 1 the rest.

    The categories of a term are first sorted by their share of positive rows.
    """

    def __init__(self, table: TermTable, terms: list[Term], pair_candidate_count: int) -> None:
        self.table, self.terms = table, terms
        self.indices = {term: index for index, term in enumerate(terms)}
        self.edges = [_compute_edges(term, table.get_values(term)) for term in terms]
        self.bin_counts = np.array([len(edges) + 1 for edges in self.edges])
        self.width = int(self.bin_counts.max()) + 1  # the last bin holds missing numbers
        self.is_category = np.array([bool(term.levels) for term in terms])
        self.is_pair = np.array([term.is_pair for term in terms])
        self.codes = np.empty((table.row_count, len(terms)), dtype=np.int32)
        for index, (term, edges) in enumerate(zip(terms, self.edges, strict=True)):
            values = table.get_values(term)
            bins = np.where(np.isnan(values), self.width - 1, np.searchsorted(edges, values))
            self.codes[:, index] = index * self.width + bins
        # Description lengths in nats: the logarithm of the number of alternatives.
        single_count = np.count_nonzero(~self.is_pair)
        self.term_costs = np.log(single_count + self.is_pair * pair_candidate_count)
        self.candidate_costs = np.stack([self._compute_costs(index) for index in range(len(terms))])

    def _compute_costs(self, index: int) -> np.ndarray:
        bin_count, costs = self.bin_counts[index], np.full((2, self.width - 1), np.inf)
        if self.is_category[index]:
            sizes = np.arange(1, bin_count)
            subsets = gammaln(bin_count + 1) - gammaln(sizes + 1) - gammaln(bin_count - sizes + 1)
            costs[0, : bin_count - 1] = subsets + np.log(min(max(bin_count - 1, 1), 2))
        elif bin_count > 1:
            costs[:, : bin_count - 1] = np.log(2 * min(bin_count - 1, MAX_EFFECTIVE_THRESHOLDS))
        return costs

    def get_condition_cost(self, condition: Condition) -> float:
        size = len(condition.codes) if isinstance(condition, Membership) else 1
        return self.candidate_costs[self.indices[condition.term], 0, size - 1]

    def count_candidates(
        self, positives: np.ndarray, negatives: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positive and negative counts of each candidate, and the categories' order."""
        shape = (len(self.terms), self.width)
        histograms = np.stack(
            [
                np.bincount(self.codes[mask].ravel(), minlength=shape[0] * shape[1]).reshape(shape)
                for mask in (positives, negatives)
            ]
        )[:, :, :-1]
        order = np.empty((0, 0), dtype=np.intp)
        if self.is_category.any():
            counts = histograms[:, self.is_category]
            overall_share = np.count_nonzero(positives) / np.count_nonzero(positives | negatives)
            shares = (counts[0] + 0.5 * overall_share) / (counts.sum(axis=0) + 0.5)
            shares[np.arange(self.width - 1) >= self.bin_counts[self.is_category, None]] = -1
            order = np.argsort(-shares, axis=1, kind="stable")
            histograms[:, self.is_category] = np.take_along_axis(counts, order[None], axis=2)
        below = histograms.cumsum(axis=2)
        return np.stack([below, below[:, :, -1:] - below], axis=2), order

    def build_condition(self, index: int, side: int, last_bin: int, order: np.ndarray) -> Condition:
        term = self.terms[index]
        if not self.is_category[index]:
            return Comparison(term, ">" if side else "<=", self.edges[index][last_bin])
        codes = order[np.count_nonzero(self.is_category[:index]), : self.bin_counts[index]].tolist()
        included, excluded = codes[: last_bin + 1], codes[last_bin + 1 :]
        unnamed_code = len(term.levels)  # which only a negation can include
        is_negated = unnamed_code in included or (
            len(excluded) < len(included) and unnamed_code not in excluded
        )
        return Membership(term, tuple(sorted(excluded if is_negated else included)), is_negated)


def _compute_edges(term: Term, values: np.ndarray) -> np.ndarray:
    """Return the largest value of each bin but the last."""
    values = np.sort(values[~np.isnan(values)])
    if term.levels:
        return np.arange(values.max(initial=0))
    edges = np.unique(values)
    if len(edges) > MAX_BINS:
        edges = np.unique(values[(EDGE_QUANTILES * len(values)).astype(int)])
    return edges[edges < values.max(initial=-np.inf)]
