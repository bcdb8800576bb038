"""Models that earlier releases saved give the predictions that those releases gave.

Each archive in tests/stored holds model directories, `rows.csv`, and for each model the output
of its own release: NAME.pyfunc.csv from MLflow, and NAME.predict.csv from `ted-bench predict`.
"""

import subprocess
import sys
import tarfile

import pandas as pd
import pytest

import ted_bench
from ted_bench.datasets.io.layout import FileLayout
from ted_bench.models import schema
from ted_bench.workflows.predict import PredictSpec, run_predict
from tests.helpers import ROOT

FORMAT_0_MODELS = [f"0/{name}" for name in ("cartesian", "marginal", "hierarchical", "no-ted")]
NAMES = ["cartesian", "no-ted", "threshold", "hierarchical", "multitask"]
NAMES += ["reason-sets", "custom-method"]
LATER_MODELS = [f"{model_format}/{name}" for model_format in (1, 2) for name in NAMES]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    for model_format in "012":
        with tarfile.open(ROOT / f"tests/stored/models-format-{model_format}.tar.xz") as archive:
            archive.extractall(directory / model_format, filter="data")
    return directory


def assert_same_table(path, expected_path):
    actual = pd.read_csv(path).drop(columns="warning", errors="ignore")
    pd.testing.assert_frame_equal(actual, pd.read_csv(expected_path), atol=1e-6)


@pytest.mark.parametrize("name", FORMAT_0_MODELS + LATER_MODELS)
def test_mlflow_gives_the_stored_predictions(stored, name, tmp_path):
    import mlflow.pyfunc

    rows = pd.read_csv((stored / name).parent / "rows.csv")
    predictions = mlflow.pyfunc.load_model(str(stored / name)).predict(rows)
    predictions.to_csv(tmp_path / "scored.csv", index=False)
    assert_same_table(tmp_path / "scored.csv", stored / f"{name}.pyfunc.csv")


@pytest.mark.parametrize("name", LATER_MODELS)
def test_predict_gives_the_stored_predictions(stored, name, tmp_path):
    rows, output = (stored / name).parent / "rows.csv", tmp_path / "scored.csv"
    run_predict(PredictSpec(stored / name, rows, output, 3, FileLayout(), []))
    assert_same_table(output, stored / f"{name}.predict.csv")


@pytest.mark.parametrize("name", FORMAT_0_MODELS)
def test_load_model_opens_format_0(stored, name):
    expected = pd.read_csv(stored / f"{name}.pyfunc.csv")
    predictions = ted_bench.load_model(stored / name).predict(pd.read_csv(stored / "0/rows.csv"))
    assert predictions[expected.columns].to_dict("list") == expected.to_dict("list")


@pytest.mark.parametrize("name", LATER_MODELS[: len(NAMES)])
def test_migrated_model_has_only_current_attributes(stored, name):
    model, rows = ted_bench.load_model(stored / name), pd.read_csv(stored / "1/rows.csv")
    restored = schema.deserialize_model(schema.serialize_model(model))
    pd.testing.assert_frame_equal(restored.predict(rows), model.predict(rows))


def test_migrated_model_detects_drift(stored):
    rows = pd.read_csv(stored / "1/rows.csv").assign(region="east")
    warnings = ted_bench.load_model(stored / "1/cartesian").predict(rows)["warning"]
    assert warnings.str.contains("region").all()


def test_loading_an_old_model_keeps_the_installed_package(stored):
    script = (
        "import sys, mlflow.pyfunc\n"
        "for path in sys.argv[1:]: mlflow.pyfunc.load_model(path)\n"
        "import ted_bench\n"
        "print(ted_bench.__file__)"
    )
    models = [stored / name for name in ("1/threshold", "0/marginal", "2/threshold")]
    output = subprocess.check_output([sys.executable, "-c", script, *models], cwd=stored, text=True)
    assert output.strip() == ted_bench.__file__
