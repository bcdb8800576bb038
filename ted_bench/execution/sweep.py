"""Run a plan: skip the finished trials, run the others, and collect all its runs."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from ted_bench.core.errors import UserError
from ted_bench.core.grouping import group_by
from ted_bench.core.run import (
    Run,
    RunSelection,
    RunStatus,
    add_default_params,
    find_latest_finished_runs,
    select_runs,
)
from ted_bench.core.text import format_count
from ted_bench.core.trial import Trial, WorkerOptions
from ted_bench.execution.dask_executor import run_on_dask
from ted_bench.execution.job import Job, batch_trials_by_split
from ted_bench.execution.launcher_executor import run_on_launcher
from ted_bench.execution.local_executor import run_locally
from ted_bench.execution.progress import SilentProgress
from ted_bench.execution.result_writer import ResultWriter
from ted_bench.planning.hydra_internals import HydraSession
from ted_bench.planning.plan import Plan
from ted_bench.planning.planner import has_custom_launcher
from ted_bench.tracking.artifact_mirror import prune_archives
from ted_bench.tracking.reading import read_runs
from ted_bench.tracking.records import clean_value
from ted_bench.tracking.store import Store
from ted_bench.tracking.sweep_manifest import save_manifest


@dataclass(frozen=True)
class SweepResult:
    plan: Plan
    selection: RunSelection
    failed_runs: list[Run] = field(default_factory=list)
    pending_trials: list[Trial] = field(default_factory=list)  # at the start of the sweep

    def describe_failures(self) -> list[str]:
        """Return a line for each cause, followed by a line for each affected cell."""
        lines = []
        for cause, runs in group_by(self.failed_runs, lambda run: run.error).items():
            trials = (self.plan.trials[run.trial_id] for run in runs)
            cells = group_by(trials, lambda trial: trial.cell.name)
            lines.append(f"{format_count(len(runs), 'trial')} failed: {cause}")
            lines += [f"  {name} seed={format_seeds(group)}" for name, group in cells.items()]
        return lines


def format_seeds(trials: list[Trial]) -> str:
    """Return the trials' seeds in override syntax."""
    seeds = sorted({trial.seed for trial in trials})
    if len(seeds) > 3 and seeds[-1] - seeds[0] + 1 == len(seeds):
        return f"range({seeds[0]},{seeds[-1] + 1})"
    return ",".join(map(str, seeds))


def create_launcher(session: HydraSession | None) -> Callable[[Job], None] | None:
    if session and has_custom_launcher(session.master_config.hydra):
        return partial(run_on_launcher, session)
    return None


def run_plans(
    plans: list[Plan],
    session: HydraSession | None = None,
    progress: type[SilentProgress] = SilentProgress,
) -> Iterator[SweepResult]:
    for plan in plans:
        result = run_plan(plan, progress(plan), create_launcher(session))
        yield result
        if result.failed_runs and plan.options.fail_fast:
            return


def run_plan(
    plan: Plan,
    progress: SilentProgress,
    launcher: Callable[[Job], None] | None = None,
    deadline: float | None = None,
) -> SweepResult:
    """At `deadline`, a value of `time.monotonic`, the remaining trials are abandoned."""
    options = plan.options
    if launcher and (options.dask_scheduler or options.workers is not None):
        key = "dask_scheduler" if options.dask_scheduler else "workers"
        raise UserError(f"hydra/launcher and {key} both choose where trials run. Remove one.")
    with Store(options.tracking_uri) as store:
        runs = _read_related_runs(plan, store)
        finished = find_latest_finished_runs(
            run for run in runs if options.resume and _is_reusable(run, plan)
        )
        pending = [trial for trial in plan.trials.values() if trial.id not in finished]
        if options.dry_run:
            return SweepResult(plan, select_runs(runs, set(plan.trials)), pending_trials=pending)
        runs = _tag_main_runs(plan, _end_interrupted_runs(plan, runs, store), store)
        progress.start(len(pending))
        written: list[Run] = []
        try:
            # A run that replaces one with a model logs a model too, so that none is lost.
            model_trial_ids = {
                run.trial_id
                for run in runs
                if run.status == RunStatus.FINISHED and run.model_schema_digest
            }
            groups = group_by(pending, lambda t: options.log_models or t.id in model_trial_ids)
            for log_models, trials in groups.items():
                if not (options.fail_fast and any(run.error for run in written)):
                    group_plan = replace(plan, options=replace(options, log_models=log_models))
                    group_plan.sweep_id = plan.sweep_id  # which the basic sweeper has assigned
                    written += _run_trials(group_plan, trials, runs, progress, launcher, deadline)
        finally:
            progress.close()
        prune_archives(store)
        # An earlier run of a pending trial must not hide that trial's failure.
        pending_ids = {trial.id for trial in pending}
        runs = [run for run in runs if run.trial_id not in pending_ids] + written
        return _build_result(plan, runs, pending, store)


