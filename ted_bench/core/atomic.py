"""Atomic outputs: validate the destination, write to a staging directory, then rename.

Enter a context before the work that produces the output, so that an invalid destination fails
early. If the body raises, the destination is unchanged.
"""

import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ted_bench.core.errors import UserError

STAGING_NAME = ".ted-bench-staging"
# A write to an open file raises these without a `filename`.
WRITE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Unlike `Path.expanduser`, accept a name such as `~draft.csv`, which names no user."""
    return Path(os.path.expanduser(path))


@contextmanager
def stage_file(
    path: Path, is_previous_output: Callable[[Path], bool], inputs: Sequence[Path] = ()
) -> Iterator[Path]:
    """Yield a temporary path with the name of `path`, which it replaces when the body returns.

    An existing file is replaced only if it is empty or `is_previous_output` accepts it.
    """
    path = Path(os.path.realpath(expand_home(path)))
    with _translate_write_errors(path):
        _check_destination(path, inputs)
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise UserError(f"Cannot write {path}. Give --out a file in an existing directory.")
        if path.exists() and path.stat().st_size and not is_previous_output(path):
            raise _build_foreign_file_error(path)
        _check_destination(path.parent, ())
    with (
        _translate_write_errors(path, path.parent / STAGING_NAME),
        tempfile.TemporaryDirectory(prefix=STAGING_NAME, dir=path.parent) as staging,
    ):
        staged_path = Path(staging, path.name)
        yield staged_path
        if path.exists():
            shutil.copymode(path, staged_path)
        staged_path.replace(path)


@contextmanager
def stage_directory(
    directory: Path,
    find_previous_files: Callable[[Path], Iterable[Path]],
    inputs: Sequence[Path] = (),
) -> Iterator[Path]:
    """Yield an empty directory, whose files move to `directory` when the body returns.

    They replace `find_previous_files(directory)`, the files of an earlier run; paths that do not
    exist are ignored. No other file is changed. `directory` is locked against concurrent runs.
    """
    directory = expand_home(directory)
    staging = directory / STAGING_NAME

    def check_previous_files() -> list[Path]:
        paths = [path for path in dict.fromkeys(find_previous_files(directory)) if path.is_file()]
        for path in {directory, *paths, *(path.parent for path in paths)}:
            _check_destination(path, inputs)
        return paths

    with ExitStack() as cleanup:
        with _translate_write_errors(directory):
            if directory.exists() and not directory.is_dir():
                raise UserError(f"{directory} is a file. Give --out a directory.")
            _create_directory(directory, cleanup)
            _lock_directory(directory, cleanup)
            shutil.rmtree(staging, ignore_errors=True)  # left by a killed process
            check_previous_files()
            cleanup.callback(shutil.rmtree, staging, ignore_errors=True)
            (staging / "new").mkdir(parents=True)
        with _translate_write_errors(directory, staging):
            yield staging / "new"
            _commit_files(staging, directory, check_previous_files())


def _commit_files(staging: Path, directory: Path, previous_files: list[Path]) -> None:
    """Move every old file out before any new file in, so that the two sets never coexist."""
    renames = [(path, staging / "old" / path.relative_to(directory)) for path in previous_files]
    for staged_path in sorted(filter(Path.is_file, (staging / "new").rglob("*"))):
        path = directory / staged_path.relative_to(staging / "new")
        if path in previous_files:
            shutil.copymode(path, staged_path)
        elif os.path.lexists(path):
            raise _build_foreign_file_error(path)
        renames.append((staged_path, path))
    with ExitStack() as rollback:
        for source, target in renames:
            _create_directory(target.parent, rollback)
            rollback.callback(_undo_rename, source, target)
            source.rename(target)
        rollback.pop_all()
    for parent in {parent for path in previous_files for parent in path.parents}:
        if directory in parent.parents:
            with suppress(OSError):  # unless it is empty
                os.removedirs(parent)


def _undo_rename(source: Path, target: Path) -> None:
    if not os.path.lexists(source):
        target.rename(source)


def _create_directory(directory: Path, cleanup: ExitStack) -> None:
    """Create `directory` and its parents. `cleanup` removes those that are still empty."""

    def remove_if_empty() -> None:
        with suppress(OSError):
            directory.rmdir()

    if not directory.exists():
        _create_directory(directory.parent, cleanup)
        cleanup.callback(remove_if_empty)
        directory.mkdir(exist_ok=True)


def _lock_directory(directory: Path, cleanup: ExitStack) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    cleanup.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(
            f"Another command is writing to {directory}. Wait for it, or choose another --out."
        ) from None
    cleanup.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked worker shares the lock


def _check_destination(path: Path, inputs: Sequence[Path]) -> None:
    """Raise UserError if `path` is write-protected, is one of `inputs`, or lies inside one."""
    candidates = list(filter(Path.exists, [path, *path.resolve().parents]))
    for input_path in filter(Path.exists, [*inputs, *map(expand_home, inputs)]):
        if any(map(input_path.samefile, candidates)):
            raise UserError(
                f"Writing {path} would change the input {input_path}. Choose another --out."
            )
    # `os.access` is always true for root.
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise UserError(f"{path} is write-protected. Make it writable, or choose another --out.")


def _build_foreign_file_error(path: Path) -> UserError:
    return UserError(
        f"{path} is not an earlier output of this command, and would be overwritten. "
        "Move it, or choose another --out."
    )


@contextmanager
def _translate_write_errors(destination: Path, prefix: Path | str = "") -> Iterator[None]:
    """Name `destination` in an OSError from a write, or on a path that starts with `prefix`."""
    try:
        yield
    except OSError as error:
        if error.errno in WRITE_ERRNOS or str(error.filename).startswith(str(prefix)):
            cause = os.strerror(error.errno) if error.errno else error
            raise UserError(f"Cannot write {destination}: {cause}. Choose another --out.") from None
        raise
