"""The SQL backend writes and reads exactly what MLflow's client does."""

import math
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy

from ted_bench import StoreError
from ted_bench.tracking.backends import sql
from ted_bench.tracking.backends.base import RunQuery, RunRecord
from ted_bench.tracking.store import Store
from ted_bench.tracking.uri import TrackingUri

ODD_TEXT = 'it\'s "quoted" 100% \\ %s ?; -- \u65e5\u672c\U0001f600\n'
SPECIAL_METRICS = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf, "zero": 0.0}
CLOCK_COLUMNS = ("creation_time", "last_update_time", "deleted_time")


def make_records(experiment_id):
    generator, records = random.Random(0), []
    for index in range(12):
        record = RunRecord(experiment_id, f"{index} {ODD_TEXT}", "FAILED", 1000 + index, 2000)
        record.params = {"seed": str(index), "a b/\u00e9.c": ODD_TEXT, "long": "x" * 4000, "no": ""}
        record.tags = {"trial": f"cell-{index}", "odd": ODD_TEXT, "long": "\u00e9" * 5000}
        record.dataset = generator.choice([("iris", "a1"), (ODD_TEXT, "b2"), None])
        record.files = {"traceback.txt": b"error", "tables/a.tex": b"%"}
        if index % 4:
            record.status = "FINISHED"
            record.metrics = SPECIAL_METRICS | {"ye_train/a - b": generator.random() * 10.0**index}
        records.append(record)
    return records


@pytest.fixture(params=["sqlite", "postgresql"])
def uri(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "sqlite":
        return request.getfixturevalue("project").uri
    uri = request.getfixturevalue("postgres")
    with Store(TrackingUri.parse(uri)) as store:
        store.client.create_store()
    return uri


def write_records(uri, backend_name, artifact_root):
    """Create an experiment named after the backend, and use every writing operation in it."""
    with Store(TrackingUri.parse(uri, backend_name)) as store:
        assert isinstance(store.backend, sql.SqlBackend)
        backend = store.backend if backend_name == "sql" else store.client
        for _ in range(2):
            backend.create_experiment(backend_name, artifact_root.as_uri(), {"kind": ODD_TEXT})
        (experiment,) = store.find_experiments(backend_name)
        records = make_records(experiment.id)
        runs = backend.insert_runs(experiment, records[:5])
        runs += backend.insert_runs(experiment, records[5:])
        backend.set_tags([runs[1].id, runs[2].id], {"odd": "replaced", "main": ODD_TEXT})
        backend.set_status([runs[3].id], "DELETED")
        return experiment, runs


def dump_tables(uri):
    """Return every row of every table, as (table name, row as a dict)."""
    engine, metadata = (
        sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool),
        sqlalchemy.MetaData(),
    )
    metadata.reflect(engine)
    with engine.connect() as connection:
        return [
            (name, dict(row))
            for name in metadata.tables
            for row in connection.exec_driver_sql(f'SELECT * FROM "{name}"').mappings()
        ]


def normalize_rows(rows, experiment, runs):
    """Replace the generated ids by stable names, and clock readings by their presence."""
    names = {run.id: run.tags["trial"] for run in runs}
    names |= {row["dataset_uuid"]: row["digest"] for table, row in rows if table == "datasets"}
    normalized = []
    for table, row in rows:
        row = row | {key: len(row[key]) for key in ("input_uuid",) if key in row}
        row |= {key: row[key] is not None for key in CLOCK_COLUMNS if key in row}
        if "experiment_id" in row:
            assert str(row.pop("experiment_id")) == experiment.id
        text = f"{table} {row}".replace(f"'name': {experiment.name!r}", "")
        for key, name in names.items():
            text = text.replace(key, name)
        normalized.append(text)
    return sorted(normalized)


