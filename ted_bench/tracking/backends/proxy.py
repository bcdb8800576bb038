"""Call `ClientBackend` in a service process, and retry transient errors.

The separate process lets MLflow's slow import overlap with ours, and leaves the MLflow state of
a notebook untouched.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ted_bench.core import processes
from ted_bench.tracking.backends.base import TransientStoreError, build_store_error
from ted_bench.tracking.backends.sqlite import has_database
from ted_bench.tracking.uri import TrackingUri

SERVICE_MODULE = "ted_bench.tracking.backends.service"
RETRY_DELAYS_SECONDS = (0.5, 2, 6)


def needs_service(uri: TrackingUri) -> bool:
    """Return whether writing to `uri` is certain to need MLflow's client."""
    return not (has_database(uri.database) if uri.database else uri.is_database_server)


class ClientProxy:
    """Has the methods of `ClientBackend`, and `create_store`. The process starts on first use."""

    def __init__(self, uri: TrackingUri) -> None:
        self._uri = uri
        self._worker: processes.Worker | None = None

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call_with_retries, method)

    def _call_with_retries(self, method: str, *args: object) -> Any:
        """Every method is idempotent, once `insert_runs` is told that it is a retry."""
        attempt_args = args
        for delay in RETRY_DELAYS_SECONDS:
            with suppress(TransientStoreError):
                return self._call(method, *attempt_args)
            attempt_args = (*args, True) if method == "insert_runs" else args
            time.sleep(delay)
        return self._call(method, *attempt_args)

    def _call(self, method: str, *args: object) -> Any:
        if not (self._worker and self._worker.is_alive):
            self._worker = processes.acquire_worker(SERVICE_MODULE)
        try:
            return self._worker.call("call_backend", self._uri, method, *args)
        except processes.WorkerDiedError as error:
            raise build_store_error(self._uri, error, TransientStoreError) from None

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker and worker.is_alive:
            with suppress(processes.WorkerDiedError):
                worker.call("close_stores")
                processes.release_worker(worker)
