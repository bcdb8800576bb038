"""Repeats the search for rules, and the classifier's fit, on inner folds of the training rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from ted_bench.core import metrics, ranking
from ted_bench.learning.fitting import Features, take_rows
from ted_bench.learning.learner import Learner
from ted_bench.learning.rules.columns import Column
from ted_bench.learning.rules.derived_features import DerivedFeatures
from ted_bench.learning.rules.induction import induce_rules
from ted_bench.learning.rules.records import Records
from ted_bench.learning.rules.rule_list import RuleList
from ted_bench.learning.rules.stacking import Stack
from ted_bench.learning.rules.terms import TermTable
from ted_bench.learning.rules.validation import Fold
from ted_bench.learning.text_scores import hash_sparse_rows
from ted_bench.learning.training_rows import TrainingRows

FOLD_COUNT = 4
MIN_BLOCK_ROWS, MAX_BLOCK_COUNT = 500, 20
MAX_STACKING_ROWS = 30_000  # the sample on which the classifier is cross-validated


@dataclass(frozen=True)
class HeldOutPredictions:
    folds: list[Fold]
    y: np.ndarray  # of the rows that were predicted
    probas: np.ndarray  # of the rule list and the model without TED, shaped (2, rows, labels)

    def score_stack(self, stack: Stack) -> tuple[dict[str, float], int]:
        """Return the label metrics of `stack` by name, and the number of rows."""
        y, proba = self.y, stack.combine_probas(self.probas)
        if len(y) == 0:
            return {}, 0
        is_correct = proba.argmax(axis=1) == y
        scores = {
            metrics.ACCURACY: is_correct.mean(),
            metrics.BALANCED_ACCURACY: ranking.compute_balanced_accuracy(y, is_correct),
            metrics.AUC: ranking.compute_auc(y, proba),
            metrics.AVERAGE_PRECISION: ranking.compute_average_precision(y, proba),
            metrics.LOG_LOSS: ranking.compute_log_losses(y, proba).mean(),
        }
        return {name: float(score) for name, score in scores.items() if score is not None}, len(y)


def fit_rule_list(
    table: TermTable, rows: TrainingRows, records: Records, columns: list[Column]
) -> tuple[RuleList, DerivedFeatures]:
    rule_list = RuleList(induce_rules(table, columns, records), table, rows)
    return rule_list, DerivedFeatures(rule_list.pair_terms, table)


def cross_validate(
    learner: Learner,
    rows: TrainingRows,
    records: Records,
    columns: list[Column],
    adjacent_rows_correlated: bool,
) -> HeldOutPredictions:
    learner = replace(learner, label_weight_shares=[])  # only the final models are logged
    fold_indices = assign_folds(rows.X, records, is_contiguous=adjacent_rows_correlated)
    is_sampled = np.random.default_rng(0).permutation(len(rows.y)) < MAX_STACKING_ROWS
    folds, labels, probas = [], [rows.y[:0]], [np.empty((2, 0, rows.labels))]
    for index in np.unique(fold_indices):
        train = fold_indices != index
        if not (train & is_sampled).any() or not (~train & is_sampled).any():
            continue
        fold_rows = _take_training_rows(rows, train)
        rule_list, derived_features = fit_rule_list(
            TermTable(fold_rows.X), fold_rows, records.take_rows(train), columns
        )
        fold_rows = _take_training_rows(fold_rows, is_sampled[train])
        features = derived_features.transform(TermTable(fold_rows.X))
        label_model = learner.labels(replace(fold_rows, X=features))
        test_table = TermTable(take_rows(rows.X, ~train & is_sampled))
        classifier_proba = label_model.label_proba(derived_features.transform(test_table))
        folds.append(Fold(rule_list.rules, ~train))
        labels.append(rows.y[~train & is_sampled])
        probas.append(np.stack([rule_list.label_proba(test_table), classifier_proba]))
    return HeldOutPredictions(folds, np.concatenate(labels), np.concatenate(probas, axis=1))


def assign_folds(X: Features, records: Records, *, is_contiguous: bool) -> np.ndarray:
    """Return each row's fold, as blocks of adjacent rows or else an even share of each class."""
    row_count = len(records.y)
    if is_contiguous:
        # With several blocks in each fold, a reason that occurs in one period only is in several.
        block_count = np.clip(row_count // MIN_BLOCK_ROWS, FOLD_COUNT, MAX_BLOCK_COUNT)
        return np.arange(row_count) * block_count // row_count % FOLD_COUNT
    X = hash_sparse_rows(X) if sparse.issparse(X) else X
    hashes = pd.util.hash_pandas_object(pd.DataFrame(X, copy=False), index=False)
    units = pd.factorize(hashes)[0]  # duplicate rows share a fold,
    if units.max() < row_count / 4:  # unless the features have so few values that most rows recur
        units = np.arange(row_count)
    unit_classes = records.pair_codes[np.unique(units, return_index=True)[1]]
    return np.argsort(np.argsort(unit_classes, kind="stable"))[units] % FOLD_COUNT


def _take_training_rows(rows: TrainingRows, mask: np.ndarray) -> TrainingRows:
    X = take_rows(rows.X, mask)
    return replace(rows, X=X, y=rows.y[mask], e=rows.e[mask], explained=rows.explained[mask])
