"""One experiment in an MLflow store, and the choice of the backend that reaches it."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self, cast

from filelock import FileLock

from ted_bench.core.errors import StoreError, UserError, build_unknown_name_error
from ted_bench.tracking.backends import sqlite
from ted_bench.tracking.backends.artifacts import RUNS_DIRECTORY, LocalArtifacts
from ted_bench.tracking.backends.base import (
    BESIDE_DATABASE_TAG,
    Backend,
    ExperimentRecord,
    RunQuery,
    RunRecord,
    build_store_error,
)
from ted_bench.tracking.backends.proxy import ClientProxy
from ted_bench.tracking.backends.sql import SqlBackend
from ted_bench.tracking.uri import TrackingUri

MIRROR_SUFFIX = " (files)"
MIRROR_NOTE = {
    "mlflow.note.content": "Copies of the files that ted-bench reads, for users who cannot reach "
    "the artifacts. Keep this experiment as long as the one that it is named after."
}


class Store:
    """A context manager, for one thread at a time. Only the methods that write create anything."""

    def __init__(self, uri: TrackingUri) -> None:
        self.uri, self.artifacts, self.client = uri, LocalArtifacts(uri), ClientProxy(uri)
        self._sql = SqlBackend(uri) if uri.database or uri.is_database_server else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        if self._sql:
            self._sql.close()
        if self.uri.database:
            sqlite.checkpoint_wal(self.uri.database)

    @cached_property
    def backend(self) -> Backend:
        return self._sql if self._sql and self._sql.is_supported() else cast(Backend, self.client)

    def uses_client(self) -> bool:
        """Whether runs go through MLflow's client. A store that is yet to be created needs none."""
        return self._is_created() and self.backend is not self._sql

    def _is_created(self) -> bool:
        if self.uri.database:
            return sqlite.has_database(self.uri.database)
        return self._sql is None or self._sql.has_mlflow_tables()

    def _lock_creation(self) -> FileLock:
        """Two writers that create the tables at once collide, and a reader would see some only."""
        if self.uri.database:
            return FileLock(self.uri.local_directory / RUNS_DIRECTORY / ".lock")
        return FileLock(Path(tempfile.gettempdir(), f"ted-bench-{os.getuid()}.lock"))

    def find_experiments(self, name: str | None) -> list[ExperimentRecord]:
        """Return the experiment `name`, and those that run format 1 split from it at each move."""
        if self.uri.is_database_server:
            with self._lock_creation():
                pass  # wait until another command has created all the tables
        experiments = self.backend.find_experiments(name) if self._is_created() else []
        if name is None:
            return experiments
        current = [item for item in experiments if item.name == name]
        if current and current[0].is_deleted:
            raise UserError(
                f"The experiment {name!r} was deleted. Set tracking.experiment to another name, "
                f"or restore it with `mlflow experiments restore -x {current[0].id}`."
            )
        active = (item for item in experiments if not item.is_deleted)
        return current + [item for item in active if item.name == f"{name} (before move {item.id})"]

    def check_experiment_exists(self) -> None:
        if self.find_experiments(self.uri.experiment):
            return
        names = [
            item.name
            for item in self.find_experiments(None)
            if not (item.is_deleted or item.id == "0" or item.name.endswith(MIRROR_SUFFIX))
        ]
        if names:
            raise build_unknown_name_error("experiment", self.uri.experiment, names)
        raise UserError(f"There are no runs in {self.uri}. Run a sweep first, or give --uri.")

    def search_runs(self, query: RunQuery, name_suffix: str = "") -> list[RunRecord]:
        ids = [item.id for item in self.find_experiments(self.uri.experiment + name_suffix)]
        return self.backend.search_runs(ids, query) if ids else []

    @cached_property
    def writable_experiment(self) -> ExperimentRecord:
        """The experiment, after the store and the experiment are created if they are missing."""
        path = self.uri.database
        if path and sqlite.is_read_only(path):
            raise StoreError(f"{self.uri} is read-only. Copy its directory, or set tracking.uri.")
        if self._sql and not self._is_created():
            try:
                with self._lock_creation():
                    if not self._is_created():
                        self.client.create_store()
            except OSError as error:
                raise build_store_error(self.uri, error) from None
        if path is None:
            return self._find_or_create(self.uri.experiment, {})
        self.relocate_artifacts()
        sqlite.enable_wal(path)
        return self._find_or_create(self.uri.experiment, {BESIDE_DATABASE_TAG: "true"})

    @cached_property
    def mirror_experiment(self) -> ExperimentRecord | None:
        """The experiment of `artifact_mirror`, or None if every reader can reach the artifacts."""
        is_hosted_service = not (self._sql or self.uri.is_server)
        is_local = BESIDE_DATABASE_TAG in self.writable_experiment.tags and self.uri.database
        if is_hosted_service or is_local:
            return None
        return self._find_or_create(self.uri.experiment + MIRROR_SUFFIX, MIRROR_NOTE)

    def _find_or_create(self, name: str, tags: dict[str, str]) -> ExperimentRecord:
        if name not in [item.name for item in self.find_experiments(name)]:
            root = (self.uri.local_directory / RUNS_DIRECTORY).as_uri() if self._sql else None
            self.backend.create_experiment(
                name, root, tags | {"mlflow.experimentKind": "custom_model_development"}
            )
        return self.find_experiments(name)[0]

    def relocate_artifacts(self) -> None:
        """If the SQLite file has moved with its mlruns/, correct the paths that MLflow stores."""
        path, root = self.uri.database, self.uri.local_directory / RUNS_DIRECTORY
        if self._sql and path and not sqlite.is_read_only(path):
            for item in self.find_experiments(self.uri.experiment):
                if BESIDE_DATABASE_TAG in item.tags and item.artifact_location != root.as_uri():
                    self._sql.relocate_artifacts(item, root)

    def can_download(self, run: RunRecord) -> bool:
        """Whether MLflow's client may find artifacts of `run` that are not on this machine."""
        return self.uri.is_server or not self.artifacts.find_fallback_directory(run.artifact_uri)

    def insert_runs(self, runs: Sequence[RunRecord]) -> list[RunRecord]:
        """Only MLflow's client can log a model, or upload to a remote artifact store."""
        experiment = self.writable_experiment
        is_local = self.artifacts.find_fallback_directory(experiment.artifact_location)
        needs_client = not is_local or any(run.model_metrics for run in runs)
        return (self.client if needs_client else self.backend).insert_runs(experiment, runs)


def resolve_tracking_uri(uri: object = None, experiment: object = None) -> TrackingUri:
    """Parse the arguments, and follow MLFLOW_EXPERIMENT_ID, which `mlflow.set_experiment` sets."""
    parsed = TrackingUri.parse(uri, experiment)
    experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID")
    # An id identifies an experiment only in the store that it came from.
    if experiment is not None or not experiment_id or not parsed.is_default:
        return parsed
    with Store(parsed) as store:
        names = {item.id: item.name for item in store.find_experiments(None)}
    if experiment_id not in names:
        raise UserError(
            f"{parsed} has no experiment with MLFLOW_EXPERIMENT_ID={experiment_id}. "
            "Unset that variable, or name an experiment."
        )
    return replace(parsed, experiment=names[experiment_id])
