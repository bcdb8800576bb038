"""Real Dask clusters on the loopback interface."""

import io
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import replace

import psutil
import pytest
from distributed import Client

import ted_bench
from ted_bench.core.errors import ExecutorError
from ted_bench.execution import dask_executor
from ted_bench.execution.dask_executor import run_on_dask
from tests.execution.helpers import TROUBLED, build_job, get_causes_by_seed, read_log
from tests.helpers import find_free_port, run_in_background, wait_until
from tests.planning.helpers import PLUGINS, build_plan, run_in_process

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def run_cluster(directory, worker_count):
    """Yield the address, the scheduler and the workers. No worker or task is restarted."""
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    scheduler = ("dask", "scheduler", *LOOPBACK, "--port", str(port))
    worker = ("dask", "worker", address, *LOOPBACK, "--nthreads", "1", "--no-nanny")
    env = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    directory.mkdir()
    with ExitStack() as stack:
        processes = [
            stack.enter_context(run_in_background(*command, cwd=directory, env=env))
            for command in [scheduler, *[worker] * worker_count]
        ]
        with Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(worker_count, timeout=90)
        yield address, *processes


def has_fitted(worker, log):
    return any(str(child.pid) in read_log(log) for child in psutil.Process(worker.pid).children())


def test_lost_worker_and_crashed_trial_fail_no_other_trial(tmp_path):
    log, worker_directory = tmp_path / "log", tmp_path / "cluster"
    job, outcomes = build_job(
        build_plan(
            f"{TROUBLED} seed=range(20) classifier.seconds=0.1 classifier.log={log} "
            "classifier.trouble=die classifier.bad_seed=19"
        )
    )
    with ThreadPoolExecutor() as threads, run_cluster(worker_directory, 2) as cluster:
        address, _, *workers = cluster
        sweep = threads.submit(run_on_dask, job, address, print)
        lost_worker = wait_until(lambda: next((w for w in workers if has_fitted(w, log)), None))
        lost_worker.kill()
        sweep.result(timeout=120)
        assert [worker.poll() for worker in workers if worker is not lost_worker] == [None]
    assert get_causes_by_seed(outcomes).keys() == {19}
    assert "exit code 7" in get_causes_by_seed(outcomes)[19]
    by_seed = {trial.seed: outcome for trial, outcome in outcomes.items()}
    for seed, expected in enumerate(run_in_process(build_plan(f"{TROUBLED} seed=range(19)"))):
        assert by_seed[seed].metrics == expected.metrics
    assert list(worker_directory.iterdir()) == []


def test_lost_scheduler_raises_executor_error_and_fails_no_trial(store, tmp_path):
    log, stderr = tmp_path / "log", io.StringIO()
    overrides = [*TROUBLED.split(), "seed=range(99)", "classifier.seconds=0.2"]
    with ThreadPoolExecutor() as threads, run_cluster(tmp_path / "cluster", 1) as cluster:
        address, scheduler, worker = cluster
        overrides += [f"classifier.log={log}", f"dask_scheduler={address}", *store.overrides]
        sweep = threads.submit(ted_bench.sweep, *overrides, config_dir=PLUGINS)
        wait_until(lambda: has_fitted(worker, log))
        with redirect_stderr(stderr):
            worker.kill()
            wait_until(lambda: "no worker" in stderr.getvalue())
        scheduler.kill()
        with pytest.raises(ExecutorError, match=address):
            sweep.result(timeout=90)
    assert "FAILED" not in [run.info.status for run in store.search_runs()]


def test_result_lost_with_the_last_worker_does_not_block_the_dispatcher(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_executor, "INITIAL_RESULT_TIMEOUT_SECONDS", 1)
    log, messages = tmp_path / "log", []
    job, _ = build_job(build_plan(f"{TROUBLED} seed=range(4) classifier.log={log}"))
    with ThreadPoolExecutor() as threads, run_cluster(tmp_path / "cluster", 1) as cluster:
        address, _, worker = cluster

        def kill_worker_with_results(*_):
            wait_until(lambda: len(read_log(log)) == 4)
            worker.kill()

        job = replace(job, emit=kill_worker_with_results)
        sweep = threads.submit(run_on_dask, job, address, messages.append)
        wait_until(lambda: messages, 30)
        job.stop.set()
        sweep.result(timeout=30)
    assert "no worker" in messages[0]


def test_unreachable_scheduler_raises_executor_error(monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.2)
    address = f"tcp://127.0.0.1:{find_free_port()}"
    with pytest.raises(ExecutorError, match=address):
        run_on_dask(build_job(build_plan(TROUBLED))[0], address, print)


def run_with_timeout(job, cluster, while_running=lambda: None):
    with ThreadPoolExecutor() as threads:
        sweep = threads.submit(run_on_dask, job, cluster.scheduler_address, print)
        try:
            while_running()
            sweep.result(timeout=120)
        finally:
            job.stop.set()


def test_adaptive_cluster_scales_up_from_zero_workers(cluster):
    cluster.adapt(minimum=0, maximum=1, interval="100ms")
    wait_until(lambda: not cluster.workers)
    job, outcomes = build_job(build_plan(f"{TROUBLED} seed=range(6)"))
    run_with_timeout(job, cluster)
    assert len(outcomes) == 6
    assert get_causes_by_seed(outcomes) == {}


def test_cluster_restart_fails_no_trial(cluster):
    job, outcomes = build_job(build_plan(f"{TROUBLED} seed=range(10) classifier.seconds=0.3"))

    def restart_cluster():
        with Client(cluster, set_as_default=False) as client:
            wait_until(lambda: outcomes)
            client.restart()

    run_with_timeout(job, cluster, restart_cluster)
    assert len(outcomes) == 10
    assert get_causes_by_seed(outcomes) == {}
