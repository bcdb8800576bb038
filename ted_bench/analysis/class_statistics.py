"""The class balance and the prediction errors of an arm, by label, YE class, reason and row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ted_bench.analysis.arm import Arm, select_most_replicated, select_unperturbed
from ted_bench.core import metrics
from ted_bench.core.histogram import (
    CLASS_COUNTS,
    REASON_COUNTS,
    compute_imbalance_ratio,
    compute_share,
)
from ted_bench.core.predictions import NOT_ANNOTATED

CONFUSION_COLUMNS = ["true", "predicted", "rows", "share"]
RARE_CLASS_ROW_LIMIT = 10  # A class with fewer training rows is rare.


def build_balance_frame(arm: Arm) -> pd.DataFrame:
    rows = []
    for histogram in arm.histograms.values():
        train, test = histogram.get_class_counts("train"), histogram.get_class_counts("test")
        rows.append(
            {
                "class_count": np.count_nonzero(train),
                "rare_class_count": np.count_nonzero(train[train < RARE_CLASS_ROW_LIMIT]),
                "y_imbalance": compute_imbalance_ratio(histogram.get_label_counts("train")),
                "ye_imbalance": compute_imbalance_ratio(train),
                "unseen_share": test[train == 0].sum() / test.sum(),  # Of the test rows.
            }
        )
    return pd.DataFrame(rows)


def is_stratified_dummy(arm: Arm) -> bool:
    """Check whether `arm` draws labels at random, so that chance accuracy is its expectation."""
    return arm.cell.params.get("classifier.strategy") == "stratified"


def select_histogram_arm(arms: Sequence[Arm]) -> Arm:
    """Return the arm whose classes describe the dataset: unperturbed, and with most seeds."""
    return max(select_most_replicated(select_unperturbed(arms)), key=lambda arm: arm.treatment.ted)


def build_label_frame(arm: Arm) -> pd.DataFrame:
    """Return each label's mean share of rows, weight and predictions, and its mean scores."""
    histograms, means = arm.histograms.values(), arm.scores.mean()
    shares = {
        "row_share": [histogram.compute_label_shares("train") for histogram in histograms],
        "weight_share": [histogram.weight_share for histogram in histograms],
        "prediction_share": [
            histogram.compute_label_shares("predicted") for histogram in histograms
        ],
    }
    columns = {name: np.mean(values, axis=0) for name, values in shares.items()}
    for metric in (metrics.RECALL, metrics.PRECISION):
        keys = [metrics.build_label_key(metric, label) for label in arm.labels]
        columns[metric] = means.reindex(keys).to_numpy()
    return pd.DataFrame(columns, pd.Index(arm.labels, name="label"))


def build_class_frame(arm: Arm) -> pd.DataFrame:
    """Return each YE class's mean counts and pooled recall, sorted by label and then by size."""
    histograms = [arm.histograms[seed] for seed in arm.poolable_seeds]
    keys = ["label", "explanation"]
    classes = pd.DataFrame([names for split in histograms for names in split.classes], columns=keys)
    classes[list(CLASS_COUNTS)] = np.concatenate([split.class_counts for split in histograms])
    frame = (classes.groupby(keys, sort=False).sum() / len(histograms)).reset_index()
    test_counts = frame["test"].to_numpy()
    frame["label_recall"] = compute_share(frame.pop("label_correct").to_numpy(), test_counts)
    frame["recall"] = compute_share(frame["correct"].to_numpy(), test_counts)
    if not arm.treatment.ted:
        frame = frame.drop(columns=["predicted", "correct", "recall"])
    order = np.lexsort((-frame["train"], frame["label"].map(arm.labels.index)))
    return frame.iloc[order].reset_index(drop=True)


def load_prediction_frame(arm: Arm) -> pd.DataFrame:
    """Return one row per test row and seed. Runs of format 1 store no predictions."""
    splits = list(filter(None, map(arm.load_predictions, arm.poolable_seeds)))
    if not splits:
        return pd.DataFrame(columns=["row", "label", "predicted_label"])
    codes = {
        "label": [split.y for split in splits],
        "predicted_label": [split.predicted_y for split in splits],
    }
    frame = pd.DataFrame({"row": np.concatenate([split.row_numbers for split in splits])})
    for column, arrays in codes.items():
        frame[column] = pd.Categorical.from_codes(np.concatenate(arrays), splits[0].label_names)
    if splits[0].predicted_e is not None:
        # Each split has its own explanation codes.
        names = pd.Index([name for split in splits for name in split.explanation_names]).unique()
        recoded = [
            names.get_indexer(split.explanation_names)[np.array([split.e, split.predicted_e])]
            for split in splits
        ]
        frame["explanation"], frame["predicted_explanation"] = (
            pd.Categorical.from_codes(values, names) for values in np.hstack(recoded)
        )
    return frame


def count_confusions(predictions: pd.DataFrame, target: str) -> pd.DataFrame:
    """Count the (true, predicted) pairs of `target`, which is "label" or "explanation".

    `share` is relative to the test rows with that true value.
    """
    if target not in predictions:
        return pd.DataFrame(columns=CONFUSION_COLUMNS)
    annotated = predictions[predictions[target] != NOT_ANNOTATED]
    counts = annotated.groupby([target, f"predicted_{target}"], observed=True).size()
    shares = counts / counts.groupby(level=0, observed=True).transform("sum")
    frame = pd.concat([counts, shares], axis=1).reset_index().set_axis(CONFUSION_COLUMNS, axis=1)
    return frame.astype({"true": "str", "predicted": "str"}).sort_values(
        "rows", ascending=False, kind="stable", ignore_index=True
    )


def find_misclassified_rows(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return each row that was ever misclassified, with its modal wrong prediction."""
    is_wrong = {"label": predictions["label"] != predictions["predicted_label"]}
    if "explanation" in predictions:
        differs = predictions["explanation"] != predictions["predicted_explanation"]
        is_wrong["explanation"] = differs & (predictions["explanation"] != NOT_ANNOTATED)
    flags = pd.DataFrame(is_wrong).add_prefix("times_wrong_")
    row_counts = flags.assign(times_tested=1).groupby(predictions["row"]).sum()
    errors = predictions[flags.any(axis=1)].groupby(list(predictions), observed=True).size()
    by_frequency = errors.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
    frame = by_frequency.drop_duplicates("row").join(row_counts, on="row").sort_values("row")
    return frame.astype(dict.fromkeys(predictions.columns[1:], "str"))


def build_reason_frame(arm: Arm) -> pd.DataFrame:
    """Return each single reason's test rows per seed, and its pooled recall and precision."""
    histograms = [arm.histograms[seed] for seed in arm.poolable_seeds]
    reasons = [reason for histogram in histograms for reason in histogram.reasons]
    counts = np.concatenate([histogram.reason_counts for histogram in histograms])
    sums = (
        pd.DataFrame(counts, pd.Index(reasons, name="reason", dtype="str"), REASON_COUNTS)
        .groupby("reason")
        .sum()
    )
    test, predicted, correct = sums.to_numpy(dtype=float).T
    columns = {
        "test": test / len(histograms),
        "recall": compute_share(correct, test),
        "precision": compute_share(correct, predicted),
    }
    return pd.DataFrame(columns, sums.index).sort_values("test", ascending=False, kind="stable")
