import errno
import itertools
import os
import re
from pathlib import Path

import pytest

from ted_bench.core.atomic import STAGING_NAME, stage_directory, stage_file
from ted_bench.core.errors import UserError

OLD_FILES = {"page": "old", "model/weights": "old", "stale/figure": "old"}
NEW_FILES = {"page": "new", "model/weights": "new", "added/table": "new"}
USER_FILES = {"notes.txt": "user", "model/notes.txt": "user"}


def write_tree(directory, texts):
    for name, text in texts.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def read_tree(directory):
    files = filter(Path.is_file, directory.rglob("*"))
    return {str(path.relative_to(directory)): path.read_text() for path in files}


def find_old_files(directory):
    return [directory / name for name in OLD_FILES]


def is_old_file(path):
    return path.read_text() == "old"


@pytest.fixture
def output_directory(tmp_path):
    write_tree(tmp_path / "out", OLD_FILES | USER_FILES)
    return tmp_path / "out"


def test_directory_replaces_previous_files_and_keeps_modes_and_user_files(output_directory):
    write_tree(output_directory / STAGING_NAME, {"new/from_a_killed_run": "stale"})
    (output_directory / "page").chmod(0o600)
    with stage_directory(output_directory, find_old_files) as staging:
        write_tree(staging, NEW_FILES)
    assert read_tree(output_directory) == NEW_FILES | USER_FILES
    assert sorted(os.listdir(output_directory)) == ["added", "model", "notes.txt", "page"]
    assert (output_directory / "page").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("interrupted_index", range(len(OLD_FILES) + len(NEW_FILES)))
def test_interrupt_after_any_rename_rolls_back(output_directory, monkeypatch, interrupted_index):
    rename, indices = Path.rename, itertools.count()

    def rename_and_interrupt(source, target):
        rename(source, target)
        if next(indices) == interrupted_index:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", rename_and_interrupt)
    with pytest.raises(KeyboardInterrupt), stage_directory(output_directory, find_old_files) as new:
        write_tree(new, NEW_FILES)
    assert read_tree(output_directory) == OLD_FILES | USER_FILES


def test_directory_never_overwrites_a_user_file(output_directory):
    with (
        pytest.raises(UserError, match=r"notes\.txt"),
        stage_directory(output_directory, find_old_files) as staging,
    ):
        write_tree(staging, NEW_FILES | {"notes.txt": "new"})
    assert read_tree(output_directory) == OLD_FILES | USER_FILES


def test_concurrent_writer_is_rejected(output_directory):
    with stage_directory(output_directory, find_old_files) as staging:
        write_tree(staging, NEW_FILES)
        with pytest.raises(UserError, match="Another command"):
            stage_directory(output_directory, find_old_files).__enter__()
    assert read_tree(output_directory) == NEW_FILES | USER_FILES


@pytest.mark.parametrize("name", ["", "model", "model/weights"])
def test_write_protected_path_is_rejected_on_entry(output_directory, name):
    (output_directory / name).chmod(0o555)
    with pytest.raises(UserError, match=re.escape(f"{output_directory / name} is write-protected")):
        stage_directory(output_directory, find_old_files).__enter__()


@pytest.mark.parametrize("name", ["page", "page/below"])
def test_file_in_the_path_of_a_directory_is_rejected_on_entry(output_directory, name):
    with pytest.raises(UserError, match=re.escape(str(output_directory / name))):
        stage_directory(output_directory / name, find_old_files).__enter__()


@pytest.mark.parametrize("input_name", ["~/out/page", "~/out", "~/link"])
def test_input_is_never_replaced(output_directory, tmp_path, monkeypatch, input_name):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "link").symlink_to(output_directory / "page")
    for context in (
        stage_directory(output_directory, find_old_files, [Path(input_name)]),
        stage_file(output_directory / "page", is_old_file, [Path(input_name)]),
    ):
        with pytest.raises(UserError, match="input"):
            context.__enter__()


def test_failed_write_names_the_destination_and_leaves_nothing(tmp_path):
    for context in (
        stage_directory(tmp_path / "out/nested", find_old_files),
        stage_file(tmp_path / "out", is_old_file),
    ):
        with pytest.raises(UserError, match=re.escape(str(tmp_path / "out"))), context:
            raise OSError(errno.EFBIG, "File too large")
        assert os.listdir(tmp_path) == []


def test_file_is_replaced_through_a_symlink_and_keeps_its_mode(output_directory, tmp_path):
    (output_directory / "page").chmod(0o600)
    (tmp_path / "link").symlink_to(output_directory / "page")
    with stage_file(tmp_path / "link", is_old_file) as staged_path:
        staged_path.write_text("new")
    assert read_tree(output_directory) == OLD_FILES | USER_FILES | {"page": "new"}
    assert (output_directory / "page").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["notes.txt", "page", "model", "missing/file"])
def test_invalid_file_destination_is_rejected_on_entry(output_directory, name):
    (output_directory / "page").chmod(0o444)
    with pytest.raises(UserError, match=re.escape(str(output_directory / name))):
        stage_file(output_directory / name, is_old_file).__enter__()
