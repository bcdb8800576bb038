"""The audit's conclusions on tables whose true answer is known, through the Python API."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ted_bench
from ted_bench.datasets.builtin import retention
from ted_bench.workflows import audit as audit_workflow
from ted_bench.workflows import audit_budget
from tests.helpers import StoreFixture, get_data_file
from tests.workflows.tables import make_faults

DEFAULT_OPTIONS = {
    "label": "decision",
    "explanation": "reason",
    "classifier": "logistic",
    "method": "blend",
    "seeds": 5,
    "progress": False,
}
WITHOUT_FOLLOW_UPS = {"train_fraction": 1.0, "explanations__clusters": False}
LEAKY_OPTIONS = DEFAULT_OPTIONS | WITHOUT_FOLLOW_UPS


@pytest.fixture
def audit(store, tmp_path, monkeypatch):
    """Runs an audit without writing its report, which is slow and is tested separately."""
    monkeypatch.setattr(audit_workflow, "render_report", lambda *_, **__: [])

    def run(data, **options):
        options = DEFAULT_OPTIONS | {"out": tmp_path} | options
        return ted_bench.audit(data, *store.overrides, **options)

    return run


@pytest.fixture(scope="module")
def leaky_frame():
    frame = make_faults(400)
    return frame.assign(
        alarm=(frame["decision"] == "fail") * 3 + np.random.default_rng(0).random(400)
    )


@pytest.fixture(scope="module")
def leaky_store(database):
    return StoreFixture(database, "leaky-audit")


@pytest.fixture(scope="module")
def leaky_audit(leaky_frame, leaky_store, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    return ted_bench.audit(leaky_frame, *leaky_store.overrides, out=directory, **LEAKY_OPTIONS)


def test_first_section_warns_of_leaking_column(leaky_audit):
    assert leaky_audit.sections[0].is_warning
    assert "alarm" in leaky_audit.sections[0].heading


def test_leak_warning_has_scores_with_and_without_column(leaky_audit):
    # The AUC and the error rate with the column, then the AUC without it.
    assert re.search(r"100\.0\D+0\.0%\D+70\.\d", leaky_audit.sections[0].paragraphs[0])


def test_report_on_stored_runs_has_same_conclusions(leaky_audit, leaky_store, tmp_path):
    def read_conclusions(page):
        return re.search("<article>.*</article>", page.read_text(), re.DOTALL)[0]

    page = ted_bench.write_report(leaky_store.load_runs(), tmp_path / "report")
    assert read_conclusions(page) == read_conclusions(leaky_audit.page)


def test_interrupted_audit_leaves_the_old_report_with_the_old_model(
    leaky_audit, leaky_frame, leaky_store, tmp_path, monkeypatch
):
    def read_files(directory):
        paths = filter(Path.is_file, directory.rglob("*"))
        return {path.relative_to(directory): path.read_bytes() for path in paths}

    def write_page_and_interrupt(analysis, directory, *_, **__):
        (directory / "index.html").write_text("new")
        assert (directory / "model/model.pkl").exists()
        raise KeyboardInterrupt

    monkeypatch.setattr(audit_workflow, "render_report", write_page_and_interrupt)
    directory = shutil.copytree(leaky_audit.page.parent, tmp_path / "report")
    options = LEAKY_OPTIONS | {"seeds": 1}
    with pytest.raises(KeyboardInterrupt):
        ted_bench.audit(leaky_frame, *leaky_store.overrides, out=directory, **options)
    assert read_files(directory) == read_files(leaky_audit.page.parent)


def test_effects_cover_only_requested_classifier(leaky_audit):
    assert set(leaky_audit.effects["classifier"]) == {"logistic"}


def test_model_predicts_from_raw_rows(leaky_audit, leaky_frame):
    predicted = leaky_audit.model.predict(leaky_frame)
    assert predicted["label"].tolist() == leaky_frame["decision"].tolist()


def test_page_shows_the_audit_command(leaky_audit):
    assert "ted-bench audit DataFrame --label=decision" in leaky_audit.page.read_text()


def test_notebook_displays_report(leaky_audit):
    assert leaky_audit._repr_html_().startswith("<iframe")


def test_random_reasons_save_no_rows(audit):
    frame = make_faults(800, seed=3)
    random_reasons = np.random.default_rng(0).choice(list("pqrs"), len(frame))
    frame["reason"] = np.where(frame["decision"] == "fail", random_reasons, "")
    result = audit(frame, seeds=10)
    assert result.sections[0].short_answer == "Yes, but more can be had without them."
    assert "rows with reasons do" not in repr(result)


def test_one_reason_per_label_adds_nothing(audit):
    frame = make_faults(200)
    frame["reason"] = frame["decision"].map({"fail": "broken", "fine": ""})
    label_section, reason_section, _ = audit(frame, seeds=3, **WITHOUT_FOLLOW_UPS).sections
    assert label_section.short_answer == "No."
    assert "one reason" in label_section.paragraphs[0]
    assert "one reason" in reason_section.paragraphs[0]


def test_duplicate_rows_do_not_inflate_accuracy(audit):
    frame = make_faults(150).assign(decision=["fail", "fine"] * 75, reason="broken")
    options = {"classifier": "tree", "classifier__max_depth": None, **WITHOUT_FOLLOW_UPS}
    result = audit(pd.concat([frame] * 3), **options)
    assert result.runs["label_accuracy"].mean() == pytest.approx(0.5, abs=0.08)


def test_thirty_reasons_with_up_to_four_per_row_are_learned(audit):
    X = np.random.default_rng(0).normal(size=(2500, 30)).round(2)
    reasons = [[f"r{i}" for i in np.argsort(-row)[:4] if row[i] > 1.7] for row in X]
    decisions = ["no" if row_reasons else "yes" for row_reasons in reasons]
    frame = pd.DataFrame(X).add_prefix("x").assign(reason=reasons, decision=decisions)
    result = audit(frame, seeds=1, **WITHOUT_FOLLOW_UPS)
    assert result.summary()["ye_classes"] > 500
    runs = result.runs.query("method == 'blend'")
    assert runs["reason_recall"].mean() > 0.6
    assert runs["reason_precision"].mean() > 0.6
    assert result.model.predict(frame)["explanation"].str.contains(" and ").mean() > 0.15


def test_minutes_samples_the_study_but_not_the_rows_that_select_the_threshold(audit, monkeypatch):
    time_fold = audit_budget._time_fold

    def time_slow_fold(spec, table, row_count, end_time):
        return [row_count / 100 for _ in time_fold(spec, table, row_count, end_time)] * 4

    monkeypatch.setattr(audit_budget, "_time_fold", time_slow_fold)
    options = {"recall": {"fail": 0.99}, "seeds": 1, "workers": 1, **WITHOUT_FOLLOW_UPS}
    result = audit(make_faults(2500), minutes=7, **options)
    sample_size = result.best.cell.profile.row_count
    assert sample_size < 2500
    assert f"{sample_size:,} rows" in result.sections[-1].paragraphs[0]
    assert json.loads(result.model.files["model.json"])["held_out_rows"] == 2500


def test_perturbed_audit_recommends_and_saves_an_unperturbed_model(audit):
    frame = make_faults(400)
    result = audit(frame, explanations__noise=0.9, ted=True, seeds=1, **WITHOUT_FOLLOW_UPS)
    assert {arm.treatment.perturbation.noise for arm in result.analysis.study.arms} == {0, 0.9}
    assert "logistic" in result.sections[-1].paragraphs[0]
    rows = result.model.predict(frame).query("label == 'fail'")
    assert (rows["reason_1"] == frame["reason"][rows.index]).mean() > 0.8


def test_recurring_groups_get_a_score_for_new_and_for_known_groups(audit):
    rng, sites = np.random.default_rng(0), np.arange(600) % 40
    is_failure = (rng.random(40) < 0.5)[sites] ^ (rng.random(600) < 0.1)
    frame = make_faults(600).assign(
        machine_id=[f"M{site:02}" for site in sites],
        decision=np.where(is_failure, "fail", "fine"),
        reason=np.where(is_failure, rng.choice(["p", "q"], 600), ""),
    )
    paragraph = audit(frame, **WITHOUT_FOLLOW_UPS).sections[-1].paragraphs[0]
    new_auc, known_auc = map(float, re.findall(r"AUC of (\d+\.\d)", paragraph))
    assert new_auc < 55
    assert known_auc > 85
    assert "dataset.keep=machine_id" in paragraph
    assert "no model" not in paragraph


def test_recommended_model_makes_fewer_errors_on_retention(audit):
    dataset = retention.load()
    reason_names = np.array([reasons[0] if reasons else "" for reasons in dataset.reason_sets])
    frame = dataset.features.assign(decision=dataset.y, reason=reason_names[dataset.e])
    result = audit(frame[:1500], classifier=["forest", "boosting"], seeds=1, **WITHOUT_FOLLOW_UPS)
    baseline_runs = result.runs.query("~ted")
    baseline_error = 1 - baseline_runs.groupby("classifier")["label_accuracy"].mean().max()
    assert 1 - result.best.compute_mean("label_accuracy") < 0.7 * baseline_error


def test_reasons_help_logistic_model_on_ai4i(audit):
    columns = {"label": "Machine failure", "explanation": "TWF,HDF,PWF,OSF,RNF"}
    path = get_data_file("ai4i2020.csv")
    result = audit(path, **columns, **WITHOUT_FOLLOW_UPS)
    assert [effect["verdict"] for effect in result.summary()["effects"]] == ["helps"]


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"dry_run": True}, "dry_run"),
        ({"recall": {"fail": 0.9, "fine": 0.9}}, "recall"),
        ({"recall": {"fraud": 0.9}}, "fraud"),
        ({"out": Path(__file__) / "report"}, "Cannot write"),
        ({"margin": 100}, "margin"),
        ({"seeds": 1, "dataset__drop": "load", "drop": "site"}, r"dataset\.drop"),
    ],
)
def test_audit_rejects_invalid_option(audit, options, expected_text):
    with pytest.raises(ted_bench.UserError, match=expected_text):
        audit(make_faults(100), **options)
