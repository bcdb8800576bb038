"""A trial's training and test matrices. All preprocessing is fitted on the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ted_bench.core.errors import UserError
from ted_bench.core.histogram import SplitDesign
from ted_bench.core.pairs import UNKNOWN, PairCodec
from ted_bench.core.settings import Preprocessing
from ted_bench.core.trial import SplitKey
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.generated import GeneratedDataset, draw_sample
from ted_bench.datasets.io.column_format import ColumnFormat
from ted_bench.datasets.leaf_explainer import LeafExplainer
from ted_bench.learning.preprocessing.encoding import TableEncoder
from ted_bench.learning.preprocessing.row_splits import RandomStream, RowSplit, split_rows

# Sparse with text features, and a DataFrame with dataset.encode=false.
Matrix: TypeAlias = np.ndarray | sparse.csr_matrix | pd.DataFrame


@dataclass(frozen=True)
class HeldOutClass:
    """All rows of the YE class that `unseen_explanation=true` excludes from training."""

    X: Matrix
    label: int
    explanation: int


@dataclass(frozen=True)
class Split:
    X_train: Matrix
    X_test: Matrix
    y_train: np.ndarray
    y_test: np.ndarray
    e_train: np.ndarray
    e_test: np.ndarray
    test_row_numbers: np.ndarray  # in the input table
    test_group_ids: np.ndarray
    label_names: tuple[str, ...]
    explanation_names: tuple[str, ...]
    reason_sets: tuple[tuple[str, ...], ...]
    design: SplitDesign
    encoder: TableEncoder | None
    held_out: HeldOutClass | None = None
    formats: Mapping[str, ColumnFormat] = field(default_factory=dict)


def split_dataset(dataset: Dataset, key: SplitKey) -> Split:
    if isinstance(dataset, GeneratedDataset):
        split = split_dataset(draw_sample(dataset, key.seed), key)
        return replace(split, design=SplitDesign(test_ratio=0.0))  # seeds share no rows
    rows = split_rows(dataset, key.preprocessing, key.seed)
    if not key.unseen_explanation:
        return build_split(dataset, _subsample_training_rows(rows, key), key.preprocessing)
    candidates = find_holdout_classes(dataset)
    class_index = key.seed % len(candidates)
    label, explanation = candidates[class_index]
    is_held_out = (dataset.y == label) & (dataset.e == explanation)
    rows = replace(
        rows,
        train=rows.train[~is_held_out[rows.train]],
        design=replace(rows.design, test_block_index=class_index),
    )
    split = build_split(dataset, _subsample_training_rows(rows, key), key.preprocessing)
    return replace(
        split,
        held_out=HeldOutClass(
            _encode_features(dataset.features[is_held_out], split.encoder), label, explanation
        ),
    )


def _subsample_training_rows(rows: RowSplit, key: SplitKey) -> RowSplit:
    # A prefix of one permutation, so that a smaller fraction selects a subset of a larger one.
    indices = RandomStream.TRAIN_FRACTION.create_generator(key.seed).permutation(len(rows.train))
    row_count = max(1, round(key.train_fraction * len(indices)))
    return replace(rows, train=rows.train[np.sort(indices[:row_count])])


def _encode_features(table: pd.DataFrame, encoder: TableEncoder | None) -> Matrix:
    return encoder.transform(table) if encoder else table


def build_split(dataset: Dataset, rows: RowSplit, preprocessing: Preprocessing) -> Split:
    train, test = rows.train, rows.test
    table = dataset.features.iloc[train]
    encoder = TableEncoder(table, preprocessing, dataset.embedder) if preprocessing.encode else None
    e, names, reason_sets = dataset.e, dataset.explanation_names, dataset.reason_sets
    if e is None:
        if dataset.has_only_text:
            raise UserError("dataset.derive_leaves needs a feature that is not free text.")
        unscaled = TableEncoder(table.drop(columns=dataset.text_columns), Preprocessing())
        explainer = LeafExplainer(
            unscaled.transform(table), dataset.y[train], unscaled.feature_names, dataset.max_leaves
        )
        e, names = explainer.explain(unscaled.transform(dataset.features)), explainer.names
        reason_sets = tuple((name,) for name in names)
    return Split(
        X_train=_encode_features(table, encoder),
        X_test=_encode_features(dataset.features.iloc[test], encoder),
        y_train=dataset.y[train],
        y_test=dataset.y[test],
        e_train=e[train],
        e_test=e[test],
        test_row_numbers=dataset.get_row_numbers(test),
        test_group_ids=rows.group_ids[test],
        label_names=dataset.label_names,
        explanation_names=names,
        reason_sets=reason_sets,
        design=rows.design,
        encoder=encoder,
        formats=dataset.formats,
    )


def find_holdout_classes(dataset: Dataset) -> list[tuple[int, int]]:
    """Return the (label, explanation) pairs whose label has at least one other explanation."""
    if dataset.e is None:
        return []
    codec = PairCodec(len(dataset.explanation_names))
    y, e = codec.decode(np.unique(codec.encode(dataset.y, dataset.e)[dataset.e != UNKNOWN]))
    has_alternative = np.bincount(y)[y] > 1
    return list(zip(y[has_alternative].tolist(), e[has_alternative].tolist(), strict=True))
