"""Finds the conjunction that best separates positive rows from negative ones, for its length."""

from dataclasses import dataclass

import numpy as np

from ted_bench.learning.rules.binning import BinnedTerms
from ted_bench.learning.rules.conditions import (
    Comparison,
    Condition,
    Conjunction,
    evaluate_conjunction,
)
from ted_bench.learning.rules.likelihood import RuleLikelihood
from ted_bench.learning.rules.terms import Term
from ted_bench.learning.rules.thresholds import optimize_threshold

BEAM_WIDTH = 3
MAX_TERMS, MAX_CONDITIONS = 5, 7  # in one rule; an interval is two conditions on one term
BEAM_SLACK = 2.0  # nats that a condition may lose, in case the next one regains them
# Arithmetic on two columns must earn this fraction of a perfect rule's gain. That keeps out the
# pairs that merely approximate an oblique boundary.
PAIR_PENALTY = 0.04


@dataclass(frozen=True)
class ScoredRule:
    conditions: Conjunction
    score: float  # the likelihood's gain minus the description length, in nats


class RuleSearch:
    def __init__(
        self,
        binned: BinnedTerms,
        positives: np.ndarray,
        negatives: np.ndarray,
        known_terms: list[Term],
    ) -> None:
        self.binned, self.likelihood = binned, RuleLikelihood(positives, negatives)
        penalty = PAIR_PENALTY * max(self.likelihood.max_gain, 0)
        self.term_costs = binned.term_costs + penalty * binned.is_pair
        known = list({binned.indices[term] for term in known_terms})
        self.term_costs[known] = np.minimum(self.term_costs[known], np.log(len(known) + 1))

    def find_rule(self) -> ScoredRule:
        """Run a beam search on the bins, and improve its best rule on the exact values."""
        best = ScoredRule((), -np.inf)
        beam = [best]
        while beam:
            # Equal scores are permutations of one rule, or rules that hold on the same rows.
            children = {
                round(child.score, 6): child
                for parent in beam
                for child in self._extend_rule(
                    parent.conditions, BEAM_WIDTH, max(best.score, -BEAM_SLACK)
                )
                if child.score > parent.score - BEAM_SLACK
            }
            beam = [children[score] for score in sorted(children, reverse=True)[:BEAM_WIDTH]]
            best = max([best, *beam], key=lambda rule: rule.score)
        return self.improve_rule(best.conditions) if best.score > -BEAM_SLACK else best

    def improve_rule(self, conditions: Conjunction) -> ScoredRule:
        """Drop, refit, replace or add one condition at a time, while the score rises."""
        best = self._score_rule(conditions)
        index = unchanged_count = 0
        while unchanged_count <= len(best.conditions):
            index = index % (len(best.conditions) + 1)  # the last index adds a condition
            rest = best.conditions[:index] + best.conditions[index + 1 :]
            options = [
                *best.conditions[index : index + 1],
                *(child.conditions[-1] for child in self._extend_rule(rest, 1, best.score)),
            ]
            candidates = [
                (*rest[:index], self._refit_condition(option, rest), *rest[index:])
                for option in options
            ]
            rule = max(map(self._score_rule, [rest, *candidates]), key=lambda rule: rule.score)
            if rule.score > best.score + 1e-6:
                best, unchanged_count = rule, 0
            index, unchanged_count = index + 1, unchanged_count + 1
        return best

    def _refit_condition(self, condition: Condition, rest: Conjunction) -> Condition:
        if not isinstance(condition, Comparison):
            return condition
        table = self.binned.table
        mask = evaluate_conjunction(rest, table)
        return optimize_threshold(condition, table, mask, self.likelihood)

    def _score_rule(self, conditions: Conjunction) -> ScoredRule:
        mask = evaluate_conjunction(conditions, self.binned.table)
        gain = self.likelihood.compute_mask_gain(mask)
        return ScoredRule(conditions, gain - self._compute_cost(conditions))

    def _compute_cost(self, conditions: Conjunction) -> float:
        terms = {self.binned.indices[condition.term] for condition in conditions}
        condition_costs = map(self.binned.get_condition_cost, conditions)
        return sum(self.term_costs[index] for index in terms) + sum(condition_costs)

    def _extend_rule(
        self, conditions: Conjunction, count: int, min_score: float
    ) -> list[ScoredRule]:
        """Return `conditions` with one more, on each of the `count` best terms.

        The result is empty if even excluding every negative row would not exceed `min_score`.
        """
        binned, likelihood = self.binned, self.likelihood
        mask = evaluate_conjunction(conditions, binned.table)
        positives, negatives = mask & likelihood.positives, mask & likelihood.negatives
        cost = self._compute_cost(conditions)
        positive_count = int(np.count_nonzero(positives))
        max_score = likelihood.compute_gains(positive_count, 0) - cost - np.log(2)
        if len(conditions) == MAX_CONDITIONS or not negatives.any() or max_score <= min_score:
            return []
        used = list({binned.indices[condition.term] for condition in conditions})
        term_costs = self.term_costs + (np.inf if len(used) == MAX_TERMS else 0)
        term_costs[used] = np.where(binned.is_category[used], np.inf, 0)
        counts, order = binned.count_candidates(positives, negatives)
        scores = likelihood.compute_gains(*counts) - binned.candidate_costs
        scores = scores.reshape(len(binned.terms), -1)
        term_scores = scores.max(axis=1) - term_costs - cost
        children = []
        for index in np.argsort(-term_scores, kind="stable")[:count].tolist():
            if np.isfinite(term_scores[index]):
                side, last_bin = divmod(int(scores[index].argmax()), binned.width - 1)
                condition = binned.build_condition(index, side, last_bin, order)
                children.append(ScoredRule((*conditions, condition), term_scores[index]))
        return children
