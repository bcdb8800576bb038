"""`ted-bench ui`: serve MLflow's UI for the store on the loopback interface."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from argparse import Namespace
from contextlib import suppress
from urllib.parse import quote, urlencode

import requests

from ted_bench.core.errors import StoreError, UserError
from ted_bench.core.processes import OutputCapture, stop_idle_workers
from ted_bench.core.text import make_printable
from ted_bench.tracking.backends.base import RunRecord
from ted_bench.tracking.store import Store, resolve_tracking_uri
from ted_bench.tracking.ui import server
from ted_bench.tracking.ui.view import UI_PAGE_SIZE, UiView, prepare_ui
from ted_bench.tracking.uri import TrackingUri, build_mlflow_environment

DEFAULT_PORT = 5000


def main(options: Namespace) -> None:
    uri = resolve_tracking_uri(options.uri, options.experiment)
    if not (uri.is_server or uri.is_database_server or uri.database):
        raise UserError(f"{uri} provides its UI itself. Open that in a browser.")
    port = None if uri.is_server else _find_free_port(options.port)
    with Store(uri) as store:
        view = prepare_ui(store)
    stop_idle_workers()
    if port is None:
        _print_links(str(uri), view)
    else:
        _serve_ui(uri, port, view)


def _serve_ui(uri: TrackingUri, port: int, view: UiView) -> None:
    base_url, output = f"http://{server.HOST}:{port}", OutputCapture()
    process = subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", server.__name__, str(port), uri.experiment],
        # A command line would show the URI's credentials to every user of the machine.
        env=build_mlflow_environment() | {"MLFLOW_TRACKING_URI": uri.uri},
        stdout=output.write_descriptor,
        stderr=output.write_descriptor,
        start_new_session=True,
    )
    output.start_reading()
    signal.signal(signal.SIGHUP, signal.default_int_handler)  # sent when the terminal closes
    try:
        if _wait_until_healthy(process, f"{base_url}/health"):
            _print_links(base_url, view)
            if view.missing_directory:
                print(
                    f"Some runs' files were written to {make_printable(view.missing_directory)}, "
                    "which does not exist here, so the UI cannot show them. If that directory "
                    "has moved, they are in its new location, under each run's id."
                )
            print("Ctrl-C stops the UI.", flush=True)
            process.wait()
        last_line = output.read_tail().strip().rpartition("\n")[2]
        raise StoreError(f"MLflow's UI stopped: {uri.redact(last_line)}")
    except KeyboardInterrupt:
        pass
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def _print_links(base_url: str, view: UiView) -> None:
    if len(view.experiment_ids) > 1:  # format 1 split an experiment when its directory moved
        runs_url = _build_url(
            base_url, "compare-experiments/s", experiments=json.dumps(view.experiment_ids)
        )
    else:
        runs_url = _build_url(base_url, f"experiments/{view.experiment_ids[0]}/runs")
    print(f"Runs table: {runs_url}")
    if view.report:
        print(f"Newest report: {build_report_url(base_url, view.report)}")
    if view.has_more_pages:
        print(
            f"There are over {UI_PAGE_SIZE} runs, and a group's mean covers only those that are "
            "loaded. Filter them, or press Load more at the table's end."
        )


def build_report_url(base_url: str, report: RunRecord) -> str:
    return _build_url(
        base_url, f"experiments/{report.experiment_id}/runs/{report.id}/artifacts/index.html"
    )


def _build_url(base_url: str, page: str, **query: str) -> str:
    query["workflowType"] = "machine_learning"
    return f"{base_url.rstrip('/')}/#/{page}?{urlencode(query, quote_via=quote)}"


def _find_free_port(requested_port: int | None) -> int:
    for port in [DEFAULT_PORT, 0] if requested_port is None else [requested_port]:
        with suppress(OSError, OverflowError), socket.create_server((server.HOST, port)) as probe:
            return probe.getsockname()[1]
    raise UserError(f"Port {requested_port} is not free. Choose another with --port.")


def _wait_until_healthy(process: subprocess.Popen[bytes], health_url: str) -> bool:
    """Return True once `health_url` responds, or False if `process` exits first."""
    with requests.Session() as session:
        session.trust_env = False  # no proxy for loopback
        while process.poll() is None:
            with suppress(requests.RequestException):
                if session.get(health_url, timeout=2).ok:
                    return True
            time.sleep(0.1)
    return False
