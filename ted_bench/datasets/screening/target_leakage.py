"""Detect leaks: columns that restate a target, alone or together.

A column that gives away a few of the reasons may be the input of their rules, so it is retained.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ted_bench.datasets.io.cells import FLAG_VALUES
from ted_bench.datasets.io.columns import casefold_name
from ted_bench.datasets.screening import missingness, names
from ted_bench.datasets.screening.column import (
    MAX_LOG_P_VALUE,
    ExclusionReason,
    FactorizedColumn,
    Targets,
    is_function_of,
)
from ted_bench.datasets.screening.text_leakage import detect_text_leak

MAX_OUTCOME_ERROR_RATIO = 0.05  # Relative to the errors of predicting the majority label.
MAX_INDICATED_FRACTION = 2 / 3  # Columns that indicate more of the reasons restate the explanation.


def detect_leaks(
    columns: Sequence[FactorizedColumn], targets: Targets
) -> tuple[dict[str, ExclusionReason], list[str]]:
    """Return the leaks, and the names of the retained columns that indicate some reason."""
    leaks: dict[str, ExclusionReason] = {}
    indicators: dict[str, np.ndarray] = {}
    for column in (column for column in columns if len(column.counts) > 1):
        indicated = _find_indicated_reasons(column, targets)
        leak = _detect_restatement(column, targets, indicated)
        if leak is None:
            is_present = missingness.find_label_dependent_presence(column, targets.y)
            if is_present is not None:
                indicated = _find_reasons_behind_missingness(is_present, targets)
                leak = None if indicated.any() else ExclusionReason.MISSINGNESS_LEAKS_LABEL
        if leak:
            leaks[column.name] = leak
        elif indicated.any():
            indicators[column.name] = indicated
    if indicators and _is_most(np.any(list(indicators.values()), axis=0), targets.reason_counts):
        return leaks | dict.fromkeys(indicators, ExclusionReason.RESTATES_REASON), []
    return leaks, list(indicators)


def _detect_restatement(
    column: FactorizedColumn, targets: Targets, indicated: np.ndarray
) -> ExclusionReason | None:
    if column.is_text:  # Equal texts have equal targets, which is no evidence of a leak.
        return detect_text_leak(column, targets)
    if _is_bijection(column.codes, targets.y):
        return ExclusionReason.RESTATES_LABEL
    if targets.e is not None and _is_reason_alias(column, targets):
        return ExclusionReason.RESTATES_REASON
    if column.is_category:  # Codes such as 2013FAIL would otherwise be mistaken for group ids.
        rows = targets.sample_rows
        texts = column.levels.take(column.codes[rows]).str.casefold().tolist()
        if _has_substrings(texts, [(targets.label_names[label],) for label in targets.y[rows]]):
            return ExclusionReason.CONTAINS_LABEL
        if targets.e is not None and _has_substrings(
            texts, [targets.reason_sets[code] if code >= 0 else () for code in targets.e[rows]]
        ):
            return ExclusionReason.CONTAINS_REASON
    if _is_dependent(column.codes, targets.y):
        return ExclusionReason.COARSENS_LABEL
    if _is_most(indicated, targets.reason_counts):
        return ExclusionReason.COARSENS_REASON
    if targets.e is not None and _is_refinement(
        column, column.codes[targets.annotated_rows], targets.annotated_e
    ):
        return ExclusionReason.REFINES_REASON
    if _is_refinement(column, column.codes, targets.y) or (
        not indicated.any() and _is_noisy_outcome(column, targets.y)
    ):
        return ExclusionReason.REFINES_LABEL
    return None


def _is_most(is_selected: np.ndarray, reason_counts: np.ndarray) -> bool:
    """Return whether most reasons are selected. A reason that occurs once is no evidence."""
    is_repeated = reason_counts > 1
    return bool((is_selected & is_repeated).sum() > MAX_INDICATED_FRACTION * is_repeated.sum())


def _find_indicated_reasons(column: FactorizedColumn, targets: Targets) -> np.ndarray:
    """Mark the reasons whose rows all differ from the column's default value.

    Mark none unless the YE class determines the column's values, or where it has a value.
    """
    if targets.e is not None:
        rows = targets.annotated_rows
        is_flagged = _mask_nondefault_rows(column.codes[rows], targets)
        if not is_flagged.any():
            is_present = missingness.mask_present_rows(column)[rows]
            is_flagged = is_present & _mask_nondefault_rows(is_present.view(np.int8), targets)
        if is_flagged.any():
            counts = targets.count_reasons(is_flagged)
            return (counts == targets.reason_counts) & (counts > 0)
    return np.zeros(len(targets.reason_counts), dtype=bool)


def _mask_nondefault_rows(codes: np.ndarray, targets: Targets) -> np.ndarray:
    """The default is the code of the rows without a reason, or else that of most YE classes."""
    pairs = targets.annotated_pairs
    if np.ptp(codes) == 0 or not _is_dependent(codes, pairs, max_log_p_value=np.log(1e-3)):
        return np.zeros(len(codes), dtype=bool)
    has_reason = np.array(list(map(bool, targets.reason_sets)))[targets.annotated_e]
    weights = 1 / np.bincount(pairs)[pairs] if has_reason.all() else ~has_reason
    return codes != np.bincount(codes, weights).argmax()


def _find_reasons_behind_missingness(is_present: np.ndarray, targets: Targets) -> np.ndarray:
    """Mark the few reasons of a label that account for a value's presence, or for its absence.

    A date of bankruptcy accompanies one reason for denial. A date of denial accompanies them all.
    """
    for mask in (is_present, ~is_present) if targets.e is not None else ():
        has_label = (targets.y == np.bincount(targets.y[mask]).argmax())[targets.annotated_rows]
        is_masked = mask[targets.annotated_rows] & has_label
        totals, counts = targets.count_reasons(has_label), targets.count_reasons(is_masked)
        is_covered = counts > 0.8 * totals
        if counts @ is_covered > is_masked.sum() / 2 and not _is_most(counts > totals / 2, totals):
            return is_covered
    return np.zeros(len(targets.reason_counts), dtype=bool)


def _is_dependent(
    dependent: np.ndarray, codes: np.ndarray, max_log_p_value: float = MAX_LOG_P_VALUE
) -> bool:
    """Return whether `codes` determine `dependent`, and repeat too often for that to be chance."""
    if not is_function_of(dependent, codes):
        return False
    repeated = dependent[pd.Series(codes).duplicated().to_numpy()]
    return bool(np.log(np.bincount(dependent)[repeated] / len(dependent)).sum() < max_log_p_value)


def _is_bijection(codes: np.ndarray, target: np.ndarray) -> bool:
    return is_function_of(target, codes) and _is_dependent(
        codes, target, max_log_p_value=np.log(1e-2)
    )


def _is_reason_alias(column: FactorizedColumn, targets: Targets) -> bool:
    codes = column.codes[targets.annotated_rows]
    # A reason column with two values is the indicator of one reason.
    reason_columns = targets.reason_columns if len(column.counts) > 2 else ()
    return (
        _is_bijection(codes, targets.annotated_e)
        or _is_bijection(codes, targets.annotated_pairs)
        or any(_is_bijection(column.codes, other) for other in reason_columns)
    )


def _has_substrings(texts: list[str], row_names: list[tuple[str, ...]]) -> bool:
    """Return whether nearly every text contains a name of its row, and far fewer if shuffled."""
    keys = {group: [casefold_name(name) for name in group] for group in set(row_names)}
    rows = np.flatnonzero([bool(group) for group in row_names])

    def compute_match_rate(name_rows: np.ndarray) -> float:
        # A legitimate column may contain yes and no, as the label does.
        return sum(
            texts[i] not in FLAG_VALUES and any(key in texts[i] for key in keys[row_names[j]])
            for i, j in zip(rows.tolist(), name_rows.tolist(), strict=True)
        ) / len(rows)

    if len(rows) < 10 or (rate := compute_match_rate(rows)) < 0.95:
        return False
    chance_rate = compute_match_rate(np.random.default_rng(0).permutation(rows))
    return rate - chance_rate >= 0.2 and (chance_rate / rate) ** len(rows) < 1e-4


def _is_refinement(column: FactorizedColumn, codes: np.ndarray, target: np.ndarray) -> bool:
    # A decision rule may legitimately depend on "protocol type", but not on "service outcome".
    is_context = names.has_token(column.name, names.CONTEXT_TOKENS) and not names.has_token(
        column.name, names.OUTCOME_TOKENS
    )
    if not column.is_discrete or is_context or not _is_dependent(target, codes):
        return False
    if column.is_category:
        return True
    # A rule may cut a measurement into intervals. In a code, the classes are interleaved.
    classes = pd.Series(target).groupby(column.levels.to_numpy()[codes]).first().to_numpy()
    change_count = np.count_nonzero(np.diff(classes))
    return bool(change_count > 2 * len(np.unique(classes)) and np.median(column.counts) >= 3)


def _is_noisy_outcome(column: FactorizedColumn, y: np.ndarray) -> bool:
    """Match a column named like "status" whose few levels determine nearly every label."""
    has_few_levels = len(column.counts) <= min(100, len(y) / 10)
    if not (
        column.is_discrete and has_few_levels and names.has_token(column.name, names.OUTCOME_TOKENS)
    ):
        return False
    error_count = len(y) - pd.crosstab(column.codes, y).max(axis=1).sum()
    # The tolerance must amount to at least one error.
    return bool(max(error_count, 1) <= MAX_OUTCOME_ERROR_RATIO * (len(y) - np.bincount(y).max()))
