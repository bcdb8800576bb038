"""The predict workflow: score a file with a saved model, one chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from ted_bench.core.atomic import stage_file
from ted_bench.core.errors import UserError
from ted_bench.datasets.io import cells, files
from ted_bench.datasets.io.columns import find_columns
from ted_bench.datasets.io.layout import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, FileLayout
from ted_bench.models import drift, storage
from ted_bench.reporting.tables.spreadsheet import escape_formula

# Formats that `predict` reads, but does not write.
UNWRITABLE_SUFFIXES = (
    *WORKBOOK_SUFFIXES,
    ".json",
    ".jsonl",
    ".ndjson",
    ".gz",
    ".bz2",
    ".xz",
    ".zip",
)


@dataclass(frozen=True)
class PredictSpec:
    model_directory: Path
    input_path: Path
    output_path: Path  # Parquet or TSV if it has that suffix, and otherwise CSV
    reason_count: int | None  # None: the method's default
    layout: FileLayout
    id_columns: list[str]  # copied to the output, before the predictions
    decimal: str | None = None  # None: as in training
    day_first: bool | None = None


@dataclass
class PredictSummary:
    row_count: int = 0
    warning_row_count: int = 0
    label_counts: Counter[str] = field(default_factory=Counter)
    drift_warnings: list[str] = field(default_factory=list)


def run_predict(spec: PredictSpec) -> PredictSummary:
    """Write the output file completely, or not at all."""
    suffix, summary = spec.output_path.suffix.lower(), PredictSummary()
    if suffix in UNWRITABLE_SUFFIXES:
        raise UserError(f"predict cannot write {suffix}. End --out with .csv, .tsv or .parquet.")
    is_parquet = suffix in PARQUET_SUFFIXES
    inputs = [spec.input_path, spec.model_directory]
    with stage_file(spec.output_path, _is_previous_output, inputs) as staged_path:
        chunks = _predict_chunks(spec, summary)
        tables = (_convert_to_arrow(chunk, escape_formulas=not is_parquet) for chunk in chunks)
        first_table = next(tables)
        if is_parquet:
            writer = parquet.ParquetWriter(staged_path, first_table.schema)
        else:
            options = csv.WriteOptions(delimiter="\t" if suffix == ".tsv" else ",")
            writer = csv.CSVWriter(staged_path, first_table.schema, write_options=options)
        with writer:
            writer.write_table(first_table)
            for table in tables:
                writer.write_table(table)
    return summary


def _is_previous_output(path: Path) -> bool:
    """Recognize the header. An input may have a column `label` too, but not with these others."""
    try:
        names = parquet.read_schema(path).names
    except pa.ArrowInvalid:
        with path.open(errors="replace") as file:
            names = file.readline(2**20).split('"')[1::2]  # The writer quotes every name.
    if "label" not in names:
        return False
    outputs = names[names.index("label") + 1 :]
    return all(name.startswith(("probability/", "reason_", "warning")) for name in outputs) and any(
        name == "warning" or name.startswith("probability/") for name in outputs
    )


def _predict_chunks(spec: PredictSpec, summary: PredictSummary) -> Iterator[pd.DataFrame]:
    """Yield the predictions for each chunk of the input, and add them to `summary`."""
    model, anomaly_counts = storage.load_model(spec.model_directory), Counter[drift.AnomalyKey]()
    parser = model.row_parser.override_formats(spec.decimal, spec.day_first)
    for rows in files.read_chunks(str(spec.input_path), spec.layout, parser.columns[0]):
        table = parser.parse_table(rows, first_row_number=summary.row_count + 1)
        predictions = model.predict_table(table, spec.reason_count, include_explanation=False)
        anomaly_counts.update({key: m.sum() for key, m in model.find_anomalies(table).items()})
        summary.row_count += len(predictions)
        summary.warning_row_count += predictions["warning"].count()
        for label, count in predictions["label"].value_counts().items():
            summary.label_counts[cells.format_cell(label)] += count
        for index, name in enumerate(find_columns(rows.columns, spec.id_columns)):
            if name in predictions:
                raise UserError(
                    f"--id column {name!r} conflicts with an output column. "
                    "Rename it in the input file."
                )
            predictions.insert(index, name, cells.map_cells(_format_text, rows[name], object))
        yield predictions
    if model.drift_detector:
        summary.drift_warnings = model.drift_detector.describe_drift(
            anomaly_counts, summary.row_count
        )


def _format_text(value: object) -> str | None:
    if isinstance(value, str):
        return value
    return None if cells.is_null(value) else cells.format_cell(value)


def _convert_to_arrow(predictions: pd.DataFrame, *, escape_formulas: bool) -> pa.Table:
    """Convert labels and reasons to text, so that every chunk has the same schema."""
    escape = escape_formula if escape_formulas else lambda value: value
    columns = {}
    for name, column in predictions.items():
        if column.dtype.kind == "f" and "probability" in name:
            columns[name] = pa.array(column.astype(float).round(6), pa.float64())
        else:
            codes, values = pd.factorize(column)
            texts = pa.array([escape(_format_text(v)) for v in values.tolist()], pa.string())
            columns[escape(name)] = texts.take(pa.array(codes, mask=codes < 0))
    return pa.table(columns)
