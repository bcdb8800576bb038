"""Convert the objects that `sweep` receives to configs, so that they are planned like YAML files.

Each config's `_target_` is a key of the object registry. An object's scalar parameters become the
config's other keys, so that they are logged and compared as settings.
"""

import copy
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Number
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ted_bench.core.errors import UserError
from ted_bench.core.hashing import compute_digest
from ted_bench.core.text import get_first_line
from ted_bench.core.trial import OBJECT_PREFIX, pickle_with_seed_placeholder
from ted_bench.datasets.dataset import Dataset
from ted_bench.learning.estimator import clone_estimator
from ted_bench.learning.methods.method import Method
from ted_bench.planning.dependency_tracing import Dependencies, trace_dependencies
from ted_bench.planning.hydra_internals import register_option
from ted_bench.planning.instantiation import OBJECT_TARGETS, ObjectTarget, get_default_params
from ted_bench.planning.object_hashing import ObjectHasher
from ted_bench.planning.settings import Settings, is_scalar

EXPECTED_OBJECTS = {
    "classifier": "a scikit-learn estimator, such as LogisticRegression()",
    "method": "an instance of a subclass of ted_bench.Method",
    "dataset": "a ted_bench.Dataset; pass a DataFrame or a path as data=",
    "metrics": "a function or a scorer",
}


@contextmanager
def register_objects(settings: Mapping[str, object]) -> Iterator[Settings]:
    """Yield `settings` with each object replaced by a name that is valid within the context."""
    with ExitStack() as stack:
        registry = _Registry(stack)
        yield {
            key: registry.convert_setting(key, value) if key in EXPECTED_OBJECTS else value
            for key, value in settings.items()
        }


def _is_object(value: object) -> bool:
    """Return false for a name, a setting's value, or a collection of those."""
    is_data = isinstance(value, Iterable | Number | PathLike | None)
    return not is_data or hasattr(value, "get_params") or hasattr(value, "columns")


@dataclass
class _Registry:
    stack: ExitStack

    def convert_setting(self, key: str, value: object) -> object:
        """A mapping of objects names them. Any other mapping holds nested settings."""
        if isinstance(value, Mapping) and "_target_" not in value:
            if not value or not all(map(_is_object, value.values())):
                return value
            return [self._convert_entry(key, item, str(name)) for name, item in value.items()]
        if isinstance(value, Iterable) and not (
            isinstance(value, str | Mapping) or _is_object(value)
        ):
            return [self._convert_entry(key, entry, None) for entry in value]
        return self._convert_entry(key, value, None)

    def _convert_entry(self, key: str, entry: Any, name: str | None) -> object:
        if key == "metrics" and isinstance(entry, Mapping) and callable(entry.get("_target_")):
            return {**entry, **self._add_metric(entry["_target_"], entry.get("name"))}
        if not _is_object(entry):
            return entry
        if key == "metrics" and callable(entry):
            return self._add_metric(entry, name)
        if key == "dataset" and isinstance(entry, Dataset):
            name = name or "data"
            target = ObjectTarget(lambda: entry, Dependencies())
            config = {"_target_": self._add_target(name, entry.fingerprint, target)}
        elif key == "method" and isinstance(entry, Method):
            config = self._add_method(entry)
        elif key == "classifier" and hasattr(entry, "get_params") and not inspect.isclass(entry):
            config = self._add_estimator(entry)
        else:
            kind = "class" if inspect.isclass(entry) else type(entry).__name__
            raise UserError(f"{key} cannot be a {kind}. Pass a name or {EXPECTED_OBJECTS[key]}.")
        name = name or type(entry).__name__
        if not re.fullmatch(r"[\w -]+", name):
            raise UserError(f"{key} name {name!r} is not valid. Use letters, digits, _ and -.")
        option = _format_key(name, compute_digest(config))
        self.stack.enter_context(register_option(key, option, config))
        return option

    def _add_estimator(self, estimator: Any) -> Settings:
        """The target is the same for estimators that differ only in scalar parameters."""
        defaults: Settings = {}
        for path, owner in {"": estimator, **estimator.get_params(deep=True)}.items():
            if isinstance(owner, BaseEstimator):  # others, such as CatBoost's, cannot be reset
                prefix = f"{path}__" if path else ""
                defaults |= {prefix + k: v for k, v in get_default_params(type(owner)).items()}
        literals = _select_literals(estimator.get_params(deep=True))
        defaults = {key: value for key, value in defaults.items() if key in literals}
        template = clone_estimator(estimator).set_params(**defaults)
        params = {k: literals[k] for k, v in defaults.items() if repr(literals[k]) != repr(v)}
        return {"_target_": self._add_code(template, _EstimatorFactory(template))} | params

    def _add_method(self, method: Method) -> Settings:
        options = {k: v for k, v in _select_literals(vars(method)).items() if not k.startswith("_")}
        template = copy.copy(method)
        vars(template).update(dict.fromkeys(options))
        return {"_target_": self._add_code(template, partial(_copy_with, template))} | options

    def _add_metric(self, function: Callable[..., object], name: str | None) -> Settings:
        # A scorer and a partial have no name, but the function that they wrap has one.
        named = getattr(function, "_score_func", getattr(function, "func", function))
        name = name or getattr(named, "__name__", type(function).__name__)
        return {"_target_": self._add_code(function, function), "name": name}

    def _add_code(self, value: object, function: Callable[..., object]) -> str:
        name = getattr(value, "__name__", type(value).__name__)
        try:
            pickle_with_seed_placeholder(value)
        except Exception as error:  # raised by the user's object
            raise UserError(
                f"Cannot send {name} to a worker: {get_first_line(error)}. "
                "Remove that object from its attributes and from the variables that it reads."
            ) from error
        hasher = ObjectHasher(value)
        dependencies = trace_dependencies(sorted(hasher.imports))
        dependencies.is_imported = True
        if not hasher.is_traceable:
            dependencies.untraceable_module = name
        return self._add_target(name, hasher.digest, ObjectTarget(function, dependencies))

    def _add_target(self, name: str, digest: str, target: ObjectTarget) -> str:
        key = _format_key(name, digest)
        if OBJECT_TARGETS.setdefault(key, target) is target:
            self.stack.callback(OBJECT_TARGETS.pop, key)
        return key


class _EstimatorFactory:
    def __init__(self, template: Any) -> None:
        self._template, self.__signature__ = template, inspect.signature(type(template))

    def __call__(self, **params: object) -> Any:
        return clone_estimator(self._template).set_params(**params)


def _copy_with(template: object, /, **attributes: object) -> object:
    instance = copy.copy(template)
    vars(instance).update(attributes)
    return instance


def _select_literals(values: Mapping[str, object]) -> Settings:
    """Return the scalars, except for text that a config would interpolate."""
    items = ((k, v.item() if isinstance(v, np.number) else v) for k, v in values.items())
    return {k: v for k, v in items if is_scalar(v) and not re.search(r"\$\{|^\?\?\?$", str(v))}


def _format_key(name: str, digest: str) -> str:
    return f"{OBJECT_PREFIX}{name}:{digest}"
