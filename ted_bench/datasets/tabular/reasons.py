"""Encode reason columns (flags, lists or single reasons) as one set of reasons per row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ted_bench.core.errors import UserError
from ted_bench.core.pairs import UNKNOWN, PairCodec
from ted_bench.core.text import format_count
from ted_bench.datasets.io import cells
from ted_bench.datasets.io.columns import casefold_name
from ted_bench.datasets.tabular.reason_cells import (
    PADDING,
    ParsedColumns,
    ReasonColumn,
    ReasonSet,
    parse_cells,
)
from ted_bench.datasets.tabular.rows import (
    MAX_CLASSES,
    build_class_names,
    check_cardinality,
    find_class_values,
    get_sort_key,
    strip_zero_fraction,
)

NO_REASON = "no reason given"
MIN_ANNOTATED_RATE = 0.75  # A label with a reason on fewer of its rows is partly annotated.
MIN_RELATIVE_REASON_RATE = 0.05  # Relative to the label that has reasons most often.
# Values that mean "no reason" only if they cover over 90% of some label's rows.
NORMAL_OUTCOME = re.compile(
    r"ok|okay|fine|normal|benign|healthy|pass(ed)?|approved|accepted|active|still \w+"
    r"|n/a\b.*|false|no"
    r"|no[ _-]?(failure|fault|error|defect|issue|problem|finding|attack|churn|reason)s?"
)


@dataclass(frozen=True)
class Explanations:
    """Encoded explanations. The defaults describe a table with no reason columns."""

    codes: np.ndarray | None = None  # Each row's index into `names`, or UNKNOWN.
    names: tuple[str, ...] = ()
    reason_sets: tuple[ReasonSet, ...] = ()
    # The original value of each name. Empty unless each cell is exactly one explanation.
    values: dict[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()
    column_codes: Sequence[np.ndarray] = ()  # The codes of each raw column, if there are several.


def encode_explanations(
    table: pd.DataFrame,
    y: np.ndarray,
    letter_case: str | None = "keep",
    *,
    separator: str | None = None,
    empty_is_unknown: bool | None = False,
    from_text: bool = False,
) -> Explanations:
    """Encode the reason columns in `table`. `separator` splits one cell into several reasons.

    `empty_is_unknown` sets whether a row without a reason is not annotated; None infers it.
    """
    columns = [ReasonColumn(column) for _, column in table.items()]
    first = columns[0]
    has_lists = any(cells.ITEM_SEPARATOR in text for text in first.texts)
    is_single = len(columns) == 1 and separator is None and not has_lists
    notes: list[str] = []
    if is_single:
        parsed: ParsedColumns = {first: [(text,) if text else () for text in first.texts]}
    else:
        parsed, notes = parse_cells(columns, separator, y)
    sets, set_indices = _combine_columns(parsed, _build_reason_names(parsed, letter_case))
    is_empty = np.array([not reasons for reasons in sets])[set_indices]
    is_unknown = first.match_rows("") if is_single else is_empty
    if empty_is_unknown is None:
        is_unknown = _infer_unannotated_rows(y, is_unknown, first if is_single else None)
    else:
        # A label that is never explained needs no reason, even in a partly annotated file.
        is_unknown = is_unknown & np.isin(y, y[~is_empty]) & empty_is_unknown
    names_by_set = _build_set_names({sets[index] for index in np.unique(set_indices[~is_unknown])})
    codes_by_set = {reasons: code for code, reasons in enumerate(names_by_set)}
    e = np.array([codes_by_set.get(reasons, UNKNOWN) for reasons in sets], np.int64)[set_indices]
    e[is_unknown] = UNKNOWN
    _check_class_count(y, e, list(names_by_set))
    names = tuple(names_by_set.values())
    if is_single:
        notes += _suggest_separator(set(names))
    if is_unknown.any():
        notes.append(
            f"Not annotated: {format_count(int(is_unknown.sum()), 'row')} whose label has a reason "
            "in other rows. If they have no reason, set dataset.empty_explanation=no_reason."
        )
    return Explanations(
        codes=e,
        names=names,
        reason_sets=build_singleton_sets(names, y, e) if is_single else tuple(names_by_set),
        values=find_class_values(table.iloc[:, 0], e, names, from_text=from_text)
        if is_single
        else {},
        notes=notes,
        column_codes=[column.codes for column in columns if len(columns) > 1],
    )


def _infer_unannotated_rows(
    y: np.ndarray, is_empty: np.ndarray, single_column: ReasonColumn | None
) -> np.ndarray:
    """Mark the rows without a reason whose label takes reasons, unless such rows are few.

    A label takes no reasons if it has them far less often than another, as with a few grants.
    """
    rates = np.bincount(y, ~is_empty) / np.bincount(y)
    if single_column is not None:
        if rates.max() < min(2 * rates.min(), MIN_ANNOTATED_RATE):
            return is_empty  # A sample of the rows was annotated, whatever their label.
        is_empty = np.array(list(map(_may_mean_no_reason, single_column.texts)))[
            single_column.codes
        ]
        rates = np.bincount(y, ~is_empty) / np.bincount(y)
    takes_reasons = (rates > 2 * rates.min()) & (rates >= MIN_RELATIVE_REASON_RATE * rates.max())
    return is_empty & (takes_reasons & (rates < MIN_ANNOTATED_RATE))[y]


def _may_mean_no_reason(text: str) -> bool:
    key = casefold_name(text).rstrip(".")
    return bool(PADDING.fullmatch(key) or NORMAL_OUTCOME.fullmatch(key))


def build_singleton_sets(
    names: Sequence[str], y: np.ndarray, e: np.ndarray
) -> tuple[ReasonSet, ...]:
    """Return each name as a set of one reason, or as the empty set if it means "no reason"."""
    has_reason = (e != UNKNOWN) & (np.array(names) != NO_REASON)[e]
    label_counts = np.bincount(y[has_reason])
    is_flag = all(casefold_name(name) in cells.FLAG_VALUES for name in names)

    def is_no_reason(code: int, name: str) -> bool:
        if not (_may_mean_no_reason(name) or (is_flag and name == "0")):
            return False
        counts = np.bincount(y[has_reason & (e == code)], minlength=len(label_counts))
        return name == NO_REASON or bool((counts > 0.9 * label_counts).any())

    return tuple(() if is_no_reason(code, name) else (name,) for code, name in enumerate(names))


def _build_reason_names(parsed: ParsedColumns, letter_case: str | None) -> dict[str, str]:
    """Map the text of each single reason to its canonical name."""
    column_names = ", ".join(column.name for column in parsed)
    counts: Counter[str] = Counter()
    for column, sets in parsed.items():
        for reasons, row_count in zip(sets, np.bincount(column.codes).tolist(), strict=True):
            for reason in reasons:
                counts[reason] += row_count
    if not counts:
        raise UserError(f"No row has an explanation in {column_names!r}. Select another column.")
    check_cardinality(
        column_names,
        len(counts),
        counts.total(),
        hint="It looks like free text: map it to reason codes first. If a cell lists several "
        "reasons, set their separator, such as dataset.reason_separator=\"';'\".",
    )
    texts = [strip_zero_fraction(reason) for reason in counts]
    if any(re.fullmatch(r"\d+[.,]\d+", text) for text in texts):
        texts = list(counts)  # Among codes such as 250.1, the codes 250 and 250.0 may differ.
    names = build_class_names(texts, list(counts.values()), column_names, letter_case)
    return dict(zip(counts, names, strict=True))


def _combine_columns(
    parsed: ParsedColumns, reason_names: dict[str, str]
) -> tuple[list[ReasonSet], np.ndarray]:
    """Return the reasons of each distinct combination of cells, and each row's index into them."""
    combinations = np.zeros(1, dtype=np.int64)
    for column in parsed:
        combinations = pd.factorize(combinations * len(column.texts) + column.codes)[0]
    unions = [
        {reason_names[text] for column, sets in parsed.items() for text in sets[column.codes[row]]}
        for row in pd.Series(combinations).drop_duplicates().index
    ]
    sort_keys = {name: get_sort_key(name) for name in reason_names.values()}
    return [tuple(sorted(u - {NO_REASON}, key=sort_keys.__getitem__)) for u in unions], combinations


