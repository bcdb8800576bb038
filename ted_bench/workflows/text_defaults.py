"""Decide whether `fit` treats a table with free text as text, or as a table."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from ted_bench.core.ranking import compute_auc
from ted_bench.core.settings import Preprocessing
from ted_bench.datasets.dataset import Dataset
from ted_bench.learning.fitting import expand_class_columns, fit_estimator
from ted_bench.learning.learner import Learner
from ted_bench.learning.preprocessing.encoding import TableEncoder
from ted_bench.learning.text_scores import FOLD_COUNT, adapt_to_text
from ted_bench.planning.dataset_loading import sample_dataset

MAX_SAMPLE_ROWS = 5_000


def prefers_linear_model(dataset: Dataset) -> bool:
    """A linear model suits text best, but the other columns may call for boosting."""
    if not dataset.text_columns or dataset.has_only_text:
        return dataset.has_only_text
    sample = sample_dataset(dataset, MAX_SAMPLE_ROWS)
    encoder = TableEncoder(sample.features, Preprocessing(scale=True), sample.embedder)
    X, y, label_count = encoder.transform(sample.features), sample.y, len(sample.label_names)
    # Blocks of each label's rows, which mostly keep groups and neighbors in one fold.
    folds = pd.Series(y).groupby(y).cumcount().to_numpy() * FOLD_COUNT // np.bincount(y)[y]
    aucs = []
    for estimator in (
        LogisticRegression(max_iter=1_000),
        HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=15),
    ):
        learner = Learner(fit_estimator, adapt_to_text(estimator, encoder.text_columns))
        proba = np.zeros((len(y), label_count))
        for is_test in (folds == fold for fold in np.unique(folds)):
            model = learner.classes(X[~is_test], y[~is_test])
            proba[is_test] = expand_class_columns(
                model.predict_proba(X[is_test]), model.codes, label_count
            )
        aucs.append(compute_auc(y, proba) or 0.0)
    return aucs[0] >= aucs[1]
