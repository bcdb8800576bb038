"""Stores that are old, shared or read-only. The PostgreSQL tests need TED_BENCH_POSTGRES."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
import sqlalchemy

import ted_bench
from ted_bench import StoreError, UserError
from ted_bench.tracking.uri import TrackingUri, build_sqlite_uri
from tests.helpers import (
    COMMAND,
    ROOT,
    StoreFixture,
    find_free_port,
    run_command,
    run_mlflow_server,
)

TREES = {"dataset": "iris", "classifier": "tree", "progress": False}


def create_engine(uri):
    return sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)


def build_older_schema(uri):
    """Run MLflow's own migrations, and stop 20 revisions early."""
    from alembic import command as alembic
    from alembic.script import ScriptDirectory
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base

    engine, config = create_engine(uri), _get_alembic_config(uri)
    Base.metadata.create_all(engine)
    revision = list(ScriptDirectory.from_config(config).walk_revisions())[20].revision
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        alembic.upgrade(config, revision)


def read_schema(uri):
    engine = create_engine(uri)
    tables = sorted(sqlalchemy.inspect(engine).get_table_names())
    with engine.connect() as connection:
        return tables, tables and connection.exec_driver_sql("SELECT * FROM alembic_version").all()


def assert_schema_is_rejected(uri):
    """Return the error message."""
    for operation in (
        lambda: ted_bench.sweep(**TREES, tracking_uri=uri, dry_run=True),
        lambda: ted_bench.sweep(**TREES, tracking_uri=uri),
        lambda: ted_bench.load_runs(tracking_uri=uri),
    ):
        with pytest.raises(StoreError, match="`mlflow db upgrade ") as error:
            operation()
    return str(error.value)


def test_older_sqlite_schema_is_migrated_only_by_the_suggested_command(tmp_path):
    path = tmp_path / "mlflow.db"
    build_older_schema(build_sqlite_uri(path))
    content = path.read_bytes()
    command = assert_schema_is_rejected(build_sqlite_uri(path)).split("`")[1]
    assert command in run_command("ui", cwd=tmp_path, code=2).stderr
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == content
    subprocess.run([sys.executable, "-m", *command.split()], check=True, capture_output=True)
    assert len(StoreFixture(path).sweep(dataset="iris", classifier="tree")) == 2


def test_newer_schema_is_rejected(project):
    with create_engine(project.uri).begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'tomorrow'")
    assert "upgrade MLflow" in assert_schema_is_rejected(project.uri)


def test_older_postgres_schema_is_not_migrated(postgres):
    build_older_schema(postgres)
    schema = read_schema(postgres)
    assert sqlalchemy.make_url(postgres).password not in assert_schema_is_rejected(postgres)
    assert read_schema(postgres) == schema


def test_postgres_is_complete_from_any_directory_and_through_a_server(postgres, tmp_path):
    first, renamed, other, served = (tmp_path / name for name in "abcd")
    for directory in (first, other, served):
        directory.mkdir()
    with chdir(first):
        ted_bench.sweep(**TREES, tracking_uri=postgres, dry_run=True)
        assert read_schema(postgres) == ([], [])
        first_runs = ted_bench.sweep(**TREES, tracking_uri=postgres)
    first.rename(renamed)
    with chdir(other):
        all_runs = ted_bench.sweep(**TREES, seed=[0, 1], tracking_uri=postgres)
    assert set(first_runs["run_id"]) < set(all_runs["run_id"])
    assert not first.exists()
    assert len(list(other.glob("mlruns/*/artifacts/ye_histogram.svg"))) == 2

    sweep_id = all_runs.query("seed == 1")["sweep"].iloc[0]
    server = run_mlflow_server(served, find_free_port(), "--backend-store-uri", postgres)
    with server as url, chdir(tmp_path):
        assert ted_bench.load_runs(tracking_uri=url, sweep=sweep_id)["recall/setosa"].count() == 4
        ted_bench.sweep(**TREES, tracking_uri=url, tracking__experiment="served")
    shutil.rmtree(served)
    # The server created this experiment, and its artifacts were on that server's disk.
    tracking = f'tracking={{uri:"{postgres}",experiment:served}}'
    process = run_command(
        "run", "-m", "dataset=iris", "classifier=tree", "seed=0,1", tracking, cwd=other
    )
    assert len(list(other.glob("mlartifacts/*/*/artifacts/ye_histogram.svg"))) == 2
    with chdir(renamed):
        assert ted_bench.load_runs("served", tracking_uri=postgres)["recall/setosa"].count() == 4
    with create_engine(postgres).connect() as connection:
        tags = connection.exec_driver_sql("SELECT value FROM tags").all()
    assert sqlalchemy.make_url(postgres).password not in f"{process}{tags}".replace(
        repr(tracking), ""
    )


