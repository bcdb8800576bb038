"""Screen a table for ids, leaks and duplicate rows, and describe the exclusions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ted_bench.core.grouping import group_by
from ted_bench.core.text import format_list
from ted_bench.datasets.io.column_format import ColumnFormat
from ted_bench.datasets.screening import names
from ted_bench.datasets.screening.column import ExclusionReason, FactorizedColumn, Targets
from ted_bench.datasets.screening.duplicates import find_duplicate_groups, find_first_rows
from ted_bench.datasets.screening.target_leakage import detect_leaks

REQUESTED_BY_USER = (
    ExclusionReason.DROPPED,
    ExclusionReason.NOT_SELECTED,
    ExclusionReason.GROUP,
    ExclusionReason.ORDER,
)
UNINFORMATIVE = (ExclusionReason.ROW_ID, ExclusionReason.ID, ExclusionReason.EMPTY)
# A patient's code refines the label if each patient has one label.
POSSIBLE_GROUP = (
    *REQUESTED_BY_USER,
    ExclusionReason.ID,
    ExclusionReason.REFINES_LABEL,
    ExclusionReason.REFINES_REASON,
)
MIN_GROUP_COUNT = 20


@dataclass(frozen=True)
class ScreeningResult:
    excluded: dict[str, ExclusionReason]
    rule_inputs: list[str]  # Retained columns that indicate some reason.
    duplicate_groups: np.ndarray | None


def screen_features(
    features: pd.DataFrame,
    formats: Mapping[str, ColumnFormat],
    targets: Targets,
    protected: Collection[str],
) -> ScreeningResult:
    """Screen every column that is not in `protected`. A derived column counts as its source."""
    sources = {name: formats[name].source_column or name for name in features}
    columns = [FactorizedColumn(values) for _, values in features.items()]
    identifiers = {
        column.name: reason
        for column in columns
        if column.name not in protected
        and (reason := _detect_identifier(column, formats[column.name]))
    }
    columns = [column for column in columns if sources[column.name] not in identifiers]
    duplicate_groups = find_duplicate_groups(columns)
    candidates = [column for column in columns if sources[column.name] not in protected]
    if duplicate_groups is not None:
        # A duplicate agrees with its original in every column, which is no evidence of a leak.
        rows = find_first_rows(duplicate_groups)
        candidates = [FactorizedColumn(column.values.iloc[rows]) for column in candidates]
        targets = targets.take_rows(rows)
    leaks, rule_inputs = detect_leaks(candidates, targets)
    leaks = {sources[name]: reason for name, reason in leaks.items()}
    if leaks:
        duplicate_groups = find_duplicate_groups(
            [c for c in columns if sources[c.name] not in leaks]
        )
    rule_inputs = [
        name for name in dict.fromkeys(sources[n] for n in rule_inputs) if name not in leaks
    ]
    return ScreeningResult(identifiers | leaks, rule_inputs, duplicate_groups)


def describe_screening(
    excluded: Mapping[str, ExclusionReason], rule_inputs: list[str]
) -> list[str]:
    lists = {
        reason: format_list(columns, max_count=12)
        for reason, columns in group_by(excluded, excluded.__getitem__).items()
        if reason not in REQUESTED_BY_USER
    }
    uninformative = "; ".join(f"{lists[r]} ({r})" for r in lists if r in UNINFORMATIVE)
    leaks = "; ".join(f"{lists[r]} ({r})" for r in lists if r not in UNINFORMATIVE)
    templates = (
        (uninformative, "Left out: {}. To use them, set dataset.keep."),
        (leaks, "Left out as leaks: {}. To use them, set dataset.keep."),
        (
            format_list(rule_inputs, max_count=12),
            "Kept as inputs of rules, though each gives away a reason: {}. If one is known only "
            "after the decision, set dataset.drop.",
        ),
    )
    return [template.format(columns) for columns, template in templates if columns]


def _detect_identifier(
    column: FactorizedColumn, column_format: ColumnFormat
) -> ExclusionReason | None:
    if column_format.is_time_of_day or column_format.source_column:
        return None
    counts = column.present_counts
    if len(counts) == 0:
        return ExclusionReason.EMPTY
    # A few values in a nearly empty column are not ids.
    if counts.sum() < 20 or not column.is_discrete or column.is_text:
        return None
    if len(counts) >= 0.95 * counts.sum():
        return ExclusionReason.ROW_ID if column.is_category or _is_row_number(column) else None
    # E-mail addresses and phone numbers identify people, whatever the column's name.
    has_contacts = (
        column_format.hashes_identifiers
        and column.levels.str.startswith("#").sum() >= MIN_GROUP_COUNT
    )
    return ExclusionReason.ID if has_contacts or is_group_id(column) else None


def is_group_id(column: FactorizedColumn) -> bool:
    """Match many repeating values under a name such as "patient", but not "product id"."""
    counts = column.present_counts
    if len(counts) < MIN_GROUP_COUNT or counts.max() > len(column.codes) / 2:
        return False
    return names.is_group_name(column.name) or (
        names.has_token(column.name, names.ID_TOKENS)
        and len(counts) ** 2 >= counts.sum()
        and not names.is_category_name(column.name)
    )


def _is_row_number(column: FactorizedColumn) -> bool:
    """Match unique integers that are consecutive, are named as an id, or are monotonic."""
    numbers = column.values.dropna().to_numpy()
    if np.ptp(numbers) < 1.1 * len(numbers) or names.is_id_name(column.name):
        return True
    increasing = (np.diff(numbers) > 0).mean()
    is_sorted = max(increasing, 1 - increasing) >= 0.98 - 1 / len(numbers)
    if names.is_measurement_name(column.name) or not is_sorted:
        return False
    # The file may be sorted by a measurement. Unlike ids, its values are sparser in the tails.
    steps = np.diff(np.sort(numbers))
    tail_size = max(1, len(steps) // 20)
    tail_step = max(np.median(steps[:tail_size]), np.median(steps[-tail_size:]))
    return bool(tail_size < 10 or tail_step <= 3 * np.median(steps))
