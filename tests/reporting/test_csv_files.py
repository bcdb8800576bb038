"""The effects frame, as `ted_bench.compare` returns it for stored runs."""

from argparse import Namespace

import pandas as pd
import pytest

import ted_bench
from ted_bench.cli import report
from ted_bench.core.metrics import AUC, BALANCED_MATCHED, EXPLANATION_ACCURACY
from ted_bench.reporting.tables.effects_frame import build_effects_frame
from tests.analysis.factories import analyze, make_paired_runs
from tests.helpers import StoreFixture

DUMMY = {"dataset": "iris", "classifier": "dummy"}


@pytest.fixture(scope="module")
def runs(database):
    return StoreFixture(database, "frames").sweep(**DUMMY, seed=range(8))


def test_compare_pools_filtered_and_saved_rows(runs, store, tmp_path):
    store.sweep(**DUMMY, seed=range(2, 8)).to_csv(tmp_path / "runs.csv")
    pooled = pd.concat([runs.query("seed < 4"), pd.read_csv(tmp_path / "runs.csv")])
    effects = ted_bench.compare(pooled)
    pd.testing.assert_frame_equal(effects, ted_bench.compare(runs))
    assert effects.query("headline")[["metric", "seeds"]].to_numpy().tolist() == [[AUC, 8]]


@pytest.fixture(scope="module")
def report_directory(runs, tmp_path_factory):
    return ted_bench.write_report(runs, tmp_path_factory.mktemp("report")).parent


def test_write_report_has_the_intervals_of_compare(runs, report_directory):
    effects = pd.read_csv(report_directory / "effects.csv")
    assert effects["ci_low"].tolist() == pytest.approx(ted_bench.compare(runs)["ci_low"].tolist())


def test_report_has_no_file_without_rows(report_directory):
    assert not (report_directory / "ranks.csv").exists()
    assert all(len(pd.read_csv(path)) for path in report_directory.glob("*.csv"))


def test_compare_has_typed_settings_and_explanation_metrics(runs):
    row = ted_bench.compare(runs).iloc[0]
    assert row["dataset.test_size"] == 0.33
    assert row[EXPLANATION_ACCURACY] == pytest.approx(runs[EXPLANATION_ACCURACY].mean())


def test_reference_gives_the_paired_difference_in_python_and_in_the_report(
    database, tmp_path, capsys
):
    store = StoreFixture(database, "reference")
    runs = store.sweep(dataset="iris", classifier=["tree", "dummy"], ted=True, seed=range(3))
    effects = ted_bench.compare(runs, reference={"classifier": "dummy"}).set_index("metric")
    means = runs.groupby("classifier")[EXPLANATION_ACCURACY].mean()
    expected = means["tree"] - means["dummy"]
    assert effects.loc[EXPLANATION_ACCURACY, "mean_difference"] == pytest.approx(expected)

    options = {"uri": [store.uri], "experiment": "reference", "out": tmp_path, "margin": 0.01}
    options |= {"sweep": None, "seed": 0, "attach": False}
    report.main(Namespace(**options, reference=["classifier=dummy"]))
    contrasts = pd.read_csv(tmp_path / "contrasts.csv").set_index("metric")
    assert contrasts.loc[effects.index, "ci_low"].tolist() == pytest.approx(
        effects["ci_low"].tolist()
    )
    assert f"{100 * expected:+.2f}" in capsys.readouterr().out
    for arguments in (["classifier"], ["classifier=dummy", "classifier=tree"]):
        with pytest.raises(ted_bench.UserError, match="--reference"):
            report.main(Namespace(**options, reference=arguments))


def test_compare_rejects_rows_without_the_record_column(runs):
    with pytest.raises(ted_bench.UserError, match="record"):
        ted_bench.compare(runs.drop(columns="record"))


def test_main_comparisons_are_a_separate_holm_family(store):
    weightings = ["none", "balanced", "label"]
    grid = {"dataset": "iris", "classifier": "svm", "seed": range(6), "weighting": weightings}
    before = ted_bench.compare(store.sweep(**grid)).query("metric == 'label_accuracy'")
    store.sweep(**grid, main={"weighting": "balanced"})  # Reuses every run.
    effects = ted_bench.compare(store.load_runs())
    after = effects.query("metric == 'label_accuracy'")
    assert after["role"].tolist() == ["exploratory", "main", "exploratory"]
    main = after.index[1]
    assert after["p_adjusted"][main] == after["p_value"][main] < before["p_adjusted"][main]
    assert set(effects.query("headline")["metric"]) == {BALANCED_MATCHED}


def test_effects_sort_by_a_setting_of_numbers_and_names():
    runs = [
        run
        for depth in ("16", "null", "3", "auto")
        for run in make_paired_runs(params={"classifier.max_depth": depth})
    ]
    effects = build_effects_frame(analyze(runs).ted_comparisons.values())
    assert list(effects.groupby("classifier.max_depth").groups) == ["3", "16", "auto", "null"]
