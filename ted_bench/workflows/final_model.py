"""The last step of `fit` and `audit`: estimate a model's scores, and train it on all rows."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ted_bench.core import metrics
from ted_bench.core.errors import SweepFailed, UserError
from ted_bench.core.outcome import TrialFailure
from ted_bench.core.predictions import Predictions
from ted_bench.core.text import get_first_line
from ted_bench.core.trial import Cell, Trial, WorkerOptions, unpickle_with_seed
from ted_bench.datasets.dataset import Dataset
from ted_bench.learning.estimator import has_predict_proba
from ted_bench.learning.evaluation.trial_runner import TrialRunner
from ted_bench.learning.rules.method import Rules
from ted_bench.models import export, storage
from ted_bench.planning.dataset_loading import sample_dataset
from ted_bench.reporting.tables.spreadsheet import encode_csv
from ted_bench.workflows.recall_floor import (
    ThresholdSelection,
    compute_max_sample_size,
    select_threshold,
)
from ted_bench.workflows.spec import RecallTarget

# Without --recall, cross-validation runs on a sample, and stops once it has held out enough rows.
MAX_SAMPLE_ROWS = 20_000
MIN_HELD_OUT_ROWS = 300
THRESHOLD_INDEPENDENT_METRICS = (metrics.AUC, metrics.AVERAGE_PRECISION, metrics.LOG_LOSS)


@dataclass(frozen=True)
class HeldOutEstimate:
    scores: dict[str, float]  # by metric, of the model with its threshold
    row_count: int  # the distinct rows that were held out
    threshold_selection: ThresholdSelection | None = None


def check_recall_support(cell: Cell) -> None:
    with cell.payload.code.activate():
        estimator = unpickle_with_seed(cell.payload.estimator, 0)
    if not has_predict_proba(estimator):
        raise UserError(
            f"--recall needs probabilities, which classifier={cell.classifier} does not predict. "
            "Choose another classifier."
        )


def average_fold_metrics(fold_metrics: Sequence[Mapping[str, float]]) -> dict[str, float]:
    context = metrics.MetricSubject.CONTEXT
    names = [name for name, metric in metrics.METRICS.items() if metric.subject != context]
    return pd.DataFrame(fold_metrics, columns=names).mean().dropna().to_dict()


def has_internal_validation(cell: Cell) -> bool:
    """`method=rules` cross-validates itself, on folds that ignore groups and time."""
    is_rules = cell.treatment.ted and cell.treatment.method.name == "rules"
    return is_rules and cell.preprocessing.split.shuffles_rows


def estimate_scores(cell: Cell, dataset: Dataset) -> HeldOutEstimate:
    """Estimate the scores of a model without a threshold, at about the cost of one more fit."""
    fold_metrics, row_numbers = [], set[int]()
    for scores, fold in _run_folds(cell, sample_dataset(dataset, MAX_SAMPLE_ROWS), 0):
        fold_metrics.append(scores)
        row_numbers.update(fold.row_numbers.tolist())
        if len(row_numbers) >= MIN_HELD_OUT_ROWS:
            break
    return HeldOutEstimate(average_fold_metrics(fold_metrics), len(row_numbers))


def calibrate_threshold(
    cell: Cell, dataset: Dataset, target: RecallTarget, first_seed: int = 0
) -> HeldOutEstimate:
    """`dataset` must be that of the final model, as probabilities vary with the training size."""
    fold_metrics, folds, code = [], [], target.find_label_code(dataset.label_names)
    for scores, fold in _run_folds(cell, dataset, first_seed):
        fold_metrics.append(scores)
        folds.append(fold)
        if sum(np.sum(fold.y == code) for fold in folds) >= compute_max_sample_size(target.recall):
            break
    selection, means = select_threshold(folds, target), average_fold_metrics(fold_metrics)
    if selection.threshold:
        recalls = [label_scores.recall for label_scores in selection.scores_after.values()]
        means = {name: means[name] for name in THRESHOLD_INDEPENDENT_METRICS if name in means}
        means[metrics.ACCURACY] = selection.accuracy
        means[metrics.BALANCED_ACCURACY] = float(np.mean(recalls))
    row_numbers = np.unique(np.concatenate([fold.row_numbers for fold in folds]))
    return HeldOutEstimate(means, len(row_numbers), selection)


def _run_folds(
    cell: Cell, dataset: Dataset, first_seed: int
) -> Iterator[tuple[dict[str, float], Predictions]]:
    runner = TrialRunner(samples_predictions=False)
    fold_count = cell.preprocessing.folds or min(10, round(1 / cell.preprocessing.test_size))
    for seed in range(first_seed, first_seed + fold_count):
        outcome = runner.run(Trial(cell, seed), dataset, WorkerOptions())
        if isinstance(outcome, TrialFailure):
            raise SweepFailed(f"Cross-validation failed: {outcome.cause}")
        yield outcome.metrics, Predictions.from_bytes(outcome.predictions)


def train_final_model(
    trial: Trial, dataset: Dataset, estimate: HeldOutEstimate | None, command: str
) -> tuple[storage.LoadedModel, HeldOutEstimate | None, list[str]]:
    """Return the model as a user would load it, its recorded estimate, and its fit's warnings."""
    selection = estimate.threshold_selection if estimate else None
    with warnings.catch_warnings(record=True) as caught:
        saved = export.fit_on_all_rows(trial, dataset, selection.threshold if selection else None)
    model = storage.load_model_files(saved.to_files(command, None))
    method = model.ted_model.predictor
    if estimate is None and isinstance(method, Rules) and has_internal_validation(trial.cell):
        scores, row_count = method.held_out_estimate
        estimate = HeldOutEstimate(scores, row_count) if row_count else None
    metadata = {
        **saved.metadata,
        "recall": selection
        and {
            "label": selection.label,
            "requested": selection.requested_recall,
            "supported": selection.supported_recall,
        },
        "held_out_rows": estimate.row_count if estimate else 0,
    }
    held_out_scores = estimate.scores if estimate else None
    files = replace(saved, metadata=metadata).to_files(command, held_out_scores)
    if not model.rules.empty:
        files[storage.RULES_FILE] = encode_csv(model.rules)
    messages = list(dict.fromkeys(get_first_line(warning.message) for warning in caught))
    return replace(model, files=files), estimate, messages
