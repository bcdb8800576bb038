"""Hydra's grammar, the default axes and the presets."""

import pytest

from ted_bench import UserError
from ted_bench.core.installation import CONFIG_DIRECTORY
from tests.helpers import make_applications
from tests.planning.helpers import build_cells, build_plan, build_plans

THREE_SEEDS = "dataset=iris classifier=tree ted=true seed=1,2,3"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("dataset=iris,retention weighting=none,balanced", 24),
        ("dataset=iris classifier=tree", 2),
        ("dataset=glob(iris*) classifier=tree ted=true seed=choice(1,1,2)", 4),
        ("dataset=iris classifier=tree method=cartesian,marginal explanations.noise=0,0.0,0.1", 5),
        ("dataset=iris classifier=tree explanations.on_missing=drop,fill", 2),
        ("dataset=iris classifier=tree,forest classifier.min_samples_leaf=range(1,4) ted=true", 6),
        ("dataset=iris classifier=mlp classifier.hidden_layer_sizes=[5],[5,5] ted=true", 2),
        ("dataset=iris classifier=tree +depth=2,3 classifier.max_depth=${depth} ted=true", 2),
        ("dataset=iris classifier=svm ~classifier.gamma ted=true", 1),
        ("+experiment=fixed", 1),
        ("+experiment=fixed classifier.strategy=prior,uniform", 2),
        ("+experiment=paper,table1 dataset=iris seed=0", 24),
        ("+experiment=paper dataset=iris seed=0,1", 24),
        ("+experiment=table1 dataset=tictactoe seed=0", 6),
    ],
)
def test_trial_count(overrides, expected):
    assert len(build_plan(overrides).trials) == expected


# Two slices of the suite cover every value of its axes with a fifth of its compositions.
SUITE_SLICES = ["suite dataset=iris_train_only", "suite classifier=logistic method=blend"]
PRESETS = sorted({path.stem for path in CONFIG_DIRECTORY.glob("experiment/*")} - {"suite"})


@pytest.mark.parametrize("preset", PRESETS + SUITE_SLICES)
def test_builtin_preset_is_valid(preset):
    assert len(build_plan(f"+experiment={preset}", config_dir=None).trials) >= 24


@pytest.mark.parametrize(("override", "expected"), [("", "marginal"), ("method=blend", "blend")])
def test_preset_can_set_the_method_by_name(tmp_path, write_file, override, expected):
    write_file("experiment/custom.yaml", "# @package _global_\nted: true\nmethod: marginal")
    (cell,) = build_cells(f"+experiment=custom dataset=iris classifier=tree {override}", tmp_path)
    assert cell.treatment.method.name == expected


def test_hyperparameter_can_interpolate_the_seed():
    cells = build_cells(THREE_SEEDS + " classifier.max_depth=${seed}")
    assert [cell.hyperparameters["max_depth"] for cell in cells] == [1, 2, 3]


@pytest.mark.parametrize(("override", "expected"), [("", [1, 2, 3]), ("model_seed=4,5", [4, 5])])
def test_hyperparameter_can_interpolate_the_model_seed(override, expected):
    cells = build_cells(f"{THREE_SEEDS} classifier.max_depth=${{model_seed}} {override}")
    assert [cell.hyperparameters["max_depth"] for cell in cells] == expected


def test_explicit_random_state_does_not_change_trial_ids():
    explicit = build_plan(THREE_SEEDS + " classifier.random_state=${seed}")
    assert explicit.trials.keys() == build_plan(THREE_SEEDS).trials.keys()


def test_dataset_can_be_defined_in_the_config_directory(tmp_path, monkeypatch):
    make_applications().to_csv(tmp_path / "a.csv", index=False)
    monkeypatch.setenv("APPLICATIONS", str(tmp_path / "a.csv"))
    (dataset,) = build_plan("dataset=applications classifier=tree").datasets.values()
    assert list(dataset.features) == ["income", "debt", "applied"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [("${oc.env:X}", [3]), ("${oc.env:X},4", [3, 4]), ("${oc.env:UNSET_VARIABLE,5}", [5])],
)
def test_seed_can_come_from_the_environment(monkeypatch, value, expected):
    monkeypatch.setenv("X", "3")
    plan = build_plan(f"+experiment=fixed seed={value}")
    assert [trial.seed for trial in plan.trials.values()] == expected


def test_environment_variable_is_parsed_unless_it_is_a_name(monkeypatch):
    monkeypatch.setenv("X", "0.50")
    plan = build_plan(
        "dataset=iris classifier=svm ted=true classifier.C=${oc.env:X} "
        "tracking.experiment=${oc.env:X}"
    )
    assert [trial.cell.hyperparameters["C"] for trial in plan.trials.values()] == [0.5]
    assert plan.options.tracking_uri.experiment == "0.50"


def test_job_number_is_rejected_with_a_remedy():
    with pytest.raises(UserError, match=r"hydra:job\.num.*seed=range"):
        build_plan("+experiment=fixed seed=${hydra:job.num}")


def test_env_set_and_env_copy_are_execution_options(monkeypatch):
    monkeypatch.setenv("COPIED", "007")
    plan = build_plan("+experiment=fixed +hydra.job.env_set.X=1 hydra.job.env_copy=[COPIED]")
    assert dict(plan.options.environment) == {"X": "1", "COPIED": "007"}


def test_env_set_can_interpolate_a_swept_setting():
    plans = build_plans("+experiment=fixed seed=1,2 +hydra.job.env_set.X=${seed}")
    assert [dict(plan.options.environment) for plan in plans] == [{"X": "1"}, {"X": "2"}]


def test_settings_can_read_env_set():
    plan = build_plan("+experiment=fixed +hydra.job.env_set.X=3 seed=${oc.env:X}")
    assert [trial.seed for trial in plan.trials.values()] == [3]


def test_env_set_with_a_job_number_is_left_to_the_launcher():
    plan = build_plan(
        "+experiment=fixed hydra/launcher=joblib +hydra.job.env_set.X=${hydra:job.num}"
    )
    assert plan.options.environment == ()


@pytest.mark.parametrize("override", ["classifier={max_depth:1}", "classifier.max_depth=1"])
def test_tuning_keeps_an_overridden_hyperparameter_fixed(override):
    (cell,) = build_cells(f"dataset=iris ted=true tune=true classifier=tree {override}")
    assert cell.hyperparameters["max_depth"] == 1
    assert {key for params in cell.tuning_candidates for key in params} == {"min_samples_leaf"}
