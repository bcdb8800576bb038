"""Read a Parquet file, or a directory of them whose columns and types may differ."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ted_bench.core.errors import UserError
from ted_bench.datasets.io.columns import normalize_name
from ted_bench.datasets.io.layout import EMPTY_TABLE_MESSAGE, check_size

CHUNK_CELLS = 2_000_000
# Nullable dtypes keep integers exact beside a missing value; floats would merge long ids.
NULLABLE_DTYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def iterate_parquet_chunks(path: Path, *, streaming: bool) -> Iterator[pd.DataFrame]:
    """Yield each file whole, or with `streaming` in chunks that have the columns of every file."""
    from pyarrow import dataset, parquet

    if path.is_dir() and any(path.glob("*.csv")):
        raise UserError(f"{normalize_name(path)} is a directory of CSV files. Pass one of them.")
    # The path is absolute so that a name with a colon is never parsed as a URI.
    files = dataset.dataset(path.resolve(), format="parquet", partitioning="hive")
    fragments = list(files.get_fragments())
    if not fragments:
        raise UserError(EMPTY_TABLE_MESSAGE)
    names = pd.Index([name for f in fragments for name in f.physical_schema.names]).unique()
    if not streaming:
        check_size(sum(fragment.metadata.num_rows for fragment in fragments), len(names))
    for fragment in fragments:
        keys = dataset.get_partition_keys(fragment.partition_expression)
        absent = dict.fromkeys(
            names.difference(fragment.physical_schema.names) if streaming else ()
        )
        # In the default nanoseconds, an INT96 timestamp in the year 9999 overflows.
        with parquet.ParquetFile(
            fragment.path, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit="us"
        ) as file:
            batch_size = max(1, CHUNK_CELLS // max(1, len(names)))
            is_batched = streaming and file.metadata.num_rows > batch_size
            start = 0
            for batch in file.iter_batches(batch_size) if is_batched else [file.read()]:
                yield _convert_to_pandas(batch, start, file.metadata.num_rows).assign(
                    **absent | keys
                )
                start += len(batch)


def _convert_to_pandas(
    batch: pa.Table | pa.RecordBatch, start: int, row_count: int
) -> pd.DataFrame:
    """Convert the rows from index `start` of a file that has `row_count` rows."""
    try:
        chunk = batch.to_pandas(types_mapper=NULLABLE_DTYPES.get)
        # A RangeIndex is stored only as metadata, which pyarrow ignores for a part of the file.
        for index in (batch.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict):
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == row_count:
                    chunk.index = pd.Index(values[start : start + len(chunk)], name=index["name"])
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError) as error:
        # pyarrow does not validate the JSON in which pandas stores its index and dtypes.
        raise OSError(f"invalid pandas metadata or values ({error!r})") from error
    return chunk
