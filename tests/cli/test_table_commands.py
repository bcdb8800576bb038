"""`audit` and `fit` from the command line, and `predict` with the models that they save."""

import json
import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ted_bench.cli.main import parse_arguments
from ted_bench.cli.table_commands import build_audit_spec
from tests.helpers import StoreFixture, make_applications, run_command
from tests.workflows.tables import COLUMN_FLAGS, make_faults


@pytest.fixture(scope="module")
def audit(tmp_path_factory, database):
    directory, store = tmp_path_factory.mktemp("audit"), StoreFixture(database, "audit")
    make_faults(600).assign(row=range(600)).to_csv(directory / "faults.csv", index=False)
    flags = (*COLUMN_FLAGS, "--json", "--recall", "FAIL=0.9", "--seeds", 3, *store.flags)
    flags += ("method=blend", "workers=1")
    result = run_command("audit", "faults.csv", *flags, cwd=directory)
    return SimpleNamespace(
        directory=directory,
        store=store,
        model_directory=directory / "report/model",
        summary=json.loads(result.stdout),
        stderr=result.stderr,
    )


def test_json_keys_are_in_documented_order(audit):
    table_keys = ["rows", "features", "left_out", "ye_classes", "split", "group"]
    assert list(audit.summary) == [*table_keys, "effects", "recommended"]


def test_json_describes_table(audit):
    expected = {"rows": 600, "left_out": {"row": "row id"}, "ye_classes": 4}
    assert {key: audit.summary[key] for key in expected} == expected


def test_json_has_one_effect_per_default_classifier(audit):
    classifiers = [effect["classifier"] for effect in audit.summary["effects"]]
    assert classifiers == ["logistic", "forest", "boosting"]


def test_reasons_help_linear_model_on_nonlinear_labels(audit):
    assert audit.summary["effects"][0]["verdict"] == "helps"


def test_json_has_auc_of_recommended_model(audit):
    assert 0.95 < audit.summary["recommended"]["label_auc"] < 1


def test_output_fits_one_screen(audit):
    assert len(audit.stderr.splitlines()) <= 45


@pytest.mark.parametrize(
    "expected_text",
    [
        pytest.param("free clusters", id="cluster control"),
        pytest.param("rows with reasons do", id="learning curve"),
        pytest.param("Most confused", id="reason confusions"),
        pytest.param("It says fail from a probability of", id="threshold"),
        pytest.param("before the threshold", id="threshold caveat"),
    ],
)
def test_output_covers_topic(audit, expected_text):
    assert expected_text in " ".join(audit.stderr.split())


def test_report_covers_cluster_control(audit):
    assert "free clusters" in (audit.directory / "report/index.html").read_text()


def test_stored_command_plans_same_trials(audit):
    runs = audit.store.load_runs().query("classifier == 'boosting' and main.notna()")
    arguments = [
        *shlex.split(runs["command"].iloc[0])[1:],
        audit.store.overrides[0],
        "dry_run=true",
    ]
    assert "6 already done, 0 to run" in run_command(*arguments, cwd=audit.directory).stdout


def test_predict_scores_reformatted_file_in_row_order(audit, run_main):
    expected = make_faults(3000, seed=1)
    rows = expected.drop(columns=["decision", "reason"]).rename(columns=str.upper).iloc[:, ::-1]
    rows.to_csv("new.tsv.gz", sep="\t", index=False)
    result = run_main(
        "predict", audit.model_directory, "new.tsv.gz", "--out", "s.csv", "--reasons", 2
    )
    assert result.stderr == ""
    scored = pd.read_csv("s.csv")
    reason_columns = ["reason_1", "reason_1_probability", "reason_2", "reason_2_probability"]
    assert list(scored)[:7] == ["label", "probability/fail", "probability/fine", *reason_columns]
    is_alert, is_failure = scored["label"] == "fail", expected["decision"] == "fail"
    assert is_alert[is_failure].mean() >= 0.9
    assert is_alert.mean() < 0.5
    assert (scored["reason_1"].notna() == is_alert).all()
    is_correct = scored["reason_1"] == expected["reason"].replace("=hot", "'=hot")
    assert is_correct[is_alert & is_failure].mean() > 0.9
    assert not (scored["reason_1_probability"] < scored["reason_2_probability"]).any()


