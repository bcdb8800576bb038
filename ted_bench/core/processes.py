"""Worker processes that retain state between calls, and exit when their parent does.

The standard library's pools re-import the user's script, and one crash breaks the whole pool;
loky restarts any worker whose memory grows by the size of a kernel matrix.
"""

import atexit
import gc
import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections import deque
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, cast

from ted_bench.core.errors import StoreError, UserError
from ted_bench.core.secrets import redact_secrets

TRIAL_WORKER_MODULE = "ted_bench.execution.worker"
MAX_IDLE_WORKERS = 2  # per module, so that a notebook's next sweep does not wait for imports
BOOTSTRAP_CODE = (
    "import sys,json; sys.path=json.loads(sys.argv[1]); "
    f"import {__name__}; {__name__}.serve_requests(sys.argv[2])"
)
SINGLE_THREAD_ENVIRONMENT = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
# libsvm frees and reallocates its cache for each pair of classes. These variables make glibc
# retain freed pages, and allocate 2 MB pages.
MALLOC_ENVIRONMENT = {
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_TOP_PAD_": str(2**26),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


class WorkerDiedError(RuntimeError):
    """A worker exited during a call. The message has its exit status and its last output."""


def is_library_logging_enabled() -> bool:
    return os.environ.get("TED_BENCH_LOGS", "").lower() not in ("", "0", "false")


class OutputCapture:
    """A pipe that retains the tail of a child's output, and echoes it under TED_BENCH_LOGS."""

    def __init__(self) -> None:
        self._read_descriptor, self.write_descriptor = os.pipe()
        self._tail: deque[str] = deque(maxlen=60)
        self._reader = threading.Thread(
            target=self._read_lines, args=(is_library_logging_enabled(),), daemon=True
        )

    def start_reading(self) -> None:
        """Call this after the child has inherited `write_descriptor`."""
        os.close(self.write_descriptor)
        self._reader.start()

    def _read_lines(self, echo: bool) -> None:
        with open(self._read_descriptor, errors="replace") as pipe:
            for line in pipe:
                self._tail.append(line)
                if echo:
                    with suppress(OSError, ValueError):  # stderr is closed
                        sys.stderr.write(redact_secrets(line))

    def read_tail(self) -> str:
        self._reader.join(timeout=1)  # a grandchild may hold the pipe open
        return redact_secrets("".join(list(self._tail)))[-4000:]


class Worker:
    """A process that imports `module` on start, and then calls its functions on request."""

    def __init__(self, module: str) -> None:
        self.module, self.inherited_state = module, _get_inherited_state()
        self._output = OutputCapture()
        self._process = subprocess.Popen(
            [sys.executable, "-Pu", "-c", BOOTSTRAP_CODE, json.dumps(sys.path), module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output.write_descriptor,
            env=MALLOC_ENVIRONMENT | dict(os.environ) | SINGLE_THREAD_ENVIRONMENT,
            start_new_session=True,  # only the parent handles Ctrl-C
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._output.start_reading()

    def call(self, function: str, *args: object) -> Any:
        """Return the result of `module.function(*args)` in the worker, or raise its exception.

        Any exception but a UserError or StoreError has the worker's traceback as a note.
        """
        request = pickle.dumps((function, args), protocol=5)
        try:
            _send_message(self._requests, request)
            reply = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError, OSError, ValueError):
            code = self._process.wait()
            status = f"signal {signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
            raise WorkerDiedError(
                f"the process ended with {status}\n{self._output.read_tail()}"
            ) from None
        except BaseException:
            self.kill()  # otherwise the next call would read this call's reply
            raise
        result, error, worker_traceback = pickle.loads(reply)
        if error is None:
            return result
        if not isinstance(error, UserError | StoreError):
            error.add_note(f"Raised in a worker process:\n{redact_secrets(worker_traceback)}")
        raise error

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        if self.is_alive:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def __del__(self) -> None:
        self.kill()
        self._replies.close()
        with suppress(OSError):  # closing flushes, and the pipe is broken
            self._requests.close()


_idle_workers: list[Worker] = []
_idle_lock = threading.Lock()


@atexit.register
def stop_idle_workers() -> None:
    _idle_workers.clear()


def acquire_worker(module: str) -> Worker:
    with _idle_lock:
        state = _get_inherited_state()
        _idle_workers[:] = [
            worker
            for worker in _idle_workers
            if worker.is_alive and worker.inherited_state == state
        ]
        for index, worker in enumerate(_idle_workers):
            if worker.module == module:
                return _idle_workers.pop(index)
    return Worker(module)


def release_worker(worker: Worker) -> None:
    with _idle_lock:
        if sum(other.module == worker.module for other in _idle_workers) < MAX_IDLE_WORKERS:
            _idle_workers.append(worker)
        else:
            worker.kill()


def prestart_worker(module: str) -> None:
    """Start a worker now, so that its imports run in parallel with the parent's."""
    release_worker(acquire_worker(module))


def _get_inherited_state() -> tuple[dict[str, str], str, list[str]]:
    # Importing scikit-learn sets KMP_ variables, in the worker as in the parent.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("KMP_")}
    return environment, os.getcwd(), list(sys.path)


def _send_message(pipe: IO[bytes], message: bytes) -> None:
    # The outer pickle only delimits the message, so reading it can fail only with the pipe.
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


def serve_requests(module_name: str) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Libraries that use stdin or stdout must not corrupt the messages.
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_descriptor, 0)
    os.dup2(2 if is_library_logging_enabled() else null_descriptor, 1)
    request_queue: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read_requests() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                request_queue.put(pickle.load(requests))
        os.killpg(0, signal.SIGKILL)  # the parent has exited: kill this process and its children

    threading.Thread(target=read_requests, daemon=True).start()
    # Imports create many objects and no garbage, so the collector can skip them permanently.
    gc.disable()
    module = import_module(module_name)
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    while True:
        function, args = pickle.loads(request_queue.get())
        try:
            reply = pickle.dumps((getattr(module, function)(*args), None, None), protocol=5)
        except Exception as error:
            reply = pickle.dumps((None, _make_picklable(error), traceback.format_exc()))
        _send_message(replies, reply)


def _make_picklable(error: Exception) -> Exception:
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(redact_secrets(f"{type(error).__name__}: {error}"))
