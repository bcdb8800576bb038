"""A snapshot of the user's modules, taken when a sweep starts.

The snapshot is sent with each trial, so the code that runs is the code that the trial's id covers,
even if a file is edited later, a reused worker has an older version, or a remote worker has none.
"""

import importlib.abc
import re
import sys
import sysconfig
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

_import_lock = threading.RLock()
STANDARD_LIBRARY_DIRECTORY = sysconfig.get_path("stdlib")


@dataclass(frozen=True, order=True)
class Source:
    module: str
    path: str
    text: bytes
    package_directories: tuple[str, ...] | None = None


@dataclass(frozen=True)
class LocalCode:
    sources: tuple[Source, ...] = ()
    is_complete: bool = True  # False if the sources import modules that could not be traced

    def __or__(self, other: "LocalCode") -> "LocalCode":
        by_module = {source.module: source for source in (*other.sources, *self.sources)}
        return LocalCode(tuple(sorted(by_module.values())), self.is_complete and other.is_complete)

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Import these modules from the snapshot for the duration of the context."""
        if not self.sources:
            yield
            return
        with _import_lock:
            importer = _get_importer(self)
            shadowed_modules = importer.swap_modules(importer.modules)
            sys.meta_path.insert(0, importer)
            try:
                with nullcontext() if self.is_complete else _discard_new_user_modules():
                    yield
            finally:
                sys.meta_path.remove(importer)
                importer.modules = importer.swap_modules(shadowed_modules)


class _SnapshotImporter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, code: LocalCode) -> None:
        self.sources = {source.module: source for source in code.sources}
        self.modules: dict[str, ModuleType] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (source := self.sources.get(name)) is None:
            return None
        spec = ModuleSpec(name, self, origin=source.path)
        spec.has_location = True
        if source.package_directories is not None:
            spec.submodule_search_locations = list(source.package_directories)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        exec(compile(source.text, source.path, "exec"), vars(module))

    def swap_modules(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        """Replace the snapshot's entries of `sys.modules` with `modules`; return the old ones."""
        removed = {name: sys.modules.pop(name) for name in self.sources if name in sys.modules}
        sys.modules.update(modules)
        return removed


_get_importer = cache(_SnapshotImporter)  # one per snapshot, so that its modules execute once


def is_library_path(path: str) -> bool:
    """Return whether `path` was installed, with Python or by an installer in any directory."""
    entries = (Path(path), *Path(path).parents)
    return (
        path.startswith(STANDARD_LIBRARY_DIRECTORY)
        or any(entry.name in ("site-packages", "dist-packages") for entry in entries)
        or any(entry.name in _list_installed_names(entry.parent) for entry in entries)
    )


@cache
def _list_installed_names(directory: Path) -> set[str]:
    """Return the files and subdirectories that `pip install --target` has put in `directory`."""
    return {
        re.split("[/,]", line)[0]
        for record in directory.glob("*.dist-info/RECORD")
        for line in record.read_text(encoding="utf-8").splitlines()
    }


@contextmanager
def _discard_new_user_modules() -> Iterator[None]:
    """Leave neither bytecode nor a `sys.modules` entry of user modules, which could go stale."""
    initial_names, initial_flag = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = initial_flag
        for name in sys.modules.keys() - initial_names:
            path = getattr(sys.modules[name], "__file__", None)
            if path and not is_library_path(path) and not name.startswith("ted_bench"):
                del sys.modules[name]
