"""The conditions of a rule: a threshold on a numeric term, or a set of categories."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ted_bench.learning.rules.terms import Term, TermTable

COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


@dataclass(frozen=True)
class Comparison:
    """`term operator threshold`, which is false where the term is missing."""

    term: Term
    operator: str
    threshold: float
    interval: tuple[float, float] | None = None  # the thresholds that the training rows allow

    @property
    def is_lower_bound(self) -> bool:
        return self.operator.startswith(">")

    def evaluate(self, table: TermTable) -> np.ndarray:
        return COMPARISONS[self.operator](table.get_values(self.term), self.threshold)

    def predict_proba(self, table: TermTable) -> np.ndarray:
        """Average the step at `threshold` with a linear ramp across `interval`."""
        holds = self.evaluate(table)
        if self.interval is None:
            return holds
        ends = (0, 1) if self.is_lower_bound else (1, 0)
        ramp = np.interp(table.get_values(self.term), self.interval, ends)
        return (holds + np.nan_to_num(ramp)) / 2


@dataclass(frozen=True)
class Membership:
    """The term's category is one of `codes` or, if `is_negated`, none of them."""

    term: Term
    codes: tuple[int, ...]
    is_negated: bool

    def evaluate(self, table: TermTable) -> np.ndarray:
        values = table.get_values(self.term)
        return np.any([values == code for code in self.codes], axis=0) != self.is_negated

    def predict_proba(self, table: TermTable) -> np.ndarray:
        return self.evaluate(table)


Condition: TypeAlias = Comparison | Membership
Conjunction: TypeAlias = tuple[Condition, ...]


def evaluate_conjunction(conditions: Iterable[Condition], table: TermTable) -> np.ndarray:
    mask = np.ones(table.row_count, dtype=bool)
    for condition in conditions:
        mask &= condition.evaluate(table)
    return mask