def test_both_backends_write_and_read_the_same(uri, tmp_path):
    written, rows = {}, {}
    for name in ("sql", "client"):
        before = {repr(row) for row in dump_tables(uri)}
        written[name] = write_records(uri, name, tmp_path / "mlruns")
        new_rows = [row for row in dump_tables(uri) if repr(row) not in before]
        rows[name] = normalize_rows(new_rows, *written[name])
    assert rows["sql"] == rows["client"]
    assert {text.split()[0] for text in rows["sql"]} == set(sql.TABLES)

    experiment, runs = written["sql"]
    queries = [
        (RunQuery(), 12),
        (RunQuery({"trial": "%-1"}), 1),
        (RunQuery({"main": "%"}, "FINISHED"), 2),
        (RunQuery(status="DELETED"), 1),
        (RunQuery(status="FAILED", limit=2, oldest_first=True), 2),
    ]
    with Store(TrackingUri.parse(uri, "sql")) as store:
        for query, expected_count in queries:
            results = [b.search_runs([experiment.id], query) for b in (store.backend, store.client)]
            assert len(results[0]) == expected_count
            assert list(map(describe_run, results[0])) == list(map(describe_run, results[1]))
        assert store.backend.get_run("0" * 32) is store.client.get_run("0" * 32) is None

    from mlflow import MlflowClient

    client = MlflowClient(uri)
    assert [file.path for file in client.list_artifacts(runs[0].id)] == ["tables", "traceback.txt"]
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "gc",
        "--backend-store-uri",
        uri,
        "--tracking-uri",
        uri,
    ]
    subprocess.run(command, check=True, capture_output=True)
    for _, runs in written.values():
        remaining_rows = str(dump_tables(uri))
        assert not (tmp_path / "mlruns" / runs[3].id / "artifacts/traceback.txt").exists()
        assert f"'run_uuid': '{runs[3].id}'" not in remaining_rows
        assert f"'run_uuid': '{runs[2].id}'" in remaining_rows


def describe_run(run):
    """Return `run` in a form in which NaN equals NaN."""
    return replace(run, metrics={key: repr(float(value)) for key, value in run.metrics.items()})


def test_every_tested_revision_is_the_one_that_the_parity_test_runs_on(project):
    revisions = [
        row["version_num"] for table, row in dump_tables(project.uri) if "alembic" in table
    ]
    assert tuple(revisions) == sql.TESTED_REVISIONS


def test_failed_batch_stores_no_run(project):
    with Store(project.tracking_uri) as store:
        records = make_records(store.writable_experiment.id)
        records[-1].params["null"] = None
        with pytest.raises(StoreError):
            store.insert_runs(records)
        assert store.search_runs(RunQuery()) == []


def test_concurrent_writers_can_set_the_same_tag(uri):
    tracking_uri = TrackingUri.parse(uri)
    with Store(tracking_uri) as store:
        run_ids = [run.id for run in store.insert_runs(make_records(store.writable_experiment.id))]

    def set_main_tag(ordered_ids):
        with Store(tracking_uri) as store:
            for _ in range(20):
                store.backend.set_tags(ordered_ids, {"main": "family"})
            return len(store.search_runs(RunQuery({"main": "family"})))

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(set_main_tag, [run_ids, run_ids, run_ids[::-1]])) == {len(run_ids)}


def test_untested_revision_goes_through_the_client(project, monkeypatch):
    monkeypatch.setattr(sql, "TESTED_REVISIONS", ())
    with Store(project.tracking_uri) as store:
        assert store.backend is store.client
    runs = project.sweep(dataset="iris", classifier="tree")
    assert project.load_runs()["run_id"].tolist() == runs["run_id"].tolist()
    assert {path.name for path in project.database.parent.iterdir()} == {"mlflow.db", "mlruns"}


def test_database_file_alone_holds_every_run_after_each_sweep(project, tmp_path):
    for seed in (0, 1):
        project.sweep(dataset="iris", classifier="tree", seed=seed)
        assert {path.name for path in tmp_path.iterdir()} == {"mlflow.db", "mlruns"}
    copy = replace(project, database=shutil.copy(project.database, tmp_path / "copy.db"))
    assert copy.load_runs()["seed"].tolist() == [0, 1, 0, 1]
