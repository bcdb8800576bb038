"""Start the tests' Python subprocesses by forking a process that has imported the libraries.

Importing scikit-learn and MLflow takes seconds, and the tests start hundreds of workers, servers
and commands. After `install`, `subprocess` forks those from a server. Each is still a real child
of its caller, and imports ted_bench itself. Other commands, and other systems than Linux, use exec.
"""

import _posixsubprocess
import ctypes
import fcntl
import gc
import os
import pickle
import re
import runpy
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

PRELOADED_MODULES = """
    distributed hydra jinja2 matplotlib.figure pandas pyarrow.parquet scipy.stats sklearn.dummy
    sklearn.cluster sklearn.ensemble sklearn.neural_network sqlalchemy mlflow.cli mlflow.pyfunc
    mlflow.server.handlers mlflow.store.tracking.sqlalchemy_store
"""
# A `-c` script opts in with a comment, because some check which modules they import.
FORKED_COMMAND = re.compile(
    r"-m (ted_bench|mlflow|uvicorn|dask|submitit|joblib)\b|serve_requests|spawn_main|# forked"
)
MLFLOW_COMMAND = re.compile(r"-m (mlflow|uvicorn)\b|ted_bench\.tracking|import mlflow")
# The interpreter reads these variables as it starts, so a fork cannot apply them. Dask sets
# PYTHONHASHSEED only to make its workers hash alike, which forks do.
STARTUP_VARIABLE = re.compile(r"PYTHON(?!PATH|HASHSEED)|LC_|LANG")
PR_SET_CHILD_SUBREAPER = 36

fork_and_exec = _posixsubprocess.fork_exec


class Request(NamedTuple):
    arguments: list[str]
    directory: str
    environment: dict[str, str]
    starts_session: bool
    descriptor_numbers: list[int]


def select_startup_variables(environment):
    return {key: value for key, value in environment.items() if STARTUP_VARIABLE.match(key)}


def install(environment):
    """Start a server with these environment variables, and route `subprocess` through it."""
    if sys.platform == "linux":
        connection, server_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with server_end:
            command = [sys.executable, "-P", __file__]
            environment = os.environ | environment | {"PYTHONPATH": ""}
            server = subprocess.Popen(command, stdin=server_end, env=environment)
        server.returncode = 0  # it exits when `connection` closes, and nothing waits for it
        route_subprocesses(connection)


def route_subprocesses(connection):
    # The server forks twice, and the orphaned grandchild then becomes a child of this process.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    lock, startup_variables = threading.Lock(), select_startup_variables(os.environ)

    def start_process(*parameters):
        arguments, _, _, kept_descriptors, directory, variables = parameters[:6]
        arguments = list(map(os.fsdecode, arguments))
        pairs = (os.fsdecode(variable).split("=", 1) for variable in variables or ())
        environment = dict(os.environ if variables is None else pairs)
        starts_session, preexec_function = parameters[15], parameters[21]
        if (
            arguments[0] == sys.executable
            and FORKED_COMMAND.search(" ".join(arguments))
            and select_startup_variables(environment) == startup_variables
            and preexec_function is None
        ):
            # The caller's descriptors, by their numbers in the child.
            streams = parameters[6], parameters[9], parameters[11]
            descriptors = dict(enumerate(streams)) | {number: number for number in kept_descriptors}
            descriptors.pop(parameters[13], None)  # the pipe that reports a failed exec
            directory = os.path.abspath(directory or ".")
            request = (arguments, directory, environment, starts_session, list(descriptors))
            sources = [number if source == -1 else source for number, source in descriptors.items()]
            with lock, suppress(OSError, ValueError):  # a test has killed the server
                socket.send_fds(connection, [pickle.dumps(request)], sources)
                return int(connection.recv(32))
        return fork_and_exec(*parameters)

    subprocess._fork_exec = _posixsubprocess.fork_exec = start_process


def serve_requests(connection):
    """Return a request in each forked process. The server itself never returns."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    while True:
        message, descriptors, _, _ = socket.recv_fds(connection, 2**20, 64)
        if not message:
            os._exit(0)
        request = Request(*pickle.loads(message))
        pid_reader, pid_writer = os.pipe()
        if os.fork() == 0:
            if os.fork():
                os._exit(0)
            if request.starts_session:
                os.setsid()
            os.write(pid_writer, str(os.getpid()).encode())
            # First move the descriptors above the numbers that they are to have.
            duplicates = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, 900) for descriptor in descriptors]
            connection.close()
            close_descriptors(pid_reader, pid_writer, *descriptors)
            for duplicate, number in zip(duplicates, request.descriptor_numbers, strict=True):
                os.dup2(duplicate, number)
            close_descriptors(*duplicates)
            return request
        os.wait()
        pid = os.read(pid_reader, 32)
        close_descriptors(pid_reader, pid_writer, *descriptors)
        connection.send(pid)


def close_descriptors(*descriptors):
    for descriptor in descriptors:
        os.close(descriptor)


def detach_streams():
    with open(os.devnull, "r+") as null:
        for index in range(3):
            os.dup2(null.fileno(), index)


def receive_request(connection):
    """Serve requests. A forked command gets a server of its own, for its subprocesses."""
    while True:
        detach_streams()
        request = serve_requests(connection)
        os.environ.clear()
        os.environ.update(request.environment)
        if "serve_requests" in " ".join(request.arguments):  # a worker starts no process
            subprocess._fork_exec = _posixsubprocess.fork_exec = fork_and_exec
            return request
        client_end, connection = socket.socketpair(type=socket.SOCK_SEQPACKET)
        if os.fork():
            connection.close()
            route_subprocesses(client_end)
            return request
        client_end.close()
        close_descriptors(*request.descriptor_numbers[3:])


def unload_package(package):
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]


def run_request(request):
    """Do what the interpreter does for `python [FLAGS] -m MODULE ...` or `-c CODE ...`."""
    arguments = request.arguments
    index = next(index for index, text in enumerate(arguments) if text in ("-m", "-c"))
    flags, (mode, target), sys.argv = "".join(arguments[1:index]), arguments[index:][:2], [""]
    sys.argv += arguments[index + 2 :]
    os.chdir(request.directory)
    search_path = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    sys.path[:0] = [os.getcwd()] * ("P" not in flags) + list(filter(None, search_path))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The streams were opened on other files.
    for name, descriptor, errors in (("stdout", 1, "strict"), ("stderr", 2, "backslashreplace")):
        buffering = 1 if "u" in flags or name == "stderr" else -1
        stream = open(descriptor, "w", buffering, errors=errors, closefd=False)  # noqa: SIM115
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    sys.modules["tempfile"].tempdir = None
    sys.modules["numpy"].random.seed()
    if not MLFLOW_COMMAND.search(" ".join(arguments)):
        # ted_bench behaves differently in a process that has imported MLflow.
        unload_package("mlflow")
    gc.enable()
    if mode == "-m":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        exec(target, {"__name__": "__main__"})


if __name__ == "__main__":
    gc.disable()
    for module_name in PRELOADED_MODULES.split():
        import_module(module_name)
    unload_package("ted_bench")  # which MLflow imported as a plugin
    gc.freeze()
    run_request(receive_request(socket.socket(fileno=os.dup(0))))
