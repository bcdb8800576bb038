"""Inference of number and date formats."""

import datetime

import numpy as np
import pandas as pd
import pytest

from ted_bench import UserError
from ted_bench.datasets.io.cells import convert_objects
from ted_bench.datasets.io.format_inference import ParseOptions, parse_columns
from tests.datasets.helpers import (
    FRAME,
    assert_datasets_equal,
    assign_cycle,
    format_dates,
    load_table,
    write_csv,
)

INCOME_TEXT = FRAME["income"].astype(str)


def parse_year_range(date_format, min_year, max_year, **options):
    dates = pd.date_range(str(min_year), str(max_year), periods=120).strftime(date_format)
    years = (
        load_table(FRAME.assign(born=dates), features="born", **options).features["born"].dt.year
    )
    return years.min(), years.max()


@pytest.mark.parametrize("date_format", ["%d.%m.%Y", "%m/%d/%y", "%d %b %Y", "%d-%m-%y"])
def test_formatted_dates_equal_iso_dates(tmp_path, clean_dataset, date_format):
    path = write_csv(tmp_path, format_dates(date_format).to_csv(index=False))
    assert_datasets_equal(load_table(path), clean_dataset)


def test_arrow_dates_equal_iso_dates(clean_dataset):
    dates = pd.to_datetime(FRAME["applied"]).astype("date32[pyarrow]")
    assert_datasets_equal(load_table(FRAME.assign(applied=dates)), clean_dataset)


def test_leading_two_digit_year_is_rejected():
    with pytest.raises(UserError, match=r"'applied' .*year.*dataset\.day_first"):
        load_table(format_dates("%y-%m-%d"))


@pytest.mark.parametrize("date_format", ["%m/%d/%y", "%d-%b-%y"])
@pytest.mark.parametrize("years", [(1950, 1994), (1935, 2006), (2019, 2031)])
def test_century_of_two_digit_years_is_inferred(date_format, years):
    assert parse_year_range(date_format, *years) == years


@pytest.mark.parametrize("date_format", ["%m/%d/%y", "%d-%b-%y"])
def test_ambiguous_century_requires_last_year(date_format):
    with pytest.raises(UserError, match=r"dataset\.last_year"):
        parse_year_range(date_format, 1925, 2022)
    assert parse_year_range(date_format, 1925, 2022, last_year=2022) == (1925, 2022)


@pytest.mark.parametrize("convert", [pd.Series, pd.to_datetime], ids=["text", "datetime"])
def test_date_in_gaps_setting_is_missing(convert):
    dates = convert(FRAME["applied"].mask(FRAME.index < 3, "1900-01-01"))
    dataset = load_table(FRAME.assign(applied=dates), gaps="1900-01-01")
    assert dataset.features["applied"].isna().tolist() == [True] * 3 + [False] * 117


@pytest.mark.parametrize(
    "columns",
    [
        {"income": "$" + INCOME_TEXT},
        {"income": INCOME_TEXT + " kg/m2", "debt": FRAME["debt"].astype(str) + "\u00b0C"},
    ],
    ids=["currency", "units"],
)
def test_number_affixes_are_stripped(tmp_path, clean_dataset, columns):
    path = write_csv(tmp_path, FRAME.assign(**columns).to_csv(index=False))
    assert_datasets_equal(load_table(path), clean_dataset)


