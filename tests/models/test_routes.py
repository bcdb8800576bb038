"""A row's prediction depends on neither its neighbours, its file's format nor the route."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.linear_model import LogisticRegression

import ted_bench
from ted_bench.core.errors import UserError
from ted_bench.datasets.io.layout import FileLayout
from ted_bench.workflows.predict import PredictSpec, run_predict
from tests.helpers import find_free_port, is_responding, run_in_background, wait_until

LOAN = "Loan\nAmount "


def make_tables(row_count, seed):
    """Return the same rows as a spreadsheet displays them, and as it stores them."""
    random = np.random.default_rng(seed)
    amount, points = random.integers(200, 9_000, row_count), random.integers(0, 101, row_count)
    rate, days = random.normal(5, 2, row_count).round(3), random.integers(0, 900, row_count)
    opened = pd.Timestamp("2021-01-01") + pd.to_timedelta(days, unit="D")
    is_insured, is_exempt = random.random(row_count) < 0.7, random.random(row_count) < 0.1
    typed = pd.DataFrame(
        {
            LOAN: amount,
            "usage": points / 100,
            "rate": pd.Series(rate, dtype=object).mask(is_exempt, "Exempt"),
            "opened": opened,
            "insured": is_insured,
            "record": random.choice(["None", "Minor", ""], row_count),
            "branch": random.choice(["007", "7", "12"], row_count),
        }
    )
    text = typed.assign(
        **{LOAN: [f"{value:,}".replace(",", ".") for value in amount]},
        usage=[f"{value}%" for value in points],
        rate=[str(value).replace(".", ",") for value in typed["rate"]],
        opened=opened.strftime("%d/%m/%Y"),
        insured=np.where(is_insured, "yes", "no"),
    )
    return text, typed


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("routes")
    text, typed = make_tables(300, seed=0)
    reason = np.select([typed["usage"] > 0.8, typed[LOAN] > 7_000], ["usage", "amount"], "")
    table = text.assign(decision=np.where(reason == "", "grant", "deny"), reason=reason)
    table.to_csv(directory / "train.csv", sep=";", index=False)
    options = {"label": "decision", "explanation": "reason", "classifier": "logistic"}
    ted_bench.fit(directory / "train.csv", **options, out=directory / "model", progress=False)
    return directory / "model"


@pytest.fixture(scope="module")
def model(directory):
    return ted_bench.load_model(directory)


def make_new_rows(seed):
    """Return `make_tables`, with a missing value, a new category and an empty row."""
    tables = [table.astype(object) for table in make_tables(70, seed)]
    for table in tables:
        table.loc[0, "usage"], table.loc[1, "branch"], table.loc[2] = None, "99", None
    return tables


def assert_same_predictions(actual, expected):
    names = [name for name in expected if name != "explanation"]  # A file lacks this column.
    actual, expected = (
        table[names].astype(object).fillna(np.nan).infer_objects().reset_index(drop=True)
        for table in (actual, expected)
    )
    pd.testing.assert_frame_equal(actual, expected, atol=1e-6)


@pytest.mark.parametrize("seed", [1, 2])
def test_prediction_is_independent_of_format_route_order_and_batch(
    model, directory, tmp_path, seed
):
    import mlflow.pyfunc

    random, (text, typed) = np.random.default_rng(seed), make_new_rows(seed)
    expected = model.predict(text)
    assert set(expected["label"].dropna()) == {"grant", "deny"}
    pyfunc_model = mlflow.pyfunc.load_model(str(directory))

    def predict_file(name, write):
        write(tmp_path / name)
        output_path = tmp_path / "scored.parquet"
        run_predict(PredictSpec(directory, tmp_path / name, output_path, None, FileLayout(), []))
        return pd.read_parquet(output_path)

    def write_json(rows, path):
        rows.to_json(path, orient="records", lines=True, date_format="iso")

    def predict_csv_in_python(rows):
        rows.to_csv(tmp_path / "b.csv", index=False)
        return model.predict_file(tmp_path / "b.csv")

    stored = typed.assign(rate=text["rate"]).infer_objects()  # A Parquet column has one type.
    routes = [
        (text, lambda rows: predict_file("a.csv", lambda path: rows.to_csv(path, index=False))),
        (typed, lambda rows: predict_file("a.xlsx", lambda path: rows.to_excel(path))),
        (typed, lambda rows: predict_file("a.jsonl", lambda path: write_json(rows, path))),
        (stored, lambda rows: predict_file("a.parquet", rows.to_parquet)),
        (text, predict_csv_in_python),
        (stored, model.predict),
        (typed, lambda rows: model.predict(rows.to_dict("records"))),
        (text, pyfunc_model.predict),
        (typed, pyfunc_model.predict),
    ]
    for table, predict in routes:
        for batch_size in (1, random.integers(2, 50), random.integers(51, 71)):
            indices = random.permutation(np.arange(70))[:batch_size]
            rows = table.iloc[indices, random.permutation(table.shape[1])]
            assert_same_predictions(predict(rows), expected.iloc[indices])


def test_warning_names_the_cause_in_its_own_row(model):
    rows = make_new_rows(seed=1)[1][:5].assign(record="Minor")
    rows.loc[2, "record"], rows.loc[3, LOAN] = None, 10**6
    predictions = model.predict(rows)
    assert predictions["label"].isna().tolist() == [False, False, True, False, False]
    subjects = predictions["warning"].str.split().str[0].fillna("")
    assert subjects.tolist() == ["usage", "branch", "no", "Loan", ""]


def test_no_rows_give_an_empty_table_with_every_column(model):
    predictions = model.predict([])
    assert len(predictions) == 0
    assert list(predictions) == list(model.predict(make_new_rows(seed=1)[0]))


def test_each_estimator_predicts_once_with_derived_features(monkeypatch):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (200, 2)), columns=["a", "b"])
    is_denied = table["a"] / table["b"] > 1.5
    table = table.assign(decision=is_denied, reason=np.where(is_denied, "ratio", ""))
    options = {"label": "decision", "explanation": "reason", "classifier": "logistic"}
    model = ted_bench.fit(table, **options, progress=False)
    shapes, predict_proba = [], LogisticRegression.predict_proba
    monkeypatch.setattr(
        LogisticRegression,
        "predict_proba",
        lambda self, X: shapes.append(X.shape) or predict_proba(self, X),
    )
    model.predict(table[:1])
    assert shapes == [(1, 3), (1, 3)]


def test_predict_does_not_read_a_path(model, directory):
    with pytest.raises(UserError, match="predict_file"):
        model.predict(str(directory.parent / "train.csv"))


def test_server_gives_the_same_predictions_from_its_own_copy_of_the_package(
    model, directory, tmp_path
):
    # The server finds this in place of ted_bench, so only the model's copy can predict.
    (tmp_path / "ted_bench").mkdir()
    (tmp_path / "ted_bench/__init__.py").write_text("raise ImportError")
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PYTHONPATH": str(tmp_path), "PATH": search_path}
    port, (text, typed) = find_free_port(), make_new_rows(seed=4)
    url = f"http://127.0.0.1:{port}"

    def post(body, content_type="application/json"):
        return requests.post(f"{url}/invocations", body, headers={"Content-Type": content_type})

    def post_records(rows):
        return post(f'{{"dataframe_records": {rows.to_json(orient="records", date_format="iso")}}}')

    options = (f"-m{directory}", "-h127.0.0.1", f"-p{port}", "--env-manager=local")
    with run_in_background("mlflow", "models", "serve", *options, cwd=tmp_path, env=env):
        wait_until(lambda: is_responding(f"{url}/ping"))
        responses = [post_records(typed), post(text.to_csv(index=False), "text/csv")]
        empty, incomplete = post_records(typed[:0]), post_records(typed.drop(columns="usage"))
    for response in responses:
        assert "NaN" not in response.text
        assert_same_predictions(pd.DataFrame(response.json()["predictions"]), model.predict(text))
    assert empty.json() == {"predictions": []}
    assert incomplete.status_code == 400
    assert "usage" in incomplete.json()["message"]
