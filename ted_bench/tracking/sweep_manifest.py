"""The list of a sweep's trials, stored on one of its runs.

A sweep that reuses finished runs needs it, because those runs carry an earlier sweep's tag.
"""

import json

from ted_bench.tracking.artifact_mirror import load_archive, save_archive
from ted_bench.tracking.backends.base import RunQuery, RunRecord
from ted_bench.tracking.store import Store

NOT_MIRRORED = "listed"  # the tag's value in place of an archive's id


def save_manifest(store: Store, run_id: str, sweep_id: str, trial_ids: list[str]) -> None:
    if _find_manifest_run(store, sweep_id) or not (run := store.backend.get_run(run_id)):
        return
    files = {f"sweep-{sweep_id}.json": json.dumps(trial_ids).encode()}
    archive_id = save_archive(store, files)
    if not store.artifacts.write(run.artifact_uri, files):
        store.client.write_artifacts(run, files)
    store.backend.set_tags([run_id], {f"sweep.{sweep_id}": archive_id or NOT_MIRRORED})


def load_manifest(store: Store, sweep_id: str) -> list[str]:
    if not sweep_id.isalnum() or (run := _find_manifest_run(store, sweep_id)) is None:
        return []
    name, archive_id = f"sweep-{sweep_id}.json", run.tags[f"sweep.{sweep_id}"]
    archive = {} if archive_id == NOT_MIRRORED else load_archive(store, archive_id)
    content = archive.get(name) or store.artifacts.read(run.artifact_uri, name)
    if content is None and store.can_download(run):
        (content,) = store.client.download_artifacts([(run, name)])
    return json.loads(content or "[]")


def _find_manifest_run(store: Store, sweep_id: str) -> RunRecord | None:
    return next(iter(store.search_runs(RunQuery({f"sweep.{sweep_id}": "%"}, limit=1))), None)
