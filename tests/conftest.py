import gc
import os
import re
import shutil
import signal
import uuid

import pytest
import sqlalchemy
import threadpoolctl

from ted_bench.core import processes
from ted_bench.tracking.store import Store
from ted_bench.tracking.uri import build_mlflow_environment
from tests import fork_server
from tests.helpers import StoreFixture, find_free_port, run_mlflow_server

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
    os.environ.pop(variable, None)
# The tests start many processes, which would each compile the package again without bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# pytest already runs one process for each core, so library threads would only compete.
os.environ["OMP_NUM_THREADS"] = "1"
threadpoolctl.threadpool_limits(1)
# As in the command line: MLflow and scikit-learn make full collections slow.
gc.set_threshold(200_000)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call():
    """pytest changes this variable for each test, and workers restart when a variable changes."""
    os.environ.pop("PYTEST_CURRENT_TEST", None)


@pytest.fixture(scope="session", autouse=True)
def fork_subprocesses():
    # Subprocesses would inherit an ignored SIGINT, as in a shell's background job.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    fork_server.install(processes.MALLOC_ENVIRONMENT | build_mlflow_environment())


@pytest.fixture(scope="session", autouse=True)
def start_workers_on_demand():
    """Most tests only plan, so a worker that starts in advance would take a core for nothing."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processes, "prestart_worker", lambda module: None)
        yield


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """A SQLite store without experiments of ours. Copying it saves MLflow's schema migrations."""
    path = tmp_path_factory.mktemp("empty") / "mlflow.db"
    with Store(StoreFixture(path).tracking_uri) as store:
        store.client.create_store()
    return path


@pytest.fixture
def project(empty_database, tmp_path):
    """The store of an empty project directory, `tmp_path`."""
    return StoreFixture(shutil.copy(empty_database, tmp_path / "mlflow.db"))


@pytest.fixture(scope="session")
def database(empty_database, tmp_path_factory):
    return shutil.copy(empty_database, tmp_path_factory.mktemp("store") / "mlflow.db")


@pytest.fixture
def store(database, request):
    """An experiment for this test alone, in a shared SQLite store."""
    return StoreFixture(database, re.sub(r"\W+", "-", request.node.nodeid))


@pytest.fixture(scope="session")
def server_directory(empty_database, tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    shutil.copy(empty_database, directory)
    return directory


@pytest.fixture(scope="session")
def server(server_directory):
    with run_mlflow_server(server_directory, find_free_port()) as url:
        yield url


@pytest.fixture
def postgres():
    """The URI, with its password, of an empty database in a real PostgreSQL."""
    if not (uri := os.environ.get("TED_BENCH_POSTGRES")):
        pytest.skip(
            "needs PostgreSQL: set TED_BENCH_POSTGRES, or run `.ci/with-postgres make test`"
        )
    name = f"test_{uuid.uuid4().hex}"
    engine = sqlalchemy.create_engine(uri, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield engine.url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@pytest.fixture
def page():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("needs Chromium: put it on PATH, or set CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1500, "height": 1120})
        browser.close()
