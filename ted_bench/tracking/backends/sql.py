"""Batched reads and writes on MLflow's own tables. No other module depends on that schema.

MLflow's client needs four transactions and its ORM for each run, and has no bulk call. The parity
test in tests/tracking/test_sql.py must cover every revision in `TESTED_REVISIONS`.
"""

import math
import os
import sys
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import ColumnElement, Connection, Select, column, select, table

from ted_bench.core.errors import StoreError
from ted_bench.tracking.backends import base, sqlite
from ted_bench.tracking.backends.artifacts import LocalArtifacts
from ted_bench.tracking.backends.base import ExperimentRecord, RunQuery, RunRecord
from ted_bench.tracking.uri import TrackingUri

TESTED_REVISIONS = ("a8f7c2d654e9",)  # MLflow 3.19
WORKSPACE = "default"
ROWS_PER_STATEMENT = 250
COLUMNS = {
    "experiments": "name artifact_location lifecycle_stage creation_time last_update_time "
    "workspace experiment_id",
    "experiment_tags": "experiment_id key value",
    "runs": "run_uuid experiment_id name status start_time end_time artifact_uri lifecycle_stage "
    "source_type source_name entry_point_name source_version user_id deleted_time",
    "params": "run_uuid key value",
    "tags": "run_uuid key value",
    "metrics": "run_uuid key value is_nan timestamp step",
    "latest_metrics": "run_uuid key value is_nan timestamp step",
    "datasets": "dataset_uuid experiment_id name digest dataset_source_type dataset_source",
    "inputs": "input_uuid source_type source_id destination_type destination_id step",
}
TABLES = {name: table(name, *map(column, names.split())) for name, names in COLUMNS.items()}
EXPERIMENTS, RUNS, TAGS = TABLES["experiments"], TABLES["runs"], TABLES["tags"]
RUN_DEFAULTS = ("active", "UNKNOWN", "", "", "", "unknown", None)  # from lifecycle_stage on


