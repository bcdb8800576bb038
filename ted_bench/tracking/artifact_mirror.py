"""Copies, inside the store's database, of the artifacts that reading a run requires.

The database is all that the users of a shared store are sure to have in common. The files of a
batch are zipped into the tags of one archive run in a second experiment, where they neither slow
nor clutter the runs table.
"""

import base64
import io
import zipfile
import zlib
from collections.abc import Mapping

from ted_bench.core.grouping import group_by
from ted_bench.tracking.backends.base import RunQuery, RunRecord
from ted_bench.tracking.store import MIRROR_SUFFIX, Store

ARCHIVE_TAG = "ted_bench.files"  # on a run: the id of its archive run
CHUNK_PREFIX = "zip."
CHUNK_LENGTH = 5_000  # older servers silently truncate longer tags


def save_archive(store: Store, files: Mapping[str, bytes]) -> str | None:
    """Return the id of the new archive run, or None if the store needs no mirror."""
    if (experiment := store.mirror_experiment) is None:
        return None
    run = RunRecord(experiment.id, "files", "FINISHED", tags=_encode_archive(files))
    return store.backend.insert_runs(experiment, [run])[0].id


def load_archive(store: Store, archive_id: str) -> dict[str, bytes]:
    run = store.backend.get_run(archive_id)
    return _decode_archive(run.tags) if run else {}


def prune_archives(store: Store) -> None:
    """Remove the deleted runs' files from the mirror, and end interrupted archive runs."""
    if not store.find_experiments(store.uri.experiment + MIRROR_SUFFIX):
        return
    if interrupted := store.search_runs(RunQuery(status="RUNNING"), MIRROR_SUFFIX):
        store.backend.set_status([run.id for run in interrupted], "KILLED")
    deleted = store.search_runs(RunQuery({ARCHIVE_TAG: "%"}, status="DELETED"))
    for archive_id, group in group_by(deleted, lambda run: run.tags[ARCHIVE_TAG]).items():
        archive = store.backend.get_run(archive_id)
        if archive is None or archive.status == "DELETED":
            continue
        files = _decode_archive(archive.tags)
        prefixes = tuple(f"{run.tags['trial']}/" for run in group)
        remaining = {name: data for name, data in files.items() if not name.startswith(prefixes)}
        if len(remaining) < len(files):
            blank_chunks = {key: "" for key in archive.tags if key.startswith(CHUNK_PREFIX)}
            store.backend.set_tags([archive_id], blank_chunks | _encode_archive(remaining))


def _encode_archive(files: Mapping[str, bytes]) -> dict[str, str]:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    text = base64.b64encode(buffer.getvalue()).decode()
    return {
        f"{CHUNK_PREFIX}{start:012}": text[start : start + CHUNK_LENGTH]
        for start in range(0, len(text), CHUNK_LENGTH)
    }


def _decode_archive(tags: Mapping[str, str]) -> dict[str, bytes]:
    """Return no files if the archive is damaged, so that the reader falls back on the artifacts."""
    text = "".join(tags[key] for key in sorted(tags) if key.startswith(CHUNK_PREFIX))
    try:
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(text))) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError):
        return {}
