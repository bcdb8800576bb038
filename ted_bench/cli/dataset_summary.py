"""The full description of a table that `audit dry_run=true` prints."""

from collections import Counter

import numpy as np
import pandas as pd

from ted_bench.analysis.class_statistics import RARE_CLASS_ROW_LIMIT
from ted_bench.cli.terminal import print_paragraph
from ted_bench.core.histogram import compute_imbalance_ratio
from ted_bench.core.pairs import UNKNOWN
from ted_bench.core.text import describe_duplicates, format_count, format_list
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.io.column_format import ColumnKind
from ted_bench.datasets.io.columns import normalize_name
from ted_bench.reporting.tables.table import TextTable
from ted_bench.summaries.formatting import format_amount, format_percent

MAX_LISTED_LABELS = 30


def print_dataset_details(dataset: Dataset, name: str) -> None:
    features = dataset.features
    print_paragraph(f"Read {format_count(len(features), 'row')} from {normalize_name(name)}.")
    for note in (*describe_duplicates(dataset.duplicate_count), *dataset.notes):
        print_paragraph(note)
    print(f"\n{format_count(features.shape[1], 'feature')}")
    for kind in ColumnKind:
        descriptions = [
            _describe_feature(features[column])
            for column, column_format in dataset.formats.items()
            if column_format.kind is kind
        ]
        if descriptions:
            print_paragraph(format_list(descriptions, max_count=24), f"  {kind}: ")
    print(f"\n{_build_label_table(dataset).to_text()}\n")
    print_paragraph(_describe_explanations(dataset))


def _describe_feature(column: pd.Series) -> str:
    if column.dtype == "category":
        return f"{column.name} ({format_count(column.nunique(), 'value')})"
    missing_count = column.isna().sum()
    return f"{column.name} ({missing_count:,} missing)" if missing_count else str(column.name)


def _describe_explanations(dataset: Dataset) -> str:
    if dataset.e is None:
        return (
            f"Explanations are derived in each split, from up to {dataset.max_leaves} tree leaves."
        )
    label_sizes = np.bincount(dataset.y)
    _, class_sizes = np.unique(dataset.pair_codes[dataset.e != UNKNOWN], return_counts=True)
    classes = (
        f"Explanations turn {len(label_sizes)} labels into {len(class_sizes):,} YE classes, "
        f"{(class_sizes < RARE_CLASS_ROW_LIMIT).sum():,} of them with under "
        f"{RARE_CLASS_ROW_LIMIT} rows. The ratio of largest to smallest goes from "
        f"{format_amount(compute_imbalance_ratio(label_sizes))} to "
        f"{format_amount(compute_imbalance_ratio(class_sizes))}."
    )
    reason_sets = [reasons for reasons in dataset.reason_sets if reasons]
    max_set_size = max(map(len, reason_sets), default=0)
    if max_set_size < 2:
        return classes
    return (
        f"{len(set().union(*reason_sets)):,} reasons come in "
        f"{format_count(len(reason_sets), 'set')} of up to {max_set_size}. {classes}"
    )


def _build_label_table(dataset: Dataset) -> TextTable:
    label_sizes, rows = np.bincount(dataset.y), []
    for label in np.sort(np.argsort(-label_sizes, kind="stable")[:MAX_LISTED_LABELS]):
        row = {
            "label": dataset.label_names[label],
            "rows": f"{label_sizes[label]:,}",
            "%": format_percent(label_sizes[label] / label_sizes.sum(), 1),
        }
        if dataset.e is not None:
            counts = np.bincount(dataset.e[(dataset.y == label) & (dataset.e != UNKNOWN)])
            row["explanations"] = f"{np.count_nonzero(counts):,}"
            row["commonest"] = _format_common_reasons(dataset, counts)
        rows.append(row)
    note = f"The {MAX_LISTED_LABELS} commonest." if len(label_sizes) > MAX_LISTED_LABELS else ""
    return TextTable.from_rows(format_count(len(label_sizes), "label"), rows, note)


def _format_common_reasons(dataset: Dataset, explanation_counts: np.ndarray) -> str:
    reason_counts: Counter[str] = Counter()
    for code in np.flatnonzero(explanation_counts):
        for reason in dataset.reason_sets[code] or (dataset.explanation_names[code],):
            reason_counts[reason] += explanation_counts[code]
    return "; ".join(f"{reason[:30]} ({count:,})" for reason, count in reason_counts.most_common(3))
