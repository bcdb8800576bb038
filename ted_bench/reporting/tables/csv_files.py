"""The DataFrames of the report's CSV files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from ted_bench.analysis import class_statistics
from ted_bench.analysis.analysis import Analysis, select_reported_datasets
from ted_bench.analysis.arm import Arm, select_unperturbed
from ted_bench.analysis.class_statistics import build_class_frame, build_label_frame
from ted_bench.analysis.curves import find_curve_sets
from ted_bench.analysis.ranks import Ranking, RankingsBySubject
from ted_bench.analysis.stats.decomposition import TERM_KEYS
from ted_bench.analysis.threshold_curves import ThresholdCurves, compute_threshold_curves
from ted_bench.analysis.variance import estimate_mean
from ted_bench.reporting.tables.curves import build_curve_frame
from ted_bench.reporting.tables.effects_frame import (
    INTERVAL_COLUMNS,
    KEY_COLUMNS,
    build_arm_columns,
    build_effects_frame,
    build_ordered_frame,
)
from ted_bench.reporting.tables.variance import build_variance_frame
from ted_bench.summaries import formatting
from ted_bench.tracking.dataframe import runs_to_dataframe

CsvName = Literal[
    "runs",
    "summary",
    "effects",
    "label_effects",
    "contrasts",
    "labels",
    "classes",
    "reasons",
    "confusions",
    "mistakes",
    "thresholds",
    "ranks",
    "curves",
    "variance",
]
MISTAKE_COLUMNS = [
    "data",
    "arm",
    "cell",
    "row",
    "label",
    "predicted_label",
    "explanation",
    "predicted_explanation",
    "times_tested",
    "times_wrong_label",
    "times_wrong_explanation",
]


def build_csv_frames(
    analysis: Analysis, rankings: RankingsBySubject
) -> Iterator[tuple[CsvName, pd.DataFrame]]:
    """Yield the frames that have rows, one at a time, which limits a large study's memory."""
    return (item for item in _build_all_frames(analysis, rankings) if not item[1].empty)


def _build_all_frames(
    analysis: Analysis, rankings: RankingsBySubject
) -> Iterator[tuple[CsvName, pd.DataFrame]]:
    arms, comparisons = analysis.study.arms, analysis.ted_comparisons.values()
    yield "runs", runs_to_dataframe(analysis.selection.runs, with_records=False)
    yield "summary", _build_summary_frame(arms)
    yield "effects", build_effects_frame(comparisons)
    yield "label_effects", build_effects_frame(comparisons, overall=False, per_label=True)
    yield "contrasts", build_effects_frame(analysis.compute_contrasts(), per_label=True)
    yield "labels", _stack_frames({arm: build_label_frame(arm).reset_index() for arm in arms})
    yield "classes", _stack_frames({arm: build_class_frame(arm) for arm in arms})
    ted_arms = [arm for arm in arms if arm.treatment.ted] or arms
    reasons = {arm: class_statistics.build_reason_frame(arm).reset_index() for arm in ted_arms}
    yield "reasons", _stack_frames(reasons)
    yield from _build_error_frames(analysis)
    thresholds = [
        _build_threshold_frame(curves)
        for dataset_id in select_reported_datasets(analysis)
        for curves in compute_threshold_curves(analysis, dataset_id)
    ]
    if thresholds:
        yield "thresholds", pd.concat(thresholds)
    yield "ranks", _build_rank_frame([item for group in rankings.values() for item in group])
    yield "curves", build_curve_frame(analysis, find_curve_sets(analysis))
    yield "variance", build_variance_frame(arms, analysis.margin)


def _stack_frames(frames: Mapping[Arm, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `frames`, and append the settings of each row's arm."""
    settings = pd.DataFrame(map(build_arm_columns, frames))
    repeated = settings.loc[settings.index.repeat([len(frame) for frame in frames.values()])]
    non_empty = [frame for frame in frames.values() if len(frame)] or list(frames.values())
    return pd.concat(non_empty, ignore_index=True).join(repeated.reset_index(drop=True))


def _build_error_frames(analysis: Analysis) -> Iterator[tuple[CsvName, pd.DataFrame]]:
    confusions, mistakes = {}, []
    for arms in analysis.arms_by_dataset.values():
        for arm in select_unperturbed(arms):
            predictions = class_statistics.load_prediction_frame(arm)
            confusions[arm] = pd.concat(
                class_statistics.count_confusions(predictions, target).assign(of=target)
                for target in ("label", "explanation")
            )
            if not arm.cell.has_independent_samples:  # Otherwise each seed has other rows.
                rows = class_statistics.find_misclassified_rows(predictions)
                mistakes.append(rows.assign(data=arm.dataset_name, arm=arm.name, cell=arm.cell.id))
    yield "confusions", _stack_frames(confusions)
    if mistakes:
        yield "mistakes", pd.concat(mistakes).reindex(columns=MISTAKE_COLUMNS)


def _build_threshold_frame(curves: ThresholdCurves) -> pd.DataFrame:
    arm = curves.comparison.arm
    keys = {"data": arm.dataset_name, "arm": arm.name, "cell": arm.cell.id, "label": curves.label}
    return pd.concat(
        pd.DataFrame({**keys, "ted": is_ted, "point": point, **rates._asdict()})
        for is_ted, point, rates in [
            (False, "curve", curves.baseline_curve),
            (True, "curve", curves.ted_curve),
            (False, "own threshold", curves.baseline_point),
            (True, "own threshold", curves.ted_point),
            (False, "moved threshold", curves.matched_point),
        ]
        if rates
    )


def _build_rank_frame(rankings: Sequence[Ranking]) -> pd.DataFrame:
    rows = [
        (
            ranking.subject.name.lower(),
            formatting.format_model_name(ranking.example_arm) if ranking.example_arm else "all",
            ranking.example_arm.treatment.train_fraction if ranking.example_arm else None,
            ranking.dataset_count,
            method,
            mean_rank,
            ranking.p_value,
            ranking.critical_difference,
            method in ranking.trailing_methods,
        )
        for ranking in rankings
        for method, mean_rank in ranking.mean_ranks.items()
    ]
    return pd.DataFrame(
        rows,
        columns=[
            "of",
            "model",
            "train_fraction",
            "datasets",
            "method",
            "mean_rank",
            "p_adjusted",
            "critical_difference",
            "trails",
        ],
    )


def _build_summary_frame(arms: Iterable[Arm]) -> pd.DataFrame:
    """Return one row per arm and metric. An interval that cannot be estimated is NaN."""
    rows = []
    for arm in arms:
        arm_columns = build_arm_columns(arm)
        for metric, column in arm.scores.drop(columns=TERM_KEYS, errors="ignore").items():
            scores = column.dropna()
            rows.append(
                arm_columns
                | vars(estimate_mean(arm, metric))
                | {
                    "metric": metric,
                    "sd": scores.std() if np.isfinite(scores).all() else np.nan,
                    "min": scores.min(),
                    "max": scores.max(),
                }
            )
    return build_ordered_frame(
        rows,
        [*KEY_COLUMNS, "ted", "metric", "seeds", "mean", "sd", *INTERVAL_COLUMNS, "min", "max"],
    )
