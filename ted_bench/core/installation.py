"""Paths of the installed package, and the versions that can change a result."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from ted_bench import __version__
from ted_bench.core.hashing import compute_digest

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel contains conf/ inside the package.
CONFIG_DIRECTORY = (
    PACKAGE_DIRECTORY / "conf"
    if (PACKAGE_DIRECTORY / "conf").is_dir()
    else PACKAGE_DIRECTORY.parent / "conf"
)
# The distributions, and the packages of ted_bench, whose code determines a result.
RESULT_LIBRARIES = ("ted-bench", "scikit-learn", "numpy", "scipy", "pandas", "aix360")
RESULT_PACKAGES = ("core", "datasets", "learning", "planning")


_source_files = sorted(
    file for name in RESULT_PACKAGES for file in (PACKAGE_DIRECTORY / name).rglob("*.py")
)
# Computed on import, so that it describes the code in memory even after the files are edited.
_source_digest = compute_digest([file.read_text(encoding="utf-8") for file in _source_files])
SOURCE_VERSION = f"{__version__}+{_source_digest[:10]}"


@cache
def get_installed_version(library: str) -> str:
    return SOURCE_VERSION if library == "ted-bench" else version(library)


def get_result_versions() -> dict[str, str]:
    return {library: get_installed_version(library) for library in RESULT_LIBRARIES}
