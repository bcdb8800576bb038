"""MLflow loads a model directory."""

import json
import sys

import pandas as pd
import pytest

from ted_bench import UserError, load_model
from tests.helpers import (
    make_applications,
)

ROWS = make_applications(30, seed=1)
VARIANTS = {
    "upper case, reversed": ROWS.rename(columns=str.upper).iloc[:, ::-1],
    "integers": ROWS.astype({"income": int}),
    "text and categories": ROWS.astype({"income": str, "region": "category"}),
    "dates": ROWS.assign(applied=pd.to_datetime(ROWS["applied"])),
    "missing": ROWS.mask(pd.DataFrame({name: ROWS.index % 4 == i for i, name in enumerate(ROWS)})),
}


@pytest.fixture(scope="module")
def pyfunc_model(model_directory):
    import mlflow.pyfunc

    sys.modules.pop("ted_bench_loader", None)  # A stored model may have left its older loader.
    return mlflow.pyfunc.load_model(str(model_directory))


def test_signature_names_the_outputs(pyfunc_model):
    output_names = pyfunc_model.metadata.get_output_schema().input_names()
    assert set(output_names) == set(pyfunc_model.predict(ROWS))


@pytest.mark.parametrize("rows", VARIANTS.values(), ids=VARIANTS)
def test_pyfunc_accepts_every_table_that_the_model_accepts(pyfunc_model, model_directory, rows):
    expected = load_model(model_directory).predict(rows)
    assert expected["label"].nunique() == 2
    assert pyfunc_model.predict(rows).to_json() == expected.to_json()


def test_missing_column_is_named(pyfunc_model):
    with pytest.raises(UserError, match="debt"):
        pyfunc_model.predict(ROWS.drop(columns="debt"))


def test_requirements_list_the_classifiers_library_and_not_ted_bench(model_directory):
    lines = (model_directory / "requirements.txt").read_text().split()
    libraries = {line.partition("==")[0] for line in lines}
    assert {"lightgbm", "mlflow", "scikit-learn"} <= libraries
    assert "ted-bench" not in libraries


@pytest.mark.parametrize("key", ["dataframe_records", "inputs", "instances"])
def test_each_json_format_gives_the_same_labels(pyfunc_model, key):
    from mlflow.pyfunc.scoring_server import invocations

    rows = VARIANTS["missing"]
    body = f'{{"{key}": {rows.to_json(orient="records")}}}'
    response = invocations(body, "application/json", pyfunc_model, None).response
    labels = [row["label"] for row in json.loads(response)["predictions"]]
    assert labels == pyfunc_model.predict(rows)["label"].tolist()
