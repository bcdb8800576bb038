import json
import shutil

import pandas as pd
import pytest

import ted_bench
from ted_bench import UserError
from ted_bench.workflows import fit as fit_workflow
from tests.helpers import make_applications
from tests.workflows.tables import make_faults


def fit(data, *overrides, **options):
    defaults = {"label": "decision", "explanation": "reason", "classifier": "logistic"}
    return ted_bench.fit(data, *overrides, progress=False, **defaults | options)


def read_metadata(model):
    return json.loads(model.files["model.json"])


def compute_accuracy(model, frame):
    return (model.predict(frame)["label"] == frame["decision"]).mean()


@pytest.fixture(scope="module")
def model():
    return fit(make_faults(800), method="blend")


@pytest.fixture(scope="module")
def threshold_model():
    return fit(make_faults(800), method="blend", recall={"FAIL": 0.97})


def test_saved_and_loaded_models_predict_the_same(model, tmp_path):
    model.save(tmp_path / "first")
    loaded = ted_bench.load_model(tmp_path / "first")
    shutil.rmtree(tmp_path / "first")
    loaded.save(tmp_path / "second")
    rows = make_faults(50, seed=1)
    actual = ted_bench.load_model(tmp_path / "second").predict(rows)
    pd.testing.assert_frame_equal(actual, model.predict(rows))


def test_rules_model_saves_its_rules_and_declares_its_evidence(tmp_path):
    import mlflow.models

    frame = make_applications(200)
    model = fit(frame, out=tmp_path)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "rules.csv"), model.rules, check_dtype=False
    )
    assert read_metadata(model)["held_out_scores"]["label_accuracy"] > 0.9
    assert set(model.rules["reason"]) == {"low income", "high debt"}
    output_schema = mlflow.models.Model.load(tmp_path).get_output_schema()
    assert set(output_schema.input_names()) == set(model.predict(frame))


def test_model_records_command(model):
    assert read_metadata(model)["command"] == (
        "ted-bench fit DataFrame --label=decision dataset.explanation=reason classifier=logistic "
        "method=blend"
    )


def test_held_out_scores_stop_at_300_rows_and_estimate_new_rows(model):
    metadata = read_metadata(model)
    assert metadata["held_out_rows"] == 320
    assert metadata["held_out_scores"]["label_accuracy"] == pytest.approx(
        compute_accuracy(model, make_faults(3000, seed=1)), abs=0.03
    )


def test_held_out_scores_include_the_threshold(model, threshold_model):
    rows, scores = make_faults(3000, seed=1), read_metadata(threshold_model)["held_out_scores"]
    accuracy = compute_accuracy(threshold_model, rows)
    assert accuracy < compute_accuracy(model, rows) - 0.06
    assert scores["label_accuracy"] == pytest.approx(accuracy, abs=0.04)
    assert 0.8 < scores["label_auc"] < 1


def test_threshold_reaches_recall_target_on_new_rows(threshold_model):
    failures = make_faults(5000, seed=1).query("decision == 'fail'")
    assert compute_accuracy(threshold_model, failures) >= 0.97
    recall = read_metadata(threshold_model)["recall"]
    assert recall["label"] == "fail"
    assert recall["supported"] >= recall["requested"] == 0.97


def test_recall_target_that_is_already_met_sets_no_threshold():
    model = fit(make_applications(300), classifier="tree", method="blend", recall="refuse=0.8")
    assert model.threshold is None


def test_classifier_without_probabilities_needs_no_method():
    frame = make_faults(200)
    assert fit(frame, classifier="svm").predict(frame)["reason_1"].notna().any()


def test_table_that_cannot_be_split_is_fitted_without_scores():
    frame = make_faults(60).assign(day=1)
    with pytest.warns(UserWarning, match="same time"):
        model = fit(frame, order="day", method="blend")
    assert read_metadata(model)["held_out_scores"] is None


def test_input_inside_the_model_directory_is_kept(model, tmp_path):
    model.save(tmp_path)
    (tmp_path / "data").mkdir()
    make_faults(100).to_csv(tmp_path / "data/train.csv", index=False)
    with pytest.raises(UserError, match=r"train\.csv"):
        fit(tmp_path / "data/train.csv", out=tmp_path)
    assert len(pd.read_csv(tmp_path / "data/train.csv")) == 100
    assert ted_bench.load_model(tmp_path).files == model.files


def test_write_protected_model_is_rejected_before_the_table_is_read(model, tmp_path, monkeypatch):
    model.save(tmp_path)
    (tmp_path / "code").chmod(0o555)
    monkeypatch.delattr(fit_workflow, "inspect_table")
    with pytest.raises(UserError, match="code is write-protected"):
        fit(make_faults(100), out=tmp_path)
    assert ted_bench.load_model(tmp_path).files == model.files


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"seed": [0, 1]}, "one model"),
        ({"workers": 2}, "workers"),
        ({"classifier": "svm", "method": "blend"}, "blend"),
        ({"classifier": "svm", "recall": {"fail": 0.9}}, "--recall"),
        ({"recall": 0.9}, "recall"),
    ],
)
def test_fit_rejects_inapplicable_setting(options, expected_text):
    with pytest.raises(UserError, match=expected_text):
        fit(make_faults(100), **options)
