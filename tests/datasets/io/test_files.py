"""Reading each file format, whole and in chunks."""

import gzip
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ted_bench import UserError
from ted_bench.datasets.io import files, layout, parquet
from tests.datasets.helpers import CSV, FRAME, HEADER, assign_cycle, load_table, write_csv

SORTED_FRAME = FRAME.sort_values("region", ignore_index=True)


def write_table(frame, path):
    if ".json" in path.name:
        frame.to_json(path, orient="records", lines=True)
    elif path.suffix in (".parquet", ""):
        frame.to_parquet(path, partition_cols=None if path.suffix else ["region"])
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def sorted_dataset():
    return load_table(SORTED_FRAME)


@pytest.mark.parametrize(
    "suffix",
    [
        ".csv",
        ".csv.gz",
        ".csv.bz2",
        ".csv.xz",
        ".zip",
        ".jsonl",
        ".jsonl.gz",
        ".parquet",
        ".xlsx",
        "",
    ],
)
def test_every_format_round_trips_whole_and_in_chunks(
    tmp_path, monkeypatch, sorted_dataset, suffix
):
    monkeypatch.setattr(parquet, "CHUNK_CELLS", 100)
    monkeypatch.setattr(files, "JSON_CHUNK_ROWS", 50)
    path = write_table(SORTED_FRAME, tmp_path / f"data{suffix}")
    features = sorted_dataset.features
    assert load_table(path, features=list(features)).fingerprint == sorted_dataset.fingerprint
    chunks = files.read_chunks(str(path), layout.FileLayout(), "income")
    pd.testing.assert_frame_equal(
        pd.concat(map(sorted_dataset.row_parser.parse_rows, chunks)), features
    )


def test_typed_dates_have_the_fingerprint_of_text_dates(tmp_path, clean_dataset):
    frame = FRAME.assign(applied=pd.to_datetime(FRAME["applied"]))
    for source in (frame, write_table(frame, tmp_path / "data.parquet")):
        assert load_table(source).fingerprint == clean_dataset.fingerprint


@pytest.mark.parametrize("filename", [None, "data.parquet", "data.csv", "data.jsonl"])
def test_long_ids_with_a_missing_value_remain_distinct(tmp_path, filename):
    ids = pd.Series([None, *(18 * 10**17 + row % 40 for row in range(119))], dtype=object)
    frame = FRAME.assign(customer=ids)
    source = write_table(frame, tmp_path / filename) if filename else frame
    assert load_table(source, group="customer").groups.max() + 1 == 41


def test_row_limit_counts_rows_not_lines(tmp_path, monkeypatch):
    frame = assign_cycle("note", "one, two\nthree, four, five\nsix")
    path = write_table(frame, tmp_path / "data.csv")
    monkeypatch.setattr(layout, "MAX_ROWS", 120)
    assert len(load_table(path).y) == 120
    monkeypatch.setattr(layout, "MAX_ROWS", 119)
    with pytest.raises(UserError, match="119 rows"):
        load_table(path)


def test_column_limit_is_enforced(tmp_path):
    names = ["decision", *(f"c{index}" for index in range(layout.MAX_COLUMNS))]
    with pytest.raises(UserError, match=r"2,001 columns.*fewer columns"):
        load_table(write_csv(tmp_path, ",".join(names)))


@pytest.mark.parametrize("text", ["", HEADER + "\n"], ids=["no bytes", "header only"])
def test_empty_table_is_rejected(tmp_path, text):
    with pytest.raises(UserError, match=layout.EMPTY_TABLE_MESSAGE):
        load_table(write_csv(tmp_path, text))


def test_missing_file_error_suggests_a_similar_name(tmp_path):
    write_csv(tmp_path, CSV)
    with pytest.raises(UserError, match=r"data\.csv"):
        load_table(tmp_path / "date.csv")


