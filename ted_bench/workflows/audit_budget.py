"""Choose the size of an audit, from the size of its table or from a time limit."""

import time
from collections import defaultdict

import joblib
import numpy as np

from ted_bench.analysis.sample_efficiency import round_to_two_digits
from ted_bench.core.pairs import encode_pairs
from ted_bench.core.trial import Trial, WorkerOptions
from ted_bench.learning.evaluation.trial_runner import TrialRunner
from ted_bench.learning.preprocessing.encoding import estimate_encoded_width
from ted_bench.learning.reasons import ClassMapping
from ted_bench.workflows.audit_planner import (
    FULL_SEED_COUNT,
    REDUCED_SEED_COUNT,
    AuditBudget,
    AuditPlanner,
    get_cells,
)
from ted_bench.workflows.spec import AuditSpec
from ted_bench.workflows.table_inspection import InspectedTable

MIN_SAMPLE_SIZE = 2_000

# The size of a study is rows x (encoded columns + OVERHEAD_COLUMN_COUNT) x YE classes.
OVERHEAD_COLUMN_COUNT = 20
MAX_SIZE_FOR_ALL_SEEDS = 4_000_000
MAX_SIZE = 62_500_000

FOLLOW_UP_COST_IN_FOLDS = 3
FINAL_FIT_COUNT_WITH_RECALL = 5  # five folds on 80% of the rows, and the model itself
REPORT_SECONDS = 4


def choose_budget(spec: AuditSpec, table: InspectedTable, start_time: float) -> AuditBudget:
    """Without `spec.minutes`, the budget depends on the table alone and not on the machine."""
    if spec.minutes is not None:
        return _choose_timed_budget(spec, table, start_time + 60 * spec.minutes)
    dataset, row_count = table.dataset, len(table.dataset.y)
    column_count = sum(estimate_encoded_width(column) for _, column in dataset.features.items())
    if dataset.e is None:
        class_count = dataset.max_leaves or 4 * len(dataset.label_names)
    else:
        class_mapping = ClassMapping.from_explanations(dataset.e, dataset.reason_sets)
        class_count = len(np.unique(encode_pairs(dataset.y, class_mapping(dataset.e))))
    row_size = (column_count + OVERHEAD_COLUMN_COUNT) * class_count
    is_small = row_count * row_size <= MAX_SIZE_FOR_ALL_SEEDS
    return AuditBudget(
        study_row_count=_choose_sample_size(spec, row_count, MAX_SIZE / row_size),
        seed_count=spec.seed_count or (FULL_SEED_COUNT if is_small else REDUCED_SEED_COUNT),
        model_row_count=row_count,
    )


def _choose_timed_budget(spec: AuditSpec, table: InspectedTable, end_time: float) -> AuditBudget:
    """Return a budget that ends by `end_time`, from the durations of one fold on samples."""
    row_count, total_seconds = len(table.dataset.y), end_time - time.monotonic()
    sample_size = min(row_count, MIN_SAMPLE_SIZE // 4)
    durations = _time_fold(spec, table, sample_size, end_time)
    # Fixed costs dominate a small sample, so time larger ones while that is cheap. The difference
    # between the last two gives the cost of a row, with a lower bound against timing noise.
    seconds_per_row = max(durations) / sample_size
    while sample_size < row_count and sum(durations) < total_seconds / 20:
        previous_size, previous_seconds = sample_size, max(durations)
        sample_size = min(row_count, 4 * sample_size)
        durations = _time_fold(spec, table, sample_size, end_time)
        slope = (max(durations) - previous_seconds) / (sample_size - previous_size)
        seconds_per_row = max(slope, 0.2 * max(durations) / sample_size)

    fixed_seconds = max(0, max(durations) - seconds_per_row * sample_size)
    fit_count = FINAL_FIT_COUNT_WITH_RECALL if spec.recall_target else 1
    max_fit_seconds = total_seconds / 3 / fit_count
    max_model_rows = round_to_two_digits((max_fit_seconds - fixed_seconds) / seconds_per_row)
    model_row_count = min(row_count, max(MIN_SAMPLE_SIZE, max_model_rows))
    fit_seconds = fixed_seconds + model_row_count * seconds_per_row
    deadline = end_time - fit_count * fit_seconds - REPORT_SECONDS

    def compute_max_rows(seed_count: int) -> float:
        worker_count = min(seed_count, table.config["workers"] or joblib.cpu_count())
        fold_count = (seed_count + FOLLOW_UP_COST_IN_FOLDS) / worker_count
        study_seconds = 0.8 * (deadline - time.monotonic())
        return sample_size * study_seconds / (fold_count * sum(durations))

    fits_all_seeds = compute_max_rows(FULL_SEED_COUNT) >= row_count
    seed_count = spec.seed_count or (FULL_SEED_COUNT if fits_all_seeds else REDUCED_SEED_COUNT)
    max_rows = compute_max_rows(seed_count)
    return AuditBudget(
        study_row_count=_choose_sample_size(spec, row_count, max_rows),
        seed_count=seed_count,
        model_row_count=model_row_count,
        # They are dropped only where even the smallest permitted sample is too slow.
        has_follow_ups=max_rows >= _choose_sample_size(spec, row_count, 0),
        deadline=deadline,
    )


def _time_fold(
    spec: AuditSpec, table: InspectedTable, row_count: int, end_time: float
) -> list[float]:
    """Return each classifier's seconds for one fold of `row_count` rows. No run is stored."""
    plan = AuditPlanner(spec, table, AuditBudget(row_count, 1, row_count)).plan_main_comparisons()
    runner, durations = TrialRunner(), defaultdict[str, float](float)
    for cell in get_cells(plan):
        trial_start = time.monotonic()
        runner.run(Trial(cell, 0), plan.datasets[cell.fingerprint], WorkerOptions())
        durations[cell.classifier] += time.monotonic() - trial_start
        # A fold this slow already implies the smallest study, which needs the remaining time.
        if 4 * sum(durations.values()) > end_time - time.monotonic():
            break
    return list(durations.values())


def _choose_sample_size(spec: AuditSpec, row_count: int, max_rows: float) -> int:
    if "dataset.sample" in spec.settings or row_count <= max_rows:
        return row_count
    return min(row_count, max(MIN_SAMPLE_SIZE, round_to_two_digits(max_rows)))
