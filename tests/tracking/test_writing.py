"""A trial that runs again replaces its earlier run, and can log a model."""

import json
import shutil

import pytest

from tests.helpers import StoreFixture, make_applications

TABLE = make_applications()
GRID = {"data": TABLE, "label": "decision", "explanation": "reason", "ted": True}
TREE = GRID | {"classifier": "tree"}


def test_logged_model_replaces_its_trials_run_and_survives_a_move(empty_database, tmp_path):
    import mlflow.pyfunc

    (tmp_path / "old").mkdir()
    original = StoreFixture(shutil.copy(empty_database, tmp_path / "old/mlflow.db"))
    (earlier_id,) = original.sweep(**TREE)["run_id"]
    original.client.set_tag(earlier_id, "mlflow.note.content", "my note")
    (row,) = original.sweep(**TREE, log_models=True).to_dict("records")
    (run,) = original.search_runs()
    assert run.info.run_id == row["run_id"]
    assert run.data.tags["mlflow.note.content"] == "my note"

    moved = StoreFixture((tmp_path / "old").rename(tmp_path / "new") / "mlflow.db")
    moved.sweep(**GRID, classifier="dummy")
    (model,) = moved.client.search_logged_models([run.info.experiment_id])
    assert model.source_run_id == run.info.run_id
    assert str(model.status) == "READY"
    assert {m.key: m.value for m in model.metrics}["label_accuracy"] == row["label_accuracy"]
    predictions = mlflow.pyfunc.load_model(model.artifact_location).predict(TABLE)
    assert (predictions["label"] == TABLE["decision"]).mean() > 0.9
    path = tmp_path / f"new/mlruns/{run.info.run_id}/artifacts/model/model.json"
    metadata = json.loads(path.read_text())
    assert metadata["held_out_scores"]["label_accuracy"] == row["label_accuracy"]
    assert metadata["command"] == run.data.tags["command"]


def test_rerun_leaves_one_run_with_the_earlier_model_and_metrics(store):
    earlier = store.sweep("metrics=[f1_macro]", **TREE, log_models=True)
    latest = store.sweep("metrics=[recall_macro]", **TREE, resume=False)
    (run,) = store.search_runs()
    assert run.info.run_id == latest["run_id"][0] != earlier["run_id"][0]
    assert run.data.metrics["f1_macro"] == earlier["f1_macro"][0]
    (model,) = store.client.search_logged_models([run.info.experiment_id])
    assert model.source_run_id == run.info.run_id
    assert {metric.dataset_name for metric in model.metrics} == {"DataFrame"}
    resumed = store.sweep("metrics=[f1_macro,recall_macro]", **TREE)
    assert resumed["run_id"][0] == run.info.run_id


def test_long_account_of_the_data_is_stored_whole(store):
    columns = {
        f"{index} {'long name ' * 12}!": TABLE["income"] * index % 7 for index in range(1, 40)
    }
    runs = store.sweep(**TREE | {"data": TABLE.assign(**columns)})
    (run,) = store.load_selection().runs
    assert len(runs["data_account"][0]) > 4_000
    assert run.cell.profile.feature_names[-1].endswith("name !")
    assert max(map(len, store.search_runs()[0].data.tags.values())) == 4_000


def test_column_name_that_resembles_a_secret_leaves_the_run_readable(store):
    runs = store.sweep(**TREE | {"data": TABLE.rename(columns={"income": "password="})})
    assert store.load_runs()["run_id"].tolist() == runs["run_id"].tolist()


@pytest.mark.parametrize("backend", ["sql", "client"])
def test_main_tags_the_active_run_and_not_the_replaced_one(store, server, backend):
    import ted_bench

    uri = store.uri if backend == "sql" else server
    options = {"tracking_uri": uri, "tracking__experiment": store.experiment, "progress": False}
    for overrides in ([], ["resume=false"], ["main={classifier:tree}"]):
        ted_bench.sweep(*overrides, dataset="iris", classifier="tree", **options)
    runs = ted_bench.load_runs(store.experiment, tracking_uri=uri)
    assert runs["main"].notna().tolist() == runs["ted"].tolist() == [False, True]