def test_non_utf8_file_requires_encoding(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text(CSV.replace("north", "n\u00f6rth"), encoding="cp1252")
    with pytest.raises(UserError, match=r"dataset\.encoding"):
        load_table(path)
    assert len(load_table(path, encoding="cp1252").y) == 120


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
@pytest.mark.parametrize("line_number", [3, 110])
@pytest.mark.parametrize(("damage", "cause"), [(b"\xe2\x80", "utf-8"), (b"\0", "NUL")])
def test_damaged_character_error_names_its_line(tmp_path, suffix, line_number, damage, cause):
    lines = CSV.encode().splitlines(keepends=True)
    lines[line_number - 1] = damage + lines[line_number - 1]
    path = tmp_path / f"data{suffix}"
    path.write_bytes((gzip.compress if suffix == ".csv.gz" else bytes)(b"".join(lines)))
    with pytest.raises(UserError, match=f"Line {line_number} .*{cause}"):
        load_table(path)


@pytest.mark.parametrize("suffix", [".csv.gz", ".csv.bz2", ".csv.xz", ".zip"])
def test_decompressed_size_is_checked_before_parsing(tmp_path, monkeypatch, suffix):
    path = write_table(FRAME, tmp_path / f"data{suffix}")
    monkeypatch.setattr(layout, "MAX_BYTES", len(CSV))
    assert len(files.read_table(str(path), layout.FileLayout(), "income")[0]) == 120
    monkeypatch.setattr(layout, "MAX_BYTES", len(CSV) - 1)
    monkeypatch.setattr(files, "DelimitedReader", None)
    with pytest.raises(UserError, match="uncompressed size"):
        load_table(path)


def test_parquet_files_with_different_columns_and_types_are_read_whole(tmp_path):
    frame = FRAME.assign(count=[*range(60), *[0.5] * 60], code=[*[7] * 60, *["x", "y"] * 30])
    frame.loc[:59, ["debt", "region"]] = None
    first = frame[:60].drop(columns=["debt", "region"]).astype({"count": int, "code": int})
    first.to_parquet(tmp_path / "a.parquet")
    frame[60:].to_parquet(tmp_path / "b.parquet")
    expected = load_table(frame)
    assert (
        load_table(tmp_path, features=list(expected.features)).fingerprint == expected.fingerprint
    )
    chunks = files.read_chunks(str(tmp_path), layout.FileLayout(), "income")
    actual = pd.concat(map(expected.row_parser.parse_rows, chunks))
    pd.testing.assert_frame_equal(actual, expected.features)


def test_int96_date_does_not_overflow(tmp_path):
    dates = pd.Series(["2024-01-31", "9999-12-31"], dtype="datetime64[us]")
    path = tmp_path / "data.parquet"
    pq.write_table(
        pa.table({"end": dates}), path, use_deprecated_int96_timestamps=True, store_schema=False
    )
    table, _ = files.read_table(str(path), layout.FileLayout(), "end")
    assert table["end"].dt.year.tolist() == [2024, 9999]


def test_named_range_index_is_a_column_of_every_parquet_chunk(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "CHUNK_CELLS", 300)
    FRAME.set_axis(pd.RangeIndex(1, 121, name="id")).to_parquet(tmp_path / "data.parquet")
    chunks = list(files.read_chunks(str(tmp_path / "data.parquet"), layout.FileLayout(), "income"))
    assert len(chunks) == 3
    assert pd.concat(chunks)["id"].tolist() == list(range(1, 121))


def test_archive_of_several_files_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for name in ("a.csv", "b.csv"):
            archive.writestr(name, CSV)
    with pytest.raises(UserError, match=r"data\.zip .*Unzip"):
        load_table(tmp_path / "data.zip")


def test_json_array_is_rejected(tmp_path):
    FRAME.to_json(tmp_path / "data.json", orient="records")
    with pytest.raises(UserError, match="Line 1 "):
        load_table(tmp_path / "data.json")


@pytest.mark.parametrize("suffix", [".csv.gz", ".csv.bz2", ".csv.xz", ".zip", ".parquet", ".xlsx"])
def test_truncated_file_is_rejected(tmp_path, suffix):
    path = write_table(FRAME[:20], tmp_path / f"data{suffix}")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UserError, match=path.name):
        load_table(path)


@pytest.mark.parametrize(
    "metadata",
    [
        "{",
        "{}",
        "[]",
        '{"columns": [{}], "index_columns": []}',
        '{"columns": 1, "index_columns": 1}',
    ],
)
def test_corrupt_parquet_metadata_is_rejected(tmp_path, metadata):
    path = tmp_path / "data.parquet"
    pq.write_table(pa.table(FRAME).replace_schema_metadata({"pandas": metadata}), path)
    with pytest.raises(UserError, match=path.name):
        load_table(path)
    with pytest.raises(UserError, match=path.name):
        list(files.read_chunks(str(path), layout.FileLayout(), "income"))


def test_internal_error_is_not_converted_to_user_error(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "DelimitedReader", None)
    with pytest.raises(TypeError):
        load_table(write_csv(tmp_path, CSV))
