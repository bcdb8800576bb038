"""Artifact directories on this machine.

MLflow fixes the artifact root when an experiment is created: a directory of its creator,
or a location that only a server can reach. If that root is inaccessible, the same layout is used
under `TrackingUri.local_directory`.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ted_bench.tracking.uri import TrackingUri

RUNS_DIRECTORY, SERVED_DIRECTORY = "mlruns", "mlartifacts"  # MLflow's defaults


def write_files(directory: str | Path, files: Mapping[str, bytes]) -> None:
    """Write `files`, whose keys are relative paths. pathlib would double the time of a run."""
    for parent in {os.path.dirname(name) for name in files}:
        os.makedirs(os.path.join(directory, parent), exist_ok=True)
    for name, content in files.items():
        with open(os.path.join(directory, name), "wb") as file:
            file.write(content)


def to_local_path(location: str) -> str | None:
    if location.startswith("file://"):
        return unquote(location[location.index("/", len("file://")) :])
    return location if location.startswith("/") else None


class LocalArtifacts:
    def __init__(self, uri: TrackingUri) -> None:
        self._root, self._is_server = str(uri.local_directory), uri.is_server

    def find_fallback_directory(self, location: str) -> str | None:
        """Return None if only MLflow's client can transfer the files at `location`."""
        if path := to_local_path(location):
            _, separator, relative_path = path.rpartition(f"/{RUNS_DIRECTORY}/")
            parts = [relative_path] if separator else path.split("/")[-2:]
            return os.path.join(self._root, RUNS_DIRECTORY, *parts)
        if location.startswith("mlflow-artifacts:") and not self._is_server:
            return os.path.join(self._root, SERVED_DIRECTORY, urlsplit(location).path.lstrip("/"))
        return None

    def write(self, location: str, files: Mapping[str, bytes]) -> str | None:
        """Return the directory that received `files`, or None if they have to be uploaded."""
        if path := to_local_path(location):
            # Do not recreate a project directory that was renamed, or is on another machine.
            project, separator, _ = path.rpartition(f"/{RUNS_DIRECTORY}/")
            if not separator or os.path.isdir(project or "/"):
                with suppress(PermissionError):
                    write_files(path, files)
                    return path
        if fallback := self.find_fallback_directory(location):
            write_files(fallback, files)
        return fallback

    def read(self, location: str, name: str) -> bytes | None:
        for directory in (self.find_fallback_directory(location), to_local_path(location)):
            if directory:
                with (
                    suppress(FileNotFoundError, NotADirectoryError, PermissionError),
                    open(os.path.join(directory, name), "rb", buffering=0) as file,
                ):
                    return file.read()
        return None
