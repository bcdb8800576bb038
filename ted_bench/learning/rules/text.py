"""Writes conditions, and a row's evidence for them, in the table's own names and units."""

from typing import Any

import numpy as np

from ted_bench.datasets.io.column_format import ColumnKind
from ted_bench.learning.rules.columns import Column
from ted_bench.learning.rules.conditions import COMPARISONS, Comparison, Conjunction, Membership
from ted_bench.learning.rules.terms import DIFFERENCE, MISSING, VALUE, Term, TermTable


def describe_rule(conditions: Conjunction) -> str:
    """Return a text such as `debt / income > 0.45 and product is not insured`."""
    return " and ".join(
        f"{_describe_term(term)} {_describe_test(group)}"
        for term, group in _group_by_term(conditions).items()
    )


def describe_evidence(
    conditions: Conjunction, table: TermTable, rows: np.ndarray
) -> list[str | None]:
    """Return for each of `rows` a text such as `debt / income = 900 / 1800 = 0.5 > 0.45`.

    It is None for a row with a category that the model cannot name.
    """
    clauses = [
        _describe_values(term, group, table, rows)
        for term, group in _group_by_term(conditions).items()
    ]
    return [" and ".join(row) if all(row) else None for row in zip(*clauses, strict=True)]


def _group_by_term(conditions: Conjunction) -> dict[Term, list[Any]]:
    """Return each term's conditions, with numeric terms first and lower bounds before upper."""
    groups: dict[Term, list[Any]] = {}
    for condition in sorted(
        conditions, key=lambda item: (isinstance(item, Membership), item.term.columns[0].index)
    ):
        group = groups.setdefault(condition.term, [])
        is_lower_bound = isinstance(condition, Comparison) and condition.is_lower_bound
        group.insert(0 if is_lower_bound else len(group), condition)
    return groups


def _describe_term(term: Term) -> str:
    return f" {term.operator} ".join(column.name for column in term.columns)


def _describe_test(group: list[Any]) -> str:
    first, term = group[0], group[0].term
    if isinstance(first, Membership):
        if term.operator == MISSING:
            return "is empty" if (first.codes == (1,)) != first.is_negated else "is not empty"
        names = [_format_value(term.columns[0], code) for code in first.codes]
        if len(names) == 1:
            return f"is not {names[0]}" if first.is_negated else f"is {names[0]}"
        return f"is {'none' if first.is_negated else 'one'} of {', '.join(sorted(names))}"
    bounds = (f"{item.operator} {_format_term_value(term, item.threshold)}" for item in group)
    return " and ".join(bounds)


def _describe_values(term: Term, group: list[Any], table: TermTable, rows: np.ndarray) -> list[str]:
    name, test, first = _describe_term(term), _describe_test(group), group[0]
    values = table.get_values(term)[rows].tolist()
    if isinstance(first, Membership):
        if term.operator == MISSING or (len(first.codes) == 1 and not first.is_negated):
            return [f"{name} {test}"] * len(values)
        texts = {
            code: f"{name} ({_format_value(term.columns[0], code)}) {test}"
            for code in range(len(term.levels))
        }
        return [texts.get(code, "") for code in values]
    if not term.is_pair:
        return [f"{name} = {_format_value(term.columns[0], value)} {test}" for value in values]
    operands = [
        [_format_value(column, value) for value in table.get_column(column)[rows].tolist()]
        for column in term.columns
    ]
    return [
        f"{name} = {left} {term.operator} {right} = "
        f"{_format_term_value(term, _shorten_value(value, group))} {test}"
        for left, right, value in zip(*operands, values, strict=True)
    ]


def _shorten_value(value: float, group: list[Comparison]) -> float:
    """Round to four significant digits, unless the comparisons would then look false."""
    rounded = float(round(value)) if 1000 <= abs(value) < np.inf else float(f"{value:.4g}")
    holds = all(COMPARISONS[item.operator](rounded, item.threshold) for item in group)
    return rounded if holds else value


def _format_term_value(term: Term, value: float) -> str:
    column = term.columns[0]
    if term.operator == DIFFERENCE and column.format.kind is ColumnKind.DATE:
        return f"{value:.10g} days"
    return _format_value(column, value) if term.operator in (VALUE, DIFFERENCE) else f"{value:.10g}"


def _format_value(column: Column, value: float) -> str:
    column_format = column.format
    if column.levels:
        level = column.levels[int(value)]
        if not isinstance(level, float):
            return dict(column_format.spellings).get(str(level), str(level)) or "empty"
        value = level
    if column_format.kind is ColumnKind.DATE:
        text = str(np.datetime64(round(value * 86_400), "s"))
        return text.removesuffix("T00:00:00").replace("T", " ")
    if column_format.is_time_of_day and value >= 0:
        minutes, seconds = divmod(round(value), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
    if column_format.is_percent:
        return f"{100 * value:.10g}%"
    return f"{value:.15g} {column_format.unit}".strip()
