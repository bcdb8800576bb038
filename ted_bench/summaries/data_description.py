"""Titles of datasets, and sentences on their rows, features, labels and splits."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ted_bench.analysis.analysis import Analysis, select_reported_datasets
from ted_bench.analysis.arm import Arm, select_most_replicated, select_unperturbed
from ted_bench.analysis.curves import find_redundant_datasets
from ted_bench.core.grouping import group_by
from ted_bench.core.settings import ExplanationOrigin, SplitKind
from ted_bench.core.text import (
    describe_dropped_rows,
    describe_duplicates,
    format_count,
    format_list,
)

SPLIT_DESCRIPTIONS = {
    SplitKind.RANDOM: "Rows are split at random",
    SplitKind.STRATIFIED: "Rows are split at random, each label in proportion",
    SplitKind.GROUP: "Each group of rows is kept whole, in training or in the test",
    SplitKind.ORDER: "The test rows are a block of adjacent rows",
    SplitKind.FORWARD: "Training uses only rows from before the test rows",
}
ORIGIN_CAVEATS = {
    ExplanationOrigin.GIVEN: "",
    ExplanationOrigin.LEAKED: "These results carry the paper's leak: the tree that makes the "
    "explanations was fitted on the test rows too. iris_train_only is free of it.",
    ExplanationOrigin.DERIVED: "The explanations are derived: leaves of a tree fitted on each "
    "split's training rows, not reasons that anyone gave.",
}


def build_dataset_titles(analysis: Analysis) -> dict[str, str]:
    """Return the title of each reported dataset by id: its table's name, if that is unique.

    Of the datasets that a swept setting generates, one is reported beside the curves.
    """
    arms = [analysis.arms_by_dataset[key][0] for key in select_reported_datasets(analysis)]
    counts = Counter(arm.cell.table_name for arm in arms)
    redundant_ids = find_redundant_datasets(analysis)
    return {
        arm.dataset_id: arm.dataset_name if counts[arm.cell.table_name] > 1 else arm.cell.table_name
        for arm in arms
        if arm.dataset_id not in redundant_ids
    }


def format_dataset_size(arms: Sequence[Arm]) -> str:
    arm = select_most_replicated(select_unperturbed(arms))[0]
    profile = arm.cell.profile
    counts = {"row": profile.row_count, "feature": profile.feature_count} if profile else {}
    counts |= {"label": len(arm.labels), "split": len(arm.runs)}
    text = ", ".join(format_count(count, noun) for noun, count in counts.items())
    if profile and profile.excluded_columns:
        text += f"; left out: {format_list(profile.excluded_columns, 3)}"
    return text


def describe_dataset(arms: Sequence[Arm]) -> Iterator[str]:
    arm = select_most_replicated(select_unperturbed(arms))[0]
    profile, diagnostics = arm.cell.profile, arm.cell.diagnostics
    if profile:
        unnamed_count = profile.feature_count - len(profile.feature_names)
        yield (
            f"{format_count(profile.row_count, 'row')}, and "
            f"{format_count(profile.feature_count, 'feature')} to learn from: "
            f"{', '.join(profile.feature_names)}"
            f"{f' and {unnamed_count:,} more' if unnamed_count else ''}."
        )
        by_reason = group_by(profile.excluded_columns, profile.excluded_columns.__getitem__)
        exclusions = [f"{', '.join(columns)} ({reason})" for reason, columns in by_reason.items()]
        yield f"Left out: {'; '.join(exclusions) or 'no column'}."
    else:
        yield "These runs hold no list of the features, or of the columns that were left out."
    if "dataset.sample" in arm.cell.params:
        yield "These rows are a random sample of the table."
    yield " ".join(describe_dropped_rows(diagnostics.dropped_rows))
    yield from describe_duplicates(diagnostics.duplicate_count)
    yield _describe_labels(arm)
    for group in group_by(select_unperturbed(arms), lambda arm: arm.cell.split_settings).values():
        yield _describe_split(select_most_replicated(group)[0])
    yield _describe_untested_labels(max(arms, key=lambda arm: len(arm.histograms)))


def _describe_labels(arm: Arm) -> str:
    counts = np.sum(
        [
            histogram.get_label_counts("train") + histogram.get_label_counts("test")
            for histogram in arm.histograms.values()
        ],
        axis=0,
    )
    order = np.argsort(-counts, kind="stable")
    shares = [f"{arm.labels[index]} ({counts[index] / counts.sum():.1%})" for index in order]
    return f"Labels: {format_list(shares, max_count=8)}."


def _describe_split(arm: Arm) -> str:
    params, split = arm.cell.params, arm.cell.split
    keys = () if split.shuffles_rows else ("dataset.group", "dataset.order")
    details = [f"by {params[key]}" for key in keys if key in params]
    if group_count := next(iter(arm.histograms.values())).design.group_count:
        details.append(format_count(group_count, "group"))
    if "dataset.folds" in params:
        details.append(f"{params['dataset.folds']} folds")
    suffix = f" ({', '.join(details)})" if details else ""
    if arm.cell.has_independent_samples:
        suffix += ", from a fresh sample for each seed"
    return (
        f"{SPLIT_DESCRIPTIONS[split]}{suffix}: {format_count(len(arm.histograms), 'split')}, "
        f"with on average {arm.count_rows('train'):,.0f} rows to train on and "
        f"{arm.count_rows('test'):,.0f} to test."
    )


def _describe_untested_labels(arm: Arm) -> str:
    is_absent = np.array([split.get_label_counts("test") == 0 for split in arm.histograms.values()])
    if not is_absent.any():
        return ""
    labels = format_list(np.array(arm.labels)[is_absent.any(axis=0)], 3)
    return (
        f"{is_absent.any(axis=1).sum()} of {format_count(len(is_absent), 'split')} have no test "
        f"row for some label ({labels}). Their balanced accuracy covers only the other labels, "
        "and so is likely too high; the recall of each label is not affected."
    )


def describe_unpaired_seeds(analysis: Analysis) -> list[str]:
    return [
        f"{arm.dataset_name}, {arm.name}: "
        f"no {'run without TED' if arm.treatment.ted else 'TED run'} "
        f"for {format_count(len(seeds), 'seed')} ({format_list(seeds, 5)})."
        for arm, seeds in analysis.study.find_unpaired_seeds().items()
    ]


def describe_excluded_runs(analysis: Analysis) -> str:
    counts = [
        f"{count:,} {reason}" for reason, count in analysis.selection.exclusion_counts.items()
    ]
    return f"Left out: {format_list(counts)}." if counts else ""
