"""Covers the rows of one label with rules, reason by reason.

The rows with a reason are its positives, and the rows of other labels its negatives. Rows with
another reason of the same label are neither, since a reason that was not recorded may also hold.
"""

from dataclasses import dataclass, field

import numpy as np

from ted_bench.learning.rules.binning import BinnedTerms
from ted_bench.learning.rules.conditions import Conjunction, evaluate_conjunction
from ted_bench.learning.rules.records import NO_REASON, Records, Target
from ted_bench.learning.rules.search import RuleSearch
from ted_bench.learning.rules.terms import Term, TermTable

MAX_RULES_PER_REASON, MAX_EXCLUSIVE_RULES, MAX_RULES_WITHOUT_REASON = 4, 2, 12
MIN_SCORE = 1.0  # in nats
# A rule identifies its reason if at least this share of its rows record the reason,
MIN_REASON_SHARE = 0.5
# and it holds on at most this share of the rows that record another reason of its label.
MAX_SIBLING_COVERAGE = 0.6


@dataclass(eq=False)
class Draft:
    target: Target
    conditions: Conjunction
    is_exclusive: bool = False  # the label's other reasons count as negatives too

    @property
    def columns(self) -> set[tuple[str, ...]]:
        """The column names of each term."""
        return {tuple(column.name for column in item.term.columns) for item in self.conditions}


@dataclass
class Cover:
    """The rules of `label`, and where they hold. Only the rows of `scope` count."""

    label: int
    table: TermTable
    records: Records
    scope: np.ndarray
    masks: dict[Draft, np.ndarray] = field(default_factory=dict)

    def set_conditions(self, draft: Draft, conditions: Conjunction) -> None:
        draft.conditions = conditions
        self.masks[draft] = evaluate_conjunction(conditions, self.table) & self.scope

    def find_covered_rows(self, drafts: list[Draft]) -> np.ndarray:
        covered = np.zeros(self.table.row_count, dtype=bool)
        for draft in drafts:
            covered |= self.masks[draft]
        return covered

    def find_negatives(self, draft: Draft) -> np.ndarray:
        negatives = self.records.y != self.label
        if draft.is_exclusive:
            negatives |= self.records.has_reason & ~self.records.find_rows(draft.target)
        return negatives & self.scope

    def find_uncovered_positives(self, draft: Draft) -> np.ndarray:
        """Return the target's rows that no other rule explains.

        A row under another reason's rule may be miscoded, and would yield a copy of that rule.
        """
        others = [
            other
            for other in self.masks
            if other is not draft and (other.target == draft.target or not draft.is_exclusive)
        ]
        return self.records.find_rows(draft.target) & self.scope & ~self.find_covered_rows(others)

    def find_positives(self, draft: Draft) -> np.ndarray:
        """Return the rows that an existing rule should cover, including unannotated ones."""
        uncovered = self.find_uncovered_positives(draft)
        if draft.is_exclusive or draft.target.reason == NO_REASON:
            return uncovered
        others = [other for other in self.masks if other is not draft]
        alternatives = [other for other in others if other.target == draft.target]
        recorded = self.records.find_rows(draft.target) & ~self.find_covered_rows(alternatives)
        unannotated = (self.records.y == self.label) & ~self.records.has_reason & self.scope
        unannotated &= ~self.find_covered_rows(others)
        return uncovered | unannotated | (recorded & self.masks[draft])

    def list_known_terms(self, draft: Draft) -> list[Term]:
        """Return the terms of the reason's other rules, which a further rule is likely to test."""
        if draft.target.reason == NO_REASON:
            return []
        others = (
            other for other in self.masks if other is not draft and other.target == draft.target
        )
        return [condition.term for other in others for condition in other.conditions]

    def compute_precision(self, drafts: list[Draft]) -> float:
        covered = self.find_covered_rows(drafts)
        label_count = np.count_nonzero(covered & (self.records.y == self.label))
        return label_count / (np.count_nonzero(covered) or 1)


