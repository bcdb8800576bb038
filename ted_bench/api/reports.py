"""Compare runs, and write their report."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ted_bench.api.arguments import convert_margin
from ted_bench.core.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from ted_bench.analysis.analysis import Analysis


def compare(
    runs: "pd.DataFrame", *, margin: float = 1.0, reference: Mapping[str, object] | None = None
) -> "pd.DataFrame":
    """Return the report's `effects.csv` for any rows of `sweep` or `load_runs`.

    With `reference`, such as `{"classifier": "dummy"}`, each cell is compared with the cell that
    differs from it only in those settings, instead of with its baseline without TED.
    `margin` is the equivalence margin in points. Holm's correction is applied within `runs`.
    """
    from ted_bench.reporting.tables.effects_frame import build_effects_frame

    analysis = _analyze_runs(runs, margin, reference)
    return build_effects_frame(analysis.reference_comparisons or analysis.ted_comparisons.values())


def write_report(
    runs: "pd.DataFrame",
    out: str | PathLike[str] = "report",
    *,
    margin: float = 1.0,
    seed: int = 0,
    reference: Mapping[str, object] | None = None,
) -> Path:
    """Write the report on `runs` into the directory `out`, and return the path of its page."""
    from ted_bench.reporting import writer

    analysis = _analyze_runs(runs, margin, reference)
    return writer.write_report(analysis, Path(out), Path(out).name, seed)[0]


def _analyze_runs(
    runs: "pd.DataFrame", margin: float, reference: Mapping[str, object] | None
) -> "Analysis":
    from ted_bench.analysis.analysis import Analysis
    from ted_bench.tracking.dataframe import dataframe_to_runs

    if not isinstance(reference, Mapping | None):
        raise UserError(
            f"reference={reference!r} is not valid. Pass a dict, such as {{'classifier': 'dummy'}}."
        )
    return Analysis(dataframe_to_runs(runs), convert_margin(margin), reference)
