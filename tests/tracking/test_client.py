"""A real MLflow server, behind a loopback proxy that injects faults."""

import random
import sys
import threading
import time
from collections import Counter
from contextlib import chdir, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

import ted_bench
from ted_bench import StoreError
from ted_bench.tracking import artifact_mirror
from ted_bench.tracking.backends import client as client_backend
from ted_bench.tracking.backends.base import RunQuery
from ted_bench.tracking.store import MIRROR_SUFFIX, Store
from ted_bench.tracking.uri import TrackingUri
from tests.helpers import find_free_port
from tests.tracking.test_store import store_format_1_runs

TREES = {"dataset": "iris", "classifier": "tree", "progress": False}


@pytest.fixture
def proxy(server):
    """Forwards each request through `proxy.intercept(request, forward)`."""

    class Handler(BaseHTTPRequestHandler):
        def handle_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

            def forward():
                headers = {"Content-Type": self.headers.get("Content-Type")}
                response = requests.request(
                    self.command, server + self.path, data=body, headers=headers
                )
                return response.status_code, response.content

            status, content = listener.intercept(self, forward)
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            with suppress(BrokenPipeError):  # the client has timed out
                self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = handle_request

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.url = f"http://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield listener
        listener.shutdown()


@pytest.fixture
def client(server):
    from mlflow import MlflowClient

    return MlflowClient(server)


def search_runs(client, name):
    return client.search_runs([client.get_experiment_by_name(name).experiment_id])


@pytest.mark.parametrize("is_committed", [False, True])
def test_transient_errors_are_retried_without_duplicating_a_run(proxy, client, is_committed):
    counts, name = Counter(), f"retried {is_committed}"
    failing = {("create", 1), ("create", 3), ("update", 3)}  # of the archive, and of trials

    def fail_some_requests(request, forward):
        endpoint = request.path.partition("/runs/")[2]
        counts[endpoint] += 1
        if (endpoint, counts[endpoint]) not in failing:
            return forward()
        if is_committed:
            forward()
        return 503, b"unavailable"

    proxy.intercept = fail_some_requests
    runs = ted_bench.sweep(**TREES, tracking_uri=proxy.url, tracking__experiment=name)
    assert counts["create"] >= 3
    stored = {run.info.run_id: run.info.status for run in search_runs(client, name)}
    assert stored == dict.fromkeys(runs["run_id"], "FINISHED")
    assert {run.info.status for run in search_runs(client, name + MIRROR_SUFFIX)} == {"FINISHED"}


def test_health_check_follows_mlflows_timeout(proxy, monkeypatch):
    def delay_health(request, forward):
        time.sleep(1.5 * (request.path == "/health"))
        return forward()

    proxy.intercept = delay_health
    options = {"tracking_uri": proxy.url, "tracking__experiment": "slow", "dry_run": True}
    assert ted_bench.sweep(**TREES, **options).empty
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    with pytest.raises(StoreError, match="Timeout"):
        ted_bench.sweep(**TREES, **options)


def test_unreachable_server_is_a_store_error():
    with pytest.raises(StoreError, match="ConnectionError"):
        ted_bench.load_runs(tracking_uri=f"http://127.0.0.1:{find_free_port()}")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_artifacts_on_the_servers_disk_are_read_with_the_token(
    proxy, client, server_directory, monkeypatch
):
    # This path names one directory for the server and another for us, as between two machines.
    with chdir(server_directory):
        run_count = store_format_1_runs(client, "remote disk", "/proc/self/cwd/remote")

    def require_token(request, forward):
        return forward() if request.headers["Authorization"] == "Bearer t0ken" else (401, b"")

    proxy.intercept = require_token
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "t0ken")
    assert len(ted_bench.load_runs("remote disk", tracking_uri=proxy.url)) == run_count


def test_server_is_searched_in_pages(server, client, monkeypatch):
    monkeypatch.setattr(client_backend, "SERVER_PAGE_SIZE", 2)
    experiment_id = client.create_experiment("paged")
    run_ids = {client.create_run(experiment_id).info.run_id for _ in range(5)}
    page_sizes, search = [], client.search_runs

    def record_page_size(*args):
        page = search(*args)
        page_sizes.append(len(page))
        return page

    monkeypatch.setattr(client, "search_runs", record_page_size)
    backend = client_backend.ClientBackend(TrackingUri.parse(server), client)
    assert {run.id for run in backend.search_runs([experiment_id], RunQuery())} == run_ids
    assert page_sizes == [2, 2, 1]


def test_mirror_returns_files_of_any_size_in_tags_that_old_servers_keep_whole(server):
    generator = random.Random(0)
    files = {f"{size}/file": generator.randbytes(size) for size in (1, 3_700, 3_800, 900_000)}
    with Store(TrackingUri.parse(server, "large files")) as store:
        archive_id = artifact_mirror.save_archive(store, files)
        assert artifact_mirror.load_archive(store, archive_id) == files
        assert max(map(len, store.backend.get_run(archive_id).tags.values())) == 5_000
        assert artifact_mirror.load_archive(store, "0" * 32) == {}


def test_truncated_mirror_falls_back_on_the_artifacts(server, client):
    ted_bench.sweep(**TREES, tracking_uri=server, tracking__experiment="truncated")
    for archive in search_runs(client, "truncated" + MIRROR_SUFFIX):
        key = "zip.000000000000"
        client.set_tag(archive.info.run_id, key, archive.data.tags[key][:1000])
    assert ted_bench.load_runs("truncated", tracking_uri=server)["recall/setosa"].count() == 2


def test_sweep_prunes_the_mirror(server, client):
    options = {"tracking_uri": server, "tracking__experiment": "pruned"}
    runs = ted_bench.sweep(**TREES, **options)
    deleted, kept = (client.get_run(run_id).data.tags for run_id in runs["run_id"])
    client.delete_run(runs["run_id"][0])
    mirror_id = client.get_experiment_by_name("pruned" + MIRROR_SUFFIX).experiment_id
    interrupted_id = client.create_run(mirror_id).info.run_id
    ted_bench.sweep(**TREES, **options, seed=1)
    with Store(TrackingUri.parse(server, "pruned")) as store:
        for tags, expected_count in ((deleted, 0), (kept, 2)):
            files = artifact_mirror.load_archive(store, tags[artifact_mirror.ARCHIVE_TAG])
            assert sum(name.startswith(tags["trial"]) for name in files) == expected_count
    assert client.get_run(interrupted_id).info.status == "KILLED"
