"""Hydra's launchers and its basic sweeper."""

import os

import pytest

from ted_bench.execution.launcher_executor import run_on_launcher
from ted_bench.planning.compose import open_hydra_session
from tests.execution.helpers import TROUBLED, build_job, get_causes_by_seed, read_log
from tests.helpers import ROOT, run_command
from tests.planning.helpers import PLUGINS, build_plan


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launcher_runs_the_trials(store, tmp_path, launcher):
    log, working_directory = tmp_path / "log", tmp_path / "work"
    working_directory.mkdir()
    # submitit sets this variable itself, and the classifier logs it.
    marker = [] if "submitit" in launcher else ["+hydra.job.env_set.SUBMITIT_EXECUTOR=local"]
    process = run_command(
        *("run", "-m", "--config-dir", PLUGINS, "dataset=iris", "classifier=troubled", "seed=0,1"),
        *(f"classifier.log={log}", "classifier.trouble=raise", f"hydra/launcher={launcher}"),
        *marker,
        *store.overrides,
        cwd=working_directory,
        code=1,
        env={"PYTHONPATH": f"{ROOT}{os.pathsep}{PLUGINS}"},
    )
    assert read_log(log) == ["local"] * 4
    assert "2 trials failed: ArithmeticError: injected fault" in process.stderr
    assert "library output" not in process.stdout + process.stderr
    assert store.load_runs()["seed"].tolist() == [0, 0]
    assert list(working_directory.iterdir()) == []


def test_basic_sweeper_creates_the_same_trials(store, tmp_path):
    overrides = ("dataset=iris", "seed=0,1")
    process = run_command(
        "run", "-m", *overrides, *store.overrides, "hydra/sweeper=basic", cwd=tmp_path
    )
    assert "Y with TED" in process.stdout
    runs = store.load_runs()
    assert len(runs) == 12
    assert runs["sweep"].nunique() == 1
    assert set(store.sweep(*overrides)["run_id"]) == set(runs["run_id"])
    assert list(tmp_path.iterdir()) == []


def test_lost_submitit_job_fails_only_its_trials_and_keeps_the_logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    # submitit must detect the loss while the other jobs are still running.
    monkeypatch.setattr("submitit.Job._results_timeout_s", 0.1)
    job, outcomes = build_job(
        build_plan(
            f"{TROUBLED} seed=range(3) classifier.trouble=kill_parent classifier.bad_seed=0 "
            "classifier.seconds=6"
        )
    )
    with open_hydra_session(["hydra/launcher=submitit_local"]) as session:
        run_on_launcher(session, job)
    assert len(outcomes) == 3
    assert get_causes_by_seed(outcomes).keys() == {0}
    (log_directory,) = tmp_path.iterdir()
    assert str(log_directory) in get_causes_by_seed(outcomes)[0]
    assert len(list(log_directory.rglob("*_log.err"))) == 3
