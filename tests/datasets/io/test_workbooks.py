import struct
import zipfile

import openpyxl
import pandas as pd
import pytest

from ted_bench import UserError
from ted_bench.datasets.io.layout import EMPTY_TABLE_MESSAGE
from tests.datasets.helpers import FRAME, load_table


def build_sheet(frame):
    sheet = openpyxl.Workbook().active
    for row in [list(frame), *frame.to_numpy().tolist()]:
        sheet.append(row)
    return sheet


def save_and_load(sheet, directory):
    sheet.parent.save(directory / "data.xlsx")
    return load_table(directory / "data.xlsx")


@pytest.fixture(scope="module")
def two_sheet_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("workbook") / "data.xlsx"
    frame = FRAME.assign(applied=pd.to_datetime(FRAME["applied"]))
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"about": ["loans"]}).to_excel(writer, sheet_name="Notes")
        frame.to_excel(writer, sheet_name="Rows", index=False, startrow=2)
    return path


def test_sheet_with_the_label_column_is_selected(two_sheet_path, clean_dataset):
    assert load_table(two_sheet_path).fingerprint == clean_dataset.fingerprint


def test_unknown_sheet_error_suggests_a_similar_name(two_sheet_path):
    with pytest.raises(UserError, match="'Rows'"):
        load_table(two_sheet_path, sheet="row")


def test_merged_and_error_cells_read_as_displayed(tmp_path):
    frame = FRAME.sort_values("reason", ignore_index=True).replace({"high debt": "#N/A"})
    sheet = build_sheet(frame)
    row_numbers = frame.index[frame["reason"] == "low income"] + 2
    sheet.merge_cells(f"F{row_numbers[0]}:F{row_numbers[-1]}")
    assert save_and_load(sheet, tmp_path).fingerprint == load_table(frame).fingerprint


def test_stray_value_within_the_size_limits_is_ignored(tmp_path, clean_dataset):
    sheet = build_sheet(FRAME)
    sheet["Z500"] = "x"
    assert save_and_load(sheet, tmp_path).fingerprint == clean_dataset.fingerprint


def test_stray_value_beyond_the_cell_limit_is_rejected(tmp_path):
    sheet = build_sheet(FRAME)
    sheet["XFD1048576"] = "x"
    with pytest.raises(UserError, match=r"data\.xlsx .*100,000,000"):
        save_and_load(sheet, tmp_path)


def test_formatted_empty_cell_beyond_the_cell_limit_is_ignored(tmp_path, clean_dataset):
    sheet = build_sheet(FRAME)
    sheet["XFD1048576"].number_format = "0.00"
    assert save_and_load(sheet, tmp_path).fingerprint == clean_dataset.fingerprint


def test_sheet_without_data_rows_is_rejected(tmp_path):
    with pytest.raises(UserError, match=EMPTY_TABLE_MESSAGE):
        save_and_load(build_sheet(FRAME[:0]), tmp_path)


def encode_record(record_type, *fields):
    """Encode a short .xlsb record. An integer field has 4 bytes, and a string has its length."""
    data = b""
    for field in fields:
        if isinstance(field, str):
            data += struct.pack("<I", len(field)) + field.encode("utf-16-le")
        else:
            data += struct.pack("<I", field)
    prefix = [record_type] if record_type < 128 else [record_type, 1]
    return bytes([*prefix, len(data)]) + data


def test_chart_sheet_of_a_binary_workbook_is_skipped(tmp_path):
    frame = FRAME[:20].astype(str)
    cells = b"".join(
        encode_record(0x00, index, *[0] * 6)
        + b"".join(encode_record(0x06, column, 0, text) for column, text in enumerate(row))
        for index, row in enumerate([list(frame), *frame.to_numpy()])
    )
    start = encode_record(0x81) + encode_record(0x94, 0, 20, 0, 5) + encode_record(0x91)
    worksheet = start + cells + encode_record(0x92) + encode_record(0x82)
    sheets = {"chartsheet": encode_record(0x81) + encode_record(0x82), "worksheet": worksheet}
    entries = b"".join(encode_record(0x9C, 0, 1, kind, kind) for kind in sheets)
    end = encode_record(0x90) + encode_record(0x9D, *[0] * 6) + encode_record(0x84)
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationship Id="{{0}}" Type="{namespace}/{{0}}" Target="{{1}}"/>'.format
    with zipfile.ZipFile(tmp_path / "data.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", entries + end)
        links = "".join(link(kind, f"{kind}s/1.bin") for kind in sheets)
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{links}</Relationships>")
        root = link("officeDocument", "xl/workbook.bin")
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        for kind, data in sheets.items():
            archive.writestr(f"xl/{kind}s/1.bin", data)
    assert load_table(tmp_path / "data.xlsb").fingerprint == load_table(frame).fingerprint
