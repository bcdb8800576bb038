"""The backend that uses MLflow's public client. It runs in the service process."""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from ted_bench.tracking.backends.artifacts import LocalArtifacts, to_local_path, write_files
from ted_bench.tracking.backends.base import (
    BESIDE_DATABASE_TAG,
    DATASET_SOURCE,
    MODEL_DIRECTORY,
    ExperimentRecord,
    RunQuery,
    RunRecord,
)
from ted_bench.tracking.uri import TrackingUri

# With a thousand metrics a run, a full page from a server would exceed the request timeout.
PAGE_SIZE, SERVER_PAGE_SIZE = 1_000, 200


class ClientBackend:
    def __init__(self, uri: TrackingUri, client: MlflowClient) -> None:
        self._uri, self._client, self._artifacts = uri, client, LocalArtifacts(uri)

    def find_experiments(self, name: str | None) -> list[ExperimentRecord]:
        search = f"tags.`{BESIDE_DATABASE_TAG}` = 'true'" if name else None
        matches = list(self._client.search_experiments(filter_string=search))
        if name and (named := self._client.get_experiment_by_name(name)):
            matches.append(named)
        return [
            ExperimentRecord(
                id=key,
                name=match.name,
                artifact_location=match.artifact_location,
                is_deleted=match.lifecycle_stage == "deleted",
                creation_time=match.creation_time or 0,
                tags=match.tags,
            )
            for key, match in {match.experiment_id: match for match in matches}.items()
        ]

    def create_experiment(self, name: str, artifact_root: str | None, tags: dict[str, str]) -> None:
        try:
            self._client.create_experiment(name, artifact_root, tags)
        except MlflowException:
            if self._client.get_experiment_by_name(name) is None:
                raise

    def search_runs(self, experiment_ids: Sequence[str], query: RunQuery) -> list[RunRecord]:
        filters = [f"tags.`{key}` LIKE '{pattern}'" for key, pattern in query.tag_patterns.items()]
        view = entities.ViewType.ALL
        if query.status == "DELETED":
            view = entities.ViewType.DELETED_ONLY
        elif query.status:
            filters.append(f"attributes.status = '{query.status}'")
            view = entities.ViewType.ACTIVE_ONLY
        page_size = query.limit or (SERVER_PAGE_SIZE if self._uri.is_server else PAGE_SIZE)
        order = ["start_time"] if query.oldest_first else None
        runs, token = {}, None  # by id, as runs that arrive meanwhile shift the pages
        while True:
            page = self._client.search_runs(
                list(experiment_ids), " and ".join(filters), view, page_size, order, token
            )
            runs.update({run.info.run_id: _convert_run(run) for run in page})
            token = page.token
            if query.limit or not token:
                return list(runs.values())

    def get_run(self, run_id: str) -> RunRecord | None:
        try:
            return _convert_run(self._client.get_run(run_id))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        return None

    def insert_runs(
        self, experiment: ExperimentRecord, runs: Sequence[RunRecord], is_retry: bool = False
    ) -> list[RunRecord]:
        """With `is_retry`, complete the runs that an earlier attempt has already created."""
        return [
            self._insert_run(run, self._find_attempt(run) if is_retry else None) for run in runs
        ]

    def _find_attempt(self, run: RunRecord) -> entities.RunInfo | None:
        search = f"attributes.start_time = {run.start_time}"
        attempts = (
            match.info
            for match in self._client.search_runs([run.experiment_id], search)
            if match.info.run_name == run.name and run.tags.items() <= match.data.tags.items()
        )
        return next(attempts, None)

    def _insert_run(self, run: RunRecord, info: entities.RunInfo | None) -> RunRecord:
        client = self._client
        info = info or client.create_run(run.experiment_id, run.start_time, run.tags, run.name).info
        run = replace(run, id=info.run_id, artifact_uri=info.artifact_uri)
        if info.status != "RUNNING":
            return run
        metrics = [entities.Metric(*item, run.end_time, 0) for item in run.metrics.items()]
        params = [entities.Param(*item) for item in run.params.items()]
        client.log_batch(run.id, metrics, params, synchronous=True)
        if run.dataset:
            dataset = entities.Dataset(*run.dataset, *DATASET_SOURCE)
            try:
                client.log_inputs(run.id, [entities.DatasetInput(dataset)])
            except MlflowException:  # another writer added the same dataset at the same time
                client.log_inputs(run.id, [entities.DatasetInput(dataset)])
        self.write_artifacts(run, run.files)
        if run.model_metrics:
            self._log_model(run)
        client.set_terminated(run.id, run.status, run.end_time)
        return run

    def _log_model(self, run: RunRecord) -> None:
        """Add the run's model to the UI's Models tab."""
        client, prefix = self._client, f"{MODEL_DIRECTORY}/"
        name = re.sub(r"""[/:.%"']""", "_", run.name)  # MLflow rejects these in a model's name
        model = client.create_logged_model(run.experiment_id, name, run.id, params=run.params)
        files = {k.removeprefix(prefix): v for k, v in run.files.items() if k.startswith(prefix)}
        self._write_or_upload(
            model.artifact_location, files, client.log_model_artifacts, model.model_id
        )
        metrics = [
            entities.Metric(
                key, run.metrics[key], run.end_time, 0, model.model_id, *(run.dataset or ())
            )
            for key in run.model_metrics
        ]
        client.log_batch(run.id, metrics, synchronous=True)
        client.log_outputs(run.id, [entities.LoggedModelOutput(model.model_id, 0)])
        client.finalize_logged_model(model.model_id, "READY")

    def delete_logged_models(self, run_ids: Sequence[str]) -> None:
        for run_id in run_ids:
            outputs = self._client.get_run(run_id).outputs
            for output in outputs.model_outputs if outputs else ():
                with suppress(MlflowException):  # the user has deleted it already
                    self._client.delete_logged_model(output.model_id)

    def write_artifacts(self, run: RunRecord, files: Mapping[str, bytes]) -> None:
        self._write_or_upload(run.artifact_uri, files, self._client.log_artifacts, run.id)

    def _write_or_upload(
        self,
        location: str,
        files: Mapping[str, bytes],
        upload: Callable[[str, str], None],
        owner_id: str,
    ) -> None:
        if files and not self._artifacts.write(location, files):
            with tempfile.TemporaryDirectory() as directory:
                write_files(directory, files)
                upload(owner_id, directory)

    def download_artifacts(self, requests: Sequence[tuple[RunRecord, str]]) -> list[bytes | None]:
        """Return the content for each run and file name, or None if the file is missing."""
        with ThreadPoolExecutor(max_workers=4) as pool:
            return list(pool.map(lambda request: self._download_artifact(*request), requests))

    def _download_artifact(self, run: RunRecord, name: str) -> bytes | None:
        if to_local_path(run.artifact_uri):
            # The path is on the server's disk. MLflow's client would look on this machine only.
            response = http_request(
                get_default_host_creds(self._uri.uri),
                "/get-artifact",
                "GET",
                max_retries=0,
                params={"run_id": run.id, "path": name},
                retry_codes=(),
            )
            if response.status_code in (401, 403, 502, 503, 504):
                response.raise_for_status()
            return response.content if response.ok else None
        try:
            with tempfile.TemporaryDirectory() as directory:
                return Path(self._client.download_artifacts(run.id, name, directory)).read_bytes()
        except (MlflowException, FileNotFoundError):
            if name in [file.path for file in self._client.list_artifacts(run.id)]:
                raise
        return None

    def set_tags(self, run_ids: Sequence[str], tags: Mapping[str, str]) -> None:
        run_tags = [entities.RunTag(*item) for item in tags.items()]
        for run_id in run_ids:
            self._client.log_batch(run_id, tags=run_tags, synchronous=True)

    def set_status(self, run_ids: Sequence[str], status: str) -> None:
        for run_id in run_ids:
            if status == "DELETED":
                self._client.delete_run(run_id)
            else:
                self._client.set_terminated(run_id, status)


def _convert_run(run: entities.Run) -> RunRecord:
    return RunRecord(
        experiment_id=run.info.experiment_id,
        name=run.info.run_name,
        status="DELETED" if run.info.lifecycle_stage == "deleted" else run.info.status,
        start_time=run.info.start_time or 0,
        end_time=run.info.end_time or 0,
        id=run.info.run_id,
        artifact_uri=run.info.artifact_uri,
        params=run.data.params,
        tags=run.data.tags,
        metrics=run.data.metrics,
    )
