"""Multi-seed results against independently measured values. Trials run in process, unstored."""

import inspect
from functools import lru_cache, partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn
import verdicts
from sklearn.tree import DecisionTreeClassifier

from ted_bench.core.metrics import (
    ACCURACY,
    ACCURACY_MATCHED,
    ACCURACY_RESIDUAL,
    AUC,
    BALANCED_ACCURACY,
    BALANCED_MATCHED,
    BALANCED_SHIFT,
    CHANCE_ACCURACY,
    EXPLANATION_ACCURACY,
    REASON_RECALL_GIVEN_LABEL,
)
from ted_bench.core.settings import Preprocessing, Weighting
from ted_bench.datasets import table
from ted_bench.datasets.builtin import iris, public_files, tictactoe
from ted_bench.datasets.screening.structure import detect_row_structure
from ted_bench.execution.job import batch_trials_by_split
from ted_bench.learning.evaluation.trial_runner import build_model_spec
from ted_bench.learning.fit_cache import FitCache
from ted_bench.learning.methods.builtin import Marginal
from ted_bench.learning.model import TedModel
from ted_bench.learning.preprocessing.perturbation import perturb_explanations
from ted_bench.learning.preprocessing.splits import split_dataset
from ted_bench.planning.compose import open_hydra_session
from ted_bench.planning.planner import plan_sweep
from tests.helpers import get_data_file
from tests.learning.factories import run_trial


# Input validation and signature inspection would take half the time of these small fits.
@sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
@mock.patch("inspect.signature", lru_cache(inspect.signature))
def run_sweeps(*sweeps):
    """Return the settings and accuracies, in percent, of the union of several lists of overrides.

    The trials of all sweeps share splits and identical fits. No other metric is computed.
    """
    trials, datasets = {}, {}
    for overrides in sweeps:
        with open_hydra_session(overrides) as session:
            (plan,) = plan_sweep(session)
        trials |= plan.trials
        datasets |= plan.datasets
    records = []
    for batch in batch_trials_by_split(trials.values()):
        split = split_dataset(datasets[batch[0].cell.fingerprint], batch[0].split_key)
        cache = FitCache(split.X_train, split.y_train, split.X_test)
        records += [
            {"classifier": trial.cell.classifier, "seed": trial.seed}
            | trial.cell.treatment.to_settings()
            | compute_accuracies(trial, split, cache)
            for trial in batch
        ]
    return pd.DataFrame(records)


def compute_accuracies(trial, split, cache):
    fitter = partial(
        cache.fit,
        setup_id=trial.cell.setup_id,
        model_seed=trial.model_seed,
        kernel_memory_mb=0,
        standalone=False,
    )
    explanations = perturb_explanations(split, trial.cell.treatment.perturbation, trial.seed)
    spec = build_model_spec(trial, split, explanations)
    model = TedModel(spec, split.X_train, split.y_train, explanations.e, fitter)
    if not trial.cell.treatment.ted:
        return {ACCURACY: 100 * np.mean(model.predict(split.X_test) == split.y_test)}
    y, e = model.predict_explain(split.X_test)
    return {
        ACCURACY: 100 * np.mean(y == split.y_test),
        EXPLANATION_ACCURACY: 100 * np.mean(e == split.e_test),
    }


def compute_ted_effects(runs, classifier, weighting="none"):
    runs = runs.query(
        "classifier == @classifier and weighting == @weighting "
        "and method == 'cartesian' and not `explanations.shuffle`"
    )
    accuracies = runs.pivot(index="seed", columns="ted", values=ACCURACY)
    return accuracies[True] - accuracies[False]


def compute_mean_and_std(effects):
    return effects.agg(["mean", "std"]).round(2).tolist()


@pytest.fixture(scope="module")
def iris_runs():
    common = ["dataset=iris", "seed=range(300)"]
    return run_sweeps(
        [*common, "classifier=svm,tree", "weighting=none,balanced,label"],
        [*common, "classifier=dummy"],
    )


