"""Custom classifiers, methods and metrics."""

import importlib

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import ted_bench
from ted_bench import TEDClassifier, UserError
from ted_bench.core.trial import unpickle_with_seed
from tests.helpers import make_applications, run_command
from tests.planning.helpers import PLUGINS, TABLE, build_cells, build_plan, run_in_process

IRIS = {"dataset": "iris", "classifier": "tree", "config_dir": PLUGINS}
ERROR_METRIC = {"_target_": "extras.count_errors", "name": "errors", "higher_is_better": False}


@pytest.fixture(autouse=True)
def plugin_modules(monkeypatch):
    monkeypatch.syspath_prepend(PLUGINS)


@pytest.fixture
def training_data():
    frame = make_applications(300)
    return frame[["income", "debt"]] / [15, 0.3], frame["decision"], frame["reason"]


def compute_metric(metric, overrides, config_dir=PLUGINS):
    outcomes = run_in_process(build_plan(f"dataset=iris {overrides}", config_dir))
    return [outcome.metrics[metric] for outcome in outcomes]


def test_every_classifier_learns_a_table_with_rare_classes():
    frame = make_applications(300)
    frame.loc[frame.index[frame["decision"] == "refuse"][:2], "reason"] = ["rare", "rarer"]
    plan = build_plan(
        f"{TABLE} dataset.path=DataFrame ted=true weighting=none,label "
        "classifier=forest,mlp,logistic,boosting,knn,lightgbm,scaled",
        frame=frame,
    )
    assert list(plan.skipped.values()) == [["file knn"]]
    assert len(plan.trials) == 13
    for outcome in run_in_process(plan):
        assert outcome.metrics["label_accuracy"] > outcome.metrics["chance_label_accuracy"] + 0.15


def test_cell_records_the_library_version_of_its_classifier():
    (trial,) = build_plan("dataset=iris classifier=lightgbm ted=true").trials.values()
    assert "lightgbm" in trial.cell.versions


@pytest.mark.parametrize("seeding", [", random_state: '${seed}'", ""])
def test_shuffling_splitter_is_seeded(tmp_path, write_file, seeding):
    write_file(
        "classifier/calibrated.yaml",
        "_target_: sklearn.calibration.CalibratedClassifierCV\n"
        "estimator: {_target_: sklearn.tree.DecisionTreeClassifier}\n"
        f"cv: {{_target_: sklearn.model_selection.StratifiedKFold, shuffle: true{seeding}}}",
    )
    plan = build_plan("dataset=iris classifier=calibrated ted=false seed=0,1", tmp_path)
    first, second = ([o.metrics["label_log_loss"] for o in run_in_process(plan)] for _ in range(2))
    assert first == second
    assert len({trial.cell.id for trial in plan.trials.values()}) == 1


def test_seed_reaches_a_parameter_with_another_name(store, tmp_path, write_file):
    write_file(
        "constant.py",
        "from sklearn.dummy import DummyClassifier\n"
        "class Constant(DummyClassifier):\n"
        "    def __init__(self, random_seed=None):\n"
        "        super().__init__(strategy='constant', constant=random_seed)\n"
        "        self.random_seed = random_seed\n",
    )
    write_file("classifier/constant.yaml", "{_target_: constant.Constant, random_seed: '${seed}'}")
    runs = store.sweep(
        dataset="iris", classifier="constant", ted=False, seed=[0, 2], config_dir=tmp_path
    )
    assert runs["prediction_share/virginica"].tolist() == [0, 1]
    assert runs["classifier.random_seed"].tolist() == ["${seed}"] * 2


@pytest.mark.parametrize(("weight", "builtin"), [(0.5, "blend"), (1.0, "marginal")])
def test_custom_method_receives_its_options(weight, builtin):
    shared = "classifier=tree ted=true seed=range(4)"
    losses = compute_metric(
        "label_log_loss", f"{shared} method=leaning method.towards_ted={weight}"
    )
    assert losses == pytest.approx(compute_metric("label_log_loss", f"{shared} method={builtin}"))


def test_custom_method_is_paired_and_reported_where_it_is_not_installed(store, tmp_path):
    store.sweep(**IRIS, method=["blend", "marginal"], seed=range(2))
    runs = store.sweep(**IRIS, method="leaning", method__towards_ted=[0.5, 1.0], seed=range(2))
    assert len(store.load_runs().query("~ted")) == 2
    assert len(ted_bench.compare(runs).query("headline")) == 2
    run_command("report", *store.flags, cwd=tmp_path)
    assert len(pd.read_csv(tmp_path / "report/contrasts.csv").query("headline")) == 6
    assert "leaning towards_ted=0.5" in (tmp_path / "report/index.html").read_text()


def test_cell_is_skipped_if_the_classifier_lacks_what_the_method_needs(store):
    with pytest.warns(UserWarning, match="SVC.*method=leaning"):
        runs = store.sweep(**IRIS | {"classifier": "svm"}, method="leaning")
    assert runs["ted"].tolist() == [False]


def test_classifier_accepts_a_method_file_or_instance(training_data):
    X = training_data[0]
    expected = TEDClassifier(LogisticRegression(), method="blend").fit(*training_data)
    for method in (PLUGINS / "method/leaning.yaml", importlib.import_module("extras").Leaning()):
        model = TEDClassifier(LogisticRegression(), method=method).fit(*training_data)
        pd.testing.assert_frame_equal(model.predict_table(X), expected.predict_table(X))


