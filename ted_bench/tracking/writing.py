"""Write the outcomes of trials, and reports, as runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ted_bench.core.metrics import METRICS
from ted_bench.core.run import Run
from ted_bench.tracking import records
from ted_bench.tracking.artifact_mirror import ARCHIVE_TAG, save_archive
from ted_bench.tracking.backends.base import RunRecord
from ted_bench.tracking.json_tags import PART_SEPARATOR, encode_json_tags, join_tags
from ted_bench.tracking.store import Store

REPORT_TAG = "ted_bench.report"
RUN_SPECIFIC_TAG_PREFIXES = ("sweep.", "mlflow.runName", "ted_bench.")


def write_runs(store: Store, requests: Sequence[records.WriteRequest]) -> list[Run]:
    runs = [records.build_run(store.writable_experiment.id, request) for request in requests]
    required_files = {
        f"{run.tags['trial']}/{name}": run.files[name]
        for run in runs
        if run.status == "FINISHED"
        for name in records.get_required_files(run.tags)
    }
    if required_files and (archive_id := save_archive(store, required_files)):
        for run in runs:
            run.tags[ARCHIVE_TAG] = archive_id
    replaced_runs = []
    for run, request in zip(runs, requests, strict=True):
        if run.status == "FINISHED":
            for earlier in filter(None, map(store.backend.get_run, request.earlier_run_ids)):
                _inherit_annotations(run, earlier)
                replaced_runs.append(earlier)
    runs = store.insert_runs(runs)
    # A trial that has run again must not count twice in the UI's means, or list two models.
    if model_run_ids := [run.id for run in replaced_runs if "model" in run.tags]:
        store.client.delete_logged_models(model_run_ids)
    if replaced_runs:
        store.backend.set_status([run.id for run in replaced_runs], "DELETED")
    return list(map(records.parse_run, runs))


def _inherit_annotations(run: RunRecord, earlier: RunRecord) -> None:
    """Copy the user's tags to `run`, and the metrics that it lacks if its result is the same."""
    for key, value in earlier.tags.items():
        is_builtin = key.partition(PART_SEPARATOR)[0] in (*records.RUN_TAGS, *records.CELL_TAGS)
        if not is_builtin and not key.startswith(RUN_SPECIFIC_TAG_PREFIXES):
            run.tags.setdefault(key, value)
    if all(earlier.metrics.get(key) == run.metrics.get(key) for key in METRICS):
        current = records.parse_custom_metrics(join_tags(run.tags))
        names = {metric.name for metric in current}
        inherited = [
            m for m in records.parse_custom_metrics(join_tags(earlier.tags)) if m.name not in names
        ]
        run.metrics = {k: v for k, v in earlier.metrics.items() if k not in names} | run.metrics
        run.tags |= encode_json_tags({"own_metrics": [*current, *inherited]})


def write_report_run(store: Store, name: str, files: Mapping[str, Path]) -> RunRecord:
    """Store `files`, keyed by relative path, as the artifacts of a new run."""
    run = RunRecord(
        experiment_id=store.writable_experiment.id,
        name=name[: records.MAX_NAME_LENGTH],
        status="FINISHED",
        tags={REPORT_TAG: "true"},
        files={key: path.read_bytes() for key, path in files.items()},
    )
    return store.insert_runs([run])[0]
