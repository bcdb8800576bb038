"""Flatten and traverse settings, and validate those that control execution."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from omegaconf import OmegaConf

from ted_bench.core.errors import UserError, check_boolean, check_integer
from ted_bench.core.installation import CONFIG_DIRECTORY
from ted_bench.core.text import format_value
from ted_bench.planning.hydra_internals import to_container
from ted_bench.tracking.uri import TrackingUri

Settings = dict[str, Any]  # values as parsed from YAML
NESTED_KEYS = ("explanations", "tracking")


@dataclass(frozen=True)
class ExecutionOptions:
    """How and where trials run. No field is part of a trial's identity."""

    tracking_uri: TrackingUri
    resume: bool
    dry_run: bool
    fail_fast: bool
    log_models: bool
    published: bool
    workers: int | None
    kernel_memory_mb: int
    dask_scheduler: str | None
    trial_timeout: float | None  # in seconds
    environment: tuple[tuple[str, str], ...] = field(repr=False)  # hydra.job.env_set

    @classmethod
    def from_settings(
        cls, settings: Settings, environment: Mapping[str, str]
    ) -> "ExecutionOptions":
        from ted_bench.tracking.store import resolve_tracking_uri  # too slow for `--help`

        workers, scheduler = settings.get("workers"), settings.get("dask_scheduler")
        if workers is not None and scheduler:
            raise UserError(
                "workers counts local processes, and dask_scheduler uses none. Set only one."
            )
        if not isinstance(experiment := settings.get("tracking.experiment"), str | None):
            raise UserError(
                f"tracking.experiment was parsed as {format_value(experiment)}. Quote the name."
            )
        timeout = settings.get("trial_timeout")
        if timeout is not None and not (type(timeout) in (int, float) and timeout > 0):
            raise UserError(
                f"trial_timeout={format_value(timeout)} is not valid. "
                "Use a positive number of seconds, or null."
            )
        return cls(
            tracking_uri=resolve_tracking_uri(settings.get("tracking.uri"), experiment),
            workers=None if workers is None else check_integer("workers", workers, 1, 1024),
            kernel_memory_mb=check_integer("kernel_memory_mb", settings.get("kernel_memory_mb")),
            dask_scheduler=scheduler and str(scheduler),
            trial_timeout=timeout,
            environment=tuple(environment.items()),
            **{
                key: check_boolean(key, settings.get(key))
                for key in ("resume", "dry_run", "fail_fast", "log_models", "published")
            },
        )


@cache
def load_main_config() -> Settings:
    config = to_container(OmegaConf.load(CONFIG_DIRECTORY / "config.yaml"))
    del config["defaults"], config["hydra"]
    return config


def load_default_settings() -> Settings:
    """Return the default of every setting by dotted key, except the keys within components."""
    return flatten_settings(
        load_main_config() | dict.fromkeys(["dataset", "classifier", "method"]), NESTED_KEYS
    )


def flatten_settings(settings: Mapping[str, Any], keys: Container[str] | None = None) -> Settings:
    """Replace the mappings under `keys`, by default all, with dotted keys."""
    flat: Settings = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and (keys is None or key in keys):
            flat |= {f"{key}.{k}": v for k, v in flatten_settings(value, keys).items()}
        else:
            flat[key] = value
    return flat


def walk_config(node: object, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of every node, with parents before their children."""
    yield key.removeprefix("."), node
    if isinstance(node, dict | list):
        for name, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from walk_config(child, f"{key}.{name}")


def is_scalar(value: object) -> bool:
    return value is None or type(value) in (bool, int, float, str)


def to_list(setting: object) -> list[Any]:
    """Normalize a setting that accepts null, one entry or a list."""
    if setting is None:
        return []
    return setting if isinstance(setting, list) else [setting]
