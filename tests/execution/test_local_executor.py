from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest

from ted_bench.execution import local_executor
from ted_bench.execution.local_executor import TrialQueue, run_locally
from tests.execution.helpers import TROUBLED, build_job, get_causes_by_seed, read_log
from tests.helpers import make_applications, wait_until
from tests.planning.helpers import TABLE, build_plan


def run_overrides(overrides, workers=None, **options):
    job, outcomes = build_job(build_plan(overrides, **options))
    run_locally(job, workers)
    return outcomes


def test_queue_assigns_whole_batches_and_then_steals_from_the_longest():
    queue = TrialQueue([[1, 2, 3], [4]])
    assert [queue.pop_trial(slot) for slot in "abbaab"] == [1, 4, 3, 2, None, None]


@pytest.mark.parametrize(
    ("workers", "max_small_job_trials", "seconds", "expected"),
    [(None, 200, 0, 1), (2, 200, 0, 2), (None, 4, 0, 2), (None, 200, 0.6, 2)],
    ids=["small job", "explicit workers", "many trials", "slow trials"],
)
def test_worker_count(tmp_path, monkeypatch, workers, max_small_job_trials, seconds, expected):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr(local_executor, "MAX_SMALL_JOB_TRIALS", max_small_job_trials)
    log = tmp_path / "log"
    run_overrides(
        f"{TROUBLED} seed=range(4) classifier.log={log} classifier.seconds={seconds}", workers
    )
    assert len(set(read_log(log))) == expected


def test_results_do_not_depend_on_workers_order_or_kernel_cache():
    def compute_metrics(overrides, workers):
        outcomes = run_overrides(
            f"{TABLE} dataset.path=DataFrame classifier=svm,tree {overrides}",
            workers,
            frame=make_applications(700),
        )
        return {trial.id: outcome.metrics for trial, outcome in outcomes.items()}

    expected = compute_metrics("method=cartesian,hierarchical seed=0,1 kernel_memory_mb=0", 1)
    assert compute_metrics("method=hierarchical,cartesian seed=1,0", 2) == expected


def test_warm_worker_runs_the_edited_code(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    accuracies = []
    for depth in (1, 3):
        (tmp_path / "edited_tree.py").write_text(
            "from sklearn.tree import DecisionTreeClassifier\n"
            "class Tree(DecisionTreeClassifier):\n"
            f"    def __init__(self): super().__init__(max_depth={depth}, random_state=0)\n"
        )
        (outcome,) = run_overrides(
            "dataset=iris classifier=troubled ted=false classifier._target_=edited_tree.Tree"
        ).values()
        accuracies.append(outcome.metrics["label_accuracy"])
    assert accuracies[0] < 0.7 < 0.9 < accuracies[1]


def test_trial_that_kills_its_worker_is_retried_once_and_fails_alone(tmp_path):
    log = tmp_path / "log"
    outcomes = run_overrides(
        f"{TROUBLED} classifier.trouble=die classifier.log={log} seed=range(3)", workers=1
    )
    assert len(outcomes) == 3
    assert len(read_log(log)) == 4
    assert get_causes_by_seed(outcomes).keys() == {1}
    (failure,) = (outcome for trial, outcome in outcomes.items() if trial.seed == 1)
    assert "exit code 7" in failure.cause
    assert "exit code 7" in failure.traceback


def test_trial_timeout_excludes_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "slow_import.py").write_text(
        "import time, troubled\ntime.sleep(1.5)\nclass Slow(troubled.Troubled): pass"
    )
    outcomes = run_overrides(f"{TROUBLED} classifier._target_=slow_import.Slow trial_timeout=1")
    assert len(outcomes) == 1
    assert get_causes_by_seed(outcomes) == {}


def test_hung_trial_does_not_delay_other_outcomes(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    plan = build_plan(f"{TROUBLED} seed=range(4) classifier.trouble=hang classifier.bad_seed=0")
    job, outcomes = build_job(plan)
    with ThreadPoolExecutor() as threads:
        threads.submit(run_locally, job, None)
        try:
            wait_until(lambda: len(outcomes) == 3)
        finally:
            job.stop.set()
    assert {trial.seed for trial in outcomes} == {1, 2, 3}
