"""Resolve grids to settings. Hydra composes once per combination of YAML files, not per job."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from os import PathLike

from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from ted_bench.core.errors import UserError, build_unknown_name_error
from ted_bench.core.trial import OBJECT_PREFIX, SEED_KEYS, SEED_PLACEHOLDER, STRING_KEY_PATTERN
from ted_bench.planning.axes import Grid, build_grids
from ted_bench.planning.hydra_internals import (
    HydraSession,
    env_override,
    initialize_session,
    to_container,
)
from ted_bench.planning.overrides import (
    SCALAR_PATTERN,
    format_literal,
    get_override_keys,
    quote_override,
    translate_hydra_errors,
)
from ted_bench.planning.settings import Settings, flatten_settings, load_main_config, walk_config

SEED_KEY_PATTERN = re.compile(r"(classifier|method)\..*(random_state|seed)")
ENVIRONMENT_KEY = "hydra_job_env_set"  # holds a copy of hydra.job.env_set during resolution
JOB_NUMBER_PATTERN = re.compile(r"\$\{hydra[:.]job\.(num|id)\}")


@dataclass(frozen=True)
class ComposedCell:
    """The names of a cell's YAML files, its resolved settings and its seeds."""

    dataset: str
    classifier: str
    method: str
    settings: Settings
    file_settings: Settings  # the values in those files, by dotted key, before any override
    seeds: Mapping[str, Sequence[object]]  # the values of each of SEED_KEYS
    overridden_keys: frozenset[str]  # set by the command line or by a preset's axes
    referenced_keys: frozenset[str]  # top-level keys that an interpolation reads
    environment: dict[str, str]  # hydra.job.env_set, which includes hydra.job.env_copy


@contextmanager
def open_hydra_session(
    overrides: Sequence[str], config_dir: str | PathLike[str] | None = None
) -> Iterator[HydraSession]:
    with (
        translate_hydra_errors(overrides),
        initialize_session(list(map(quote_override, overrides)), config_dir) as session,
    ):
        yield session


def compose_sweep(session: HydraSession) -> list[ComposedCell]:
    return [cell for grid in build_grids(session) for cell in _compose_grid(grid, session)]


def _compose_grid(grid: Grid, session: HydraSession) -> Iterator[ComposedCell]:
    alternatives: list[list[str]] = []  # for every axis, the overrides to compose with
    scalar_axes: dict[str, list[object]] = {}  # these are updated without another composition
    for axis in grid.values():
        if not axis.is_sweep:
            alternatives.append([axis.line])
        elif session.list_group_options(axis.key) or any(
            isinstance(value, list | dict) for value in axis.values
        ):
            alternatives.append([f"{axis.prefixed_key}={literal}" for literal in axis.literals])
        else:
            scalar_axes[axis.key] = axis.values
            alternatives.append([f"{axis.prefixed_key}={format_literal(axis.values[0])}"])
    # Seeds that are interpolations remain an axis, so that each one is resolved.
    seeds = {
        key: scalar_axes.pop(key)
        for key in SEED_KEYS
        if key in scalar_axes and not any(isinstance(seed, str) for seed in scalar_axes[key])
    }
    for overrides in product(*alternatives):
        config = session.compose_job(list(overrides))
        with open_dict(config):
            hydra = config.pop("hydra")
        for values in product(*scalar_axes.values()):
            for key, value in zip(scalar_axes, values, strict=True):
                OmegaConf.update(config, key, value, force_add=True)
            yield from resolve_job(config, hydra, session, seeds)


