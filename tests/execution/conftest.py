import pytest
from distributed import LocalCluster

from tests.planning.helpers import PLUGINS


@pytest.fixture(scope="package", autouse=True)
def plugin_modules():
    """Set once for the package, because a change of `sys.path` restarts the idle workers."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(PLUGINS)
        yield


@pytest.fixture
def cluster():
    """A Dask cluster with one single-threaded worker process on the loopback interface."""
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster
