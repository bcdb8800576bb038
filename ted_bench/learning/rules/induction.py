"""Learns the rules of all labels: a search on a sample, and round thresholds from all rows."""

from dataclasses import replace

import numpy as np

from ted_bench.learning.rules.binning import BinnedTerms
from ted_bench.learning.rules.columns import Column
from ted_bench.learning.rules.conditions import (
    Comparison,
    Condition,
    Conjunction,
    evaluate_conjunction,
)
from ted_bench.learning.rules.covering import Cover, Draft, cover_label
from ted_bench.learning.rules.likelihood import RuleLikelihood
from ted_bench.learning.rules.pairs import select_pair_terms
from ted_bench.learning.rules.records import NO_REASON, Records, Target
from ted_bench.learning.rules.rule_list import Rule
from ted_bench.learning.rules.terms import TermTable, list_single_terms
from ted_bench.learning.rules.thresholds import round_threshold

MAX_SEARCH_ROWS = 20_000
MIN_OVERRIDING_PRECISION = 0.8  # of a rule that takes its rows away from later labels
PRECISION_PER_CONDITION = 0.02  # how labels trade one for the other, in the order of precedence


def induce_rules(table: TermTable, columns: list[Column], records: Records) -> list[Rule]:
    """Return the rules in order of precedence."""
    default_label = records.find_default_label()
    sample = records.sample_rows(MAX_SEARCH_ROWS)
    sample_records = records.take_rows(sample)
    labels = [label for label in np.unique(sample_records.y).tolist() if label != default_label]
    if not columns or not labels:
        return []
    binned = _bin_terms(table.take_rows(sample), columns, sample_records, labels)
    sample_scope = np.ones(binned.table.row_count, dtype=bool)
    covers = [cover_label(binned, sample_records, label, sample_scope) for label in labels]
    scope, drafts = np.ones(table.row_count, dtype=bool), list[Draft]()
    for cover in sorted(covers, key=_rate_cover, reverse=True):
        if not sample_scope.all():
            cover = cover_label(binned, sample_records, cover.label, sample_scope)
        full_cover = _round_thresholds(replace(cover, table=table, records=records, scope=scope))
        drafts += cover.masks
        # Beside a default label, one label's rules may override another's. The later label is
        # learned again without their rows, so that its rules need not negate them.
        if default_label is not None:
            overriding = [
                draft
                for draft in cover.masks
                if cover.compute_precision([draft]) >= MIN_OVERRIDING_PRECISION
            ]
            sample_scope = sample_scope & ~cover.find_covered_rows(overriding)
            scope = scope & ~full_cover.find_covered_rows(overriding)
    return _order_rules(drafts, table, records)


def _bin_terms(
    table: TermTable, columns: list[Column], records: Records, labels: list[int]
) -> BinnedTerms:
    targets = [
        target
        for label in labels
        for target in records.list_targets(label) or [Target(label, NO_REASON)]
    ]
    masks = [records.find_rows(target) for target in targets]
    pair_terms, candidate_count = select_pair_terms(table, columns, masks)
    return BinnedTerms(table, list_single_terms(table, columns) + pair_terms, candidate_count)


def _rate_cover(cover: Cover) -> float:
    """Rate a label's rules. Those of an overridden label are less precise, or longer."""
    mean_length = sum(len(draft.conditions) for draft in cover.masks) / max(len(cover.masks), 1)
    return cover.compute_precision(list(cover.masks)) - PRECISION_PER_CONDITION * mean_length


def _round_thresholds(cover: Cover) -> Cover:
    """Round the conditions of the drafts in place, and return `cover` with its own masks."""
    drafts, cover = list(cover.masks), replace(cover, masks={})
    for draft in drafts:
        cover.set_conditions(draft, draft.conditions)
    for draft in drafts:
        positives, negatives = cover.find_positives(draft), cover.find_negatives(draft)
        if draft.target.reason == NO_REASON:  # other rules may cover all of its rows
            positives |= cover.masks[draft] & ~negatives
        likelihood = RuleLikelihood(positives, negatives)
        conditions = list(draft.conditions)
        for index, condition in enumerate(conditions):
            if isinstance(condition, Comparison):
                rest = evaluate_conjunction(
                    conditions[:index] + conditions[index + 1 :], cover.table
                )
                conditions[index] = round_threshold(condition, cover.table, rest, likelihood)
        cover.set_conditions(draft, _drop_redundant_conditions(conditions, cover.table))
    return cover


def _drop_redundant_conditions(conditions: list[Condition], table: TermTable) -> Conjunction:
    """Drop each condition that, once rounded, excludes no row."""
    mask = evaluate_conjunction(conditions, table)
    for condition in reversed(conditions):
        rest = [other for other in conditions if other is not condition]
        if rest and np.array_equal(evaluate_conjunction(rest, table), mask):
            conditions = rest
    return tuple(conditions)


def _order_rules(drafts: list[Draft], table: TermTable, records: Records) -> list[Rule]:
    """Repeatedly take the rule whose remaining rows most often record its label and reason."""
    masks = {draft: evaluate_conjunction(draft.conditions, table) for draft in drafts}
    matches = {
        draft: mask
        & (
            records.find_rows(draft.target)
            | (records.y == draft.target.label) & ~records.has_reason
        )
        for draft, mask in masks.items()
    }
    remaining, rules = np.ones(table.row_count, dtype=bool), []
    while masks:
        draft = max(
            masks,
            key=lambda draft: (
                np.count_nonzero(matches[draft] & remaining)
                / (np.count_nonzero(masks[draft] & remaining) + 1)
            ),
        )
        remaining &= ~masks.pop(draft)
        rules.append(Rule(draft.target, draft.conditions))
    return rules