def resolve_job(
    config: DictConfig, hydra: DictConfig, session: HydraSession, seeds: Mapping[str, list[object]]
) -> Iterator[ComposedCell]:
    """Yield one cell for all `seeds`, or one per value of a seed that a setting interpolates."""
    config, choices = copy.deepcopy(config), hydra.runtime.choices
    overrides = to_container(hydra.overrides.task)
    # `classifier={max_depth:1}` overrides classifier.max_depth.
    mappings = session.parse_overrides([override for override in overrides if "{" in override])
    overridden_keys = get_override_keys(overrides).union(
        flatten_settings({axis.key: axis.values[0] for axis in mappings})
    )
    dataset, classifier, method = (str(choices.get(k)) for k in ("dataset", "classifier", "method"))
    if method.startswith(OBJECT_PREFIX) and any(k.startswith("method.") for k in overridden_keys):
        raise UserError("A Method object takes no method.* setting. Pass a list of instances.")
    if isinstance(to_container(config).get("method"), str):  # a preset may set only the name
        method = method if "method" in overridden_keys else config.method
        config.method = session.load_yaml(f"method/{method}")
        if not config.method:
            raise build_unknown_name_error("method", method, session.list_group_options("method"))
    # The variables are resolved with every cell's settings, which they may interpolate. Those that
    # depend on the job number are left to a launcher, which sets them in its jobs.
    has_launcher = choices["hydra/launcher"] != "basic"
    with open_dict(config):
        config[ENVIRONMENT_KEY] = {
            name: value.replace("${hydra.", "${hydra:")
            for name, value in to_container(hydra.job.env_set).items()
            if not (has_launcher and JOB_NUMBER_PATTERN.search(value))
        }
    interpolations: dict[str, str] = {}  # by dotted key
    for key, value in walk_config(to_container(config)):
        if value in ("${seed}", "${model_seed}") and SEED_KEY_PATTERN.fullmatch(key):
            # Without the placeholder, every seed would be a separate cell.
            OmegaConf.update(config, key, SEED_PLACEHOLDER)
        elif isinstance(value, str) and "${" in value:
            interpolations[key] = value
    referenced_keys = frozenset(re.findall(r"\w+", " ".join(interpolations.values())))
    if "model_seed" in referenced_keys and config.get("model_seed") is None:
        config.model_seed, referenced_keys = "${seed}", referenced_keys | {"seed"}
    resolved_seeds = {key: values for key, values in seeds.items() if key in referenced_keys}
    shared_seeds = {key: values for key, values in seeds.items() if key not in referenced_keys}
    for values in product(*resolved_seeds.values()):
        config.update(zip(resolved_seeds, values, strict=True))
        environment = {
            k: str(v) for k, v in to_container(config[ENVIRONMENT_KEY], resolve=True).items()
        }
        with env_override(environment):
            for key, text in interpolations.items():
                _prepare_interpolation(config, key, text)
            settings = to_container(config, resolve=True, throw_on_missing=True)
        del settings[ENVIRONMENT_KEY]
        yield ComposedCell(
            dataset=_get_display_name(dataset),
            classifier=_get_display_name(classifier),
            method=_get_display_name(method),
            settings=settings,
            file_settings=_load_file_settings(session, dataset, classifier, method),
            seeds={key: [settings.get(key)] for key in SEED_KEYS} | shared_seeds,
            overridden_keys=overridden_keys,
            referenced_keys=referenced_keys,
            environment=environment,
        )


def _get_display_name(option: str) -> str:
    return option.split(":")[1] if option.startswith(OBJECT_PREFIX) else option


@lru_cache(maxsize=64)
def _load_file_settings(
    session: HydraSession, dataset: str, classifier: str, method: str
) -> Settings:
    """Omit a value that interpolates a setting outside these files. An object has no file."""
    options = {"dataset": dataset, "classifier": classifier, "method": method}
    files = {
        group: {} if option.startswith(OBJECT_PREFIX) else session.load_yaml(f"{group}/{option}")
        for group, option in options.items()
    }
    files["dataset"] = load_main_config()["dataset"] | files["dataset"]
    config = OmegaConf.create(files | dict.fromkeys(SEED_KEYS, SEED_PLACEHOLDER))
    settings = {}
    for key in flatten_settings(files):
        with suppress(OmegaConfBaseException):
            value = OmegaConf.select(config, key)
            is_container = OmegaConf.is_config(value)
            settings[key] = to_container(value, resolve=True) if is_container else value
    return settings


def _prepare_interpolation(config: DictConfig, key: str, text: str) -> None:
    """Reject a job number, and parse an environment variable as if it were an override's value."""
    if JOB_NUMBER_PATTERN.search(text):
        raise UserError(
            f"{key}={text} cannot be resolved: trials are planned before Hydra numbers its jobs. "
            "Sweep the values instead, as in -m 'seed=range(10)', and refer to ${seed}."
        )
    if (
        re.fullmatch(r"\$\{oc\.env:.*\}", text)
        and not STRING_KEY_PATTERN.match(key)
        and SCALAR_PATTERN.fullmatch(str(OmegaConf.select(config, key)))
    ):
        OmegaConf.update(config, key, f"${{oc.decode:{text}}}")
