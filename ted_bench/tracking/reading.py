"""Read the runs of one store, or of several pooled."""

from collections.abc import Mapping, Sequence

from ted_bench.core.errors import UserError
from ted_bench.core.grouping import group_by
from ted_bench.core.run import Run, RunSelection, select_runs
from ted_bench.core.text import format_list
from ted_bench.tracking import records
from ted_bench.tracking.artifact_mirror import ARCHIVE_TAG, load_archive
from ted_bench.tracking.backends.base import RunQuery, RunRecord
from ted_bench.tracking.store import Store
from ted_bench.tracking.sweep_manifest import load_manifest
from ted_bench.tracking.uri import TrackingUri


def read_runs(store: Store, tag_patterns: Mapping[str, str]) -> list[Run]:
    """Return every trial's run that matches `tag_patterns`, whatever its status."""
    runs = [
        run
        for run in store.search_runs(RunQuery(tag_patterns))
        if "trial" in run.tags and "format" in run.tags
    ]
    _load_files(store, [run for run in runs if run.status == "FINISHED"])
    return list(map(records.parse_run, runs))


def _load_files(store: Store, runs: Sequence[RunRecord]) -> None:
    """Fill each run's `files` from the mirror, else from this machine, else by download."""
    downloads = []
    for archive_id, group in group_by(runs, lambda run: run.tags.get(ARCHIVE_TAG)).items():
        archive = load_archive(store, archive_id) if archive_id else {}
        for run in group:
            for name in records.get_required_files(run.tags):
                mirrored = archive.get(f"{run.tags['trial']}/{name}")
                run.files[name] = mirrored or store.artifacts.read(run.artifact_uri, name) or b""
                if not run.files[name] and store.can_download(run):
                    downloads.append((run, name))
    contents = store.client.download_artifacts(downloads) if downloads else []
    for (run, name), content in zip(downloads, contents, strict=True):
        run.files[name] = content or b""


def load_run_selection(uris: Sequence[TrackingUri], sweep_id: str | None = None) -> RunSelection:
    """A trial that is in several stores counts once. Each store must have a finished run."""
    runs, trial_ids = list[Run](), set[str]()
    for uri in dict.fromkeys(uris):
        with Store(uri) as store:
            store_runs = read_runs(store, {})
            if sweep_id is not None:
                trial_ids.update(load_manifest(store, sweep_id))
        _check_has_runs(select_runs(store_runs), uri)
        runs += store_runs
    if sweep_id is None:
        return select_runs(runs)
    trial_ids.update(run.trial_id for run in runs if run.sweep_id == sweep_id)
    if not trial_ids:
        known_ids = format_list(dict.fromkeys(run.sweep_id for run in runs), 10)
        raise UserError(f"There is no sweep {sweep_id!r}. Choose from: {known_ids}.")
    selection = select_runs(runs, trial_ids)
    _check_has_runs(selection, uris[0])
    return selection


def _check_has_runs(selection: RunSelection, uri: TrackingUri) -> None:
    if not selection.runs:
        counts = format_list(f"{count} {key}" for key, count in selection.exclusion_counts.items())
        details = f" ({counts})" if counts else ""
        raise UserError(
            f"Experiment {uri.experiment!r} in {uri} has no finished runs{details}. "
            "Run a sweep first, or name another experiment or store."
        )
