"""The tables of class balance: the YE histogram, and the bias of a classifier that guesses."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ted_bench.analysis.arm import Arm
from ted_bench.analysis.class_statistics import (
    build_class_frame,
    build_label_frame,
    is_stratified_dummy,
)
from ted_bench.core.metrics import ACCURACY, CHANCE_ACCURACY
from ted_bench.core.text import format_count
from ted_bench.reporting.tables.results import build_name_cells
from ted_bench.reporting.tables.table import TextTable
from ted_bench.summaries.formatting import format_amount, format_percent

BAR_CHARACTERS = "\u2581\u2582\u2583\u2584\u2585\u2586\u2587\u2588"
MAX_BARS, MAX_LISTED_COUNTS, MAX_LABELS = 36, 6, 10
SHARE_COLUMNS = {"rows": "row_share", "weight": "weight_share", "predictions": "prediction_share"}


def _select_frequent_labels(arm: Arm) -> tuple[list[str], str]:
    """Return at most MAX_LABELS labels in their stored order, and a note if there are more."""
    frequent = build_label_frame(arm)["row_share"].nlargest(MAX_LABELS).index
    note = f"The {MAX_LABELS} most frequent of {len(arm.labels):,} labels."
    return sorted(frequent, key=arm.labels.index), note if len(arm.labels) > MAX_LABELS else ""


def _format_bars(counts: pd.Series, max_count: float) -> str:
    """Draw a bar for each of `counts`, or for MAX_BARS evenly spaced ones, on a log scale."""
    indices = np.linspace(0, len(counts) - 1, min(len(counts), MAX_BARS)).round().astype(int)
    heights = np.log(counts.iloc[indices].clip(lower=1)) / np.log(max(max_count, 2))
    return "".join(BAR_CHARACTERS[round(height * (len(BAR_CHARACTERS) - 1))] for height in heights)


def _format_counts(counts: pd.Series) -> str:
    texts = list(map(format_amount, counts))
    if len(texts) > MAX_LISTED_COUNTS:
        texts[MAX_LISTED_COUNTS - 2 : -1] = ["..."]
    return " ".join(texts)


def build_histogram_table(title: str, arm: Arm) -> TextTable:
    """Tabulate the training rows of the YE classes, with one row per label."""
    classes, (labels, note) = (
        build_class_frame(arm).query("train > 0"),
        _select_frequent_labels(arm),
    )
    rows = (
        {
            "label": label,
            "rows": format_amount(counts.sum()),
            "classes": len(counts),
            "histogram (log scale)": _format_bars(counts, classes["train"].max()),
            "rows per class": _format_counts(counts),
        }
        for label, counts in classes.groupby("label", sort=False)["train"]
        if label in labels
    )
    return TextTable.from_rows(
        f"{title}: explanations turn {format_count(len(arm.labels), 'label')} into "
        f"{format_count(len(classes), 'YE class')} in training",
        rows,
        note,
    )


def build_dummy_table(title: str, arms: Sequence[Arm]) -> TextTable:
    """Tabulate each label's shares under the stratified dummy, with its expected accuracy."""
    dummies = list(filter(is_stratified_dummy, arms))
    labels, note = _select_frequent_labels(arms[0])
    rows = []
    for arm in dummies:
        shares = build_label_frame(arm).reindex(labels)
        rows.append(
            {
                **build_name_cells(arm, dummies),
                "classifier": arm.model if arm.model != arm.cell.classifier else "",
                "TED": "yes" if arm.treatment.ted else "no",
                **{
                    f"share of {name}": " / ".join(format_percent(x, 1) for x in shares[column])
                    for name, column in SHARE_COLUMNS.items()
                },
                "chance accuracy": format_percent(arm.compute_mean(CHANCE_ACCURACY), 1),
                "measured accuracy": format_percent(arm.compute_mean(ACCURACY), 1),
            }
        )
    return TextTable.from_rows(
        f"{title}: the dummy's bias in percent, for {' / '.join(labels)}", rows, note
    )
