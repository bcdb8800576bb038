"""The workflows on a user's table."""

import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING

from ted_bench.api.arguments import convert_margin, resolve_table
from ted_bench.core.atomic import expand_home
from ted_bench.core.errors import SweepFailed, UserError
from ted_bench.core.text import make_printable
from ted_bench.tracking.autologging import suspend_autologging

if TYPE_CHECKING:
    import pandas as pd

    from ted_bench.models.storage import LoadedModel
    from ted_bench.workflows.audit import AuditResult
    from ted_bench.workflows.spec import FitSpec


@suspend_autologging()
def audit(
    data: "pd.DataFrame | str | PathLike[str]",
    *overrides: str,
    label: str | int,
    explanation: str | int | Sequence[str | int] | None = None,
    group: str | int | None = None,
    order: str | int | None = None,
    drop: str | Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    sheet: str | int | None = None,
    recall: Mapping[object, float] | str | None = None,
    minutes: float | None = None,
    seeds: int | None = None,
    margin: float = 1.0,
    out: str | PathLike[str] = "report",
    config_dir: str | PathLike[str] | None = None,
    progress: bool = True,
    **settings: object,
) -> "AuditResult":
    """Run `ted-bench audit`. `settings` are as for `sweep`, and `recall` is {label: fraction}."""
    start_time = time.monotonic()
    from ted_bench.execution.progress import ProgressBar, SilentProgress
    from ted_bench.workflows.audit import AuditDryRun, run_audit
    from ted_bench.workflows.spec import AuditSpec

    columns = {"label": label, "explanation": explanation, "group": group, "order": order}
    table_options = columns | {"drop": drop, "keep": keep, "sheet": sheet}
    fit_spec = _build_fit_spec(data, table_options, overrides, settings, recall, out, config_dir)
    spec = AuditSpec(
        **vars(fit_spec), seed_count=seeds, minutes=minutes, margin=convert_margin(margin)
    )
    progress_type = ProgressBar if progress else SilentProgress
    result = run_audit(spec, progress_type, _create_printer(progress), start_time)
    if isinstance(result, AuditDryRun):
        raise UserError("audit has no dry_run in Python. Use `ted-bench audit dry_run=true`.")
    if failures := [line for stage in result.sweeps for line in stage.describe_failures()]:
        raise SweepFailed("\n".join(failures), result.runs)
    return result


@suspend_autologging()
def fit(
    data: "pd.DataFrame | str | PathLike[str]",
    *overrides: str,
    label: str | int,
    explanation: str | int | Sequence[str | int] | None = None,
    group: str | int | None = None,
    order: str | int | None = None,
    drop: str | Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    sheet: str | int | None = None,
    recall: Mapping[object, float] | str | None = None,
    out: str | PathLike[str] | None = None,
    config_dir: str | PathLike[str] | None = None,
    progress: bool = True,
    **settings: object,
) -> "LoadedModel":
    """Run `ted-bench fit`, with the arguments of `audit`. It saves nothing unless `out` is set."""
    from ted_bench.workflows.fit import run_fit

    columns = {"label": label, "explanation": explanation, "group": group, "order": order}
    table_options = columns | {"drop": drop, "keep": keep, "sheet": sheet}
    spec = _build_fit_spec(data, table_options, overrides, settings, recall, out, config_dir)
    result = run_fit(spec, _create_printer(progress))
    for message in result.warnings:
        warnings.warn(message, stacklevel=3)
    return result.model


def _build_fit_spec(
    data: "pd.DataFrame | str | PathLike[str]",
    table_options: Mapping[str, object],
    overrides: Sequence[str],
    settings: Mapping[str, object],
    recall: Mapping[object, float] | str | None,
    out: str | PathLike[str] | None,
    config_dir: str | PathLike[str] | None,
) -> "FitSpec":
    from ted_bench.workflows.spec import FitSpec, RecallTarget, flatten_keywords, parse_settings

    if isinstance(recall, Mapping) and len(recall) == 1:
        recall = "=".join(map(str, *recall.items()))
    if not isinstance(recall, str | None):
        raise UserError("recall takes one label and its fraction, such as {'fraud': 0.9}.")
    frame, table_keywords = resolve_table(data, **table_options)
    return FitSpec(
        settings={"dataset": "file"}
        | parse_settings(overrides, flatten_keywords(table_keywords, settings)),
        output_directory=None if out is None else expand_home(out),
        frame=frame,
        config_directory=config_dir,
        recall_target=RecallTarget.parse(recall) if recall else None,
    )


def _create_printer(is_enabled: bool) -> Callable[[str], None]:
    def print_message(text: str) -> None:
        if is_enabled:
            print(make_printable(text), file=sys.stderr)

    return print_message
