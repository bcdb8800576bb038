"""Tables and specs for the tests of the workflows and their commands."""

from pathlib import Path

import numpy as np
import pandas as pd

from ted_bench.core.settings import IN_MEMORY_PATH
from ted_bench.workflows.spec import AuditSpec, parse_settings

COLUMN_FLAGS = ("--label", "decision", "--explanation", "reason")


def make_faults(row_count, seed=0):
    """A machine fails if too hot, too cold or too worn, which no linear boundary separates."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 3)).round(3), columns=["heat", "wear", "load"])
    heat, wear = (frame[name] + rng.normal(0, 0.2, row_count) for name in ("heat", "wear"))
    reason = np.select([heat > 1.5, heat < -1.5, wear > 1.6], ["=hot", "cold", "worn"], "")
    site = rng.choice(["north", "south"], row_count)
    return frame.assign(site=site, decision=np.where(reason == "", "fine", "fail"), reason=reason)


def make_spec(frame, *overrides, spec_type=AuditSpec, output_directory=Path("unused"), **fields):
    table_settings = {
        "dataset": "file",
        "dataset.path": IN_MEMORY_PATH,
        "dataset.label": "decision",
        "dataset.explanation": "reason",
    }
    settings = parse_settings(overrides, table_settings.items())
    return spec_type(settings=settings, frame=frame, output_directory=output_directory, **fields)
