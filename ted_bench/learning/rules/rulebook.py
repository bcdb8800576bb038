"""The rules that users see: as a table, and as the reasons and evidence of scored rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ted_bench.learning.rules.records import NO_REASON, Target
from ted_bench.learning.rules.terms import TermTable
from ted_bench.learning.rules.text import describe_evidence, describe_rule
from ted_bench.learning.rules.validation import ValidatedRule

RULE_COLUMNS = ["label", "reason", "rule", "support", "precision"]
NO_RELIABLE_RULE = "no reliable rule"


@dataclass(frozen=True)
class Rulebook:
    rules: list[ValidatedRule]  # in order of precedence
    targets: list[Target]  # every label and reason that could have had a rule

    @property
    def _reason_rules(self) -> list[ValidatedRule]:
        return [rule for rule in self.rules if rule.target.reason != NO_REASON]

    def select_reasons(self, table: TermTable, y: np.ndarray, proba: np.ndarray) -> np.ndarray:
        """Keep each reason whose rule holds, and each without a rule whose `proba` exceeds 0.5.

        A row with no such reason keeps its most probable one.
        """
        selected = np.where(proba > 0.5, proba, 0.0)
        for rule in self._reason_rules:
            selected[y == rule.target.label, rule.target.reason] = 0
        for rule in self._reason_rules:
            rows, reason = rule.evaluate(table) & (y == rule.target.label), rule.target.reason
            # The reason is false only if both the rule and the prediction of the record are wrong.
            error = (rule.support - rule.correct_count + 0.5) / (rule.support + 1)
            combined = 1 - error * (1 - proba[rows, reason])
            selected[rows, reason] = np.maximum(selected[rows, reason], combined)
        if proba.size:
            rows = np.flatnonzero(~selected.any(axis=1))
            selected[rows, proba[rows].argmax(axis=1)] = proba[rows].max(axis=1)
        return selected

    def describe_evidence(self, table: TermTable, y: np.ndarray, reasons: np.ndarray) -> np.ndarray:
        """Describe the first rule that holds for each index in `reasons`, or else give None."""
        evidence = np.full(reasons.shape, None, dtype=object)
        is_pending = reasons >= 0
        for rule in self._reason_rules:
            holds = rule.evaluate(table) & (y == rule.target.label)
            rows, ranks = np.nonzero(is_pending & (reasons == rule.target.reason) & holds[:, None])
            evidence[rows, ranks] = describe_evidence(rule.conditions, table, rows)
            is_pending[rows, ranks] = False
        return evidence

    def estimate_reason_count(self, table: TermTable) -> int:
        """Return how many reasons may hold on a new row: one more than on any row of `table`."""
        masks: dict[int, np.ndarray] = {}
        for rule in self._reason_rules:
            masks[rule.target.reason] = rule.evaluate(table) | masks.get(rule.target.reason, False)
        return min(len(masks), int(np.max(sum(masks.values()))) + 1)

    def build_table(self, labels: Sequence[object], reasons: Sequence[Hashable]) -> pd.DataFrame:
        """Return a row for each rule, and one for each recorded reason that has none."""
        rows_by_target: dict[Target, list[tuple[object, ...]]] = {}
        for rule in self.rules:
            precision = round(rule.correct_count / rule.support, 4)
            row = (describe_rule(rule.conditions), rule.support, precision)
            rows_by_target.setdefault(rule.target, []).append(row)
        for target in self.targets:
            rows_by_target.setdefault(target, [(NO_RELIABLE_RULE, None, None)])
        names = [*reasons, None]  # NO_REASON indexes the last
        table = pd.DataFrame(
            [
                (labels[target.label], names[target.reason], *row)
                for target, rows in rows_by_target.items()
                for row in rows
            ],
            columns=RULE_COLUMNS,
        )
        return table.astype({"support": "Int64", "precision": "float64"})
