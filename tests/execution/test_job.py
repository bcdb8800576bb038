"""The behaviour that every executor shares."""

import signal
import threading

import pytest

from ted_bench.execution.dask_executor import run_on_dask
from ted_bench.execution.launcher_executor import run_on_launcher
from ted_bench.execution.local_executor import run_locally
from ted_bench.planning.compose import open_hydra_session
from tests.execution.helpers import TROUBLED, build_job, get_causes_by_seed, read_log
from tests.helpers import wait_until
from tests.planning.helpers import build_plan


@pytest.fixture(params=["local", "dask", "launcher"])
def run_job(request, tmp_path):
    """A function that runs a job on the parametrized executor."""
    if request.param == "local":
        yield lambda job: run_locally(job, workers=1)
    elif request.param == "dask":
        address = request.getfixturevalue("cluster").scheduler_address
        yield lambda job: run_on_dask(job, address, print)
    else:
        overrides = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
        with open_hydra_session([*overrides, f"hydra.sweep.dir={tmp_path}"]) as session:
            yield lambda job: run_on_launcher(session, job)


def test_trial_timeout_fails_only_the_hung_trial_without_a_retry(run_job, tmp_path):
    log = tmp_path / "log"
    job, outcomes = build_job(
        build_plan(
            f"{TROUBLED} seed=range(3) classifier.trouble=hang classifier.log={log} trial_timeout=1"
        )
    )
    run_job(job)
    assert len(outcomes) == len(read_log(log)) == 3
    assert get_causes_by_seed(outcomes).keys() == {1}
    assert "trial_timeout=1" in get_causes_by_seed(outcomes)[1]


def test_keyboard_interrupt_names_the_running_trial(run_job, tmp_path, request):
    # Dask may run the hung trial first, so that no other would finish before it.
    log, seeds = tmp_path / "log", "1" if "dask" in request.node.name else "0,1"
    plan = build_plan(
        f"{TROUBLED} seed={seeds} classifier.trouble=hang classifier.log={log} trial_timeout=30"
    )
    job, outcomes = build_job(plan)

    def interrupt_main_thread():
        wait_until(lambda: len(read_log(log)) == len(outcomes) + 1 == len(plan.trials))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=interrupt_main_thread).start()
        with pytest.raises(KeyboardInterrupt) as interrupt:
            run_job(job)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    *_, hung_trial = plan.trials.values()
    assert interrupt.value.__notes__ == [f"Running: {hung_trial.name}"]


def test_env_set_reaches_only_the_trials_of_its_job(run_job, tmp_path):
    log = tmp_path / "log"
    for override in ("+hydra.job.env_set.SUBMITIT_EXECUTOR=marker", ""):
        run_job(build_job(build_plan(f"{TROUBLED} classifier.log={log} {override}"))[0])
    assert [entry == "marker" for entry in read_log(log)] == [True, False]
