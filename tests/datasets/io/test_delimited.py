"""CSV dialects, header detection, block boundaries and stray quotes."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

from ted_bench import UserError
from ted_bench.datasets.io import delimited, files, layout
from tests.datasets.helpers import (
    BODY,
    CSV,
    FRAME,
    HEADER,
    assert_datasets_equal,
    load_table,
    write_csv,
)

VARIANTS = {
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "byte-order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "empty rows": "\n,,,,,\n" + CSV.replace("\n", "\n\n,,,,,\n", 9),
    "title": 'Loans, 2024\n"label:",decision\n\n' + CSV,
    "padding spaces": CSV.replace(",", " , "),
    "uppercase header": HEADER.upper() + "\n" + BODY,
    "uppercase category": CSV.replace("north", "NORTH", 7),
    "trailing separators": CSV.replace("\n", ",\n"),
    "short rows": CSV.replace(",\n", "\n"),
    "footer": CSV + "Total,60,,,120,\nExported on Monday\n",
    "repeated header": CSV.replace("approve,\n", f"approve,\n{HEADER}\n", 1),
    "index column": FRAME.to_csv(),
    "concatenated files with an index": FRAME[:50].to_csv() + FRAME[50:].to_csv(),
    "full-width digits": CSV.replace(",0.", ",\uff10."),
}
NAME_FRAME = FRAME[["decision", "reason"]].assign(
    **dict.fromkeys("abc", FRAME.index.map(lambda row: "".join(chr(97 + int(d)) for d in str(row))))
)


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_equals_clean_table(tmp_path, clean_dataset, variant):
    assert_datasets_equal(load_table(write_csv(tmp_path, VARIANTS[variant])), clean_dataset)


def test_headerless_file_requires_header_setting(tmp_path, clean_dataset):
    path = write_csv(tmp_path, BODY)
    with pytest.raises(UserError, match=r"dataset\.header=false"):
        load_table(path, label=5, explanation=6)
    assert_datasets_equal(load_table(path, label=5, explanation=6, header=False), clean_dataset)


def test_headerless_file_retains_sparse_first_row(tmp_path):
    path = write_csv(tmp_path, "Loans, 2024\nDraft,,,,,\n7,,,,refuse,\n" + BODY)
    dataset = load_table(path, label=5, explanation=6, header=False)
    assert len(dataset.y) == 121
    assert dataset.features["1"][0] == 7
    assert dataset.notes == ()


@pytest.mark.parametrize("row", ["1,2,3,4,5,6,7\n", "1,2,3,4,5,6,7,8,9\n"])
def test_row_with_extra_cells_is_rejected(tmp_path, row):
    with pytest.raises(UserError, match=r"Line 122 .*6 columns"):
        load_table(write_csv(tmp_path, CSV + row))


@pytest.mark.parametrize("seed", range(10))
def test_cells_round_trip_at_any_block_size(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", int(rng.integers(1, 400)))
    fragments = ["x", "\u00e9", ",", '"', "\n", "\r\n", ' "', "\t"]
    rows = [[str(n), *("a" + "".join(rng.choice(fragments, 3)) for _ in "ab")] for n in range(200)]
    rows[7] = ["", "", ""]
    buffer = io.StringIO()
    csv.writer(buffer).writerows([["n", "p", "q"], *rows])
    path = write_csv(tmp_path, buffer.getvalue())
    chunks = list(files.read_chunks(str(path), layout.FileLayout(), "n"))
    assert len(chunks) > 5
    assert pd.concat(chunks).to_numpy().tolist() == rows


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("column_index", [0, 3, 6])
@pytest.mark.parametrize(
    "notes", [{105: '"as told', 115: 'pipe 12"'}, {105: '"', 106: '"'}, {105: '"open'}], ids=str
)
def test_stray_quote_requires_quotes_setting(tmp_path, separator, column_index, notes):
    frame = FRAME.copy()
    frame.insert(column_index, "note", [notes.get(row, "seen") for row in frame.index])
    path = tmp_path / "data.txt"
    frame.to_csv(path, sep=separator, index=False, quoting=csv.QUOTE_NONE, quotechar="'")
    with pytest.raises(UserError, match=r"Line 107 .*dataset\.quotes=false"):
        load_table(path)
    table, _ = files.read_table(str(path), layout.FileLayout(quotes=False), "decision")
    assert table["note"].tolist() == frame["note"].tolist()


def test_ditto_marks_beside_unique_names_are_rejected(tmp_path):
    text = NAME_FRAME.assign(town="Oslo").to_csv(index=False).replace("Oslo", '"', 2)
    with pytest.raises(UserError, match="Line 2 "):
        load_table(write_csv(tmp_path, text))


def test_multiline_addresses_are_accepted(tmp_path):
    text = NAME_FRAME.assign(town="12, High Street\nFlat 3, Oslo").to_csv(index=False)
    assert len(load_table(write_csv(tmp_path, text)).y) == 120


@pytest.mark.parametrize("row", [5, 110])
def test_cell_over_128_kilobytes_is_read(tmp_path, row):
    notes = ["a, b" * 50_000 if index == row else "seen" for index in FRAME.index]
    path = write_csv(tmp_path, FRAME.assign(note=notes).to_csv(index=False) + "short row\n")
    table, _ = files.read_table(str(path), layout.FileLayout(), "decision")
    assert table["note"].tolist()[:120] == notes


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("quoted", [range(121), [7]], ids=["every line", "one line"])
def test_line_in_quotes_is_rejected(tmp_path, separator, quoted):
    lines = FRAME.to_csv(index=False, sep=separator).splitlines()
    text = "\n".join(f'"{line}"' if index in quoted else line for index, line in enumerate(lines))
    with pytest.raises(UserError, match=f"Line {quoted[0] + 1} .*Text to Columns"):
        load_table(write_csv(tmp_path, text))
