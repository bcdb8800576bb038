import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from ted_bench import Dataset
from ted_bench.core.predictions import Predictions
from ted_bench.core.settings import OnMissing, Perturbation
from ted_bench.core.trial import WorkerOptions
from ted_bench.datasets import table
from ted_bench.learning.evaluation import scoring
from ted_bench.learning.evaluation.custom_metrics import (
    METRIC_ARGUMENTS,
    FunctionMetric,
    ScorerMetric,
)
from ted_bench.learning.evaluation.trial_runner import TrialRunner
from ted_bench.models.export import export_model
from ted_bench.models.schema import deserialize_model
from ted_bench.models.storage import PICKLE_FILE
from tests.learning.factories import make_octant_problem, make_trial, run_trial


def test_large_test_set_stores_same_sample_in_each_arm(retention, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_STORED_ROWS", 300)
    baseline, ted = (
        Predictions.from_bytes(run_trial(retention, ted=ted).predictions) for ted in (False, True)
    )
    assert baseline.row_numbers.tolist() == ted.row_numbers.tolist()
    assert len(baseline.row_numbers) == 300
    assert (retention.y[baseline.row_numbers - 1] == baseline.y).all()


@pytest.mark.parametrize(("on_missing", "row_count"), [("drop", 6000), ("fill", 8000)])
def test_histogram_counts_rows_used_for_training(retention, on_missing, row_count):
    perturbation = Perturbation(missing=0.25, on_missing=OnMissing(on_missing))
    histogram = run_trial(retention, perturbation=perturbation).histogram
    assert histogram.get_class_counts("train").sum() == row_count


def test_merged_explanation_is_credited_only_by_merged_accuracy(retention):
    metrics = run_trial(retention, perturbation=Perturbation(merge_below=5000)).metrics
    assert metrics["explanation_accuracy"] <= metrics["explanation_majority_accuracy"]
    assert metrics["explanation_accuracy_merged"] == metrics["label_accuracy"]


def test_stored_predictions_include_new_combinations_of_reasons():
    X = np.random.default_rng(0).normal(size=(400, 12))
    reasons = pd.Series([[f"r{index}" for index in np.flatnonzero(row > 0.5)] for row in X])
    # Rounding makes some predictions wrong, and so creates combinations that no row has.
    dataset = Dataset((X + 0.25).round(), X.max(axis=1) > 0.5, e=reasons)
    stored = Predictions.from_bytes(run_trial(dataset).predictions)
    predicted_names = {stored.explanation_names[code] for code in stored.predicted_e}
    assert predicted_names - set(dataset.explanation_names)


def test_scorer_metric_agrees_with_builtin_metric(retention):
    metrics = run_trial(retention, scorers={"custom": ScorerMetric(get_scorer("accuracy"))}).metrics
    assert metrics["custom"] == metrics["label_accuracy"]


@pytest.mark.parametrize("argument", METRIC_ARGUMENTS)
@pytest.mark.parametrize("ted", [False, True])
def test_function_metric_is_logged_only_if_its_argument_is_available(retention, argument, ted):
    metric = FunctionMetric(eval(f"lambda {argument}: len({argument})"))
    result = run_trial(retention.take_rows(np.arange(100)), ted=ted, scorers={"custom": metric})
    assert ("custom" in result.metrics) == (ted or argument != "e_pred")


@pytest.mark.parametrize("labels", [(False, True), (0.0, 0.5), (1, 2)])
def test_logged_model_accepts_and_returns_pandas_dtypes(tmp_path, labels):
    path = tmp_path / "zones.csv"
    zones, y = np.resize(["01234", "NA", "00777", "5"], 80), np.resize([*labels, *labels[::-1]], 80)
    pd.DataFrame({"zone": zones, "y": y, "e": "reason"}).to_csv(path, index=False)
    dataset = table.load(str(path), "y", "e")
    runner = TrialRunner(export_model)
    result = runner.run(make_trial(dataset), dataset, WorkerOptions(log_models=True))
    frame = pd.read_csv(path, keep_default_na=False)
    predictions = deserialize_model(result.model.files[PICKLE_FILE]).predict(frame)
    assert predictions["label"].tolist() == frame["y"].tolist()


def test_recall_given_label_weights_each_reason_equally():
    # The majority class predicts label 0, and explains label 1 with its most frequent reason.
    reasons = pd.Series([[]] * 120 + [["common"]] * 50 + [["rare"]] * 15 + [["other"]] * 15)
    dataset = Dataset(np.arange(200.0)[:, None], reasons.map(bool), e=reasons)
    metrics = run_trial(dataset, estimator=DummyClassifier()).metrics
    assert metrics["reason_accuracy"] == 0
    assert metrics["reason_recall_given_label"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("estimator", [SVC(), make_pipeline(SVC()), RidgeClassifier()])
def test_ted_stores_decision_values_that_rank_rows(estimator):
    X, y, e = make_octant_problem()
    stored = Predictions.from_bytes(
        run_trial(Dataset(X, y, e=e * y), estimator=estimator).predictions
    )
    margins = stored.scores[:, 1] - stored.scores[:, 0]
    assert not stored.are_probabilities
    assert ((margins > 0) == stored.predicted_y).mean() > 0.98
    assert np.corrcoef(margins, X[stored.row_numbers - 1, 0])[0, 1] > 0.85


def test_pooled_control_trains_on_one_class_per_label(retention):
    dataset = retention.take_rows(np.arange(500))
    pooled = run_trial(dataset, perturbation=Perturbation(pool=True))
    assert [label for label, _ in pooled.histogram.count_training_classes()] == ["No", "Yes"]
    assert pooled.metrics == run_trial(dataset, ted=False).metrics | {
        "ye_imbalance": pooled.metrics["y_imbalance"]
    }
