"""The process that runs MLflow's client: it opens stores without changing their schema."""

import itertools
import logging
import os
import re
import shlex
import sqlite3
import traceback
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ted_bench.core.errors import StoreError
from ted_bench.core.processes import is_library_logging_enabled
from ted_bench.core.secrets import redact_secrets
from ted_bench.tracking.uri import TrackingUri, build_mlflow_environment, build_sqlite_uri

os.environ.update(build_mlflow_environment())  # MLflow's telemetry starts at import

import requests
import sqlalchemy
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ted_bench.tracking.backends import base, sqlite
from ted_bench.tracking.backends.client import ClientBackend

# MLflow would import this on first use. Here the import overlaps with the command's own imports.
with suppress(ImportError):
    import_module("mlflow.store.tracking.sqlalchemy_store")

if not is_library_logging_enabled():
    logging.disable()
    warnings.simplefilter("ignore")

SCHEMA_CHANGE = re.compile(r"\s*(CREATE|ALTER|DROP|(UPDATE|INSERT INTO) alembic_version)\b", re.I)
# Not before_cursor_execute, which slows every later statement even after its removal.
STATEMENT_EVENTS = ("do_execute", "do_execute_no_params")

_backends: dict[TrackingUri, ClientBackend] = {}
_connections: list[sqlalchemy.pool.ConnectionPoolEntry] = []
_unique_timeouts = itertools.count(sqlite.BUSY_TIMEOUT_SECONDS)


def call_backend(uri: TrackingUri, method: str, *args: object) -> object:
    try:
        if method == "create_store":
            _create_store(uri)
            return None
        if uri not in _backends:
            client = _open_server(uri) if uri.is_server else _open_database(uri)
            _backends[uri] = ClientBackend(uri, client)
        return getattr(_backends[uri], method)(*args)
    except (MlflowException, sqlalchemy.exc.DBAPIError, sqlite3.Error, OSError) as error:
        if is_library_logging_enabled():
            print(uri.redact(traceback.format_exc()))
        status = error.get_http_status_code() if isinstance(error, MlflowException) else 0
        if uri.is_server and (status >= 500 or isinstance(error, requests.RequestException)):
            raise base.build_store_error(uri, error, base.TransientStoreError) from None
        raise base.build_store_error(uri, error) from None


def close_stores() -> None:
    """Close every connection. MLflow caches its engines, which would follow a moved file."""
    _backends.clear()
    while _connections:
        _connections.pop().invalidate()


@sqlalchemy.event.listens_for(sqlalchemy.Engine, "do_connect")
def _connect_sqlite(
    dialect: sqlalchemy.Dialect,
    entry: sqlalchemy.pool.ConnectionPoolEntry,
    args: list[str],
    _: object,
) -> sqlite3.Connection | None:
    if dialect.name != "sqlite":
        return None
    _connections.append(entry)
    return sqlite.open_connection(Path(args[0]).absolute())


def _create_store(uri: TrackingUri) -> None:
    """Build a SQLite file under another name, so that a kill leaves no partial schema."""
    if (path := uri.database) is None:
        MlflowClient(uri.uri).search_experiments()
        return
    draft = path.with_name(f".{path.name}.draft")
    for stale_file in (draft, f"{draft}-journal", f"{path}-wal", f"{path}-shm"):
        Path(stale_file).unlink(missing_ok=True)
    # MLflow initializes each URI once per process, so the query has to differ each time.
    MlflowClient(f"{build_sqlite_uri(draft)}?timeout={next(_unique_timeouts)}").search_experiments()
    close_stores()
    draft.replace(path)


def _open_database(uri: TrackingUri) -> MlflowClient:
    """MLflow would migrate an older database, which the older MLflow then rejects."""
    command = f"mlflow db upgrade {shlex.quote(redact_secrets(uri.uri))}"
    revision_error = StoreError(
        f"{uri} has the schema of another MLflow version, and was not changed. If an older MLflow "
        f"created it, back it up and run `{command}`; the older MLflow cannot open it after that. "
        "If a newer one did, upgrade MLflow. Or choose another store with tracking.uri or --uri."
    )

    def reject_schema_change(cursor: object, statement: str, *_: object) -> None:
        if SCHEMA_CHANGE.match(statement):
            raise revision_error

    for event in STATEMENT_EVENTS:
        sqlalchemy.event.listen(sqlalchemy.Engine, event, reject_schema_change)
    try:
        client = MlflowClient(uri.uri)
        client.search_experiments(max_results=1)  # the client may connect only on first use
    except MlflowException as error:
        raise revision_error if "out-of-date database schema" in str(error) else error from None
    finally:
        for event in STATEMENT_EVENTS:
            sqlalchemy.event.remove(sqlalchemy.Engine, event, reject_schema_change)
    return client


def _open_server(uri: TrackingUri) -> MlflowClient:
    """Fail quickly if nothing accepts a connection. Any response will do, even a 401."""
    timeouts = base.CONNECT_TIMEOUT_SECONDS, float(os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"])
    try:
        requests.head(f"{str(uri).rstrip('/')}/health", timeout=timeouts)
    except requests.exceptions.SSLError:
        pass  # the server responded, and MLflow has its own certificate settings
    except requests.RequestException as error:
        raise base.build_store_error(uri, f"no response ({type(error).__name__})") from None
    return MlflowClient(uri.uri)
