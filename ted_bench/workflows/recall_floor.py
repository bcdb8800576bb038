"""Choose the threshold that makes `--recall` a lower bound on the recall of new rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ted_bench.core.errors import UserError
from ted_bench.core.predictions import Predictions
from ted_bench.core.text import format_count
from ted_bench.models.table_model import Threshold
from ted_bench.summaries.formatting import format_label, format_percent
from ted_bench.summaries.recommendation import LabelScores
from ted_bench.workflows.spec import RecallTarget

# The floor must hold in 90% of fits. The final model differs from those of the folds by an amount
# that more rows do not reduce, so the confidence is higher and the sample size has a cap.
# benchmarks/recall_floor.py measures the result.
CONFIDENCE = 0.975
MAX_EXPECTED_MISSES = 100  # the cap: the sample size times (1 - the requested recall)
PARTITION_COUNT = 10  # of the held-out rows, to score a threshold on rows that did not select it


@dataclass(frozen=True)
class ThresholdSelection:
    label: str
    requested_recall: float
    supported_recall: float  # the lower confidence bound of the recall on new rows
    sample_size: int  # the effective number of independent held-out rows with `label`
    threshold: Threshold | None  # None if the model predicts the most probable label
    scores_before: LabelScores  # of `label`, without the threshold
    scores_after: dict[str, LabelScores]  # of every label, with the threshold
    accuracy: float  # with the threshold
    predicted_fraction: float  # of the rows that get `label`, with the threshold

    def describe(self) -> str:
        label, before = format_label(self.label), self.scores_before
        recall, after = format_percent(before.recall, 0), self.scores_after[self.label]
        if self.threshold is None:
            return f"It has no threshold, and finds {recall}% of {label}. {self._describe_floor()}"
        origin = "" if before.precision is None else f" from {format_percent(before.precision, 0)}%"
        return (
            f"It says {label} from a probability of {self.threshold.probability:.3g}, which "
            f"{format_percent(self.predicted_fraction, 0)}% of the rows reach. That takes "
            f"its recall from {recall}% to {format_percent(after.recall, 0)}%, and its "
            f"precision{origin} to {format_percent(after.precision, 0)}%. {self._describe_floor()}"
        )

    def _describe_floor(self) -> str:
        requested = f"{100 * self.requested_recall:g}%"
        if self.supported_recall >= self.requested_recall:
            return f"On new rows, expect a recall of at least {requested}."
        supported = f"{np.floor(1000 * self.supported_recall) / 10:g}%"
        if compute_recall_bound(1, self.sample_size) >= self.requested_recall:
            cause = (
                "a higher one would give that label to every row. Try a classifier with finer "
                "probabilities, such as logistic"
            )
        else:
            cause = f"the label has {format_count(self.sample_size, 'independent held-out row')}"
            if self.requested_recall < 1:
                required_size = np.ceil(np.log(1 - CONFIDENCE) / np.log(self.requested_recall))
                cause += f", and needs {required_size:,.0f}"
        return f"Only a recall of {supported} can be supported, not {requested}: {cause}."


def compute_max_sample_size(recall: float) -> float:
    return MAX_EXPECTED_MISSES / (1 - recall) if recall < 1 else np.inf


def compute_recall_bound(observed_recall: float, sample_size: int) -> float:
    """Return the one-sided Clopper-Pearson lower bound at CONFIDENCE."""
    hit_count = observed_recall * sample_size
    if hit_count == 0:
        return 0.0
    return float(stats.beta.ppf(1 - CONFIDENCE, hit_count, sample_size - hit_count + 1))


@dataclass(frozen=True)
class _HeldOutRows:
    y: np.ndarray
    predicted_y: np.ndarray  # without a threshold
    scores: np.ndarray  # probabilities, shaped (rows, labels)
    row_numbers: np.ndarray
    group_ids: np.ndarray

    def select(self, mask: np.ndarray) -> "_HeldOutRows":
        return _HeldOutRows(*(array[mask] for array in vars(self).values()))

    def predict(self, threshold: Threshold | None) -> np.ndarray:
        return threshold.apply(self.scores) if threshold else self.predicted_y


def select_threshold(folds: Sequence[Predictions], target: RecallTarget) -> ThresholdSelection:
    """Select on the pooled `folds`. Each row is scored with a threshold that other rows select."""
    label_names = folds[0].label_names
    code = target.find_label_code(label_names)
    label = label_names[code]
    rows = _HeldOutRows(
        *(
            np.concatenate([getattr(fold, name) for fold in folds])
            for name in _HeldOutRows.__annotations__
        )
    )
    positives = rows.select(rows.y == code)
    if len(positives.y) == 0:
        raise UserError(f"No held-out row has the --recall label {label!r}. Add rows with it.")
    threshold, predicted_y = _find_threshold(rows, code, target.recall), rows.predicted_y.copy()
    if threshold:
        partitions = rows.group_ids % PARTITION_COUNT
        for partition in np.unique(partitions):
            mask = partitions == partition
            other_threshold = _find_threshold(rows.select(~mask), code, target.recall)
            predicted_y[mask] = rows.select(mask).predict(other_threshold)
    sample_size = _estimate_sample_size(positives, code, target.recall)
    observed_recall = float(np.mean(positives.predict(threshold) == code))
    return ThresholdSelection(
        label=label,
        requested_recall=target.recall,
        supported_recall=compute_recall_bound(observed_recall, sample_size),
        sample_size=sample_size,
        threshold=threshold,
        scores_before=_compute_label_scores(label_names, rows.y, rows.predicted_y)[label],
        scores_after=_compute_label_scores(label_names, rows.y, predicted_y),
        accuracy=float(np.mean(predicted_y == rows.y)),
        predicted_fraction=float(np.mean(predicted_y == code)),
    )


def _find_threshold(rows: _HeldOutRows, code: int, recall: float) -> Threshold | None:
    """Return the highest threshold whose recall bound reaches `recall`, or else the best bound.

    Return None if the most probable label does as well: a threshold never lowers the recall.
    """
    positives = rows.select(rows.y == code)
    if len(positives.y) == 0:
        return None
    sample_size, scores = _estimate_sample_size(positives, code, recall), positives.scores[:, code]
    required_recall = (stats.binom.ppf(CONFIDENCE, sample_size, recall) + 1) / sample_size
    # A threshold at the minimum over all rows would predict the label for every row.
    candidates = np.sort(scores[scores > rows.scores[:, code].min()])[::-1]
    hit_count = min(int(np.ceil(required_recall * len(scores) - 1e-9)), len(candidates))
    if hit_count <= np.sum(positives.predicted_y == code):
        return None
    # Stored probabilities are rounded and the model's are not, so step just below the cutoff.
    return Threshold(code, float(np.nextafter(candidates[hit_count - 1], 0, dtype=scores.dtype)))


def _estimate_sample_size(positives: _HeldOutRows, code: int, recall: float) -> int:
    """Divide the row count by the design effect of groups and of rows that several folds test."""
    ranks = pd.Series(positives.scores[:, code]).rank()
    deviations = ranks - ranks.mean()
    group_sums = deviations.groupby(positives.group_ids).sum()
    size = len(group_sums)
    if group_sums.any():
        size = len(ranks) * (deviations**2).sum() / (group_sums**2).sum()
    return round(min(size, len(np.unique(positives.row_numbers)), compute_max_sample_size(recall)))


def _compute_label_scores(
    label_names: Sequence[str], y: np.ndarray, predicted_y: np.ndarray
) -> dict[str, LabelScores]:
    support, predicted, correct = (
        np.bincount(codes, minlength=len(label_names))
        for codes in (y, predicted_y, y[y == predicted_y])
    )
    return {
        label: LabelScores(
            correct[code] / support[code],
            correct[code] / predicted[code] if predicted[code] else None,
        )
        for code, label in enumerate(label_names)
        if support[code]
    }
