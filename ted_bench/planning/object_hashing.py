"""Hash a Python object by its content, including the code of a notebook or a script.

A pickle cannot serve as the identity: it holds file names, line numbers and random class ids.
"""

import dis
import hashlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from ted_bench.core.hashing import compute_digest
from ted_bench.planning.dependency_tracing import FILE_RUNNERS, IMPORT_FUNCTIONS

CODE_FIELDS = (
    *("co_code", "co_consts", "co_names", "co_varnames", "co_freevars", "co_exceptiontable"),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount"),
)
# Class attributes that Python derives, or that depend on the position in a file.
IGNORED_ATTRIBUTES = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}
DYNAMIC_BUILTINS = {"exec", "eval", "globals"}


class ObjectHasher:
    """Code that can be imported is hashed by name only, and listed in `imports` for tracing."""

    def __init__(self, value: object) -> None:
        self.imports: set[str] = set()
        self.is_traceable = True
        self._visited: dict[int, tuple[int, object]] = {}  # the reference keeps an id unique
        self.digest = compute_digest(self._describe(value))

    def _describe(self, value: Any) -> object:
        """Return a JSON value that determines `value`."""
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if type(value) in (bytes, bytearray):
            return hashlib.sha256(value).hexdigest()
        if type(value) is tuple:
            return list(map(self._describe, value))
        if name := _get_import_name(value):
            self.imports.add(name)
            return {"import": name}
        if id(value) in self._visited:
            return {"reference": self._visited[id(value)][0]}
        self._visited[id(value)] = len(self._visited), value
        return {type(value).__name__: self._describe(self._list_parts(value))}

    def _list_parts(self, value: Any) -> tuple[object, ...]:
        if type(value) is list:
            return tuple(value)
        if type(value) is dict:
            return tuple(value.items())
        if type(value) in (set, frozenset):
            return tuple(sorted(value, key=repr))
        if isinstance(value, CodeType):
            return tuple(getattr(value, name) for name in CODE_FIELDS)
        if isinstance(value, FunctionType):
            names = sorted(set(self._find_global_names(value.__code__)) & value.__globals__.keys())
            return (
                *(value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__),
                vars(value),
                {name: value.__globals__[name] for name in names},
            )
        if isinstance(value, type):
            attributes = {k: v for k, v in vars(value).items() if k not in IGNORED_ATTRIBUTES}
            return value.__name__, value.__bases__, attributes
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        parts = reducer(value) if reducer else value.__reduce_ex__(4)
        return tuple(tuple(part) if isinstance(part, Iterator) else part for part in parts)

    def _find_global_names(self, code: CodeType) -> Iterator[str]:
        """Also record the import statements in `code`, and whether it runs unknown code."""
        module = ""
        for instruction in dis.get_instructions(code):
            argument = instruction.argval
            if isinstance(argument, CodeType):
                yield from self._find_global_names(argument)
            elif instruction.opname == "IMPORT_NAME":
                self.imports.add(module := argument)
            elif instruction.opname == "IMPORT_FROM":
                self.imports.add(f"{module}.{argument}")
            elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                self.is_traceable &= argument not in DYNAMIC_BUILTINS
                yield argument
        self.is_traceable &= (IMPORT_FUNCTIONS | FILE_RUNNERS).isdisjoint(code.co_names)


def _get_import_name(value: object) -> str | None:
    """Return the dotted name of a module, or of a class or function that a worker can import."""
    if isinstance(value, ModuleType):
        return value.__name__
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if module == "__main__" or module not in sys.modules or not isinstance(name, str):
        return None
    imported: object = sys.modules[module]
    for attribute in name.split("."):
        imported = getattr(imported, attribute, None)
    is_builtin_type = module == "builtins" and isinstance(value, type)  # such as NoneType
    return f"{module}.{name}" if imported is value or is_builtin_type else None
