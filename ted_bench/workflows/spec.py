"""The frozen inputs of `fit` and `audit`, which the command line and the Python API both build.

`Settings` are typed values by dotted key, rendered as Hydra overrides. A list or a range is a
sweep over its items. Any other value, a tuple included, is one value.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import pandas as pd

from ted_bench.core.errors import UserError, build_unknown_name_error, check_fraction, check_integer
from ted_bench.core.secrets import redact_secrets
from ted_bench.planning import compose, hydra_internals
from ted_bench.planning.overrides import format_literal

Settings = dict[str, object]

KEYWORD_ALIASES = {"experiment": "+experiment", "tracking_uri": "tracking.uri"}
# For these keys, a list from Python is one value and not a sweep.
LIST_VALUED_KEYS = re.compile(
    r"metrics|main|dataset\.(explanation|features|drop|keep|categorical|text)"
)
# A recorded command has the first three as arguments. The others may hold credentials.
KEYS_OMITTED_FROM_COMMAND = (
    *("dataset", "dataset.path", "dataset.label"),
    *("tracking", "tracking.uri", "dask_scheduler"),
)


@dataclass(frozen=True)
class RecallTarget:
    label: str
    recall: float

    @classmethod
    def parse(cls, text: str) -> "RecallTarget":
        label, _, recall = text.rpartition("=")
        try:
            return cls(label.strip(), check_fraction("--recall", float(recall), allow_zero=False))
        except ValueError:
            raise UserError(
                f"--recall {text} is not valid. Pass a label and a fraction, such as fraud=0.9."
            ) from None

    def __str__(self) -> str:
        return f"{self.label}={self.recall}"

    def find_label_code(self, label_names: tuple[str, ...]) -> int:
        """Return the index of `label`, preferring an exact match to a case-insensitive one."""
        matches = [name for name in label_names if name.casefold() == self.label.casefold()]
        if not matches:
            raise build_unknown_name_error("label for --recall", self.label, label_names)
        return label_names.index(self.label if self.label in matches else matches[0])


@dataclass(frozen=True, kw_only=True)
class FitSpec:
    settings: Settings = field(repr=False)  # the user's, including the table's path and columns
    output_directory: Path | None  # None saves nothing
    frame: pd.DataFrame | None = field(default=None, repr=False)  # the table, if it is in memory
    config_directory: str | PathLike[str] | None = None
    recall_target: RecallTarget | None = None

    @property
    def input_paths(self) -> list[Path]:
        return [Path(str(self.settings["dataset.path"]))] if self.frame is None else []

    def open_session(
        self, defaults: Settings, forced: Settings
    ) -> AbstractContextManager[hydra_internals.HydraSession]:
        """Compose the config. The user's settings override `defaults`; `forced` overrides both."""
        # The user's keys stay first, as their order is the order of the sweep's axes.
        settings = self.settings | defaults | self.settings | forced
        return compose.open_hydra_session(
            [render_override(key, value) for key, value in settings.items()], self.config_directory
        )

    def format_command(self, name: str, **flags: object) -> str:
        """Return the command `name` that reproduces this spec, with the additional `flags`."""
        flags = {
            "label": self.settings.get("dataset.label"),
            **flags,
            "recall": self.recall_target,
            "config-dir": self.config_directory,
        }
        arguments = [
            *("ted-bench", name, str(self.settings.get("dataset.path"))),
            *(f"--{flag}={value}" for flag, value in flags.items() if value is not None),
            *(
                render_override(key, value)
                for key, value in self.settings.items()
                if key not in KEYS_OMITTED_FROM_COMMAND
            ),
        ]
        return shlex.join(map(redact_secrets, arguments))


@dataclass(frozen=True, kw_only=True)
class AuditSpec(FitSpec):
    output_directory: Path
    seed_count: int | None = None
    minutes: float | None = None
    margin: float = 0.01  # of equivalence, as a fraction

    def __post_init__(self) -> None:
        if self.seed_count is not None:
            check_integer("--seeds", self.seed_count, 1, 10_000)
            if "seed" in self.settings:
                raise UserError("Both --seeds and seed are set. Remove one.")
        if self.minutes is not None and not self.minutes > 0:
            raise UserError(f"--minutes {self.minutes} is not valid. Pass a number above 0.")

    @property
    def command(self) -> str:
        margin = f"{100 * self.margin:g}"
        return self.format_command(
            "audit", seeds=self.seed_count, minutes=self.minutes, margin=margin
        )


@dataclass(frozen=True)
class RawOverride:
    """An override whose value no workflow reads, so that Hydra alone interprets its text."""

    text: str


def parse_settings(overrides: Iterable[str], named: Iterable[tuple[str, object]]) -> Settings:
    """Merge the `named` settings of flags or keywords with the KEY=VALUE `overrides`."""
    settings: Settings = {}
    for key, value in [*named, *map(_parse_override, overrides)]:
        if key in settings:
            raise UserError(f"{key} is set twice, by a flag or a setting. Set it once.")
        settings[key] = value
    return settings


def _parse_override(text: str) -> tuple[str, object]:
    key, separator, value = text.lstrip("+~").partition("=")
    if not separator and not text.startswith("~"):
        raise UserError(f"{text!r} is not KEY=VALUE. Join several columns with commas: A,B.")
    if key == "classifier" and value.startswith("{"):
        raise UserError(f"{text} names no classifier. Write classifier=NAME classifier.KEY=VALUE.")
    if key == "tune" and value.lower() in ("true", "false"):
        return key, value.lower() == "true"
    return key, RawOverride(text)


def flatten_keywords(
    *mappings: Mapping[str, object], prefix: str = ""
) -> Iterator[tuple[str, object]]:
    """Yield the dotted key and the value of each setting in the Python API's keyword `mappings`."""
    for name, value in (item for keywords in mappings for item in keywords.items()):
        key = prefix + name if prefix or "." in name else name.replace("__", ".", 1)
        key = KEYWORD_ALIASES.get(key, key)
        if isinstance(value, str | tuple | range) or not isinstance(value, Iterable):
            yield key, value
        elif LIST_VALUED_KEYS.fullmatch(key):
            yield key, (value,) if isinstance(value, Mapping) else tuple(value)
        elif isinstance(value, Mapping):
            yield from flatten_keywords(value, prefix=f"{key}.")
        else:
            yield key, list(value)


def render_override(key: str, value: object) -> str:
    if isinstance(value, RawOverride):
        return value.text
    if isinstance(value, range):
        is_count = value.start == 0 and value.step == 1
        bounds = value.stop if is_count else f"{value.start},{value.stop},{value.step}"
        return f"{key}=range({bounds})"
    choices = value if isinstance(value, list) else [value]
    if not choices:
        raise UserError(f"{key} has no values. Pass at least one.")
    return f"{key}={','.join(map(format_literal, choices))}"
