"""The method: rules and the classifier, stacked with weights from inner folds."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
import pandas as pd

from ted_bench.core.errors import UnsupportedError
from ted_bench.learning.fitting import Features, call_cached, transform_cached
from ted_bench.learning.learner import Learner
from ted_bench.learning.methods.method import Method
from ted_bench.learning.model import TedModel
from ted_bench.learning.rules.columns import find_columns
from ted_bench.learning.rules.cross_validation import cross_validate, fit_rule_list
from ted_bench.learning.rules.records import Records
from ted_bench.learning.rules.rule_list import normalize_counts
from ted_bench.learning.rules.rulebook import Rulebook
from ted_bench.learning.rules.stacking import Stack
from ted_bench.learning.rules.terms import TermTable
from ted_bench.learning.rules.validation import validate_rules
from ted_bench.learning.training_rows import TrainingRows

# The inner folds fit only the model without TED, since the model of pairs costs as much for each
# of its classes. The classifier's weight is then divided between the two.
PAIR_MODEL_SHARE = 0.75
# A fold misses some rare rules that all rows reveal, so good rules deserve more weight than their
# folds give them. They take up to this fraction of the classifier's.
RULE_WEIGHT_TRANSFER = 0.5
MIN_EXPLANATION_PROBABILITY = 0.02  # of the classifier, so that a rule can overrule it


class Rules(Method):
    def fit(self, learner: Learner, rows: TrainingRows) -> None:
        if (source := rows.source) is None:
            raise UnsupportedError("Rules.fit needs rows.source. Pass it the rows of Method.fit.")
        records = Records(rows.y, source.recorded_e, source.reason_matrix)
        columns = find_columns(rows.X, source.encoder, source.formats)
        # The stack is fitted on unweighted rows, so a weighting's prior is removed from the
        # classifier's probabilities and restored in the stack's.
        prior_ratios = _compute_prior_ratios(learner, rows)
        balancing = replace(learner.balancing, prior_correction=learner.balancing.is_active)
        learner = replace(learner, balancing=balancing)

        held_out = cross_validate(learner, rows, records, columns, source.adjacent_rows_correlated)
        stack = Stack.fit(held_out.probas, held_out.y).shift_prior(prior_ratios)
        self.held_out_estimate = held_out.score_stack(stack)
        self.stack = Stack(_distribute_weights(*stack.weights), stack.intercepts)

        table = TermTable(rows.X)
        self.rule_list, self.derived_features = fit_rule_list(table, rows, records, columns)
        rules = validate_rules(self.rule_list.rules, table, records, held_out.folds)
        self.rulebook = Rulebook(rules, records.list_recorded_targets())
        self.reason_count = max(Method.reason_count, self.rulebook.estimate_reason_count(table))
        rows = replace(rows, X=self.derived_features.transform(table))
        del table  # its cached columns can be as large as X
        self.label_model, self.pair_model = learner.labels(rows), learner.pairs(rows)

    def label_proba(self, X: Features) -> np.ndarray:
        return call_cached(self, "_compute_label_proba", X)

    def explanation_proba(self, X: Features, y: np.ndarray) -> np.ndarray:
        return call_cached(self, "_compute_explanation_proba", X, y)

    def _compute_label_proba(self, X: Features) -> np.ndarray:
        table = TermTable(X)
        with self._derive_features(table) as features:
            probas = [model.label_proba(features) for model in (self.label_model, self.pair_model)]
        return self.stack.combine_probas(np.stack([self.rule_list.label_proba(table), *probas]))

    def _compute_explanation_proba(self, X: Features, y: np.ndarray) -> np.ndarray:
        """Update the classifier's probabilities by the rules, as far as the stack trusts them."""
        table = TermTable(X)
        with self._derive_features(table) as features:
            scores = self.pair_model.explanation_proba(features, y)
        rule_share = normalize_counts(self.stack.weights)[0]
        ratios = self.rule_list.predict_explanation_ratios(table, y) ** rule_share
        return (normalize_counts(scores) + MIN_EXPLANATION_PROBABILITY * rule_share) * ratios

    def select_reasons(self, X: Features, y: np.ndarray, proba: np.ndarray) -> np.ndarray:
        return self.rulebook.select_reasons(TermTable(X), y, proba)

    def describe_evidence(self, X: Features, y: np.ndarray, reasons: np.ndarray) -> np.ndarray:
        return self.rulebook.describe_evidence(TermTable(X), y, reasons)

    def _derive_features(self, table: TermTable) -> AbstractContextManager[Features]:
        return transform_cached(self, table.X, lambda: self.derived_features.transform(table))


def build_rule_table(model: TedModel, labels: Sequence[object]) -> pd.DataFrame:
    """Return the rules of `model`, or a table without rows if it has another method."""
    method = model.predictor
    rulebook = method.rulebook if isinstance(method, Rules) else Rulebook([], [])
    return rulebook.build_table(labels, model.membership.reasons)


def _distribute_weights(rule_weight: float, classifier_weight: float) -> np.ndarray:
    """Return the weights of the final rule list, model without TED and model of pairs."""
    rule_share = rule_weight / ((rule_weight + classifier_weight) or 1)
    transfer = RULE_WEIGHT_TRANSFER * rule_share * classifier_weight
    shares = np.array([1 - PAIR_MODEL_SHARE, PAIR_MODEL_SHARE])
    return np.r_[rule_weight + transfer, (classifier_weight - transfer) * shares]


def _compute_prior_ratios(learner: Learner, rows: TrainingRows) -> np.ndarray:
    """Return each label's share under the weighting, over its share of the rows."""
    weighted_shares = learner.get_label_prior(replace(rows, explained=np.ones_like(rows.explained)))
    shares = np.bincount(rows.y, minlength=rows.labels) / len(rows.y)
    return np.divide(weighted_shares, shares, out=np.zeros(rows.labels), where=shares > 0)
