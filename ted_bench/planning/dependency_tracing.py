"""Find the local modules, data files and libraries that a `_target_` depends on."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

from ted_bench.core.errors import UserError
from ted_bench.core.hashing import compute_digest
from ted_bench.core.installation import get_installed_version
from ted_bench.core.local_code import LocalCode, Source, is_library_path

# These need no tracing: every cell already records the versions that can change a result.
IGNORED_PACKAGES = {"", "sklearn", "numpy", "scipy", "pandas", "aix360", "ted_bench", "hydra"}
IMPORT_FUNCTIONS = {"import_module", "__import__", "resolve_name", "get_method", "get_class"}
FILE_RUNNERS = {"spec_from_file_location", "run_path", "run_module", "SourceFileLoader"}
DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".pkl", ".joblib", ".npy")


@dataclass
class Dependencies:
    sources: dict[str, Source] = field(default_factory=dict)  # by module
    libraries: dict[str, str] = field(default_factory=dict)  # versions, by distribution
    module_hashes: dict[str, str] = field(default_factory=dict)
    # By file name and not by path, so that moving a project does not change its trial ids.
    file_hashes: dict[str, set[str]] = field(default_factory=dict)
    untraceable_module: str | None = None  # a module that runs code which cannot be located
    is_imported: bool = False  # by the caller, whose objects refer to those modules

    def activate(self) -> AbstractContextManager[None]:
        """Return the context in which to build and pickle the component."""
        return nullcontext() if self.is_imported else self.local_code.activate()

    @property
    def local_code(self) -> LocalCode:
        return LocalCode(tuple(sorted(self.sources.values())), self.untraceable_module is None)

    def get_versions(self, nonce: str) -> dict[str, str]:
        """An untraceable module's version contains `nonce`, so no earlier sweep matches it."""
        hashes = self.module_hashes | {k: "+".join(sorted(v)) for k, v in self.file_hashes.items()}
        if self.untraceable_module:
            hashes[self.untraceable_module] = f"untraced-{nonce}"
        versions = self.libraries | {f"source:{name}": value for name, value in hashes.items()}
        return dict(sorted(versions.items()))


def trace_dependencies(dotted_names: Iterable[str]) -> Dependencies:
    """Follow the imports of `dotted_names` transitively, without executing any module."""
    importlib.invalidate_caches()
    dependencies, pending = Dependencies(), list(dotted_names)
    while pending:
        dotted_name = pending.pop().replace(":", ".")
        package = dotted_name.partition(".")[0]
        if package in IGNORED_PACKAGES or package in sys.stdlib_module_names:
            continue
        if package in sys.modules and (package == "__main__" or not sys.modules[package].__spec__):
            dependencies.untraceable_module = package  # defined in a notebook or a running script
            continue
        for spec in _iterate_module_specs(dotted_name):
            if is_library_path(spec.origin or next(iter(spec.submodule_search_locations or ()))):
                _add_library(package, dependencies)
                break
            if spec.name not in dependencies.module_hashes:
                pending += _add_module(spec, dependencies)
    return dependencies


def _iterate_module_specs(dotted_name: str) -> Iterator[ModuleSpec]:
    """Yield the modules that an import executes: `a` and `a.b` for `a.b.Class`."""
    package, *names = dotted_name.split(".")
    spec = importlib.util.find_spec(package)
    while spec:
        yield spec
        if not names or not spec.submodule_search_locations:
            return
        spec = PathFinder.find_spec(
            f"{spec.name}.{names.pop(0)}", list(spec.submodule_search_locations)
        )


@cache
def _get_distributions_by_package(*search_path: str) -> Mapping[str, list[str]]:
    """`search_path` is only the cache key."""
    return packages_distributions()


def _add_library(package: str, dependencies: Dependencies) -> None:
    names = _get_distributions_by_package(*sys.path).get(package, [])
    if not names:
        dependencies.untraceable_module = package
    for name in set(names) - dependencies.libraries.keys():
        dependencies.libraries[name] = get_installed_version(name)
        # A library installed from a directory or a repository can change without a new version.
        if distribution(name).read_text("direct_url.json"):
            dependencies.module_hashes[name] = compute_digest(
                sorted(f.hash.value for f in distribution(name).files or [] if f.hash and f.suffix)
            )


def _add_module(spec: ModuleSpec, dependencies: Dependencies) -> list[str]:
    """Record a local module and the data files that it names, and return its imports."""
    path, directories = spec.origin or "", spec.submodule_search_locations
    content = Path(path).read_bytes() if path else b""
    dependencies.module_hashes[spec.name] = _hash_bytes(content)
    if path and not path.endswith(".py"):
        return []  # a compiled module
    dependencies.sources[spec.name] = Source(
        spec.name, path, content, None if directories is None else tuple(directories)
    )
    try:
        tree = ast.parse(content)
    except SyntaxError as error:
        raise UserError(f"Cannot import {spec.name}: {error}. Correct {path}.") from error
    imports = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                imports += [alias.name for alias in aliases]
            case ast.ImportFrom(module=module, names=aliases, level=level) if (
                spec.parent or not level
            ):
                parent = importlib.util.resolve_name("." * level + (module or ""), spec.parent)
                imports += [f"{parent}.{alias.name}" for alias in aliases]
            case ast.Call(args=[ast.Constant(value=str(name)), *_]) if (
                _get_callee_name(node) in IMPORT_FUNCTIONS and name and not name.startswith(".")
            ):
                imports.append(name)
            case ast.Constant(value=str(name)) if name.endswith(DATA_SUFFIXES) and len(name) < 200:
                for file in filter(Path.is_file, [Path(name), Path(path).parent / name]):
                    hashes = dependencies.file_hashes.setdefault(file.name, set())
                    hashes.add(_hash_bytes(file.read_bytes()))
            # The remaining cases can run code that static analysis cannot locate.
            case (
                ast.Attribute(value=ast.Name(id="sys"), attr="path")
                | ast.Call(func=ast.Name(id="exec" | "eval"))
            ):
                dependencies.untraceable_module = spec.name
            case ast.Call() if _get_callee_name(node) in IMPORT_FUNCTIONS | FILE_RUNNERS:
                dependencies.untraceable_module = spec.name
    return imports


def _get_callee_name(call: ast.Call) -> str | None:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", None)


def _hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
