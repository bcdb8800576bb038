import json

import pytest

from ted_bench.core.errors import StoreError, UnsupportedError, UserError
from ted_bench.core.processes import Worker, WorkerDiedError

SERVICE = "tests.core.worker_service"


@pytest.fixture(scope="module")
def worker():
    worker = Worker(SERVICE)
    yield worker
    worker.kill()


@pytest.mark.parametrize("size", [0, 10, 70_000, 5_000_000])
def test_call_returns_result_of_any_size(worker, size):
    assert worker.call("echo_value", b"x" * size) == b"x" * size


def test_unexpected_error_has_worker_traceback(worker):
    with pytest.raises(ZeroDivisionError) as raised:
        worker.call("raise_error", ZeroDivisionError())
    assert "in raise_error" in raised.value.__notes__[0]


def test_error_with_custom_reduce_has_worker_traceback(worker):
    with pytest.raises(json.JSONDecodeError) as raised:
        worker.call("parse_invalid_json")
    assert "in parse_invalid_json" in raised.value.__notes__[0]


@pytest.mark.parametrize("error_type", [UserError, UnsupportedError, StoreError])
def test_expected_error_has_no_worker_traceback(worker, error_type):
    with pytest.raises(error_type) as raised:
        worker.call("raise_error", error_type("message"))
    assert not hasattr(raised.value, "__notes__")


@pytest.mark.parametrize(
    ("function", "type_name"),
    [("raise_error_with_lock", "KeyError"), ("raise_keyword_only_error", "KeywordOnlyError")],
)
def test_unpicklable_error_becomes_runtime_error_with_traceback(worker, function, type_name):
    with pytest.raises(RuntimeError, match=type_name) as raised:
        worker.call(function)
    assert f"in {function}" in raised.value.__notes__[0]
    assert worker.is_alive


def test_unpicklable_result_raises_without_killing_worker(worker):
    with pytest.raises(TypeError, match="pickle"):
        worker.call("create_lock")
    assert worker.is_alive


def test_worker_traceback_is_redacted(worker):
    with pytest.raises(KeyError) as raised:
        worker.call("raise_error", KeyError("password=s3cret"))
    assert "s3cret" not in raised.value.__notes__[0]


def test_exit_during_call_raises_worker_died_error():
    with pytest.raises(WorkerDiedError, match="exit code 3"):
        Worker(SERVICE).call("exit_process", 3)