def test_postgres_works_through_pg8000(postgres, tmp_path):
    uri = postgres.replace("+psycopg", "+pg8000")
    with chdir(tmp_path):
        runs = ted_bench.sweep(**TREES, tracking_uri=uri)
    assert ted_bench.load_runs(tracking_uri=uri)["record"].count() == len(runs) == 2


def test_wrong_password_is_named_as_the_cause_and_not_shown(postgres):
    uri = sqlalchemy.make_url(postgres).set(password="s3cret").render_as_string(False)
    with pytest.raises(StoreError, match="password authentication failed") as error:
        ted_bench.load_runs(tracking_uri=uri)
    assert "s3cret" not in str(error.value)


def test_sqlite_uri_may_name_its_driver(tmp_path):
    uri = TrackingUri.parse(f"sqlite+pysqlite:///{tmp_path}/runs.db")
    assert uri == TrackingUri.parse(tmp_path / "runs.db")


def test_file_that_is_not_a_database_is_a_store_error(tmp_path):
    (tmp_path / "mlflow.db").write_text("notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        StoreFixture(tmp_path / "mlflow.db").load_runs()


def test_bug_in_the_service_keeps_its_type_and_traceback(store):
    from ted_bench.tracking.store import Store

    with Store(store.tracking_uri) as opened, pytest.raises(AttributeError) as error:
        opened.client.search_runs(["0"], None)
    assert "client.py" in "".join(error.value.__notes__)


def test_experiment_follows_mlflows_variables(project, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", project.uri)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "by name")
    ted_bench.sweep(**TREES)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", project.client.create_experiment("by id"))
    ted_bench.sweep(**TREES, seed=1)
    ted_bench.sweep(**TREES, seed=2, tracking__experiment="explicit")
    for seed, name in enumerate(["by name", "by id", "explicit"]):
        assert ted_bench.load_runs(name)["seed"].tolist() == [seed, seed]
    assert ted_bench.load_runs()["seed"].tolist() == [1, 1]
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "99")
    with pytest.raises(UserError, match="MLFLOW_EXPERIMENT_ID=99"):
        ted_bench.load_runs()


AUTOLOG_SCRIPT = """# forked
import mlflow, ted_bench
from sklearn.dummy import DummyClassifier
from tests.helpers import make_applications

mlflow.set_tracking_uri("sqlite:///mlflow.db")
mlflow.set_experiment("mine")
mlflow.sklearn.autolog(log_models=False)
with mlflow.start_run(run_name="outer"):
    ted_bench.sweep(dataset="iris", classifier="tree")
columns = {"label": "decision", "explanation": "reason"}
ted_bench.audit(make_applications(), **columns, classifier="tree", seeds=1)
DummyClassifier().fit([[0]], [0])
"""


def test_autologging_records_only_the_callers_fits(project, tmp_path):
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", AUTOLOG_SCRIPT], cwd=tmp_path, env=env, check=True)
    runs = StoreFixture(project.database, "mine").search_runs()
    other_runs = [run for run in runs if "trial" not in run.data.tags]
    assert [run.data.tags.get("estimator_name") for run in other_runs] == ["DummyClassifier", None]
    assert len(runs) > len(other_runs)


def store_format_1_runs(client, name, artifact_root=None):
    from mlflow.entities import Metric, Param

    experiment_id = client.create_experiment(name, artifact_root)
    runs = json.loads((ROOT / "tests/stored/format-1.json").read_text())
    for run in runs:
        run_id = client.create_run(experiment_id, tags=run["tags"]).info.run_id
        metrics = [Metric(key, value, 0, 0) for key, value in run["metrics"].items()]
        client.log_batch(run_id, metrics, [Param(*item) for item in run["params"].items()])
        client.log_dict(run_id, run["histogram"], "ye_histogram.json")
        client.set_terminated(run_id)
    return len(runs)


def test_format_1_runs_open_wherever_their_artifacts_can_be_found(empty_database, tmp_path):
    from mlflow import MlflowClient

    first, renamed = tmp_path / "first", tmp_path / "renamed"
    first.mkdir()
    shutil.copy(empty_database, first)
    with run_mlflow_server(first, find_free_port()) as server:
        client = MlflowClient(server)
        run_count = store_format_1_runs(client, "served")
        store_format_1_runs(client, "local", str(first / "mlruns/2"))
        assert len(ted_bench.load_runs("served", tracking_uri=server)) == run_count
    first.rename(renamed)
    for name in ("served", "local"):
        runs = StoreFixture(renamed / "mlflow.db", name).load_runs()
        assert runs["recall/setosa"].count() == run_count


def test_experiment_that_format_1_split_at_a_move_is_read_as_one(store):
    store.sweep(dataset="iris", classifier="tree")
    old_id = store.search_runs()[0].info.experiment_id
    store.client.rename_experiment(old_id, f"{store.experiment} (before move {old_id})")
    store.sweep(dataset="iris", classifier="tree", seed=[0, 1])
    assert len(store.search_runs()) == 2
    assert len(store.load_runs()) == 4


def test_read_only_store_gives_a_report_and_rejects_new_runs(empty_database, tmp_path):
    directory = tmp_path / "archive"
    directory.mkdir()
    store = StoreFixture(shutil.copy(empty_database, directory / "mlflow.db"))
    store.sweep(dataset="iris", classifier="tree")
    files = sorted(directory.iterdir())
    subprocess.run(["chmod", "-R", "a-w", directory], check=True)
    # Root ignores permissions until it drops this capability.
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.getuid() == 0)
    report, sweep = (
        subprocess.run([*prefix, *COMMAND, *command], cwd=directory, capture_output=True, text=True)
        for command in (["report", "--out", tmp_path / "out"], ["run", "dataset=iris", "seed=5"])
    )
    subprocess.run(["chmod", "-R", "u+w", directory], check=True)
    assert report.returncode == 0, report.stderr
    assert "2 runs" in report.stdout
    assert sweep.returncode == 2
    assert "read-only" in sweep.stderr
    assert sorted(directory.iterdir()) == files


