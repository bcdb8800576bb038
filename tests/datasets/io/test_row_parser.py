import io
import pickle

import pandas as pd
import pytest

from ted_bench import UserError
from ted_bench.datasets.dataset import Dataset
from ted_bench.datasets.io.format_inference import ParseOptions, parse_columns
from ted_bench.datasets.io.row_parser import RowParser
from tests.datasets.helpers import FRAME, format_dates, load_table


def build_parser(table, **options):
    return RowParser.from_features(*parse_columns(table, ParseOptions(**options)))


ROW = FRAME[:1].assign(applied="01/02/2026", region="Moon")
SERIALIZERS = {
    "identity": lambda rows: rows,
    "reordered": lambda rows: rows.iloc[:, ::-1].rename(columns=str.upper).assign(other=1),
    "records": lambda rows: rows.to_dict("records"),
    "array": lambda rows: rows.to_numpy(),
    "raw csv": lambda rows: pd.read_csv(io.StringIO(rows.to_csv()), dtype=str, na_filter=False),
    "typed csv": lambda rows: pd.read_csv(io.StringIO(rows.to_csv())),
}


@pytest.fixture(scope="module")
def day_first():
    return load_table(format_dates("%d/%m/%Y"))


@pytest.mark.parametrize("name", SERIALIZERS)
def test_unpickled_parser_reproduces_training_features(mixed_features, name):
    dataset = Dataset(mixed_features, [0, 1] * 6)
    parser = pickle.loads(pickle.dumps(dataset.row_parser))
    for rows in (slice(None), slice(2, 3)):
        parsed = parser.parse_rows(SERIALIZERS[name](mixed_features[rows].reset_index(drop=True)))
        pd.testing.assert_frame_equal(parsed, dataset.features[rows].reset_index(drop=True))


def test_day_order_changes_digest_but_not_fingerprint(day_first):
    month_first = load_table(format_dates("%m/%d/%Y"))
    assert day_first.fingerprint == month_first.fingerprint
    assert day_first.row_parser.digest != month_first.row_parser.digest


def test_ambiguous_date_uses_training_day_order(day_first):
    assert day_first.row_parser.parse_rows(ROW)["applied"][0].month == 2


def test_ambiguous_date_is_rejected_after_iso_training_dates(clean_dataset):
    with pytest.raises(UserError, match=r"'01/02/2026'.*--day-first"):
        clean_dataset.row_parser.parse_rows(ROW)


def test_unseen_category_has_the_next_code(day_first):
    assert day_first.row_parser.parse_rows(ROW)["region"].cat.codes[0] == 3


def test_declared_conventions_override_those_of_training(day_first):
    rows = ROW.assign(income="1,5", debt="0,25")
    parsed = day_first.row_parser.override_formats("comma", False).parse_rows(rows)
    assert parsed.iloc[0][["income", "applied"]].tolist() == [1.5, pd.Timestamp("2026-01-02")]


@pytest.mark.parametrize(
    ("rows", "pattern"),
    [
        (ROW.assign(applied="12/31/2026"), "31/12/2024"),
        (ROW.assign(income="1,5", debt="0,25"), "'income' .*'1,5'.*--decimal"),
        (pd.concat([ROW, ROW[["debt"]]], axis=1), "Two columns are named 'debt'"),
        (ROW.drop(columns=["debt", "region"]), "debt, region"),
    ],
    ids=["other day order", "other decimal mark", "repeated column", "missing columns"],
)
def test_invalid_rows_are_rejected(day_first, rows, pattern):
    with pytest.raises(UserError, match=pattern):
        day_first.row_parser.parse_rows(rows)


