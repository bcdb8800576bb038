from dataclasses import replace

import numpy as np
import pytest

from ted_bench.core.settings import Preprocessing
from ted_bench.datasets import table
from ted_bench.learning.preprocessing.row_splits import split_rows
from ted_bench.learning.preprocessing.splits import find_holdout_classes
from tests.helpers import make_applications
from tests.learning.factories import make_split


def test_train_fraction_reduces_only_training_rows(retention):
    full, reduced = make_split(retention), make_split(retention, train_fraction=0.1)
    assert len(full.y_train) == 8000
    assert len(reduced.y_train) == 800
    assert (full.X_test == reduced.X_test).all()


def test_holdout_classes_exclude_only_explanation_of_label(retention):
    assert len(find_holdout_classes(retention)) == 25


@pytest.mark.parametrize(("seed", "explanation"), [(0, 0), (1, 1), (24, 24), (25, 0)])
def test_seed_selects_held_out_explanation(retention, seed, explanation):
    split = make_split(retention, seed, unseen_explanation=True)
    assert split.held_out.explanation == explanation
    assert explanation not in split.e_train
    assert len(split.held_out.X) == (retention.e == explanation).sum()


@pytest.mark.parametrize(
    "options", [{"explanation": "reason"}, {"derive_leaves": 4, "drop": "reason"}]
)
def test_training_data_is_independent_of_test_rows(options):
    dataset = table.load(make_applications(), "decision", **options)
    preprocessing = Preprocessing(scale=True)
    test = split_rows(dataset, preprocessing, 0).test
    features, y = dataset.features.copy(), dataset.y.copy()
    features.loc[test, ["income", "debt"]] = [1e6, np.nan]
    y[test] = 1 - y[test]
    original = make_split(dataset, preprocessing=preprocessing)
    corrupted = make_split(replace(dataset, features=features, y=y), preprocessing=preprocessing)
    assert (original.X_train == corrupted.X_train).all()
    assert (original.e_train == corrupted.e_train).all()
    assert np.isfinite(corrupted.X_test).all()
