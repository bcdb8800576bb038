"""Trial identity, skipped cells and the validation of settings."""

import pytest

from ted_bench import UserError
from tests.helpers import make_applications
from tests.planning.helpers import TABLE, build_cells, build_plan


@pytest.fixture
def plan_trial_ids(tmp_path):
    def plan_file(name, frame, overrides=""):
        frame.to_csv(tmp_path / name, index=False)
        plan = build_plan(f"{TABLE} dataset.path={tmp_path / name} classifier=tree {overrides}")
        return set(plan.trials)

    return plan_file


def test_trial_ids_ignore_the_path_and_execution_options(plan_trial_ids):
    frame = make_applications()
    expected = plan_trial_ids("a.csv", frame)
    assert (
        plan_trial_ids("b.csv", frame, "workers=1 kernel_memory_mb=0 trial_timeout=5") == expected
    )


def test_trial_ids_depend_on_the_data(plan_trial_ids):
    edited = make_applications()
    edited.loc[5, "income"] += 0.01
    assert plan_trial_ids("a.csv", make_applications()).isdisjoint(plan_trial_ids("a.csv", edited))


def test_trial_ids_depend_on_the_split(plan_trial_ids):
    frame = make_applications()
    default_ids = plan_trial_ids("a.csv", frame)
    assert default_ids.isdisjoint(plan_trial_ids("a.csv", frame, "dataset.test_size=0.3"))


@pytest.mark.parametrize(
    ("classifier", "override", "is_default"),
    [
        ("tree", "classifier.max_depth=2 dataset.test_size=0.33 dataset.scale=false", True),
        ("svm", "classifier.C=1 classifier.degree=3", True),
        ("scaled", "classifier.scale__with_mean=true", True),
        ("boosting", "classifier.max_features=1.0 classifier.l2_regularization=1.0", True),
        ("svm", "~classifier.gamma", False),
        ("tree", "dataset.tree_depth=3", False),
        ("boosting", "classifier.l2_regularization=0", False),
    ],
)
def test_cell_id_and_name_change_only_with_a_value(classifier, override, is_default):
    overrides = f"dataset=iris ted=true classifier={classifier}"
    (default,), (cell,) = build_cells(overrides), build_cells(f"{overrides} {override}")
    assert (cell.id == default.id) == (cell.name == default.name) == is_default


def test_setting_without_effect_is_noted():
    (note,) = build_plan("+experiment=fixed weight_power=0.5").notes
    assert "weight_power" in note


def test_unsupported_cells_are_skipped_by_reason():
    plan = build_plan(
        "dataset=iris,loan classifier=knn,svm weighting=none,label method=cartesian,marginal"
    )
    for name in ("KNeighborsClassifier", "SVC", "FICO"):
        assert any(name in reason for reason in plan.skipped)
    assert len(plan.trials) == 7


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("wieghting=none", "'weighting'"),
        ("+wieghting=none", "'weighting'"),
        ("weighting=none,balancd", "none, balanced, label"),
        ("ted=off", "ted=off.*true, false"),
        ("dataset=iris,irs", "'iris'"),
        ("classifier=tree classifier.max_dept=3", "'max_depth'"),
        ("classifier=lightgbm classifier.num_leave=3", "'num_leaves'"),
        ("classifier=tree classifier.max_depth=-1", "'max_depth'.*-1"),
        ("classifier=tree classifier.class_weight=balanced", "weighting=balanced"),
        ("classifier.max_depth=3", "classifier.max_depth.*classifier=tree"),
        ("trial_timeout=0", "trial_timeout=0"),
        ("trial_timeout=true", "trial_timeout=true"),
        ("seed=-1", "seed=-1"),
        ("model_seed=0,1.5", "model_seed=1.5"),
        ("dataset=policy dataset.sample=100", "dataset.rows"),
        ("seed=range(1000000000)", "1,000,000,000.*1,000,000"),
        ("seed=range(2000) train_fraction=range(2000)", "24,000,000.*1,000,000"),
        ("explanations.noise=10", "explanations.noise=10"),
        ("dataset.path=x.csv", "dataset=file"),
        ("dataset.split=group", "dataset.group"),
        ("dataset=loan", "FICO"),
        ("+colour=red", "'colour'"),
        ("method=blnd", "'blend'"),
        ("method=blend method.weight=2", "blend.*'weight'"),
        ("dataset.folds=5 dataset.test_size=0.3", "dataset.folds.*dataset.test_size"),
        ("dataset.encode=false dataset.scale=true", "dataset.scale.*dataset.encode=false"),
        ("workers=2 dask_scheduler=tcp://127.0.0.1:1", "workers.*dask_scheduler"),
        ("tracking={experiment:2027_01_02}", "tracking.experiment.*20270102"),
        ("main={method:blend}", "main.*method=blend"),
        ("main={mehtod:blend}", "'method'"),
        ("classifier=lightgbm classifier.is_unbalance=true", "is_unbalance.*weighting=balanced"),
        ("classifier=knn classifier.n_neighbors=500", "n_neighbors=500.* 100 "),
        ("classifier=dummy tune=true", "tune=true.*DummyClassifier"),
        ("classifier=tree classifier._target_=sklearn.svm", "sklearn.svm.*_target_"),
        ("dataset._target_=ted_bench.datasets.builtin.public_files.load_ctg", "dataset.file"),
        ("~method", "method.*_target_"),
        ("tracking.uri=./mlruns", "mlruns.*sqlite:///"),
    ],
)
def test_invalid_setting_raises_a_short_error_that_names_it(overrides, expected):
    dataset = "" if "dataset=" in overrides else "dataset=iris"
    with pytest.raises(UserError, match=expected) as error:
        build_plan(f"{dataset} {overrides}")
    assert str(error.value).count("\n") <= 1


def test_default_experiment_is_left_to_tracking_uri(monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "from the environment")
    assert build_plan("+experiment=fixed").options.tracking_uri.experiment == "from the environment"