def test_fit_from_workbook_saves_only_a_model_that_mlflow_and_predict_load(run_main, tmp_path):
    import mlflow.pyfunc

    frame = make_faults(400)
    frame["decision"] = np.where(frame["decision"] == "fail", 2, 1)
    frame.to_excel("a.xlsx", index=False)
    flags = (*COLUMN_FLAGS, "--recall", "2=0.9", "classifier=logistic", "method=blend")
    run_main("fit", "a.xlsx", *flags)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.xlsx", "model"]

    predicted = mlflow.pyfunc.load_model("model").predict(frame)
    assert (predicted["label"][frame["decision"] == 2] == 2).mean() >= 0.9
    assert predicted["reason_1"][predicted["label"] == 2].notna().all()

    run_main("predict", "model", "a.xlsx", "--out", "s.csv")
    assert set(pd.read_csv("s.csv", dtype=str)["label"]) == {"1", "2"}


def test_audit_with_group_and_order_on_path_with_special_characters(run_main, store, tmp_path):
    name = "~pr\u00eats (1), a=b ${x}\x1b[31m.csv"
    frame = make_applications(400).assign(customer_id=np.arange(400) // 2)
    frame.to_csv(tmp_path / name, index=False, sep=";", decimal=",")
    flags = (*COLUMN_FLAGS, "--order", "applied", "--group", "customer_id", "--json", "--attach")
    result = run_main(
        "audit", name, *flags, "classifier=svm", "train_fraction=1", "--seeds", 3, *store.flags
    )
    summary = json.loads(result.stdout)
    assert summary["split"] == "forward"
    assert summary["group"] == "customer_id"
    assert [effect["metric"] for effect in summary["effects"]] == [
        "label_balanced_accuracy_matched"
    ]
    assert "random split" in " ".join(result.stderr.split())
    assert "\x1b" not in result.stderr + (tmp_path / "report/runs.csv").read_text()
    assert sum(run.info.run_name.startswith("report on") for run in store.search_runs()) == 1


def test_dry_run_describes_table_and_writes_nothing(run_main, tmp_path):
    frame = make_applications()
    frame.loc[:50, "reason"] = ""
    frame.to_csv("a.csv", index=False)
    flags = (*COLUMN_FLAGS, "--drop", "debt", "--drop", "region", "--json")
    flags += ("classifier=logistic", "method=blend")
    result = run_main("audit", "a.csv", *flags, "dataset.empty_explanation=unknown", "dry_run=true")
    assert json.loads(result.stdout) == {
        "rows": 120,
        "features": ["income", "applied"],
        "left_out": {"debt": "dropped", "region": "dropped"},
        "ye_classes": 3,
        "split": "stratified",
        "group": None,
    }
    assert "explanations.on_missing=fill" in result.stderr
    assert "dry_run" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_recorded_command_parses_to_same_command():
    def format_command(arguments):
        spec = build_audit_spec(parse_arguments(arguments))
        return spec.format_command("audit", seeds=spec.seed_count)

    flags = ["--label", "Machine failure", "--drop", "a b", "--drop", "c", "--seeds", "3"]
    command = format_command(["audit", "my file.csv", *flags, "--recall", "1=0.9", "tune=true"])
    assert shlex.split(command) == [
        *("ted-bench", "audit", "my file.csv", "--label=Machine failure", "--seeds=3"),
        *("--recall=1=0.9", 'dataset.drop=["a b",c]', "tune=true"),
    ]
    assert format_command(shlex.split(command)[1:]) == command
