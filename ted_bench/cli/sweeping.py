"""`ted-bench run`: a Hydra application that runs one trial, or a sweep with -m.

Planning starts subprocesses, so the heavy imports come after it and overlap their start.
"""

import os
import secrets
import shutil
import sys
from contextlib import chdir
from itertools import pairwise
from typing import cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from ted_bench.cli.exit_codes import exit_on_error
from ted_bench.core.errors import UserError
from ted_bench.core.installation import CONFIG_DIRECTORY
from ted_bench.core.secrets import redact_standard_streams
from ted_bench.planning.hydra_internals import HydraSession
from ted_bench.planning.overrides import quote_override, translate_hydra_errors
from ted_bench.planning.planner import has_custom_launcher, plan_job, plan_sweep

# Environment variables, which the jobs of Hydra's basic sweeper inherit.
SWEEP_ID_VARIABLE = "TED_BENCH_SWEEP"
COMMAND_TOKEN_VARIABLE = "TED_BENCH_SCRATCH"  # unique to one invocation
FLAGS_WITH_VALUE = ("--config-dir", "-cd", "--config-path", "-cp", "--config-name", "-cn")


def run_hydra_app(arguments: list[str]) -> None:
    for flag in FLAGS_WITH_VALUE:
        if arguments.count(flag) > 1:
            raise UserError(f"{flag} is repeated, and Hydra reads only the last. Pass it once.")
    token = os.environ[COMMAND_TOKEN_VARIABLE] = secrets.token_hex(4)
    sweep_directory = os.path.abspath(f".ted-bench-{token}")  # hydra.sweep.dir
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then re-raises, for `exit_on_error` to classify
    sys.argv = ["ted-bench run", *_move_flags_first(list(map(quote_override, arguments)))]
    try:
        with translate_hydra_errors(arguments), redact_standard_streams():
            hydra.main(str(CONFIG_DIRECTORY), "config", version_base="1.3")(run_job)()
    finally:
        shutil.rmtree(sweep_directory, ignore_errors=True)


def _move_flags_first(arguments: list[str]) -> list[str]:
    """Reorder `arguments`, as Hydra's parser rejects overrides on both sides of a flag."""
    flags, overrides = list[str](), list[str]()
    for previous, argument in pairwise(["", *arguments]):
        is_flag = argument.startswith("-") or previous in FLAGS_WITH_VALUE
        is_override = not is_flag and ("=" in argument or argument.startswith("~"))
        (overrides if is_override else flags).append(argument)
    return flags + overrides


def run_sweep_command(session: HydraSession) -> None:
    """Run a sweep for the default sweeper, `hydra_plugins.ted_bench_sweeper`."""
    plans = plan_sweep(session)

    from ted_bench.cli.sweep_summary import print_sweep_results
    from ted_bench.execution.progress import VerboseProgress
    from ted_bench.execution.sweep import run_plans

    print_sweep_results(run_plans(plans, session, VerboseProgress))


def run_job(config: DictConfig) -> None:
    """Run a command without -m, or one job of Hydra's basic sweeper."""
    # Exit from here, or Hydra adds a line to the error.
    # The store and relative paths belong to the command's directory, even with hydra.job.chdir.
    with exit_on_error(), translate_hydra_errors([]), chdir(hydra.utils.get_original_cwd()):
        hydra_config = cast(DictConfig, HydraConfig.get())
        is_single_run = hydra_config.mode == RunMode.RUN
        if is_single_run and has_custom_launcher(hydra_config):
            raise UserError("Hydra uses hydra/launcher only under -m. Add -m, or remove it.")
        (plan,) = plan_job(
            config,
            hydra_config,
            nonce=os.environ[COMMAND_TOKEN_VARIABLE],
            is_single_run=is_single_run,
        )

        from ted_bench.cli.sweep_summary import print_job_result, print_sweep_results
        from ted_bench.execution.progress import SilentProgress, VerboseProgress
        from ted_bench.execution.sweep import run_plan

        if is_single_run:
            print_sweep_results([run_plan(plan, VerboseProgress(plan))])
        else:
            plan.sweep_id = os.environ.get(SWEEP_ID_VARIABLE) or plan.sweep_id
            print_job_result(run_plan(plan, SilentProgress(plan)))
