"""The page's tables of classes: confusions and single reasons."""

import pandas as pd

from ted_bench.analysis.arm import Arm
from ted_bench.analysis.class_statistics import (
    build_class_frame,
    build_reason_frame,
    count_confusions,
)
from ted_bench.core.text import format_count
from ted_bench.reporting.tables.table import TextTable
from ted_bench.summaries.formatting import format_amount, format_arm_name, format_percent

MAX_ROWS = 25


def _format_source(title: str, arm: Arm) -> str:
    seeds = arm.poolable_seeds
    scope = format_count(len(seeds), "seed") if len(seeds) > 1 else f"seed {seeds[0]}"
    return f"{title}, {format_arm_name(arm, with_method=True)}, {scope}"


def _describe_truncation(row_count: int, selection: str) -> str:
    return f"The {MAX_ROWS} {selection}, of {row_count:,}." if row_count > MAX_ROWS else ""


def build_confusion_table(
    title: str, arm: Arm, predictions: pd.DataFrame, target: str
) -> TextTable:
    """List the misclassified values of `target` by error count, with their wrong predictions."""
    confusions = count_confusions(predictions, target)
    errors = confusions[confusions["true"] != confusions["predicted"]]
    test_counts = confusions.groupby("true")["rows"].sum()
    error_counts = errors.groupby("true")["rows"].sum().sort_values(ascending=False, kind="stable")
    rows = (
        {
            f"true {target}": name,
            "wrong, %": format_percent(error_count / test_counts[name], 1),
            "predicted instead": "; ".join(
                f"{error.predicted} ({error.share:.1%})"
                for error in errors[errors["true"] == name][:2].itertuples()
            ),
            "times tested": f"{test_counts[name]:,}",
        }
        for name, error_count in error_counts.head(MAX_ROWS).items()
    )
    return TextTable.from_rows(
        f"{_format_source(title, arm)}: the {target}s that it gets wrong",
        rows,
        note=f"Most errors first. {_describe_truncation(len(error_counts), 'with most errors')}",
    )


def build_class_error_table(title: str, arm: Arm) -> TextTable:
    """List the misclassified explanations of runs that store counts but no predictions."""
    classes = build_class_frame(arm).eval("errors = test - correct").query("errors > 0")
    rows = (
        {
            "true explanation": row.explanation,
            "label": row.label,
            "wrong, %": format_percent(1 - row.recall, 1),
            "test rows per seed": format_amount(row.test),
        }
        for row in classes.nlargest(MAX_ROWS, "errors").itertuples()
    )
    return TextTable.from_rows(
        f"{_format_source(title, arm)}: the explanations that it gets wrong",
        rows,
        "These runs stored no predictions, so the explanations predicted instead are unknown. "
        + _describe_truncation(len(classes), "with most errors"),
    )


def build_reason_table(title: str, arm: Arm) -> TextTable:
    reasons = build_reason_frame(arm)
    rows = (
        {
            "reason": reason,
            "test rows per seed": format_amount(test_count),
            "recall": format_percent(recall, 1),
            "precision": format_percent(precision, 1),
        }
        for reason, test_count, recall, precision in reasons.head(MAX_ROWS).itertuples()
    )
    return TextTable.from_rows(
        f"{_format_source(title, arm)}: each single reason",
        rows,
        "Percent. A row may have several reasons. "
        + _describe_truncation(len(reasons), "commonest"),
    )
