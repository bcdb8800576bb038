"""Stored runs, and the selection of one run per trial for analysis."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from ted_bench.core.histogram import Histogram
from ted_bench.core.metrics import CustomMetric
from ted_bench.core.settings import ExplanationOrigin, SplitKind, Treatment
from ted_bench.core.trial import STRING_KEY_PATTERN, DatasetDiagnostics, DatasetProfile


class RunStatus(StrEnum):
    FINISHED = "FINISHED"
    FAILED = "FAILED"
    RUNNING = "RUNNING"
    SCHEDULED = "SCHEDULED"
    KILLED = "KILLED"
    DELETED = "DELETED"
    FILES_LOST = "FILES_LOST"  # finished, but its histogram or predictions file is missing


EXCLUSION_REASONS = {
    RunStatus.FINISHED: "repeated",
    RunStatus.FAILED: "failed",
    RunStatus.DELETED: "deleted",
    RunStatus.FILES_LOST: "without their files in mlruns/",
}


def parse_params(params: Mapping[str, str]) -> dict[str, object]:
    """Convert each number, boolean and null to its type. Names and lists remain text."""
    values: dict[str, object] = dict(params)
    for key, text in params.items():
        if not (STRING_KEY_PATTERN.fullmatch(key) or text.startswith(("[", "{", '"'))):
            with suppress(ValueError):
                values[key] = json.loads(text)
    return values


@dataclass(frozen=True, eq=False)
class StoredCell:
    """The stored attributes that all runs of one cell share."""

    id: str
    setup_id: str
    dataset: str
    table_name: str
    fingerprint: str
    origin: ExplanationOrigin
    split: SplitKind
    classifier: str
    treatment: Treatment
    params: Mapping[str, str]  # as logged, without the seeds and the tuned parameters
    versions: Mapping[str, str]
    profile: DatasetProfile | None
    diagnostics: DatasetDiagnostics
    # Each seed draws new rows, so seeds are independent, and row numbers do not match across them.
    has_independent_samples: bool = False
    default_params: Mapping[str, str] = field(default_factory=dict)  # of the classifier's class

    @cached_property
    def settings(self) -> dict[str, object]:
        """The params as typed values, with the treatment's defaults."""
        return parse_params(self.params) | self.treatment.to_settings()

    @property
    def split_settings(self) -> tuple[str | None, ...]:
        """Cells with equal split settings on one dataset have the same splits."""
        return tuple(self.params.get(f"dataset.{key}") for key in ("split", "folds", "test_size"))


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    id: str
    status: RunStatus
    end_time: int  # Unix time in milliseconds
    trial_id: str
    seed: int
    cell: StoredCell
    sweep_id: str
    command: str
    main_family: str | None  # the family of main comparisons that includes its cell
    metrics: Mapping[str, float]
    custom_metrics: tuple[CustomMetric, ...]
    tuned_params: Mapping[str, str]
    histogram: Histogram | None
    predictions: bytes | None = field(repr=False)  # see core/predictions.py
    warnings: tuple[str, ...]
    error: str | None
    model_schema_digest: str | None  # of the logged model's input schema; None without a model
    tags: Mapping[str, str] = field(repr=False)  # as logged, for tables of runs
    model_seed: int | None = None  # None if it equals `seed`


@dataclass(frozen=True)
class RunSelection:
    runs: list[Run]  # the latest finished run of each selected trial
    unselected_runs: list[Run] = field(default_factory=list)  # the same, of all other trials
    exclusion_counts: Counter[str] = field(default_factory=Counter)


def find_latest_finished_runs(runs: Iterable[Run]) -> dict[str, Run]:
    """Map each trial id to its latest finished run."""
    finished = (run for run in runs if run.status == RunStatus.FINISHED)
    return {run.trial_id: run for run in sorted(finished, key=lambda run: run.end_time)}


def add_default_params(runs: list[Run], keys: Iterable[tuple[str, str]] = ()) -> list[Run]:
    """Give each run the default of every hyperparameter that another run of its classifier sets.

    Setting a default value changes no trial id, so a sweep over that parameter may reuse a run
    that did not log it. `keys` are further pairs of a classifier and a param to add.
    """
    cells = {run.cell for run in runs}
    set_keys = {(cell.classifier, key) for cell in cells for key in cell.params}.union(keys)
    completed_cells = {}
    for cell in cells:
        defaults = {
            k: v for k, v in cell.default_params.items() if (cell.classifier, k) in set_keys
        }
        if defaults.keys() - cell.params.keys():
            completed_cells[cell] = replace(cell, params=defaults | dict(cell.params))
    return [
        replace(run, cell=completed_cells[run.cell]) if run.cell in completed_cells else run
        for run in runs
    ]


def select_runs(runs: list[Run], trials: set[str] | None = None) -> RunSelection:
    """Select the latest finished run of each trial id in `trials`, by default of every trial."""
    runs = add_default_params(runs)
    latest = find_latest_finished_runs(runs)
    trial_ids = {run.trial_id for run in runs} if trials is None else trials
    candidates = [run for run in runs if run.trial_id in trial_ids]
    return RunSelection(
        runs=[run for run in candidates if latest.get(run.trial_id) is run],
        unselected_runs=[run for run in latest.values() if run.trial_id not in trial_ids],
        exclusion_counts=Counter(
            # A deleted run whose trial has finished again counts as a repeat.
            EXCLUSION_REASONS[RunStatus.FINISHED]
            if run.status == RunStatus.DELETED and run.trial_id in latest
            else EXCLUSION_REASONS.get(run.status, "unfinished")
            for run in candidates
            if latest.get(run.trial_id) is not run
        ),
    )


def count_warnings(runs: Iterable[Run]) -> Counter[str]:
    return Counter(warning for run in runs for warning in run.warnings)