def test_blend_averages_the_baseline_and_cartesian_probabilities(training_data):
    X, y, e = training_data
    blend = TEDClassifier(LogisticRegression(), method="blend").fit(X, y, e)
    baseline = TEDClassifier(LogisticRegression()).fit(X, y, None)
    cartesian = TEDClassifier(LogisticRegression()).fit(X, y, e)
    expected = (baseline.predict_proba(X) + cartesian.predict_proba(X)) / 2
    assert blend.predict_proba(X) == pytest.approx(expected)


def test_multitask_fits_one_network_for_labels_and_explanations(training_data):
    X, y, e = training_data
    network = MLPClassifier((16,), solver="lbfgs", max_iter=2000, tol=0.01)
    model = TEDClassifier(network, method="multitask", random_state=0).fit(X, y, e)
    assert model.model_.predictor.output_model.fitted_estimator.n_outputs_ == 2 + 3
    assert (model.explain(X) == e).mean() > 0.9


def test_custom_metrics_are_logged_and_compared(store):
    grid = IRIS | {"weighting": "balanced", "seed": range(30), "classifier": "svm"}
    runs = store.sweep(**grid, metrics=["recall_macro", ERROR_METRIC, "extras.score_explanations"])
    np.testing.assert_allclose(runs["recall_macro"], runs["label_balanced_accuracy"])
    np.testing.assert_allclose(runs["errors"], 50 - 50 * runs["label_accuracy"])
    np.testing.assert_allclose(runs["score_explanations"], runs["explanation_accuracy"])
    effects = ted_bench.compare(store.load_runs()).set_index("metric")
    assert effects.loc[["recall_macro", "errors"], "verdict"].tolist() == ["hurts"] * 2
    assert effects.loc["errors", "mean_difference"] > 1


def test_finished_trial_reruns_only_for_a_metric_that_it_lacks(store):
    grid = IRIS | {"ted": True}
    run_ids = [
        store.sweep(**grid, metrics=metrics)["run_id"][0]
        for metrics in ([], ["recall_macro", ERROR_METRIC], [ERROR_METRIC])
    ]
    assert run_ids[0] != run_ids[1] == run_ids[2]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("f1_makro", "'f1_macro'"),
        ("f1", "f1 .* 3 labels"),
        ("extras.score_unknown_argument", "'truth'.*y_true"),
        ("{_target_:extras.count_errors,name:seed}", "'seed'"),
        ("{name:cost}", "_target_"),
    ],
)
def test_invalid_metric_is_rejected_during_planning(metric, expected):
    with pytest.raises(UserError, match=expected):
        build_plan(f"dataset=iris classifier=tree metrics=[{metric}]")


MIN_MAX_PIPELINE = """{_target_: sklearn.pipeline.Pipeline, steps: [
  [scale, {_target_: sklearn.preprocessing.MinMaxScaler, feature_range: [-1, 1]}],
  [model, {_target_: sklearn.linear_model.LogisticRegression}]]}"""


@pytest.mark.parametrize(
    ("override", "expected"), [("", (-1, 1)), ("classifier.scale__feature_range=[0,2]", (0, 2))]
)
def test_list_is_converted_for_a_tuple_parameter(tmp_path, write_file, override, expected):
    write_file("classifier/min_max.yaml", MIN_MAX_PIPELINE)
    (cell,) = build_cells(f"dataset=iris ted=true classifier=min_max {override}", tmp_path)
    assert unpickle_with_seed(cell.payload.estimator, 0)["scale"].feature_range == expected


def test_list_is_converted_for_a_parameter_annotated_as_tuple(write_file):
    write_file(
        "annotated.py",
        "from sklearn.dummy import DummyClassifier\n"
        "class Annotated(DummyClassifier):\n"
        "    def __init__(self, shape: tuple[int, int] | None = None, names: list | None = None):\n"
        "        self.shape, self.names = shape, names\n",
    )
    (cell,) = build_cells(
        "dataset=iris ted=true classifier=troubled classifier._target_=annotated.Annotated "
        "classifier.shape=[1,2] classifier.names=[a]"
    )
    params = unpickle_with_seed(cell.payload.estimator, 0).get_params()
    assert params == {"shape": (1, 2), "names": ["a"]}


def test_lists_in_a_search_grid_are_converted_for_a_tuple_parameter(tmp_path, write_file):
    write_file(
        "classifier/search.yaml",
        f"_target_: sklearn.model_selection.GridSearchCV\nestimator: {MIN_MAX_PIPELINE}\n"
        "param_grid: {scale__feature_range: [[0, 2]]}",
    )
    (outcome,) = run_in_process(build_plan("dataset=iris ted=true classifier=search", tmp_path))
    assert outcome.tuned_params == {"scale__feature_range": "[0,2]"}


def test_tuple_keyword_of_sweep_reaches_a_tuple_parameter(store, tmp_path, write_file):
    write_file("classifier/min_max.yaml", MIN_MAX_PIPELINE)
    settings = {"classifier": "min_max", "classifier.scale__feature_range": (0, 2)}
    runs = store.sweep(dataset="iris", ted=True, config_dir=tmp_path, **settings)
    assert runs["classifier.scale__feature_range"].tolist() == ["[0,2]"]
