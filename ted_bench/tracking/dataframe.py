"""Convert runs to the rows of a DataFrame, and those rows back to runs."""

import base64
import json
from collections.abc import Mapping, Sequence

import pandas as pd

from ted_bench.core import metrics
from ted_bench.core.errors import UserError
from ted_bench.core.run import Run, RunSelection, parse_params, select_runs
from ted_bench.core.trial import SEED_KEYS
from ted_bench.tracking import records
from ted_bench.tracking.backends.base import RunRecord

# The whole run as JSON, so that a row survives filtering, joining and saving to a file.
RECORD_COLUMN = "record"
FIRST_COLUMNS = (
    *("dataset", "classifier", "ted", "weighting", "seed", "method"),
    *(metrics.AUC, metrics.ACCURACY, metrics.BALANCED_ACCURACY, metrics.CHANCE_ACCURACY),
    *(metrics.REASON_ACCURACY, metrics.EXPLANATION_ACCURACY, metrics.EXPLANATION_BALANCED),
    *(metrics.EXPLANATION_MAJORITY, metrics.JOINT_ACCURACY),
)
SORT_COLUMNS = ["dataset", "classifier", "weighting", "ted", "method"]


def runs_to_dataframe(runs: list[Run], *, with_records: bool = True) -> pd.DataFrame:
    """Return one row per run. A metric that does not apply is NaN."""
    if not runs:
        return pd.DataFrame(columns=[*FIRST_COLUMNS, RECORD_COLUMN])
    frame = pd.DataFrame(map(_build_row, runs))
    categorize_mixed_settings(frame, list(map(_collect_params, runs)))
    frame["end_time"] = pd.to_datetime(frame["end_time"], unit="ms", utc=True)
    other_columns = sorted(set(frame) - set(FIRST_COLUMNS), key=lambda name: ("/" in name, name))
    frame = frame.reindex(columns=[*FIRST_COLUMNS, *other_columns])
    if with_records:
        frame = frame.assign(**{RECORD_COLUMN: list(map(_encode_run, runs))})
    other_settings = sorted({key for run in runs for key in run.cell.params} - set(SORT_COLUMNS))
    return frame.sort_values(
        [*SORT_COLUMNS, *other_settings, "cell", *SEED_KEYS], ignore_index=True
    )


def dataframe_to_runs(frame: object) -> RunSelection:
    """A trial with several rows counts once, by its newest."""
    if (
        not isinstance(frame, pd.DataFrame)
        or RECORD_COLUMN not in frame
        or frame[RECORD_COLUMN].hasnans
    ):
        raise UserError(f"Give rows from sweep or load_runs, with their {RECORD_COLUMN!r} column.")
    if frame.empty:
        raise UserError("The DataFrame has no runs. Loosen the filter.")
    return select_runs(list(map(_decode_run, frame[RECORD_COLUMN])))


def categorize_mixed_settings(frame: pd.DataFrame, params: Sequence[Mapping[str, str]]) -> None:
    """Make each setting of mixed type an ordered categorical, in place. `params` are by row."""
    for key in set(frame) & {key for row_params in params for key in row_params}:
        column = [row_params.get(key) for row_params in params]
        if categories := _list_mixed_values(key, {text for text in column if text is not None}):
            frame[key] = pd.Categorical(column, categories, ordered=True)


def _list_mixed_values(key: str, texts: set[str]) -> list[str]:
    """Return `texts` in order, numbers first, if one is null or they have several types.

    As typed values they could not be sorted or saved, and `groupby` would drop the nulls.
    """
    values = {text: parse_params({key: text})[key] for text in texts}
    numbers = {text: value for text, value in values.items() if isinstance(value, int | float)}
    if "null" not in texts and len(numbers) in (0, len(texts)):
        return []
    return sorted(numbers, key=numbers.__getitem__) + sorted(texts - numbers.keys())


def _collect_params(run: Run) -> dict[str, str]:
    return {**run.cell.params, **{records.TUNED_PREFIX + k: v for k, v in run.tuned_params.items()}}


def _build_row(run: Run) -> dict[str, object]:
    return {
        **parse_params(_collect_params(run)),
        **{key: value for key, value in run.tags.items() if key != "classifier_defaults"},
        **({"main": run.main_family} if run.main_family else {}),
        **run.cell.treatment.to_settings(),
        **run.metrics,
        "run_id": run.id,
        "end_time": run.end_time,
        "seed": run.seed,
        "model_seed": run.seed if run.model_seed is None else run.model_seed,
    }


def _encode_run(run: Run) -> str:
    assert run.histogram
    record = {
        "run_id": run.id,
        "end_time": run.end_time,
        "params": _collect_params(run),
        "tags": {**run.tags, "command": run.command, "main": run.main_family},
        "metrics": run.metrics,
        "histogram": run.histogram.to_json(),
        "predictions": base64.b64encode(run.predictions or b"").decode(),
    }
    return json.dumps(record)


def _decode_run(text: str) -> Run:
    stored = json.loads(text)
    record = RunRecord(
        experiment_id="",
        name="",
        status="FINISHED",
        end_time=stored["end_time"],
        id=stored["run_id"],
        params=stored["params"],
        tags=stored["tags"],
        metrics=stored["metrics"],
        files={
            records.HISTOGRAM_FILE: json.dumps(stored["histogram"]).encode(),
            records.PREDICTIONS_FILE: base64.b64decode(stored["predictions"]),
        },
    )
    return records.parse_run(record)