def load_sweep_result(plan: Plan) -> SweepResult:
    """Return the result of a plan whose trials another sweeper has run."""
    with Store(plan.options.tracking_uri) as store:
        return _build_result(plan, _read_related_runs(plan, store), [], store)


def _read_related_runs(plan: Plan, store: Store) -> list[Run]:
    """Read the runs on the plan's datasets. Verdicts need all seeds, unless the plan has one."""
    seeds = {trial.seed for trial in plan.trials.values()}
    seed_pattern = {"trial": f"%-{seeds.pop()}"} if len(seeds) == 1 else {}
    patterns = ({"data_fingerprint": fingerprint} | seed_pattern for fingerprint in plan.datasets)
    return [run for pattern in patterns for run in read_runs(store, pattern)]


def _is_reusable(run: Run, plan: Plan) -> bool:
    """A model and custom metrics change no result, so a trial's identity omits them."""
    if (trial := plan.trials.get(run.trial_id)) is None:
        return False
    if plan.options.log_models and run.model_schema_digest != trial.cell.dataset.schema_digest:
        return False
    return set(trial.cell.custom_metrics) <= set(run.custom_metrics)


def _end_interrupted_runs(plan: Plan, runs: list[Run], store: Store) -> list[Run]:
    """MLflow's client leaves a run RUNNING when its process is killed."""
    ids = {
        run.id for run in runs if run.status == RunStatus.RUNNING and run.trial_id in plan.trials
    }
    if ids:
        store.backend.set_status(list(ids), "KILLED")
    return [replace(run, status=RunStatus.KILLED) if run.id in ids else run for run in runs]


def _tag_main_runs(plan: Plan, runs: list[Run], store: Store) -> list[Run]:
    """Add the reused runs to the plan's main comparisons, and tag them with its command."""
    untagged = (
        run
        for run in runs
        if run.status == RunStatus.FINISHED
        and plan.main_families.get(run.cell.id) not in (None, run.main_family)
    )
    tagged: dict[Run, Run] = {}
    for cell_id, cell_runs in group_by(untagged, lambda run: run.cell.id).items():
        family = plan.main_families[cell_id]
        command = clean_value("command", plan.get_command(cell_id))
        store.backend.set_tags([run.id for run in cell_runs], {"main": family, "command": command})
        tagged |= {run: replace(run, main_family=family, command=command) for run in cell_runs}
    return [tagged.get(run, run) for run in runs]


def _run_trials(
    plan: Plan,
    trials: list[Trial],
    stored_runs: list[Run],
    progress: SilentProgress,
    launcher: Callable[[Job], None] | None,
    deadline: float | None,
) -> list[Run]:
    options = plan.options
    with ResultWriter(plan, len(trials), stored_runs, progress.advance) as writer:
        job = Job(
            batch_trials_by_split(trials),
            plan.datasets,
            WorkerOptions(options.kernel_memory_mb, options.log_models),
            emit=writer.submit,
            stop=writer.stop_event,
            trial_timeout=options.trial_timeout,
            environment=options.environment,
        )
        if deadline is not None:
            timer = threading.Timer(deadline - time.monotonic(), writer.stop_event.set)
            timer.daemon = True
            timer.start()
        if launcher:
            launcher(job)
        elif options.dask_scheduler:
            run_on_dask(job, options.dask_scheduler, progress.print_message)
        else:
            run_locally(job, options.workers)
    return writer.written_runs


def _build_result(plan: Plan, runs: list[Run], pending: list[Trial], store: Store) -> SweepResult:
    cells = {trial.cell for trial in plan.trials.values()}
    keys = ((cell.classifier, f"classifier.{k}") for cell in cells for k in cell.hyperparameters)
    selection = select_runs(add_default_params(runs, keys), set(plan.trials))
    if reused := [run for run in selection.runs if run.sweep_id != plan.sweep_id]:
        save_manifest(store, reused[0].id, plan.sweep_id, list(plan.trials))
    unfinished_ids = plan.trials.keys() - {run.trial_id for run in selection.runs}
    latest_failures = {
        run.trial_id: run
        for run in sorted(runs, key=lambda run: run.end_time)
        if run.status == RunStatus.FAILED and run.trial_id in unfinished_ids
    }
    return SweepResult(plan, selection, list(latest_failures.values()), pending)
