"""Rules in order of precedence, as a probabilistic classifier of labels and explanations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ted_bench.learning.rules.conditions import Conjunction, evaluate_conjunction
from ted_bench.learning.rules.records import Target
from ted_bench.learning.rules.terms import Term, TermTable
from ted_bench.learning.training_rows import TrainingRows

PRIOR_ROWS = 1.0  # the weight of the overall shares in each rule's distribution


@dataclass(frozen=True)
class Rule:
    target: Target
    conditions: Conjunction

    def evaluate(self, table: TermTable) -> np.ndarray:
        return evaluate_conjunction(self.conditions, table)


class RuleList:
    """A row gets the class shares of the first rule that holds, or of the rows under no rule."""

    def __init__(self, rules: list[Rule], table: TermTable, rows: TrainingRows) -> None:
        self.rules = rules
        first_rules = np.full(table.row_count, len(rules))
        for index, rule in reversed(list(enumerate(rules))):
            first_rules[rule.evaluate(table)] = index
        label_counts = np.zeros((len(rules) + 1, rows.labels))
        np.add.at(label_counts, (first_rules, rows.y), 1)
        # Half of the prior goes to the rule's own label, which matters where few rows remain.
        priors = np.tile(normalize_counts(label_counts.sum(axis=0)), (len(rules) + 1, 1))
        priors[np.arange(len(rules)), [rule.target.label for rule in rules]] += 1
        self.label_shares = normalize_counts(label_counts + PRIOR_ROWS * normalize_counts(priors))
        counts = np.zeros((*label_counts.shape, rows.explanations))
        np.add.at(counts, (first_rules, rows.y, rows.e), rows.explained)
        priors = normalize_counts(counts.sum(axis=0))
        # The factor by which each rule changes an explanation's probability, given the label.
        shares = normalize_counts(counts + PRIOR_ROWS * priors)
        self.explanation_ratios = np.divide(shares, priors, np.ones_like(shares), where=priors > 0)

    @property
    def pair_terms(self) -> list[Term]:
        terms = (condition.term for rule in self.rules for condition in rule.conditions)
        return list(dict.fromkeys(term for term in terms if term.is_pair))

    def label_proba(self, table: TermTable) -> np.ndarray:
        proba = np.zeros((table.row_count, self.label_shares.shape[1]))
        for index, rows, weights in self._assign_rows(table):
            proba[rows] += weights[:, None] * self.label_shares[index]
        return proba

    def predict_explanation_ratios(self, table: TermTable, y: np.ndarray) -> np.ndarray:
        """Return likelihood ratios shaped (rows, explanations), up to a factor for each row."""
        ratios = np.zeros((table.row_count, self.explanation_ratios.shape[2]))
        for index, rows, weights in self._assign_rows(table):
            joint_weights = weights * self.label_shares[index, y[rows]]
            ratios[rows] += joint_weights[:, None] * self.explanation_ratios[index, y[rows]]
        return ratios

    def _assign_rows(self, table: TermTable) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each rule's index, its rows, and the probability that it is their first rule."""
        remaining = np.ones(table.row_count)
        for index, conditions in enumerate([*(rule.conditions for rule in self.rules), ()]):
            weights = remaining.copy()
            for condition in conditions:
                weights *= condition.predict_proba(table)
            remaining -= weights
            rows = np.flatnonzero(weights)
            yield index, rows, weights[rows]


def normalize_counts(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
