"""The sweeper plugin. Every Hydra app imports `hydra_plugins`, so its imports must stay lazy."""

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class TedSweeper(Sweeper):
    def __init__(self, params: object, grids: object) -> None:
        """Ignore both arguments: planning reads them from the config, as for the Python API."""

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self._context, self._master_config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from ted_bench.cli.sweeping import run_sweep_command
        from ted_bench.planning.hydra_internals import HydraSession

        run_sweep_command(HydraSession(self._master_config, self._context))
