"""Format and quote Hydra overrides, and translate Hydra's errors to UserError."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from ted_bench.core.errors import UserError, build_unknown_name_error
from ted_bench.core.secrets import redact_secrets
from ted_bench.core.text import format_value, get_first_line
from ted_bench.core.trial import STRING_KEY_PATTERN
from ted_bench.planning.hydra_internals import quote_string
from ted_bench.planning.settings import load_default_settings

COMPONENT_GROUPS = ("classifier", "dataset", "method")
COMPONENT_PREFIXES = tuple(f"{group}." for group in COMPONENT_GROUPS)
# Overrides that need no `+`. Planning validates their keys, so Hydra does not have to.
FORCE_ADD_PREFIXES = (*COMPONENT_PREFIXES, "main=", "main.", "metrics=", "tune=")
# A value or list item that Hydra would parse as a number or a boolean.
SCALAR_PATTERN = re.compile(
    r"(?i)(?<![^,\[])([-+]?[\d_.]+(e[-+]?\d+)?|true|false|inf|nan)(?![^,\]])"
)
UNQUOTED_STRING_PATTERN = re.compile(r"(?i)(?!(true|false|null|inf|nan)$)[a-z_/][a-z0-9_./-]*")
TRACKING_URI_PATTERN = re.compile(
    r"""(\+*tracking\.uri=)(.*)|(\+*tracking=.*?\buri\s*:\s*)("[^"]*"|'[^']*'|[^,}]*)"""
)
TRACKING_URI_VARIABLE = "TED_BENCH_TRACKING_URI"


def format_literal(value: object) -> str:
    """Return override syntax that Hydra parses back to exactly `value`."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{format_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(format_literal, value))}]"
    text = format_value(value)
    if isinstance(value, str | os.PathLike) and not UNQUOTED_STRING_PATTERN.fullmatch(text):
        return quote_string(re.sub(r"(\\*)\$\{", r"\1\1\\${", text))  # escapes interpolations
    return text


def get_override_keys(overrides: Iterable[str]) -> frozenset[str]:
    return frozenset(override.lstrip("+~").partition("=")[0] for override in overrides)


def quote_override(override: str) -> str:
    """Quote names that look like numbers, hide credentials, and add `++` where it is implied."""
    key, separator, value = override.partition("=")
    if STRING_KEY_PATTERN.fullmatch(key.lstrip("+")) and not {"'", '"', "("} & set(value):
        override = key + separator + SCALAR_PATTERN.sub(r'"\g<0>"', value)
    if match := TRACKING_URI_PATTERN.match(override):
        prefix, uri = match[1] or match[3], match[2] or match[4] or ""
        if redact_secrets(uri) != uri:  # Hydra and its launchers write overrides to files
            os.environ[TRACKING_URI_VARIABLE] = uri.strip("'\" ")
            return f"{prefix}${{oc.env:{TRACKING_URI_VARIABLE}}}{override[match.end() :]}"
    unprefixed = override.lstrip("+")
    return f"++{unprefixed}" if unprefixed.startswith(FORCE_ADD_PREFIXES) else override


def format_run_command(
    overrides: Sequence[str], *, multirun: bool, config_dirs: Sequence[str]
) -> str:
    """Return the command that runs the same trials, without the store and the Dask scheduler."""
    arguments = ["ted-bench", "run", "-m"] if multirun else ["ted-bench", "run"]
    for directory in config_dirs:
        arguments += ["--config-dir", os.path.relpath(directory)]
    for override in overrides:
        unprefixed = override.lstrip("+")
        if not (TRACKING_URI_PATTERN.match(override) or unprefixed.startswith("dask_scheduler=")):
            arguments.append(
                redact_secrets(
                    unprefixed if unprefixed.startswith(FORCE_ADD_PREFIXES) else override
                )
            )
    return shlex.join(arguments)


@contextmanager
def translate_hydra_errors(overrides: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise _to_user_error(error, overrides) from error


def _to_user_error(error: Exception, overrides: Sequence[str]) -> UserError:
    message = redact_secrets(str(error) or str(error.__cause__)).strip()
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return build_unknown_name_error(group, name, error.options)
    if message.startswith("Could not override 'experiment'"):
        return UserError("A preset requires the + prefix: +experiment=NAME.")
    if match := re.match(r"Could not override '([^']+)'", message):
        return build_unknown_name_error("setting", match[1], load_default_settings())
    if isinstance(error, OverrideParseException):
        return UserError(
            f"Cannot parse {redact_secrets(error.override).lstrip('+')!r}. Write KEY=VALUE, and "
            "add inner quotes to a value with accents, brackets or commas: 'KEY=\"value\"'."
        )
    if match := re.match(r"(Ambiguous value for argument|Sweep parameters) '\+*(.*)'", message):
        return UserError(f"{match[2]} has several values. Add -m to sweep them, or quote them.")
    if "grids" in message and "hydra/sweeper" in get_override_keys(overrides):
        return UserError("This preset has several grids. Leave hydra/sweeper at its default.")
    lines = map(get_first_line, [message, redact_secrets(str(error.__cause__ or ""))])
    return UserError(" ".join(dict.fromkeys(lines)).strip())
