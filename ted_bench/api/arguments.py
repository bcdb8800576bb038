"""Validate the arguments that several functions share."""

from os import PathLike
from typing import TYPE_CHECKING

from ted_bench.core.errors import UserError
from ted_bench.core.settings import IN_MEMORY_PATH

if TYPE_CHECKING:
    import pandas as pd


def convert_margin(points: float) -> float:
    if not 0 <= points < 100:
        raise UserError(f"margin={points} is not valid. Pass points from 0 to 100, such as 0.5.")
    return points / 100


def resolve_table(
    data: "pd.DataFrame | str | PathLike[str] | None", **options: object
) -> "tuple[pd.DataFrame | None, dict[str, object]]":
    """Return `data` if it is in memory, and the `dataset.*` keywords for it and `options`."""
    frame = None if isinstance(data, str | PathLike) else data
    if frame is not None and not hasattr(frame, "columns"):
        raise UserError(f"data must be a pandas DataFrame or a path, not {type(data).__name__}.")
    options = {"path": data if frame is None else IN_MEMORY_PATH, **options}
    return frame, {f"dataset.{key}": value for key, value in options.items() if value is not None}
