"""The quantities that a rule can test: a column, its missingness, or arithmetic on two columns."""

from dataclasses import dataclass, replace

import numpy as np

from ted_bench.learning.fitting import Features, count_rows, take_rows
from ted_bench.learning.rules.columns import Column

VALUE, MISSING, DIFFERENCE, PRODUCT, RATIO = "value", "missing", "-", "*", "/"
OPERATIONS = {DIFFERENCE: np.subtract, PRODUCT: np.multiply, RATIO: np.divide}
SIGNIFICANT_DIGITS = 10  # of a pair's value, so that 308.6 - 300 equals the threshold 8.6


@dataclass(frozen=True)
class Term:
    operator: str
    columns: tuple[Column, ...]
    is_rounded: bool = True  # False keeps the errors of floating-point arithmetic

    @property
    def is_pair(self) -> bool:
        return len(self.columns) == 2

    @property
    def levels(self) -> tuple[object, ...]:
        """The categories that its values index, or () if they are numbers."""
        return (False, True) if self.operator == MISSING else self.columns[0].levels

    def swap_columns(self) -> "Term":
        return replace(self, columns=self.columns[::-1])


class TermTable:
    """The values of terms on the rows of `X`, computed on first use."""

    def __init__(self, X: Features) -> None:
        self.X, self.row_count = X, count_rows(X)
        self._values: dict[Term, np.ndarray] = {}

    def take_rows(self, rows: np.ndarray) -> "TermTable":
        return TermTable(take_rows(self.X, rows))

    def get_column(self, column: Column) -> np.ndarray:
        return self.get_values(Term(VALUE, (column,)))

    def get_values(self, term: Term) -> np.ndarray:
        if term not in self._values:
            self._values[term] = self._compute_values(term)
        return self._values[term]

    def _compute_values(self, term: Term) -> np.ndarray:
        if term.operator == VALUE:
            return term.columns[0].read_values(self.X)
        operands = [self.get_column(column) for column in term.columns]
        if term.operator == MISSING:
            return np.isnan(operands[0]).astype(np.float64)
        with np.errstate(all="ignore"):  # x / 0 is infinite, and 0 / 0 is missing
            values = OPERATIONS[term.operator](*operands)
            scale = 10 ** (SIGNIFICANT_DIGITS - np.ceil(np.log10(np.abs(values))))
            rounded = np.round(values * scale) / scale
        return np.where(np.isfinite(rounded) & term.is_rounded, rounded, values)


def list_single_terms(table: TermTable, columns: list[Column]) -> list[Term]:
    incomplete = [column for column in columns if np.isnan(table.get_column(column)).any()]
    return [
        *(Term(VALUE, (column,)) for column in columns),
        *(Term(MISSING, (column,)) for column in incomplete),
    ]
