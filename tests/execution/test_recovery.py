"""Signals, concurrent sweeps, moved directories and a full disk, with the real command."""

import os
import resource
import shutil
import signal
import sqlite3
from collections import Counter
from contextlib import closing

import psutil
import pytest

from tests.helpers import StoreFixture, is_alive, run_command, start_command, wait_until

SWEEP = ("run", "-m", "dataset=iris")  # six trials for each seed


def count_run_directories(directory):
    return len(list(directory.glob("mlruns/*/artifacts")))


def count_runs(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT count(*) FROM runs").fetchone()[0]


def assert_one_finished_run_per_trial(directory, trial_count):
    runs = StoreFixture(directory / "mlflow.db").search_runs()
    assert Counter(run.info.status for run in runs) == {"FINISHED": trial_count}
    assert len({run.data.tags["trial"] for run in runs}) == trial_count


def interrupt_sweep(directory, signal_number, condition):
    """Send the signal once `condition` holds, and return the exit code."""
    process = start_command(*SWEEP, "seed=range(160)", cwd=directory)
    wait_until(condition)
    workers = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal_number)
    assert "Traceback" not in process.communicate(timeout=60)[0]
    assert workers
    wait_until(lambda: not any(map(is_alive, workers)), 10)
    return process.returncode


def test_sweep_resumes_after_each_signal(tmp_path):
    database = tmp_path / "mlflow.db"
    assert interrupt_sweep(tmp_path, signal.SIGKILL, (tmp_path / ".mlflow.db.draft").exists) == -9
    StoreFixture(database).sweep(dataset="iris")
    for signal_number, exit_code in {
        signal.SIGINT: 130,
        signal.SIGTERM: 143,
        signal.SIGKILL: -9,
    }.items():
        run_count = count_runs(database)

        def has_new_runs(run_count=run_count):
            return count_runs(database) > run_count

        assert interrupt_sweep(tmp_path, signal_number, has_new_runs) == exit_code
        if signal_number != signal.SIGKILL:
            assert not database.with_name("mlflow.db-wal").exists()
    stored_ids = set(StoreFixture(database).load_runs()["run_id"])
    assert stored_ids < set(StoreFixture(database).sweep(dataset="iris", seed=range(160))["run_id"])
    assert_one_finished_run_per_trial(tmp_path, 960)


@pytest.mark.parametrize(("seed_count", "log_models"), [(60, "false"), (2, "true")])
def test_killed_child_processes_are_replaced(project, tmp_path, seed_count, log_models):
    settings = f"seed=range({seed_count})", f"log_models={log_models}"
    process = start_command(*SWEEP, *settings, cwd=tmp_path)
    wait_until(lambda: count_run_directories(tmp_path) > 2)
    # Workers lead their own sessions, unlike the tests' fork server.
    children = [c for c in psutil.Process(process.pid).children() if os.getsid(c.pid) == c.pid]
    for child in children:
        child.kill()
    assert children
    assert process.wait(120) == 0, process.stdout.read()
    assert_one_finished_run_per_trial(tmp_path, 6 * seed_count)


def test_two_sweeps_start_together_in_an_empty_directory(tmp_path):
    processes = [start_command(*SWEEP, f"seed=range({n},{n + 10})", cwd=tmp_path) for n in (0, 10)]
    assert [process.wait(120) for process in processes] == [0, 0]
    assert_one_finished_run_per_trial(tmp_path, 120)


def test_copied_directory_resumes_and_leaves_the_original_unchanged(empty_database, tmp_path):
    original, copy = tmp_path / "100%20 caf\u00e9?", tmp_path / "moved? %41"
    original.mkdir()
    store = StoreFixture(shutil.copy(empty_database, original / "mlflow.db"))
    original_ids = set(store.sweep(dataset="iris", classifier="tree", seed=range(2))["run_id"])
    shutil.copytree(original, copy)
    modification_times = {path: path.stat().st_mtime_ns for path in original.rglob("*")}
    run_command(*SWEEP, "classifier=tree", "seed=range(3)", cwd=copy)
    assert {path: path.stat().st_mtime_ns for path in original.rglob("*")} == modification_times
    assert set(tmp_path.iterdir()) == {original, copy}
    shutil.rmtree(original)
    store = StoreFixture(copy / "mlflow.db")
    assert original_ids < set(store.load_runs()["run_id"])
    assert store.load_runs()["recall/setosa"].count() == 6  # computed from the histograms
    assert len(store.search_runs()) == 6  # in one experiment
    for run in store.search_runs():  # MLflow itself finds the artifacts of old and new runs
        files = store.client.list_artifacts(run.info.run_id)
        assert "ye_histogram.json" in [file.path for file in files]


def test_store_deleted_between_two_sweeps_is_created_again(tmp_path):
    store = StoreFixture(tmp_path / "project" / "mlflow.db")
    for seed in (0, 1):
        shutil.rmtree(tmp_path / "project", ignore_errors=True)
        store.sweep(dataset="iris", classifier="tree", seed=seed)
    assert store.load_runs()["seed"].tolist() == [1, 1]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs prlimit")
def test_full_disk_is_a_short_error_and_loses_nothing(project, tmp_path):
    stored_ids = set(project.sweep(dataset="iris")["run_id"])
    process = start_command(*SWEEP, "seed=range(40)", cwd=tmp_path)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2**21, 2**21))
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 2
    assert "disk" in output
    assert "Traceback" not in output
    assert stored_ids < set(project.sweep(dataset="iris", seed=range(40))["run_id"])
    assert_one_finished_run_per_trial(tmp_path, 240)
