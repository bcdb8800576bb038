"""Sweeps from Python, with real workers and a real store."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ted_bench
from ted_bench import StoreError, SweepFailed, UserError
from tests.execution.helpers import TROUBLED, read_log
from tests.helpers import find_free_port, make_applications, run_command
from tests.planning.helpers import PLUGINS

IRIS_TREE = {"dataset": "iris", "classifier": "tree"}
COLUMNS = {"label": "decision", "explanation": "reason"}


def sweep_troubled(store, **settings):
    return store.sweep(*TROUBLED.split(), config_dir=PLUGINS, **settings)


def test_second_sweep_runs_only_missing_trials(store):
    first = store.sweep(**IRIS_TREE, seed=range(2))
    second = store.sweep(**IRIS_TREE, seed=range(3))
    assert set(first["run_id"]) < set(second["run_id"])
    assert len(store.search_runs()) == len(second) == 6
    assert len(store.load_runs(sweep=first["sweep"][0])) == 4
    assert len(store.load_runs(sweep=second.query("seed == 2")["sweep"].iloc[0])) == 6


def test_repeated_trial_replaces_its_earlier_run(store):
    store.sweep(**IRIS_TREE)
    expected = set(store.sweep(**IRIS_TREE, resume=False)["run_id"])
    runs = store.load_runs()
    assert set(runs["run_id"]) == expected
    assert {run.info.run_id for run in store.search_runs()} == expected
    assert runs.attrs["left_out"] == {"repeated": 2}


def test_running_run_and_deleted_run_are_replaced(store):
    before = store.sweep(**IRIS_TREE)
    store.client.update_run(before["run_id"][0], status="RUNNING")
    store.client.delete_run(before["run_id"][1])
    with pytest.raises(UserError, match="no finished runs"):
        store.load_runs()
    after = store.sweep(**IRIS_TREE)
    assert set(after["run_id"]).isdisjoint(before["run_id"])
    assert {run.info.run_id for run in store.search_runs()} == set(after["run_id"])
    assert [run.info.status for run in store.search_runs()] == ["FINISHED"] * 2


def test_failed_trial_is_stored_and_retried_by_the_next_sweep(store):
    for attempt in (1, 2):
        with pytest.raises(SweepFailed, match=r"1 trial failed: .*injected fault") as error:
            sweep_troubled(store, classifier__trouble="raise", seed=range(4))
        assert error.value.runs["seed"].tolist() == [0, 2, 3]
        failed_runs = [run for run in store.search_runs() if run.info.status == "FAILED"]
        assert len(failed_runs) == attempt
        assert len(store.search_runs()) == 3 + attempt
    traceback_file = store.client.download_artifacts(failed_runs[0].info.run_id, "traceback.txt")
    assert "injected fault" in Path(traceback_file).read_text()


def test_fail_fast_stops_at_the_first_failure(store):
    with pytest.raises(SweepFailed) as error:
        sweep_troubled(
            store, classifier__trouble="raise", seed=range(50), fail_fast=True, workers=1
        )
    assert error.value.runs["seed"].tolist() == [0]


def test_trial_timeout_stores_the_hung_trial_as_failed_and_the_others_as_finished(store):
    with pytest.raises(SweepFailed, match=r"1 trial failed: .*trial_timeout=1 ") as error:
        sweep_troubled(store, classifier__trouble="hang", seed=range(3), trial_timeout=1)
    assert error.value.runs["seed"].tolist() == [0, 2]
    statuses = {run.data.params["seed"]: run.info.status for run in store.search_runs()}
    assert statuses == {"0": "FINISHED", "1": "FAILED", "2": "FINISHED"}


def test_env_set_reaches_the_fits_of_its_sweep_only(store, tmp_path):
    log = tmp_path / "log"  # the classifier logs SUBMITIT_EXECUTOR
    for seed, overrides in enumerate([["+hydra.job.env_set.SUBMITIT_EXECUTOR=marker"], []]):
        store.sweep(
            *TROUBLED.split(), *overrides, config_dir=PLUGINS, classifier__log=log, seed=seed
        )
    assert [entry == "marker" for entry in read_log(log)] == [True, False]
    assert "SUBMITIT_EXECUTOR" not in os.environ


def test_warnings_are_recorded_on_every_run_that_shares_a_fit(store):
    runs = sweep_troubled(store, classifier__trouble="warn", method=["cartesian", "marginal"])
    assert runs["warnings"].tolist() == ["UserWarning: did not converge"] * 2


def test_deleted_experiment_is_rejected(store):
    store.sweep(**IRIS_TREE)
    store.client.delete_experiment(store.search_runs()[0].info.experiment_id)
    with pytest.raises((UserError, StoreError), match=r"deleted.*[Rr]estore"):
        store.sweep(**IRIS_TREE)


def test_arbitrary_class_names_are_logged(store):
    labels = ["<=50K", ">50K", "a/b", "a b", "a:b", "Q", "q", "..", "\u65e5\u672c"]
    labels += ["x" * 400, "x" * 401]
    frame = make_applications(220).assign(
        decision=np.resize(labels, 220), reason=np.resize(["$1", "\u00a31"], 220)
    )
    (run_id,) = store.sweep(
        "dataset.letter_case=keep", data=frame, **COLUMNS, classifier="dummy", ted=True
    )["run_id"]
    metric_keys = set(map(str.casefold, store.client.get_run(run_id).data.metrics))
    assert sum(key.startswith("ye_train/") for key in metric_keys) == 22
    histogram = Path(store.client.download_artifacts(run_id, "ye_histogram.json")).read_bytes()
    assert {row["label"] for row in json.loads(histogram)["classes"]} == set(labels)


def test_logged_model_reproduces_the_metrics_from_raw_rows(store):
    import mlflow.pyfunc

    from ted_bench.core.settings import Preprocessing
    from ted_bench.datasets import table
    from ted_bench.learning.preprocessing.row_splits import split_rows

    frame = make_applications(700)
    grid = {"data": frame, **COLUMNS, "classifier": "svm", "ted": True}
    expected_accuracy = store.sweep(**grid)["label_accuracy"][0]
    run = store.sweep(**grid, log_models=True).iloc[0]
    assert run["label_accuracy"] == expected_accuracy
    artifact_uri = store.client.get_run(run["run_id"]).info.artifact_uri
    model = mlflow.pyfunc.load_model(f"{artifact_uri}/model")
    test_rows = frame.iloc[split_rows(table.load(frame, **COLUMNS), Preprocessing(), 0).test]
    predictions = model.predict(test_rows.rename(columns=str.upper).iloc[:, ::-1])
    assert (predictions["label"] == test_rows["decision"]).mean() == run["label_accuracy"]
    reasons = test_rows["reason"].replace("", "no reason given")
    assert (predictions["explanation"] == reasons).mean() == run["explanation_accuracy"]


def test_logged_model_is_refitted_when_the_date_format_changes(store, tmp_path):
    frame, path = make_applications(), tmp_path / "a.csv"
    runs = []
    for date_format in ("%d/%m/%Y", "%m/%d/%Y", "%m/%d/%Y"):
        dates = pd.to_datetime(frame["applied"]).dt.strftime(date_format)
        frame.assign(applied=dates).to_csv(path, index=False)
        grid = {"data": path, **COLUMNS, "classifier": "tree", "ted": False}
        runs.append(store.sweep(**grid, log_models=True).iloc[0])
    assert len({run["trial"] for run in runs}) == 1
    assert runs[0]["run_id"] != runs[1]["run_id"] == runs[2]["run_id"]


def test_derived_explanations_are_tagged_and_named_by_size_rank(store):
    frame = make_applications().drop(columns="reason")
    runs = store.sweep("dataset.derive_leaves=4", data=frame, label="decision", classifier="tree")
    assert set(runs["explanations_origin"]) == {"derived"}
    assert "ye_train/approve - leaf of size rank 1" in runs


def test_server_stores_runs_without_logging_its_password(server, tmp_path):
    from mlflow import MlflowClient

    uri = server.replace("//", "//ada:s3cret@")
    arguments = ("run", "-m", "dataset=iris", "classifier=tree")
    first = run_command(*arguments, cwd=tmp_path, env={"MLFLOW_TRACKING_URI": uri})
    second = run_command(*arguments, "seed=0,1", f"tracking.uri={uri}", cwd=tmp_path)
    assert "2 already done, 2 to run" in second.stderr
    assert list(tmp_path.iterdir()) == []
    assert ted_bench.load_runs(tracking_uri=server)["recall/setosa"].count() == 4
    client = MlflowClient(server)
    runs = client.search_runs([client.get_experiment_by_name("ted-bench").experiment_id])
    assert len(runs) == 4
    assert "s3cret" not in f"{first.stdout}{first.stderr}{second.stdout}{second.stderr}{runs}"


def test_unreachable_server_is_named_without_its_password():
    port = find_free_port()
    with pytest.raises((UserError, StoreError), match=f"http://127.0.0.1:{port}") as error:
        ted_bench.sweep(dataset="iris", tracking_uri=f"http://ada:s3cret@127.0.0.1:{port}")
    assert "s3cret" not in str(error.value)
