"""The records and the operations that both backends share."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ted_bench.core.errors import StoreError
from ted_bench.core.text import get_first_line
from ted_bench.tracking.uri import TrackingUri

CONNECT_TIMEOUT_SECONDS = 5
# Marks an experiment whose artifact root is the mlruns/ beside its SQLite file.
BESIDE_DATABASE_TAG = "ted_bench.artifacts_beside_database"
DATASET_SOURCE = ("code", '{"tags": {}}')  # MLflow's source type and source
MODEL_DIRECTORY = "model"
REMEDIES = {
    "disk is full": "The disk is full. Free some space",
    "no space left": "The disk is full. Free some space",
    "disk i/o error": "The disk may be full. Check it",
    "'active' state": "The experiment was deleted. Restore it in MLflow",
    "database is locked": "Another program holds the database. Close it",
    "not a database": "Move that file away, or set tracking.uri",
}


def get_time_milliseconds() -> int:
    return time.time_ns() // 10**6


class TransientStoreError(StoreError):
    """A server error or a dead service process, after which a retry may succeed."""


@dataclass(frozen=True)
class ExperimentRecord:
    id: str
    name: str
    artifact_location: str
    is_deleted: bool
    creation_time: int
    tags: dict[str, str]


@dataclass(slots=True)
class RunRecord:
    """A run as MLflow stores it. A backend sets `id` and `artifact_uri` when it inserts the run."""

    experiment_id: str
    name: str
    status: str  # MLflow's, or DELETED
    start_time: int = field(default_factory=get_time_milliseconds)
    end_time: int = field(default_factory=get_time_milliseconds)
    id: str = ""
    artifact_uri: str = ""
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    # The remaining fields are written, and not read back.
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    dataset: tuple[str, str] | None = None  # name and digest, for the UI's Dataset column
    model_metrics: tuple[str, ...] = ()  # the keys to link to the model in MODEL_DIRECTORY


@dataclass(frozen=True)
class RunQuery:
    tag_patterns: Mapping[str, str] = field(default_factory=dict)  # as for SQL's LIKE
    status: str | None = None  # as in RunRecord
    limit: int | None = None
    oldest_first: bool = False


class Backend(Protocol):
    def find_experiments(self, name: str | None) -> list[ExperimentRecord]:
        """Return at least the experiment `name` and those with BESIDE_DATABASE_TAG; None is all."""

    def create_experiment(self, name: str, artifact_root: str | None, tags: dict[str, str]) -> None:
        """Do nothing if another writer has created it first."""

    def search_runs(self, experiment_ids: Sequence[str], query: RunQuery) -> list[RunRecord]: ...

    def get_run(self, run_id: str) -> RunRecord | None: ...

    def insert_runs(
        self, experiment: ExperimentRecord, runs: Sequence[RunRecord]
    ) -> list[RunRecord]: ...

    def set_tags(self, run_ids: Sequence[str], tags: Mapping[str, str]) -> None: ...

    def set_status(self, run_ids: Sequence[str], status: str) -> None:
        """The status DELETED moves the runs to MLflow's deleted runs."""


def build_store_error(
    uri: TrackingUri, cause: object, error_type: type[StoreError] = StoreError
) -> StoreError:
    remedies = (remedy for text, remedy in REMEDIES.items() if text in str(cause).lower())
    remedy = next(remedies, "Check that it is running, and check tracking.uri and your access")
    return error_type(
        f"Cannot use the MLflow store {uri}: {get_first_line(uri.redact(str(cause)))[:300]}\n"
        f"{remedy}, then run the same command again. Stored runs are kept."
    )