class SqlBackend:
    def __init__(self, uri: TrackingUri) -> None:
        self._uri, self._artifacts = uri, LocalArtifacts(uri)
        if uri.database:
            options: dict[str, Any] = {"creator": partial(sqlite.open_connection, uri.database)}
        else:
            has_short_name = uri.uri.startswith(("mssql", "postgresql+pg8000"))
            key = "timeout" if has_short_name else "connect_timeout"
            options = {"connect_args": {key: base.CONNECT_TIMEOUT_SECONDS}, "pool_pre_ping": True}
        try:
            self._engine = sqlalchemy.create_engine(uri.uri, **options)
        except ModuleNotFoundError as error:
            raise StoreError(f"{uri} needs its driver. Install {error.name}.") from None
        except (sqlalchemy.exc.ArgumentError, ValueError) as error:
            raise base.build_store_error(uri, error) from None

    @contextmanager
    def _begin(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (sqlalchemy.exc.DBAPIError, OSError) as error:
            raise base.build_store_error(self._uri, getattr(error, "orig", error)) from None

    def close(self) -> None:
        self._engine.dispose()

    def has_mlflow_tables(self) -> bool:
        with self._begin() as connection:
            return sqlalchemy.inspect(connection).has_table("experiments")

    def is_supported(self) -> bool:
        """Whether the other methods apply to this store. Workspaces are left to MLflow's client."""
        uses_workspaces = os.environ.keys() & {"MLFLOW_WORKSPACE", "MLFLOW_ENABLE_WORKSPACES"}
        if self._engine.name not in ("sqlite", "postgresql") or uses_workspaces:
            return False
        query: Select[Any] = select(column("version_num")).select_from(table("alembic_version"))
        with self._begin() as connection:
            has_revision = sqlalchemy.inspect(connection).has_table("alembic_version")
            return has_revision and connection.scalar(query) in TESTED_REVISIONS

    def find_experiments(self, name: str | None) -> list[ExperimentRecord]:
        with self._begin() as connection:
            rows = connection.execute(select(EXPERIMENTS).filter_by(workspace=WORKSPACE)).all()
            tags = _group_key_values(connection, select(TABLES["experiment_tags"]))
        return [
            ExperimentRecord(str(key), name, root, stage == "deleted", created, tags[key])
            for name, root, stage, created, _, _, key in rows
        ]

    def create_experiment(self, name: str, artifact_root: str | None, tags: dict[str, str]) -> None:
        now = base.get_time_milliseconds()
        values = (name, artifact_root, "active", now, now, WORKSPACE)
        row = dict(zip(COLUMNS["experiments"].split(), values, strict=False))
        dialect = sys.modules[f"sqlalchemy.dialects.{self._engine.name}"]
        statement = dialect.insert(EXPERIMENTS).values(row).on_conflict_do_nothing()
        with self._begin() as connection:
            key = connection.scalar(statement.returning(EXPERIMENTS.c.experiment_id))
            if key is not None:
                _insert_rows(connection, "experiment_tags", [(key, *tag) for tag in tags.items()])

    def search_runs(self, experiment_ids: Sequence[str], query: RunQuery) -> list[RunRecord]:
        conditions: list[ColumnElement[bool]] = [RUNS.c.experiment_id.in_(map(int, experiment_ids))]
        if query.status == "DELETED":
            conditions.append(RUNS.c.lifecycle_stage == "deleted")
        elif query.status:
            conditions += [RUNS.c.status == query.status, RUNS.c.lifecycle_stage == "active"]
        for key, pattern in query.tag_patterns.items():
            tagged = select(TAGS.c.run_uuid).where(TAGS.c.key == key, TAGS.c.value.like(pattern))
            conditions.append(RUNS.c.run_uuid.in_(tagged))
        order = RUNS.c.start_time.asc() if query.oldest_first else RUNS.c.start_time.desc()
        return self._select_runs(
            select(RUNS).where(*conditions).order_by(order, RUNS.c.run_uuid).limit(query.limit)
        )

    def get_run(self, run_id: str) -> RunRecord | None:
        return next(iter(self._select_runs(select(RUNS).filter_by(run_uuid=run_id))), None)

    def _select_runs(self, statement: Select[Any]) -> list[RunRecord]:
        def select_values(name: str) -> Select[Any]:
            columns = TABLES[name].c
            value: Any = columns.value
            if "is_nan" in columns:
                value = sqlalchemy.case((columns.is_nan, None), else_=value)
            return select(columns.run_uuid, columns.key, value).where(columns.run_uuid.in_(ids))

        ids = statement.with_only_columns(RUNS.c.run_uuid)
        with self._begin() as connection:
            rows: Sequence[Any] = connection.execute(statement).all()
            params, tags, metrics = (
                _group_key_values(connection, select_values(name))
                for name in ("params", "tags", "latest_metrics")
            )
        return [
            RunRecord(
                experiment_id=str(experiment_id),
                name=name,
                status="DELETED" if stage == "deleted" else status,
                start_time=start or 0,
                end_time=end or 0,
                id=key,
                artifact_uri=artifact_uri,
                params=params[key],
                tags=tags[key],
                metrics=metrics[key],
            )
            for key, experiment_id, name, status, start, end, artifact_uri, stage, *_ in rows
        ]

    def insert_runs(
        self, experiment: ExperimentRecord, runs: Sequence[RunRecord]
    ) -> list[RunRecord]:
        """Write the runs' files, and then all their rows in one transaction."""
        experiment_id, inserted = int(experiment.id), []
        # A shared prefix keeps the batch's index entries on few pages, however large the store.
        id_prefix = uuid.uuid4().hex[:3]
        rows: dict[str, list[tuple[object, ...]]] = {"runs": [], "params": [], "tags": []}
        rows["metrics"] = rows["latest_metrics"] = []
        with self._begin() as connection:
            stage = select(EXPERIMENTS.c.lifecycle_stage).filter_by(experiment_id=experiment_id)
            if connection.scalar(stage) != "active":
                raise base.build_store_error(self._uri, "the experiment is not in 'active' state")
            for run in runs:
                key = id_prefix + uuid.uuid4().hex[len(id_prefix) :]
                location = f"{experiment.artifact_location.rstrip('/')}/{key}/artifacts"
                self._artifacts.write(location, run.files)
                inserted.append(replace(run, id=key, artifact_uri=location))
                info = (run.name, run.status, run.start_time, run.end_time, location)
                rows["runs"].append((key, experiment_id, *info, *RUN_DEFAULTS))
                rows["params"] += [(key, *item) for item in run.params.items()]
                tags = run.tags | {"mlflow.runName": run.name}
                rows["tags"] += [(key, *item) for item in tags.items()]
                rows["metrics"] += [
                    (key, name, *_encode_metric(value), run.end_time, 0)
                    for name, value in run.metrics.items()
                ]
            for name, table_rows in rows.items():
                _insert_rows(connection, name, table_rows)
            self._insert_inputs(connection, experiment_id, inserted)
        return inserted

    def _insert_inputs(
        self, connection: Connection, experiment_id: int, runs: Sequence[RunRecord]
    ) -> None:
        dataset_ids = {}
        # Sorted, so that concurrent transactions lock these rows in the same order.
        for name, digest in sorted({run.dataset for run in runs if run.dataset}):
            values = (uuid.uuid4().hex, experiment_id, name, digest, *base.DATASET_SOURCE)
            _insert_rows(connection, "datasets", [values], "ON CONFLICT DO NOTHING")
            dataset_ids[name, digest] = connection.scalar(
                select(TABLES["datasets"]).filter_by(
                    experiment_id=experiment_id, name=name, digest=digest
                )
            )
        inputs = [
            (uuid.uuid4().hex, "DATASET", dataset_ids[run.dataset], "RUN", run.id, 0)
            for run in runs
            if run.dataset
        ]
        _insert_rows(connection, "inputs", inputs)

    def set_tags(self, run_ids: Sequence[str], tags: Mapping[str, str]) -> None:
        # Sorted, so that concurrent transactions lock these rows in the same order.
        rows = sorted((run_id, *item) for run_id in run_ids for item in tags.items())
        with self._begin() as connection:
            _insert_rows(
                connection,
                "tags",
                rows,
                "ON CONFLICT (key, run_uuid) DO UPDATE SET value = excluded.value",
            )

    def set_status(self, run_ids: Sequence[str], status: str) -> None:
        now = base.get_time_milliseconds()
        values = (
            {"lifecycle_stage": "deleted", "deleted_time": now}
            if status == "DELETED"
            else {"status": status, "end_time": now}
        )
        with self._begin() as connection:
            connection.execute(RUNS.update().where(RUNS.c.run_uuid.in_(run_ids)).values(values))

    def relocate_artifacts(self, experiment: ExperimentRecord, root: Path) -> None:
        """Point a SQLite experiment at `root`, with each run and model whose files are there.

        MLflow stores absolute paths and has no call that changes them, so this applies to every
        revision.
        """

        def relocate(location: str) -> str:
            relative_path = location.removeprefix(f"{experiment.artifact_location}/")
            has_moved = relative_path != location and (root / relative_path).is_dir()
            return f"{root.as_uri()}/{relative_path}" if has_moved else location

        with self._begin() as connection:
            connection.connection.create_function("relocate", 1, relocate)
            for assignment in (
                "runs SET artifact_uri = relocate(artifact_uri)",
                "logged_models SET artifact_location = relocate(artifact_location)",
                "experiments SET artifact_location = :root",
            ):
                statement = sqlalchemy.text(f"UPDATE {assignment} WHERE experiment_id = :id")
                connection.execute(statement, {"id": int(experiment.id), "root": root.as_uri()})


def _encode_metric(value: float) -> tuple[float, bool]:
    """Return the columns `value` and `is_nan`. MLflow clamps an infinity to the largest float."""
    if math.isfinite(value):
        return value, False
    return (0.0, True) if math.isnan(value) else (math.copysign(sys.float_info.max, value), False)


def _insert_rows(
    connection: Connection,
    table_name: str,
    rows: Sequence[tuple[object, ...]],
    on_conflict: str = "",
) -> None:
    """Insert many rows per statement: SQLAlchemy's `executemany` takes several times as long."""
    names = COLUMNS[table_name].split()
    marker = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    prefix = f"INSERT INTO {table_name} ({', '.join(names)}) VALUES"
    row_markers = f"({', '.join([marker] * len(names))})"
    for start in range(0, len(rows), ROWS_PER_STATEMENT):
        chunk = rows[start : start + ROWS_PER_STATEMENT]
        statement = f"{prefix} {', '.join([row_markers] * len(chunk))} {on_conflict}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(chunk)))


def _group_key_values(connection: Connection, statement: Select[Any]) -> dict[Any, dict[str, Any]]:
    """Group rows of (owner, key, value) by owner. NULL stands for a metric that is NaN."""
    groups: dict[Any, dict[str, Any]] = defaultdict(dict)
    with connection.execute(statement) as result:
        for owner, key, value in result.cursor.fetchall():
            groups[owner][key] = math.nan if value is None else value
    return groups
