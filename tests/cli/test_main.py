import subprocess
import sys

import pytest

import ted_bench
from ted_bench.core import processes
from ted_bench.core.errors import StoreError
from ted_bench.models.storage import load_model
from ted_bench.tracking.uri import build_mlflow_environment
from tests.helpers import ROOT, run_command
from tests.workflows.tables import COLUMN_FLAGS, make_faults


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["run", "--cfg", "job"]])
def test_help_imports_nothing_heavy(tmp_path, arguments):
    result = run_command(*arguments, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"numpy", "mlflow", "sklearn", "pandas"}
    assert "seed" in result.stdout


def test_run_py_stores_one_run(store, tmp_path):
    command = [sys.executable, ROOT / "run.py", "dataset=iris", *store.overrides]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert store.load_runs()["label_accuracy"].tolist() == [0.96]


def assert_short_error(result, expected_text, directory):
    assert expected_text in result.stderr
    assert len(result.stderr.splitlines()) <= 2
    assert list(directory.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["ted=off"], "true, false"),
        (["-m", "wieghting=none"], "'weighting'"),
        (["seed=1,2"], "-m"),
        (["hydra/launcher=joblib"], "-m"),
        (["--config-dir", "a", "--config-dir", "b"], "--config-dir"),
    ],
)
def test_invalid_run_prints_short_error_and_writes_nothing(tmp_path, arguments, expected_text):
    assert_short_error(
        run_command("run", *arguments, cwd=tmp_path, code=2), expected_text, tmp_path
    )


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["audit", "a.csv", "--label", "a", "--seeds", "3", "seed=1"], "--seeds"),
        (["audit", "a.csv", "--label", "a", "--recall", "0.9x"], "--recall 0.9x"),
        (["audit", "none.csv", "--label", "a", "--explanation", "b"], "none.csv"),
        (["predict", "absent", "a.csv", "--out", "b.csv"], "absent"),
        (["report"], "no finished runs"),
    ],
)
def test_invalid_command_prints_short_error_and_writes_nothing(
    run_main, tmp_path, arguments, expected_text
):
    assert_short_error(run_main(*arguments, code=2), expected_text, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["fit", "a.csv", "--label", "a", "--label", "b"], "--label"),
        (["report", "--margin", "wide"], "--margin"),
        (["report", "seed=1"], "seed=1"),
    ],
)
def test_parser_rejects_invalid_argument(run_main, arguments, expected_text):
    assert expected_text in run_main(*arguments, code=2).stderr.splitlines()[-1]


def test_fit_does_not_prestart_store_process(run_main, monkeypatch):
    started_modules = []
    monkeypatch.setattr(processes, "prestart_worker", started_modules.append)
    make_faults(100).to_csv("a.csv", index=False)
    run_main("fit", "a.csv", *COLUMN_FLAGS, "classifier=logistic")
    assert started_modules == []


def test_telemetry_is_disabled_by_default(monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY")
    assert build_mlflow_environment()["MLFLOW_DISABLE_TELEMETRY"] == "true"


def test_user_can_enable_telemetry(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")
    assert build_mlflow_environment()["MLFLOW_DISABLE_TELEMETRY"] == "false"


def test_run_accepts_overrides_on_both_sides_of_flag(tmp_path):
    before, after = ["classifier=svm", "~classifier.gamma"], ["tracking.experiment=2027_01_02"]
    config = run_command("run", *before, "--cfg", "job", *after, cwd=tmp_path).stdout
    assert "SVC" in config
    assert "gamma" not in config
    assert "'2027_01_02'" in config


@pytest.mark.parametrize("exported", [StoreError, load_model])
def test_package_exports(exported):
    assert getattr(ted_bench, exported.__name__) is exported
