"""Run a sweep, and load stored runs."""

import warnings
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

from ted_bench.api.arguments import resolve_table
from ted_bench.core.errors import SweepFailed
from ted_bench.tracking.autologging import suspend_autologging

if TYPE_CHECKING:
    import pandas as pd


@suspend_autologging()
def sweep(
    *overrides: str | Sequence[str],
    data: "pd.DataFrame | str | PathLike[str] | None" = None,
    label: str | int | None = None,
    explanation: str | int | Sequence[str | int] | None = None,
    config_dir: str | PathLike[str] | None = None,
    progress: bool = True,
    **settings: object,
) -> "pd.DataFrame":
    """Run a sweep as `ted-bench run -m` does, and return one row per run.

    `overrides` are as on the command line. A keyword is a setting: a list or range sweeps it, and
    a tuple is one value. `classifier__max_depth=3` and `tracking={"experiment": "x"}` are nested.
    `data`, with `label` and `explanation`, is a DataFrame or a path for `dataset=file`.
    `classifier`, `method`, `dataset` and `metrics` also take objects, or a dict that names them.

    Raises UserError before any trial runs, or SweepFailed after the other trials have finished.
    """
    from ted_bench.execution.progress import SilentProgress, VerboseProgress
    from ted_bench.execution.sweep import run_plans
    from ted_bench.planning import compose, dataset_loading, objects, planner
    from ted_bench.tracking.dataframe import runs_to_dataframe
    from ted_bench.workflows.spec import flatten_keywords, render_override

    frame, table_keywords = resolve_table(data, label=label, explanation=explanation)
    lines = [line for item in overrides for line in ([item] if isinstance(item, str) else item)]
    with objects.register_objects(settings) as named_settings:
        keywords = flatten_keywords(table_keywords, named_settings)
        lines += [render_override(key, value) for key, value in keywords]
        if data is not None and not any(line.startswith("dataset=") for line in lines):
            lines.insert(0, "dataset=file")
        with compose.open_hydra_session(lines, config_dir) as session:
            plans = planner.plan_sweep(session, dataset_loading.DatasetCache(frame))
            progress_type = VerboseProgress if progress else SilentProgress
            results = list(run_plans(plans, session, progress_type))
    for reason in dict.fromkeys(reason for plan in plans for reason in plan.skipped):
        warnings.warn(f"Some cells were skipped: {reason}", stacklevel=2)
    runs = runs_to_dataframe([run for result in results for run in result.selection.runs])
    if failures := [line for result in results for line in result.describe_failures()]:
        raise SweepFailed("\n".join(failures), runs)
    return runs


def load_runs(
    experiment: str | None = None,
    *,
    sweep: str | None = None,
    tracking_uri: str | PathLike[str] | None = None,
) -> "pd.DataFrame":
    """Return the latest finished run of each stored trial, one row per run.

    `attrs["left_out"]` counts the failed, unfinished, deleted and repeated runs.
    """
    from ted_bench.tracking import dataframe, reading, store

    selection = reading.load_run_selection(
        [store.resolve_tracking_uri(tracking_uri, experiment)], sweep
    )
    runs = dataframe.runs_to_dataframe(selection.runs)
    runs.attrs["left_out"] = dict(selection.exclusion_counts)
    return runs
