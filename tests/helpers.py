"""Real stores, real commands and small tables, shared by the tests."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import requests

import ted_bench
from ted_bench.tracking.reading import load_run_selection
from ted_bench.tracking.uri import TrackingUri, build_sqlite_uri

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-m", "ted_bench"]
DATA_DIRECTORY = Path(os.environ.get("TED_BENCH_DATA", ROOT.parent / "shared" / "data"))


@dataclass
class StoreFixture:
    database: Path
    experiment: str = "ted-bench"

    @property
    def uri(self):
        return build_sqlite_uri(self.database)

    @property
    def tracking_uri(self):
        return TrackingUri.parse(self.uri, self.experiment)

    @property
    def overrides(self):
        return [f"tracking.uri='{self.uri}'", f"tracking.experiment='{self.experiment}'"]

    @property
    def flags(self):
        return ["--uri", self.uri, "--experiment", self.experiment]

    @property
    def client(self):
        from mlflow import MlflowClient

        return MlflowClient(self.uri)

    def sweep(self, *overrides, **settings):
        return ted_bench.sweep(*overrides, *self.overrides, progress=False, **settings)

    def load_runs(self, **options):
        return ted_bench.load_runs(self.experiment, tracking_uri=self.uri, **options)

    def load_selection(self, sweep=None):
        return load_run_selection([self.tracking_uri], sweep)

    def search_runs(self):
        """Return the active runs, as MLflow's own client reads them."""
        experiment = self.client.get_experiment_by_name(self.experiment)
        return self.client.search_runs([experiment.experiment_id]) if experiment else []


def run_command(*arguments, cwd, code=0, env=None):
    process = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == code, process.stdout + process.stderr
    return process


def start_command(*arguments, cwd):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*COMMAND, *arguments], cwd=cwd, start_new_session=True, **pipes)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.03)
    return result


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def is_responding(url):
    with suppress(requests.RequestException):
        return requests.get(url, timeout=5).ok
    return False


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_in_background(*arguments, cwd, env=None):
    """Run `python -m ARGUMENTS`, and kill its process group on exit."""
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [sys.executable, "-m", *arguments], cwd=cwd, env=env, start_new_session=True, **pipes
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def run_mlflow_server(directory, port, *options):
    command = ["mlflow", "server", "--workers", "1", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--uvicorn-opts", "--lifespan off"]  # the start-up hooks would call Docker
    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with run_in_background(*command, *options, cwd=directory, env=env):
        wait_until(lambda: is_responding(f"http://127.0.0.1:{port}/health"))
        yield f"http://127.0.0.1:{port}"


def get_data_file(name):
    if not (DATA_DIRECTORY / name).exists():
        pytest.skip(f"needs {name} in the directory TED_BENCH_DATA")
    return str(DATA_DIRECTORY / name)


def make_applications(rows=120, seed=0):
    """Return loan applications, with a reason code on each refusal."""
    random = np.random.default_rng(seed)
    income, debt = random.normal(50, 15, rows).round(2), random.random(rows).round(2)
    region = random.choice(["north", "south", "west"], rows)
    reason = np.select([income < 40, debt > 0.75], ["low income", "high debt"], "")
    days = pd.to_timedelta(random.integers(0, 700, rows), unit="D")
    return pd.DataFrame(
        {
            "income": income,
            "debt": debt,
            "region": region,
            "applied": (pd.Timestamp("2024-01-01") + days).strftime("%Y-%m-%d"),
            "decision": np.where(reason == "", "approve", "refuse"),
            "reason": reason,
        }
    )
