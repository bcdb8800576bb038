"""Trials and small datasets for the tests of ted_bench.learning."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from ted_bench.core.outcome import TrialResult
from ted_bench.core.settings import Preprocessing, Treatment
from ted_bench.core.trial import (
    Cell,
    DatasetInfo,
    Trial,
    TrialPayload,
    WorkerOptions,
    pickle_with_seed_placeholder,
)
from ted_bench.learning.evaluation.trial_runner import TrialRunner
from ted_bench.learning.methods.builtin import Cartesian
from ted_bench.learning.preprocessing.splits import split_dataset


def make_trial(
    dataset, seed=0, estimator=None, preprocessing=None, scorers=None, method=None, **treatment
):
    estimator = DecisionTreeClassifier(max_depth=6) if estimator is None else estimator
    payload = TrialPayload(
        pickle_with_seed_placeholder(estimator),
        pickle_with_seed_placeholder(method or Cartesian()),
        {name: pickle_with_seed_placeholder(scorer) for name, scorer in (scorers or {}).items()},
    )
    info = DatasetInfo("data", "data", dataset.fingerprint, dataset.origin, None)
    preprocessing = preprocessing or Preprocessing()
    return Trial(Cell(info, preprocessing, "model", {}, {}, Treatment(**treatment), payload), seed)


def make_split(dataset, seed=0, **options):
    return split_dataset(dataset, make_trial(dataset, seed, **options).split_key)


def run_trial(dataset, **options):
    result = TrialRunner().run(make_trial(dataset, **options), dataset, WorkerOptions())
    assert isinstance(result, TrialResult), result
    return result


def make_octant_problem():
    """Return X, y and e, where one feature determines the label and three the explanation."""
    X = np.random.default_rng(0).random((900, 3))
    return X, X[:, 0] > 0.5, (X > 0.5) @ [4, 2, 1]
