"""Find columns that alone predict the label. They may be legitimate, so they are only reported."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ted_bench.core.trial import LEAK_ACCURACY_THRESHOLD
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.io.column_format import ColumnKind
from ted_bench.datasets.screening.column import sample_by_label
from ted_bench.datasets.screening.duplicates import find_first_rows
from ted_bench.datasets.screening.text_leakage import predict_by_words

FOLD_COUNT = 3


@dataclass(frozen=True)
class _Sample:
    rows: np.ndarray
    y: np.ndarray
    weights: np.ndarray  # They sum to 1.
    folds: np.ndarray


def find_predictive_columns(dataset: Dataset) -> dict[str, float]:
    """Return the cross-validated accuracy of single columns, in descending order.

    The result has the columns that reach LEAK_ACCURACY_THRESHOLD, on all rows or on those where
    they have a value, or else the best column.
    """
    groups = dataset.duplicate_groups
    rows = np.arange(len(dataset.y)) if groups is None else find_first_rows(groups)
    y, sample = dataset.y[rows], _draw_sample(dataset.y[rows])
    if sample is None:
        return {}
    accuracies: dict[str, float] = {}
    min_accuracy = 0.0
    predictors = {ColumnKind.CATEGORY: _predict_by_level, ColumnKind.TEXT: predict_by_words}
    for name, column_format in dataset.formats.items():
        column = dataset.features[name].iloc[rows]
        is_text = column_format.kind in predictors
        predict = predictors.get(column_format.kind, _predict_by_tree)
        accuracy = _cross_validate(predict, column, sample, min_accuracy)
        is_present = (column != "" if is_text else column.notna()).to_numpy()
        if not is_present.all() and (subsample := _draw_sample(y[is_present])):
            partial = _cross_validate(
                predict, column[is_present], subsample, LEAK_ACCURACY_THRESHOLD
            )
            accuracy = max(accuracy, partial) if partial >= LEAK_ACCURACY_THRESHOLD else accuracy
        if accuracy >= min_accuracy:
            source = column_format.source_column or name  # The name that dataset.drop accepts.
            accuracies[source] = max(round(accuracy, 4), accuracies.get(source, 0))
            min_accuracy = min(accuracy, LEAK_ACCURACY_THRESHOLD)
    ranked = sorted(accuracies.items(), key=lambda item: -item[1])
    return dict([item for item in ranked if item[1] >= LEAK_ACCURACY_THRESHOLD] or ranked[:1])


def _draw_sample(y: np.ndarray) -> _Sample | None:
    """The majority label weighs as much as the second: with two labels, balanced accuracy."""
    label_counts = np.bincount(y)
    # With fewer rows outside the majority label, some column fits by chance.
    if len(y) - label_counts.max(initial=0) < 10 or label_counts.max() < FOLD_COUNT:
        return None
    rows = sample_by_label(y, max_count=min(2_000, 20_000 // len(label_counts)))
    y = y[rows]
    folds = pd.Series(y).groupby(y).cumcount().to_numpy() % FOLD_COUNT
    weights = np.minimum(label_counts, np.sort(label_counts)[-2])[y] / np.bincount(y)[y]
    return _Sample(rows, y, weights / weights.sum(), folds)


def _cross_validate(
    predict: Callable[..., np.ndarray], column: pd.Series, sample: _Sample, min_accuracy: float
) -> float:
    """Return the accuracy, or an upper bound of it as soon as that is below `min_accuracy`."""
    accuracy, column = 1.0, column.iloc[sample.rows]
    for is_test in (sample.folds == fold for fold in range(FOLD_COUNT)):
        is_wrong = predict(column, sample.y, sample.weights, is_test) != sample.y[is_test]
        accuracy -= float(sample.weights[is_test] @ is_wrong)
        if accuracy < min_accuracy:
            break
    return max(accuracy, 0.0)


def _predict_by_level(
    column: pd.Series, y: np.ndarray, weights: np.ndarray, is_test: np.ndarray
) -> np.ndarray:
    """Predict each level's majority label. An unseen level takes that of the singleton levels."""
    codes = pd.factorize(column)[0] + 1
    train_counts = np.bincount(codes[~is_test], minlength=codes.max() + 1)
    votes = np.zeros((len(train_counts), y.max() + 1))
    np.add.at(votes, (codes[~is_test], y[~is_test]), weights[~is_test])
    votes[train_counts == 0] = votes[train_counts == 1].sum(axis=0)
    return votes.argmax(axis=1)[codes[is_test]]


def _predict_by_tree(
    column: pd.Series, y: np.ndarray, weights: np.ndarray, is_test: np.ndarray
) -> np.ndarray:
    from sklearn.tree import DecisionTreeClassifier

    # Ranks keep large values distinct in the tree's 32-bit floats.
    X = column.rank(method="dense", na_option="top").to_numpy()[:, None]
    tree = DecisionTreeClassifier(max_leaf_nodes=2 * int(y.max()) + 8, random_state=0)
    return tree.fit(X[~is_test], y[~is_test], weights[~is_test]).predict(X[is_test])
