"""Import and instantiate the classes and functions that `_target_` keys name."""

import inspect
from collections.abc import Callable
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import Any, NamedTuple

from hydra.utils import instantiate

from ted_bench.core.errors import UserError, build_unknown_name_error
from ted_bench.core.text import get_first_line
from ted_bench.planning.dependency_tracing import Dependencies, trace_dependencies
from ted_bench.planning.settings import Settings, is_scalar, walk_config

# Targets whose string arguments are the dotted names of further code.
NAME_RESOLVER_PREFIXES = ("hydra.utils.", "importlib.", "pkgutil.", "pydoc.")


class ObjectTarget(NamedTuple):
    function: Callable[..., Any]
    dependencies: Dependencies


OBJECT_TARGETS: dict[str, ObjectTarget] = {}  # by `_target_`; see planning/objects.py


def import_target(dotted_name: str) -> Callable[..., Any]:
    if dotted_name in OBJECT_TARGETS:
        return OBJECT_TARGETS[dotted_name].function
    try:
        target = resolve_name(dotted_name)
    except Exception as error:  # importing runs the user's code
        raise UserError(
            f"Cannot import {dotted_name}: {error}. Install it, or correct _target_."
        ) from error
    if not callable(target):
        raise UserError(
            f"{dotted_name} is not a class or function. Set _target_ to one, such as module.Class."
        )
    return target


def accepts_any_keyword(target: Callable[..., object]) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(target).parameters.values())


def get_parameters(target: Callable[..., object]) -> dict[str, bool]:
    """Return whether each named parameter of `target` is required."""
    return {
        name: parameter.default is parameter.empty
        for name, parameter in inspect.signature(target).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def get_default_params(target: Callable[..., object]) -> Settings:
    """Return the default of each parameter of `target` that has a scalar default."""
    parameters = inspect.signature(target).parameters.values()
    return {p.name: p.default for p in parameters if is_scalar(p.default)}


def trace_config(description: str, config: object, expected_target: str) -> Dependencies:
    """Trace every `_target_` in `config`. The other arguments are for the error message."""
    if not isinstance(config, dict) or "_target_" not in config:
        raise UserError(f"The {description} has no _target_. Set it to {expected_target}.")
    if registered := OBJECT_TARGETS.get(str(config["_target_"])):
        return registered.dependencies
    dotted_names = []
    for node in _find_target_nodes(config):
        dotted_names.append(str(node["_target_"]))
        if dotted_names[-1].startswith(NAME_RESOLVER_PREFIXES):
            arguments = [*node.values(), *node.get("_args_", [])]
            dotted_names += [argument for argument in arguments if isinstance(argument, str)]
    return trace_dependencies(dotted_names)


def instantiate_config(description: str, config: Settings) -> Any:
    """Validate the keys and build the object. `description` is such as "classifier tree"."""
    for node in _find_target_nodes(config):
        _check_keywords(description, node)
    try:
        if registered := OBJECT_TARGETS.get(config["_target_"]):
            arguments = instantiate(
                {k: v for k, v in config.items() if k != "_target_"}, _convert_="all"
            )
            return registered.function(**arguments)
        return instantiate(config, _convert_="all")
    except Exception as error:  # raised by the user's target
        raise UserError(
            f"Cannot instantiate {description}: {get_first_line(error.__cause__ or error)}"
        ) from error


def _find_target_nodes(config: Settings) -> list[Settings]:
    return [
        node for _, node in walk_config(config) if isinstance(node, dict) and "_target_" in node
    ]


def _check_keywords(description: str, node: Settings) -> None:
    target = import_target(node["_target_"])
    accepts_any, names = accepts_any_keyword(target), list(get_parameters(target))
    if accepts_any and inspect.isclass(target):
        names += [name for base in target.__mro__[1:-1] for name in get_parameters(base)]
    for key in (key for key in node if not key.startswith("_") and key not in names):
        if not names and not accepts_any:
            raise UserError(f"The {description} takes no setting {key!r}. Remove it.")
        # LightGBM and XGBoost accept any keyword, so only a close match is known to be a typo.
        if not accepts_any or get_close_matches(key, names, cutoff=0.9):
            raise build_unknown_name_error(f"{description} setting", key, names)
