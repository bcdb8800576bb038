"""Estimates each rule's support and precision from its counterparts in the inner folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ted_bench.learning.rules.columns import Column
from ted_bench.learning.rules.records import NO_REASON, Records
from ted_bench.learning.rules.rule_list import Rule
from ted_bench.learning.rules.terms import TermTable

# A reliable rule makes at most this fraction of the errors of always predicting its label,
MAX_RELATIVE_ERROR = 1 / 3
# and at least this share of its label's rows record its reason, or another whose rule holds.
MIN_REASON_AGREEMENT = 0.7
MAX_DISTINCT_OVERLAP = 0.5  # the Jaccard index of the rows of two rules
# More than this share of the folds must combine the same columns, or it is likely a coincidence.
MIN_PAIR_RECURRENCE = 0.5


@dataclass(frozen=True)
class Fold:
    rules: list[Rule]
    is_held_out: np.ndarray  # the mask of the rows that `rules` were not learned from


@dataclass(frozen=True)
class ValidatedRule(Rule):
    support: int  # the held-out rows on which the rule holds
    correct_count: int  # those that have its label


def validate_rules(
    rules: Sequence[Rule], table: TermTable, records: Records, folds: Sequence[Fold]
) -> list[ValidatedRule]:
    """Return the reliable rules. A fold's rule stands for the rule that it overlaps most."""
    masks = np.array([rule.evaluate(table) for rule in rules], dtype=bool)
    held_out_masks = np.zeros_like(masks)
    for fold in folds:
        overridden = np.zeros((records.y.max() + 1, table.row_count), dtype=bool)  # by label
        for fold_rule in fold.rules:
            mask, target = fold_rule.evaluate(table), fold_rule.target
            overlaps = [
                _compute_overlap(mask, rule_mask) if rule.target == target else 0
                for rule, rule_mask in zip(rules, masks, strict=True)
            ]
            mask &= fold.is_held_out & ~overridden[target.label]
            overridden[np.arange(len(overridden)) != target.label] |= mask
            if any(overlaps):
                held_out_masks[np.argmax(overlaps)] |= mask
    reliable: dict[int, ValidatedRule] = {}
    for index, (rule, mask) in enumerate(zip(rules, held_out_masks, strict=True)):
        # A row that records another reason is no error if a distinct rule of that reason holds.
        agrees = records.find_rows(rule.target)
        for other, other_mask, other_held_out in zip(rules, masks, held_out_masks, strict=True):
            is_distinct = _compute_overlap(masks[index], other_mask) <= MAX_DISTINCT_OVERLAP
            if other.target.reason != NO_REASON and is_distinct:
                agrees |= other_held_out & records.find_rows(other.target)
        validated = _validate_rule(rule, mask, records, agrees)
        if validated and _has_stable_pairs(rule, folds):
            reliable[index] = validated
    # A rule without a reason is shown only if the other rules leave most of its rows unexplained.
    reason_indices = [index for index in reliable if rules[index].target.reason != NO_REASON]
    explained = masks[reason_indices].sum(axis=0) > 0
    return [
        rule
        for index, rule in reliable.items()
        if rule.target.reason != NO_REASON or explained[masks[index]].mean() < 0.5
    ]


def _has_stable_pairs(rule: Rule, folds: Sequence[Fold]) -> bool:
    def find_pairs(rules: Sequence[Rule]) -> set[frozenset[Column]]:
        terms = (condition.term for item in rules for condition in item.conditions)
        return {frozenset(term.columns) for term in terms if term.is_pair}

    recurrence = np.mean([find_pairs([rule]) <= find_pairs(fold.rules) for fold in folds])
    return bool(recurrence > MIN_PAIR_RECURRENCE)


def _compute_overlap(first: np.ndarray, second: np.ndarray) -> float:
    return np.count_nonzero(first & second) / (np.count_nonzero(first | second) or 1)


def _validate_rule(
    rule: Rule, mask: np.ndarray, records: Records, agrees: np.ndarray
) -> ValidatedRule | None:
    has_label = records.y == rule.target.label
    support, correct_count = int(mask.sum()), int((mask & has_label).sum())
    base_error = 1 - has_label.mean()
    error = (support - correct_count + base_error) / (support + 1)  # shrunk by one average row
    explained = mask & has_label & records.has_reason
    if support == 0 or error > MAX_RELATIVE_ERROR * base_error:
        return None
    if agrees[explained].sum() < MIN_REASON_AGREEMENT * explained.sum():
        return None
    return ValidatedRule(rule.target, rule.conditions, support, correct_count)
