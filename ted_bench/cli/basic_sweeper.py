"""Add the default axes, the early checks and the final tables to `hydra/sweeper=basic`."""

import os

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from ted_bench.cli.exit_codes import exit_on_error
from ted_bench.cli.sweeping import COMMAND_TOKEN_VARIABLE, SWEEP_ID_VARIABLE
from ted_bench.core.errors import UserError
from ted_bench.planning.axes import build_grids
from ted_bench.planning.hydra_internals import HydraSession
from ted_bench.planning.overrides import translate_hydra_errors
from ted_bench.planning.planner import plan_sweep


class BasicSweeperHooks(Callback):
    """Hydra turns a callback's exceptions into warnings, so each hook exits on an error."""

    @exit_on_error()
    @translate_hydra_errors([])
    def on_multirun_start(self, config: DictConfig, **_: object) -> None:
        self.plans = []
        sweeper = config.hydra.sweeper
        if sweeper._target_.endswith(".TedSweeper"):
            return
        if not sweeper._target_.endswith(".BasicSweeper"):
            raise UserError(
                "An optimising hydra/sweeper would choose settings by their test scores. "
                "Use tune=true, which chooses on each arm's training rows."
            )
        session = HydraSession.from_running_app(config)
        self.plans = plan_sweep(session, nonce=os.environ[COMMAND_TOKEN_VARIABLE])
        grids = build_grids(session)
        if len(grids) > 1:
            raise UserError("To sweep over presets, leave hydra/sweeper at its default.")
        if any(plan.options.dry_run for plan in self.plans):
            from ted_bench.cli.sweep_summary import print_sweep_results
            from ted_bench.execution.sweep import run_plans

            print_sweep_results(run_plans(self.plans))
            raise SystemExit
        axes = (axis.line for axis in grids[0].values() if axis.line not in session.task_overrides)
        sweeper.params = dict(axis.split("=", 1) for axis in axes)
        if len(self.plans) == 1:
            os.environ[SWEEP_ID_VARIABLE] = self.plans[0].sweep_id

    @exit_on_error()
    def on_multirun_end(self, config: DictConfig, **_: object) -> None:
        if self.plans:
            from ted_bench.cli.sweep_summary import print_sweep_results
            from ted_bench.execution.sweep import load_sweep_result

            print_sweep_results(map(load_sweep_result, self.plans))