@pytest.mark.parametrize("row_count", [1, 60], ids=["loop", "vectorized"])
@pytest.mark.parametrize(
    ("training", "cell", "expected"),
    [
        (["61%", "12.3%", "100%"], "12.3%", 0.123),
        (["61%", "12.3%", "100%"], 0.123, 0.123),
        (["61%", "12.3%", "100%"], 61, UserError),
        ([0.61, 0.123, 1.0], "61%", 0.61),
        ([61, 12, 100], "61%", UserError),
        (["7,003", "243", "1,000,000"], "8,500", 8500),
        (["7,003", "243", "1,000,000"], "8.500", UserError),
        ([3915, 2, 800], "8.000", UserError),
        ([3915, 2, 800], "2,5", UserError),
        ([0.5, 1.25], "1.125", 1.125),
        ([0.5, 1.25], "1,125", UserError),
        (["0,5", "1,25"], 1.125, 1.125),
        (["0,5", "1,25"], "1.125", UserError),
        ([0.5, 1.25], "\uff11\uff0e\uff15", 1.5),
        ([0, 1], "TRUE", 1),
        ([True, False], 1, "true"),
        (["Yes", "No"], "0", "no"),
        (["None", "Minor"], "", ""),
        (["None", "Minor"], "MINOR.", "minor"),
        (["007", "012"], 7.0, "007"),
        (["007", "7"], "007", "007"),
        (["007", "07"], 7, UserError),
        (["10%", "low"], 0.1, "10%"),
        (["2024-01-31", "2024-02-01"], "25/01/2024", pd.Timestamp("2024-01-25")),
        (
            ["2024-01-31", "2024-02-01"],
            "Jan 5, 2024 2:30 PM +01:00",
            pd.Timestamp("2024-01-05 13:30"),
        ),
        (["2024-01-31", "2024-02-01"], 45123.5, pd.Timestamp("2023-07-16 12:00")),
        (["2024-01-31", "9999-12-31"], "9999-12-31", pd.NaT),
        (["31/01/2024", "01/02/2024"], "23-05-20", UserError),
        (["31-01-24", "01-02-23"], "23-05-20", pd.Timestamp("2020-05-23")),
    ],
    ids=str,
)
def test_cell_is_read_by_the_training_schema(training, cell, expected, row_count):
    parser = build_parser(pd.DataFrame({"x": training}))
    rows = pd.DataFrame({"x": [cell] * row_count})
    if expected is UserError:
        with pytest.raises(UserError, match=r"'x' has .* in data row 1,"):
            parser.parse_rows(rows)
    else:
        assert parser.parse_rows(rows)["x"].tolist() == [expected] * row_count


def test_integer_column_takes_the_decimal_mark_of_its_file():
    parser = build_parser(pd.DataFrame({"amount": ["3915", "800"], "rate": ["0,35", "0,6"]}))
    assert parser.parse_rows({"amount": "8.500", "rate": "0,25"}).iloc[0].tolist() == [8500, 0.25]


@pytest.mark.parametrize(("has_header", "expected"), [(True, [11, 12]), (False, [10, 11])])
def test_numbered_columns_are_counted_as_in_training(has_header, expected):
    parser = build_parser(pd.DataFrame({"1": [0.5], "2": [0.5]}), has_header=has_header)
    assert parser.parse_rows(pd.DataFrame([[10, 11, 12]])).iloc[0].tolist() == expected


@pytest.mark.parametrize("repeat_count", [1, 10], ids=["loop", "vectorized"])
def test_totals_notes_and_repeated_headers_are_not_data(repeat_count):
    parser = build_parser(pd.DataFrame({"size": [1.5, 2.5], "brand": ["Total", "Esso"]}))
    is_summary = {
        ("Total:", ""): True,
        ("Source: our records", ""): True,
        ("SIZE", "brand"): True,
        ("", "Total"): False,
        ("n/a", ""): False,
        ("3", "Esso"): False,
    }
    table = parser.parse_table(pd.DataFrame(list(is_summary) * repeat_count))
    assert table.is_summary.tolist() == list(is_summary.values()) * repeat_count


def test_only_the_training_unit_is_accepted():
    parser = load_table(FRAME.assign(income=FRAME["income"].astype(str) + " kg")).row_parser
    assert parser.parse_rows(FRAME[:1].assign(income="2.5kg"))["income"].tolist() == [2.5]
    with pytest.raises(UserError, match=r"'5 lb'.*1234\.5 kg"):
        parser.parse_rows(FRAME[:1].assign(income="5 lb"))
