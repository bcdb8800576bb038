import pytest

from ted_bench.datasets.builtin import retention as retention_module


@pytest.fixture(scope="session")
def retention():
    return retention_module.load()