def test_library_logs_are_shown_without_passwords(server, tmp_path):
    from mlflow import MlflowClient

    (tmp_path / "verbose.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "class Verbose(DummyClassifier):\n"
        "    def __init__(self, source=None):\n"
        "        super().__init__()\n"
        "        self.source = source\n"
        "    def fit(self, X, y, sample_weight=None):\n"
        "        print('reading', self.source)\n"
        "        raise OSError(f'no response from {self.source}')\n"
    )
    (tmp_path / "classifier").mkdir()
    (tmp_path / "classifier/verbose.yaml").write_text("_target_: verbose.Verbose\nsource: null\n")
    command = ("run", "--config-dir", ".", "dataset=iris", "classifier=verbose")
    settings = ("classifier.source=db://ada:s3cret@far", "tracking.experiment=verbose")
    env = {"TED_BENCH_LOGS": "1", "MLFLOW_TRACKING_URI": server.replace("//", "//ada:s3cret@")}
    process = run_command(*command, *settings, cwd=tmp_path, env=env, code=1)
    assert "reading db://***@far" in process.stderr
    assert "View run" in process.stderr  # printed by MLflow
    client = MlflowClient(server)
    (run,) = client.search_runs([client.get_experiment_by_name("verbose").experiment_id])
    traceback = Path(client.download_artifacts(run.info.run_id, "traceback.txt")).read_text()
    assert "s3cret" not in f"{process.stdout}{process.stderr}{run}{traceback}"
