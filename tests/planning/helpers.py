"""Plan and run trials in process, without a store."""

from unittest import mock

from ted_bench.core import processes
from ted_bench.core.trial import WorkerOptions
from ted_bench.learning.evaluation.trial_runner import TrialRunner
from ted_bench.planning.compose import open_hydra_session
from ted_bench.planning.dataset_loading import DatasetCache
from ted_bench.planning.planner import plan_sweep
from tests.helpers import ROOT

PLUGINS = ROOT / "tests/plugins"
TABLE = "dataset=file dataset.label=decision dataset.explanation=reason"


def build_plans(overrides, config_dir=PLUGINS, frame=None):
    with (
        mock.patch.object(processes, "prestart_worker"),
        open_hydra_session(overrides.split(), config_dir) as session,
    ):
        return plan_sweep(session, DatasetCache(frame))


def build_plan(overrides, config_dir=PLUGINS, frame=None):
    (plan,) = build_plans(overrides, config_dir, frame)
    return plan


def build_cells(overrides, config_dir=PLUGINS):
    trials = build_plan(overrides, config_dir).trials.values()
    return list(dict.fromkeys(trial.cell for trial in trials))


def run_in_process(plan):
    """Return the outcome of every trial, in the order of the plan."""
    runner = TrialRunner()
    return [
        runner.run(trial, plan.datasets[trial.cell.fingerprint], WorkerOptions())
        for trial in plan.trials.values()
    ]
