"""The undocumented behaviour that planning relies on, checked against the installed Hydra."""

import hydra
import pytest
from hydra.core.global_hydra import GlobalHydra

from ted_bench import UserError
from ted_bench.planning.hydra_internals import Axis, initialize_session
from tests.planning.helpers import PLUGINS


@pytest.fixture
def session():
    with initialize_session(["+experiment=fixed"], PLUGINS) as session:
        yield session


def test_parse_overrides_returns_keys_values_and_literals(session):
    expected = Axis("+a=1,'x'", "a", "+a", True, [1, "x"], ["1", "'x'"])
    assert session.parse_overrides(["+a=1,'x'"]) == [expected]


@pytest.mark.parametrize(
    ("override", "expected"),
    [("b=range(0,9,2)", [0, 2, 4, 6, 8]), ("dataset=glob(iris*)", ["iris", "iris_train_only"])],
)
def test_parse_overrides_expands_sweep_functions(session, override, expected):
    (axis,) = session.parse_overrides([override])
    assert sorted(axis.values) == expected


def test_deletion_is_not_a_sweep(session):
    assert not session.parse_overrides(["~d"])[0].is_sweep


@pytest.mark.parametrize("sweep", ["interval(0,1)", "range(3,3)", "range(0,3,0)"])
def test_parse_overrides_rejects_empty_and_infinite_sweeps(session, sweep):
    with pytest.raises(UserError) as error:
        session.parse_overrides([f"seed={sweep}"])
    assert f"seed={sweep}" in str(error.value)


def test_group_options_include_the_config_directory(session):
    assert {"blend", "leaning"} <= set(session.list_group_options("method"))


def test_load_yaml_searches_the_config_directory(session):
    assert session.load_yaml("method/leaning")["towards_ted"] == 0.5


def test_load_presets_returns_overridden_groups_and_contents(session):
    groups, presets = session.load_presets()
    assert "classifier" in groups
    assert [preset["ted"] for preset in presets] == [True]


def test_compose_job_applies_presets_and_overrides(session):
    config = session.compose_job(["+experiment=fixed", "seed=3"])
    assert config.seed == 3
    assert config.hydra.runtime.choices.dataset == "iris"


def test_replace_task_overrides_recomposes_the_master_config(session):
    assert session.replace_task_overrides(["seed=4"]).master_config.seed == 4


def test_launch_jobs_raises_the_exception_of_a_job(tmp_path):
    def raise_seed(config):
        raise KeyError(config.seed)

    with (
        initialize_session([f"hydra.sweep.dir={tmp_path}"]) as session,
        pytest.raises(KeyError, match="7"),
    ):
        session.launch_jobs(raise_seed, [["seed=7"]])


def test_session_restores_the_hydra_state_of_the_caller():
    with hydra.initialize_config_dir(str(PLUGINS), version_base="1.3"):
        with initialize_session([]):
            pass
        assert hydra.compose("method/leaning").method.towards_ted == 0.5
    assert not GlobalHydra.instance().is_initialized()