@pytest.fixture(scope="module")
def retention_runs():
    return run_sweeps(
        ["classifier=tree", "weighting=none,balanced,label", "seed=range(60)"],
        ["classifier=dummy", "seed=range(60)"],
        ["classifier=tree", "method=marginal,hierarchical", "seed=range(30)"],
        ["classifier=tree", "explanations.shuffle=true", "seed=range(30)"],
    )


@pytest.mark.parametrize(
    ("classifier", "weighting", "expected"),
    [
        ("svm", "none", [-0.09, 1.79]),
        ("svm", "balanced", [-10.30, 4.44]),
        ("svm", "label", [0.05, 1.83]),
        ("tree", "none", [1.72, 2.73]),
        ("tree", "balanced", [-22.43, 19.54]),
        ("tree", "label", [1.71, 2.68]),
        ("dummy", "none", [-0.20, 9.29]),
    ],
)
def test_iris_effect_over_300_seeds(iris_runs, classifier, weighting, expected):
    assert compute_mean_and_std(compute_ted_effects(iris_runs, classifier, weighting)) == expected


def test_iris_dummy_gain_of_12_points_occurs_by_chance(iris_runs):
    effects = compute_ted_effects(iris_runs, "dummy")
    assert (effects > 11.99).mean() == pytest.approx(0.127, abs=0.001)


def test_iris_dummy_chance_accuracy():
    result = run_trial(iris.load(), preprocessing=Preprocessing(test_size=0.33), ted=False)
    assert result.metrics[CHANCE_ACCURACY] == pytest.approx(0.3316)


def test_iris_tree_effect_without_leaked_explanations():
    runs = run_sweeps(["dataset=iris_train_only", "classifier=tree", "seed=range(300)"])
    assert compute_mean_and_std(compute_ted_effects(runs, "tree")) == [0.33, 1.62]


@pytest.mark.parametrize(
    ("classifier", "weighting", "expected"),
    [
        ("dummy", "none", [0.05, 1.44]),
        ("tree", "none", [-3.78, 1.23]),
        ("tree", "balanced", [-44.25, 5.00]),
        ("tree", "label", [-3.65, 0.85]),
    ],
)
def test_retention_effect_over_60_seeds(retention_runs, classifier, weighting, expected):
    effects = compute_ted_effects(retention_runs, classifier, weighting)
    assert compute_mean_and_std(effects) == expected


@pytest.mark.parametrize(
    ("method", "shuffle", "expected", "tolerance"),
    [
        ("cartesian", False, {ACCURACY: 86.77, EXPLANATION_ACCURACY: 81.69}, 0.006),
        ("marginal", False, {ACCURACY: 88.81, EXPLANATION_ACCURACY: 80.54}, 0.006),
        ("hierarchical", False, {ACCURACY: 90.79, EXPLANATION_ACCURACY: 87.08}, 0.006),
        ("cartesian", True, {ACCURACY: 86.47}, 0.7),
    ],
)
def test_retention_method_accuracy(retention_runs, method, shuffle, expected, tolerance):
    runs = retention_runs.query(
        "ted and classifier == 'tree' and weighting == 'none' and seed < 30 "
        "and method == @method and `explanations.shuffle` == @shuffle"
    )
    assert runs[list(expected)].mean().to_dict() == pytest.approx(expected, abs=tolerance)