def test_mixed_units_are_rejected():
    with pytest.raises(UserError, match="row 1 has '5 lb'"):
        load_table(FRAME.assign(income=["5 lb", *(INCOME_TEXT[1:] + "\u00a0kg")]))


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["\u20b91,20,000", "Rs. 950", "12 EUR"], {}, [120_000, 950, 12]),
        (["900-", "(12.50)", "1,200.5", "7"], {}, [-900, -12.5, 1200.5, 7]),
        (["900-", "7"], {}, [-900, 7]),
        (["7,003", "4,020", "950"], {}, [7003, 4020, 950]),
        (["$45,000", "$7,003"], {}, [45_000, 7003]),
        (["00:00", "1:02 pm", "12:30:05 AM"], {}, [0, 46_920, 1_805]),
        ([datetime.time(1, 2), datetime.time(0, 0)], {}, [3_720, 0]),
        (["n/a", "", "?", "4", "5"], {}, [np.nan, np.nan, np.nan, 4, 5]),
        (["360", "Exempt", *["180"] * 20], {}, [360, np.nan]),
        (["sealed", *map(str, np.arange(0.5, 22))], {}, [np.nan, 0.5]),
        ([-999, 4, 5], {"gaps": -999}, [np.nan, 4]),
        ([">60", *map(str, range(70))], {"gaps": [">60"]}, [np.nan, 0]),
        (["1.200", "950"], {"decimal": "comma"}, [1200, 950]),
    ],
)
def test_formatted_numbers_parse_on_load_and_on_predict(cells, options, expected):
    frame = assign_cycle("amount", *cells)[["amount", "decision", "reason"]]
    dataset = load_table(frame, **options)
    np.testing.assert_array_equal(dataset.features["amount"][: len(expected)], expected)
    pd.testing.assert_frame_equal(dataset.row_parser.parse_rows(frame), dataset.features)


def test_typed_number_keeps_its_value_beside_comma_decimal_text():
    table = pd.DataFrame({"a": [1.125, "#N/A", 2.375], "b": ["0,5", "1,25", 1.125]}, dtype=object)
    features, _ = parse_columns(table.apply(convert_objects), ParseOptions())
    np.testing.assert_array_equal(features.T, [[1.125, np.nan, 2.375], [0.5, 1.25, 1.125]])


def test_each_word_among_numbers_is_a_category():
    table = pd.DataFrame({"income": ["Exempt", "Refused", "", *map(str, range(100))]})
    features, _ = parse_columns(table, ParseOptions())
    assert features["income"].isna().sum() == 3
    assert features["income (word)"][:4].tolist() == ["exempt", "refused", "", ""]


def test_serial_numbers_are_dates_under_a_date_name():
    table = pd.DataFrame({"start_date": [45123, 45124], "updates": [45123, 45124]})
    features, _ = parse_columns(table, ParseOptions())
    assert features.iloc[0].tolist() == [pd.Timestamp("2023-07-16"), 45123]


def test_binned_counts_are_categorical():
    assert load_table(assign_cycle("count", *"0120120120", "3+")).features["count"].nunique() == 4


def test_invalid_cell_is_reported_with_its_source_row_number():
    frame = FRAME.astype(str)
    frame.loc[:4, "decision"] = ""
    frame.loc[39, "income"] = "high"
    with pytest.raises(UserError, match="row 40 has 'high'"):
        load_table(frame)


@pytest.mark.parametrize("cells", [("1.200", "950"), ("1,200", "2,500"), ("1,125", "2")])
def test_ambiguous_thousands_separator_is_rejected(tmp_path, cells):
    frame = assign_cycle("amount", *cells).drop(columns=["income", "debt"])
    with pytest.raises(UserError, match=r"dataset\.decimal"):
        load_table(write_csv(tmp_path, frame.to_csv(sep="\t")))


@pytest.mark.parametrize(
    ("frame", "pattern", "setting"),
    [
        (assign_cycle("applied", "01/02/2024", "03/04/2024"), "day_first", {"day_first": True}),
        (
            assign_cycle("income", "1,234", "2,500").drop(columns="debt"),
            "decimal",
            {"decimal": "comma"},
        ),
        (
            assign_cycle("income", *map(str, range(39)), "high"),
            "row 40 has 'high'",
            {"categorical": "income"},
        ),
    ],
    ids=["day order", "decimal mark", "text among numbers"],
)
def test_ambiguous_column_requires_a_setting(tmp_path, frame, pattern, setting):
    path = write_csv(tmp_path, frame.to_csv(index=False, sep=";"))
    with pytest.raises(UserError, match=pattern):
        load_table(path)
    assert load_table(path, **setting).label_names == ("approve", "refuse")
