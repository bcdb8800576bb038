"""Every use of Hydra's undocumented API. The tests fail if a Hydra release changes one."""

import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import initialize_config_dir
from hydra._internal.callbacks import Callbacks
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, RangeSweep
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.core.utils import env_override as env_override
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from ted_bench.core.errors import UserError
from ted_bench.core.installation import CONFIG_DIRECTORY

MAX_TRIALS = 1_000_000
# Converts a config node to dicts and lists. Interpolations stay unresolved unless `resolve=True`.
to_container: Callable[..., Any] = OmegaConf.to_container


def quote_string(text: str) -> str:
    return QuotedString(text, Quote.double).with_quotes()


def check_trial_count(trial_count: float) -> None:
    if trial_count > MAX_TRIALS:
        raise UserError(
            f"This sweep has at least {trial_count:,.0f} trials; the limit is {MAX_TRIALS:,}. "
            "Sweep fewer values."
        )


@dataclass(frozen=True)
class Axis:
    """One parsed override, which has a single value or sweeps over several."""

    line: str
    key: str
    prefixed_key: str  # with its `+` or `~`
    is_sweep: bool
    values: list[Any]
    literals: list[str]  # the values in override syntax


def _build_axis(override: Override) -> Axis:
    line, key, prefixed_key = (
        str(override.input_line),
        override.key_or_group,
        override.get_key_element(),
    )
    if not override.is_sweep_override():
        return Axis(
            line,
            key,
            prefixed_key,
            False,
            [override.value()],
            [override.get_value_element_as_str()],
        )
    if not override.is_discrete_sweep():
        raise UserError(f"{line} has infinitely many values. Use a list or range().")
    if isinstance(sweep := override._value, RangeSweep):
        if not sweep.step:
            raise UserError(f"{line} has a step of 0. Use a nonzero step.")
        # Checked before the values are listed, which could exhaust the memory.
        check_trial_count((sweep.stop - sweep.start) / sweep.step)  # type: ignore[operator]
    values = [v.text if isinstance(v, QuotedString) else v for v in override.sweep_iterator()]
    if not values:
        raise UserError(
            f"{line} has no values. A range excludes its end: range(3) and range(0,3) are 0,1,2."
        )
    return Axis(line, key, prefixed_key, True, values, list(override.sweep_string_iterator()))


class HydraSession:
    """The config of a command, and the loader that composes its jobs."""

    def __init__(self, master_config: DictConfig, context: HydraContext) -> None:
        self.master_config = master_config  # includes the `hydra` node
        self._context, self._loader = context, context.config_loader
        self._config_name: str = self.master_config.hydra.job.config_name
        self._hydra_overrides: list[str] = to_container(self.master_config.hydra.overrides.hydra)
        self.task_overrides: list[str] = to_container(self.master_config.hydra.overrides.task)
        self._group_options: dict[str, list[str]] = {}

    @classmethod
    def from_running_app(cls, master_config: DictConfig) -> "HydraSession":
        return cls(master_config, HydraContext(GlobalHydra.instance().config_loader(), Callbacks()))

    def parse_overrides(self, overrides: list[str]) -> list[Axis]:
        return list(
            map(_build_axis, OverridesParser.create(self._loader).parse_overrides(overrides))
        )

    def list_group_options(self, key: str) -> list[str]:
        """Return the names of a config group's YAML files, or [] if `key` is not a group."""
        if "." in key or key in ("ted", "seed"):  # nearly every sweep has these two axes
            return []
        if key not in self._group_options:
            self._group_options[key] = self._loader.get_group_options(
                key, None, self._config_name, self._hydra_overrides
            )
        return self._group_options[key]

    def replace_task_overrides(self, task_overrides: list[str]) -> "HydraSession":
        overrides = self._hydra_overrides + task_overrides
        config = self._loader.load_configuration(self._config_name, overrides, RunMode.MULTIRUN)
        return HydraSession(config, self._context)

    def compose_job(self, overrides: list[str]) -> DictConfig:
        config = self._loader.load_sweep_config(self.master_config, overrides)
        HydraConfig.instance().set_config(config)  # `${hydra:...}` reads it
        return config

    def load_presets(self) -> tuple[set[str], list[dict[str, Any]]]:
        """Return the overridden config groups, and the content of the top-level presets."""
        result = self._loader.compute_defaults_list(
            self._config_name, self._hydra_overrides + self.task_overrides, RunMode.MULTIRUN
        )
        paths = [default.config_path for default in result.defaults if default.package == ""]
        presets = [self.load_yaml(p) for p in paths if p and p not in ("config", "hydra/config")]
        return set(result.overrides.override_choices), presets

    def load_yaml(self, path: str) -> dict[str, Any]:
        """Return the content of one YAML file, such as `method/blend`, or {} if there is none."""
        for source in self._loader.get_sources():
            if source.is_config(path):
                return to_container(source.load_config(path).config)
        # The loader's sources lack those of hydra.searchpath.
        files = (
            Path(source.path, path.removesuffix(".yaml") + ".yaml")
            for source in self.master_config.hydra.runtime.config_sources
        )
        return next((to_container(OmegaConf.load(file)) for file in files if file.is_file()), {})

    def launch_jobs(self, task: Callable[[DictConfig], None], jobs: list[list[str]]) -> None:
        """Run `task` with each list of overrides, wait for all jobs, and raise the first error."""
        launcher = Plugins.instance().instantiate_launcher(self._context, task, self.master_config)
        try:
            job_returns = launcher.launch(jobs, 0)
        except Exception as error:
            # The submitit launcher raises at the first lost job, while the others are still queued
            # or running. Only its local variable `jobs` refers to them.
            for frame, _line_number in traceback.walk_tb(error.__traceback__):
                if frame.f_globals.get("__name__", "").endswith(".submitit_launcher"):
                    for job in frame.f_locals.get("jobs", ()):
                        job.wait()
            raise
        for job_return in job_returns:
            _ = job_return.return_value


@contextmanager
def register_option(group: str, name: str, config: dict[str, Any]) -> Iterator[None]:
    """Make `config` selectable as `group=name`, as if it were a YAML file."""
    store = ConfigStore.instance()
    store.store(name, config, group)
    try:
        yield
    finally:
        store.repo.get(group, {}).pop(f"{name}.yaml", None)
        if not store.repo.get(group):
            store.repo.pop(group, None)


@contextmanager
def initialize_session(
    overrides: Sequence[str], config_dir: str | os.PathLike[str] | None = None
) -> Iterator[HydraSession]:
    """Initialize Hydra without its command line, and restore the caller's Hydra state on exit."""
    overrides = [*overrides, "hydra.mode=MULTIRUN"]
    if config_dir is not None:
        if not os.path.isdir(config_dir):
            raise UserError(f"The config directory {config_dir} does not exist.")
        url = f"file://{os.path.abspath(config_dir)}"
        overrides.append(f"hydra.searchpath=[{quote_string(url)}]")
    outer_hydra, outer_config = GlobalHydra.instance().hydra, HydraConfig.instance().cfg
    outer_job_name = JobRuntime().get("name") if outer_hydra else None
    GlobalHydra.instance().clear()
    try:
        initialize_config_dir(str(CONFIG_DIRECTORY), job_name="ted-bench", version_base="1.3")
        loader = GlobalHydra.instance().config_loader()
        yield HydraSession.from_running_app(
            loader.load_configuration("config", overrides, RunMode.MULTIRUN, from_shell=False)
        )
    finally:
        GlobalHydra.instance().hydra, HydraConfig.instance().cfg = outer_hydra, outer_config
        if outer_hydra:
            JobRuntime().set("name", outer_job_name)