TREE = "classifier=tree classifier.max_depth=5 dataset.scale=false seed=range(20)"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (
            TREE,
            {
                BALANCED_ACCURACY: -6.4,
                BALANCED_SHIFT: -2.7,
                BALANCED_MATCHED: -3.7,
                AUC: -1.1,
                ACCURACY_RESIDUAL: -2.6,
            },
        ),
        (
            f"{TREE} weighting=balanced",
            {
                BALANCED_ACCURACY: -30.4,
                BALANCED_SHIFT: -30.2,
                BALANCED_MATCHED: -0.2,
                AUC: -9.9,
                ACCURACY_MATCHED: -0.2,
                ACCURACY_RESIDUAL: -12.5,
            },
        ),
        (
            "classifier=dummy weighting=balanced dataset.scale=false seed=range(20)",
            {ACCURACY: -15.3, ACCURACY_MATCHED: 0.2, ACCURACY_RESIDUAL: -0.2},
        ),
        (
            "classifier=logistic dataset.scale=true",
            {BALANCED_ACCURACY: 5.6, BALANCED_SHIFT: -1.1, BALANCED_MATCHED: 6.8, AUC: 4.6},
        ),
    ],
    ids=["tree", "tree_balanced", "dummy_balanced", "logistic"],
)
def test_retention_threshold_shift_decomposition(retention, overrides, expected):
    (comparison,) = verdicts.run_and_compare(verdicts.plan_trials(overrides, retention), retention)
    effects = {name: 100 * comparison.effects[name].mean for name in expected}
    assert effects == pytest.approx(expected, abs=0.11)


@pytest.mark.parametrize(
    ("settings", "accuracy", "recall"),
    [
        ({}, 88.6, 52),
        ({"weighting": Weighting.WITHIN_LABEL}, 88.6, 61),
        ({"weighting": Weighting.BALANCED, "prior_correction": True}, 80.4, 68),
        (
            {"weighting": Weighting.BALANCED, "weight_power": 0.5, "prior_correction": True},
            86.3,
            62,
        ),
    ],
)
def test_retention_remedies_over_5_seeds(retention, settings, accuracy, recall):
    tree = DecisionTreeClassifier(max_depth=5)
    means = (
        100
        * pd.DataFrame(
            run_trial(retention, seed=seed, estimator=tree, method=Marginal(), **settings).metrics
            for seed in range(5)
        ).mean()
    )
    assert means[ACCURACY] == pytest.approx(accuracy, abs=0.1)
    assert means[REASON_RECALL_GIVEN_LABEL] == pytest.approx(recall, abs=0.6)


def test_tictactoe_class_counts():
    dataset = tictactoe.load()
    assert dataset.features.shape == (4520, 19)
    assert np.bincount(dataset.e).tolist() == [2358, 1484, 560, 118]
    assert len(np.unique(dataset.pair_codes)) == 36


def test_loan_class_counts():
    dataset = public_files.load_loan(get_data_file("heloc_dataset_v1.csv"))
    assert np.bincount(dataset.e).tolist() == [2226, 1114, 88, 511, 2255, 2958, 16, 703]
    assert np.bincount(dataset.y).tolist() == [5390, 4481]


def test_loan_accuracy_matches_published_values():
    path = get_data_file("heloc_dataset_v1.csv")
    runs = run_sweeps(
        [
            "+experiment=table1",
            "dataset=loan",
            f"dataset.path='{path}'",
            "weighting=none",
            "classifier.n_estimators=15",
        ]
    )
    means = runs.groupby("ted")[[ACCURACY, EXPLANATION_ACCURACY]].mean()
    assert means.loc[False, ACCURACY] == pytest.approx(99.2, abs=0.5)
    assert means.loc[True].tolist() == pytest.approx([99.6, 99.4], abs=0.5)


def test_ctg_loads_from_original_file():
    dataset = table.load(get_data_file("CTG.xls"), "NSP", "CLASS", sheet="Raw Data")
    assert np.bincount(dataset.y).tolist() == [1655, 295, 176]
    assert len(np.unique(dataset.pair_codes)) == 16
    assert list(dataset.features)[-1] == "Tendency"  # the columns A to SUSP are excluded
    structure = detect_row_structure(dataset)
    assert structure.split == "group"
    assert structure.column == "FileName"


def test_ai4i_loads_from_original_file():
    dataset = table.load(get_data_file("ai4i2020.csv"), "Machine failure", "TWF,HDF,PWF,OSF,RNF")
    assert np.bincount(dataset.y).tolist() == [9661, 339]
    assert len(np.unique(dataset.pair_codes)) == 13
    assert next(iter(dataset.features)) == "Type"  # UDI and Product ID are excluded
    assert detect_row_structure(dataset).split == "order"
