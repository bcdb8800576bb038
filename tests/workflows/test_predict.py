"""`ted-bench predict`: its flags, its output file and its summary."""

import numpy as np
import pandas as pd
import pytest

import ted_bench
from ted_bench import UserError
from ted_bench.cli import predict
from ted_bench.cli.main import parse_arguments
from tests.helpers import make_applications

ROWS = make_applications(100, seed=1).drop(columns=["decision", "reason"])
IDS = ["007", "=1+1", "+4412", "'quoted", "12345678901234567890", "padded "]


def fit_model(table, **options):
    options |= {"label": "decision", "explanation": "reason", "classifier": "logistic"}
    return ted_bench.fit(table, progress=False, **options)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report") / "model"
    fit_model(make_applications(300), out=directory)
    return directory


@pytest.fixture
def run_predict(model_directory, tmp_path, monkeypatch):
    """Writes `rows` to new.csv, and runs the command in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))

    def run(rows, *flags, out="scored.csv", file="new.csv"):
        rows.to_csv("new.csv", index=False)
        predict.main(parse_arguments(["predict", str(model_directory), file, "--out", out, *flags]))

    return run


def test_flags_declare_the_conventions_of_the_file(run_predict):
    rows = ROWS.assign(
        income=ROWS["income"].astype(str).str.replace(".", ","),
        debt=ROWS["debt"].astype(str).str.replace(".", ","),
        applied=pd.to_datetime(ROWS["applied"]).dt.strftime("%m/%d/%Y"),
    )
    with pytest.raises(UserError, match="--decimal"):
        run_predict(rows)
    with pytest.raises(UserError, match="--day-first"):
        run_predict(rows, "--decimal", "comma")
    run_predict(rows, "--decimal", ",", "--no-day-first", out="scored.tsv")
    run_predict(ROWS)
    pd.testing.assert_frame_equal(pd.read_csv("scored.tsv", sep="\t"), pd.read_csv("scored.csv"))


def test_failure_keeps_the_previous_output(run_predict, tmp_path):
    run_predict(ROWS)
    expected = (tmp_path / "scored.csv").read_bytes()
    with pytest.raises(UserError, match="'debt' has 'high' in data row 100"):
        run_predict(ROWS.assign(debt=[*ROWS["debt"][:99], "high"]))
    assert (tmp_path / "scored.csv").read_bytes() == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new.csv", "scored.csv"]


@pytest.mark.parametrize("name", ["scored.csv", "scored.parquet"])
def test_previous_output_is_replaced_and_keeps_its_mode(run_predict, tmp_path, name):
    run_predict(ROWS, "--id", "region", out=name)
    size = (tmp_path / name).stat().st_size
    (tmp_path / name).chmod(0o600)
    run_predict(ROWS[:2], out=name)
    assert (tmp_path / name).stat().st_size < size
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
    (tmp_path / name).chmod(0o400)
    with pytest.raises(UserError, match="write-protected"):
        run_predict(ROWS, out=name)


@pytest.mark.parametrize(
    ("file", "out", "pattern"),
    [
        ("new.csv", "~/new.csv", "input"),
        ("parts", "parts/scored.parquet", "input"),
        ("new.csv", "labelled.csv", "not an earlier output"),
        ("new.csv", "parts/0.parquet", "not an earlier output"),
        ("new.csv", "scored.xlsx", "xlsx"),
    ],
)
def test_unsafe_destination_is_rejected(run_predict, tmp_path, file, out, pattern):
    (tmp_path / "parts").mkdir()
    ROWS.to_parquet("parts/0.parquet")
    (tmp_path / "labelled.csv").write_text('"income","label","reason_1"\n1,"a","b"\n')
    with pytest.raises(UserError, match=pattern):
        run_predict(ROWS, file=file, out=out)


def test_ids_are_exact_in_parquet_and_recoverable_from_csv(run_predict):
    for name in ("scored.csv", "scored.parquet"):
        run_predict(ROWS[: len(IDS)].assign(Case=IDS), "--id", "case", out=name)
    assert pd.read_parquet("scored.parquet")["Case"].tolist() == IDS
    ids = pd.read_csv("scored.csv", dtype=str)["Case"]
    assert not ids.str.match(r"[=+]").any()
    assert ids.str.removeprefix("'").tolist() == IDS


def test_empty_row_and_total_row_get_no_prediction(run_predict):
    rows = ROWS[:4].astype(object)
    rows.loc[1], rows.loc[3] = None, ["Total", 1.5, None, None]
    run_predict(rows)
    scored = pd.read_csv("scored.csv")
    assert scored["label"].isna().tolist() == [False, True, False, True]
    assert scored["warning"].notna().tolist() == [False, True, False, True]


def test_header_without_rows_gives_an_empty_output(run_predict):
    run_predict(ROWS)
    expected_columns = list(pd.read_csv("scored.csv"))
    run_predict(ROWS[:0])
    scored = pd.read_csv("scored.csv")
    assert list(scored) == expected_columns
    assert scored.empty


def test_each_drifted_column_is_named(run_predict, capsys):
    run_predict(ROWS)
    assert capsys.readouterr().err == ""
    run_predict(ROWS.assign(region="east", debt=ROWS["debt"].mask(ROWS.index % 2 == 0)))
    stderr = capsys.readouterr().err
    assert [name for name in ROWS if repr(name) in stderr] == ["debt", "region"]


def test_model_of_numbered_columns_reads_its_own_table():
    table = make_applications().set_axis(range(6), axis=1)
    model = ted_bench.fit(table, label="4", explanation="5", classifier="tree", progress=False)
    assert (model.predict(table)["label"] == table[4]).mean() > 0.95


def test_kept_email_addresses_are_recognized_but_not_stored():
    table = make_applications(240)
    table["contact"] = [f"person{index % 30}@example.org" for index in range(240)]
    model = fit_model(table, keep="contact")
    assert not any(b"example.org" in content for content in model.files.values())
    rows = table[:2].assign(contact=["Person3@example.org", "stranger@example.org"])
    np.testing.assert_array_equal(model.predict(rows)["warning"].notna(), [False, True])