def _build_set_names(sets: set[ReasonSet]) -> dict[ReasonSet, str]:
    """Return a unique name for each set, sorted by name."""
    names = {reasons: " and ".join(reasons) or NO_REASON for reasons in sets}
    # The reason "fees and charges" would collide with the set of "fees" and "charges".
    counts = Counter(names.values())
    names |= {reasons: " + ".join(reasons) for reasons, name in names.items() if counts[name] > 1}
    return dict(sorted(names.items(), key=lambda item: get_sort_key(item[1])))


def _check_class_count(y: np.ndarray, e: np.ndarray, sets: list[ReasonSet]) -> None:
    """Limit the pairs of a label and a single reason. Each split folds rare combinations."""
    codec = PairCodec(len(sets))
    pairs = zip(*codec.decode(pd.unique(codec.encode(y, e)[e != UNKNOWN])), strict=True)
    count = len({(label, reason) for label, code in pairs for reason in sets[code] or (NO_REASON,)})
    if count > MAX_CLASSES:
        raise UserError(
            f"Labels and explanations form {count:,} classes; the limit is "
            f"{MAX_CLASSES:,}. Use coarser reason codes."
        )


def _suggest_separator(names: set[str]) -> list[str]:
    for separator in ";|,+/":
        lists = [name.split(separator) for name in names if separator in name]
        if sum(names.issuperset(map(str.strip, items)) for items in lists) > len(lists) / 2:
            setting = f"dataset.reason_separator=\"'{separator}'\""
            return [f"Some reasons look like lists. To read them as sets, add {setting}."]
    return []