def cover_label(binned: BinnedTerms, records: Records, label: int, scope: np.ndarray) -> Cover:
    cover, targets = Cover(label, binned.table, records, scope), records.list_targets(label)
    for target in targets:  # each reason's first rule is learned on all its rows
        draft = Draft(target, ())
        _search_rule(binned, cover, draft, records.find_rows(target) & scope)
    covered_targets = [draft.target for draft in cover.masks]
    _add_rules(binned, cover, covered_targets, MAX_RULES_PER_REASON - 1)
    drafts = list(cover.masks)
    _remove_unspecific_rules(cover)
    unspecific = [draft for draft in drafts if draft not in cover.masks]
    _improve_rules(binned, cover)
    # Reasons that divide a label among themselves are told apart only by each other's rows.
    identified = {draft.target for draft in cover.masks}
    unidentified = [target for target in covered_targets if target not in identified]
    _add_rules(binned, cover, unidentified, MAX_EXCLUSIVE_RULES, is_exclusive=True)
    rule_count = len(cover.masks)
    _add_rules(binned, cover, [Target(label, NO_REASON)], MAX_RULES_WITHOUT_REASON)
    if len(cover.masks) > rule_count:
        _improve_rules(binned, cover)
        _assign_reasons(cover)
    # A rule that does not identify its reason still predicts the label, also for unseen cases.
    for draft in unspecific:
        cover.set_conditions(Draft(Target(label, NO_REASON), ()), draft.conditions)
    return cover


def _search_rule(binned: BinnedTerms, cover: Cover, draft: Draft, positives: np.ndarray) -> bool:
    """Add `draft` to `cover` with the best conditions, unless their score is too low."""
    search = RuleSearch(
        binned, positives, cover.find_negatives(draft), cover.list_known_terms(draft)
    )
    if search.likelihood.max_gain < MIN_SCORE + binned.term_costs.min():
        return False
    rule = search.find_rule()
    if rule.score >= MIN_SCORE:
        cover.set_conditions(draft, rule.conditions)
    return rule.score >= MIN_SCORE


def _add_rules(
    binned: BinnedTerms,
    cover: Cover,
    targets: list[Target],
    max_count: int,
    *,
    is_exclusive: bool = False,
) -> None:
    for _ in range(max_count):
        drafts = [Draft(target, (), is_exclusive) for target in targets]
        targets = [
            draft.target
            for draft in drafts
            if _search_rule(binned, cover, draft, cover.find_uncovered_positives(draft))
        ]


def _improve_rules(binned: BinnedTerms, cover: Cover) -> None:
    """Refit each rule given the others, and remove those that they make redundant."""
    for draft in list(cover.masks):
        search = RuleSearch(
            binned,
            cover.find_positives(draft),
            cover.find_negatives(draft),
            cover.list_known_terms(draft),
        )
        rule = search.improve_rule(draft.conditions)
        if rule.score > 0:
            cover.set_conditions(draft, rule.conditions)
        else:
            del cover.masks[draft]


def _remove_unspecific_rules(cover: Cover) -> None:
    """Keep the rules that identify their reasons, in some order of precedence among them.

    An earlier rule explains why a row records another reason only if it tests other terms. Rules
    on the same terms are more likely neighboring cases, each of which lacks a condition.
    """
    records, masks = cover.records, cover.masks
    explained = (records.y == cover.label) & records.has_reason
    recorded = {draft: records.find_rows(draft.target) for draft in masks}
    kept: list[Draft] = []

    def is_specific(draft: Draft) -> bool:
        if _compute_share(masks[draft], explained & ~recorded[draft]) > MAX_SIBLING_COVERAGE:
            return False
        independent = [other for other in kept if other.columns.isdisjoint(draft.columns)]
        rows = explained & masks[draft] & ~cover.find_covered_rows(independent)
        return _compute_share(recorded[draft], rows) >= MIN_REASON_SHARE

    while accepted := [draft for draft in masks if draft not in kept and is_specific(draft)]:
        kept += accepted
    cover.masks = {draft: mask for draft, mask in masks.items() if draft in kept}


def _assign_reasons(cover: Cover) -> None:
    """Give a rule without a reason the one that its rows agree on, as few may be annotated."""
    records = cover.records
    for draft, mask in cover.masks.items():
        if draft.target.reason == NO_REASON:
            rows = mask & cover.find_positives(draft) & records.has_reason
            counts = records.count_reasons(rows)
            if counts.max(initial=0) > MIN_REASON_SHARE * (np.count_nonzero(rows) + 1):
                draft.target = Target(cover.label, int(counts.argmax()))


def _compute_share(mask: np.ndarray, rows: np.ndarray) -> float:
    """Return the share of `rows` in `mask`, shrunk towards 0 by one row."""
    return np.count_nonzero(mask & rows) / (np.count_nonzero(rows) + 1)
