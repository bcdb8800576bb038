"""What MLflow's UI should display for an experiment."""

import os
from collections import Counter
from dataclasses import dataclass

from ted_bench.core import metrics
from ted_bench.core.grouping import group_by
from ted_bench.tracking.backends.artifacts import to_local_path
from ted_bench.tracking.backends.base import RunQuery, RunRecord
from ted_bench.tracking.store import Store
from ted_bench.tracking.writing import REPORT_TAG

UI_PAGE_SIZE = 500  # the most runs that the UI loads at once
PARAMS = ("classifier", "ted", "weighting", "seed")
MAX_CHARTED_DATASETS, MAX_CHARTED_RUNS = 6, 20
SHARE_PREFIXES = ("row_share", "weight_share", "prediction_share")


@dataclass(frozen=True)
class UiView:
    experiment_ids: list[str]  # the current experiment first
    missing_directory: str | None  # where the runs' artifacts should be, and are not
    has_more_pages: bool
    report: RunRecord | None  # the newest attached report


def prepare_ui(store: Store) -> UiView:
    store.check_experiment_exists()
    store.relocate_artifacts()
    # The oldest run is the most likely to have an artifact path from before a move.
    runs = store.search_runs(RunQuery({}, "FINISHED", UI_PAGE_SIZE + 1, oldest_first=True))
    path = to_local_path(runs[0].artifact_uri) if runs else None
    reports = store.search_runs(RunQuery({REPORT_TAG: "%"}, "FINISHED", limit=1))
    return UiView(
        experiment_ids=[item.id for item in store.find_experiments(store.uri.experiment)],
        missing_directory=path.rsplit("/", 2)[0] if path and not os.path.isdir(path) else None,
        has_more_pages=len(runs) > UI_PAGE_SIZE,
        report=reports[0] if reports else None,
    )


def build_default_view(store: Store) -> dict[str, object]:
    """Return the columns, charts and runs that default_view.js selects."""
    runs = store.search_runs(RunQuery({"trial": "%"}, "FINISHED", UI_PAGE_SIZE))
    labels = _find_most_shifted_labels(runs)
    sections = {"Chance and measured accuracy": [metrics.CHANCE_ACCURACY, metrics.ACCURACY]} | {
        f"{dataset}: share of {label}": [f"{prefix}/{label}" for prefix in SHARE_PREFIXES]
        for dataset, label in labels.items()
    }
    return {
        "columns": _select_columns(runs, labels),
        "sections": sections,
        "chartedRuns": _select_dummy_runs(runs),
        "cellNames": sorted({run.tags["cell_name"] for run in runs}),
        "pageSize": UI_PAGE_SIZE,
    }


def _find_most_shifted_labels(runs: list[RunRecord]) -> dict[str, str]:
    """Return the label of each dataset whose weight share most exceeds its row share."""
    shifts = (
        (run.metrics.get(f"row_share/{label}", value) - value, run.params.get("dataset", ""), label)
        for run in runs
        for key, value in run.metrics.items()
        for prefix, label in [metrics.split_key(key)]
        if label and prefix == "weight_share"
    )
    labels: dict[str, str] = {}
    for _, dataset, label in sorted(shifts):
        labels.setdefault(dataset, label)
    return dict(list(labels.items())[:MAX_CHARTED_DATASETS])


def _select_dummy_runs(runs: list[RunRecord]) -> list[str]:
    """Return the id of the newest run of each dummy cell."""
    dummies = group_by(
        (run for run in runs if run.params.get("classifier") == "dummy"),
        lambda run: run.tags["cell"],
    )
    return [cell_runs[0].id for cell_runs in dummies.values()][:MAX_CHARTED_RUNS]


def _select_columns(runs: list[RunRecord], labels: dict[str, str]) -> list[str]:
    """Return the columns of the runs table in order, as the UI names them."""
    logged_keys = {key for run in runs for key in run.metrics}
    metric_keys = [
        *(metrics.ACCURACY, metrics.CHANCE_ACCURACY),
        *(
            f"{prefix}/{label}"
            for prefix in ("weight_share", "prediction_share")
            for label in labels.values()
        ),
        *(metrics.AUC, metrics.BALANCED_ACCURACY, metrics.EXPLANATION_ACCURACY),
    ]
    return [
        *(f"metrics.`{key}`" for key in dict.fromkeys(metric_keys) if key in logged_keys),
        "attributes.`Dataset`",
        *(f"params.`{key}`" for key in dict.fromkeys([*PARAMS, *_find_varying_params(runs)])),
        "attributes.`Models`",
    ]


def _find_varying_params(runs: list[RunRecord]) -> list[str]:
    """Return the params that differ between the runs of one classifier on one dataset."""
    distinct_values = {
        ((run.params.get("dataset"), run.params.get("classifier")), key, value)
        for run in runs
        for key, value in run.params.items()
    }
    value_counts = Counter((scope, key) for scope, key, _ in distinct_values)
    return sorted({key for (_, key), count in value_counts.items() if count > 1})
