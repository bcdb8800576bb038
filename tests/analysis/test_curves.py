import pytest

from ted_bench.analysis.curves import find_curve_sets
from ted_bench.core.metrics import ACCURACY
from ted_bench.reporting.figures.curves import plot_curves
from ted_bench.reporting.tables.curves import build_curve_frame
from ted_bench.summaries.curves import name_curves
from ted_bench.summaries.data_description import build_dataset_titles
from tests.analysis.factories import analyze, make_paired_runs, make_reason_sweep, make_runs


def find_points(runs):
    return {
        curve_set.setting: [list(curve.points) for curve in curve_set.curves]
        for curve_set in find_curve_sets(analyze(runs))
    }


@pytest.mark.parametrize("key", ["classifier.max_depth", "method.weight", "dataset.skew"])
def test_any_numeric_param_is_a_curve_in_numeric_order(key):
    runs = [run for value in ("16", "2", "0.5", "null") for run in make_runs(params={key: value})]
    assert find_points(runs) == {key: [[0.5, 2, 16]]}


@pytest.mark.parametrize("key", ["weight_power", "train_fraction", "explanations.noise"])
def test_any_numeric_treatment_setting_is_a_curve(key):
    settings = [{"weighting": "balanced", key: value} for value in (1.0, 0.5)]
    runs = [run for item in settings for run in make_paired_runs(settings=item)]
    assert find_points(runs) == {key: [[0.5, 1]]}


def test_booleans_and_column_names_are_not_curves():
    runs = make_runs(params={"dataset.label": "1"}) + make_runs(params={"dataset.label": "2"})
    assert find_points(runs + make_runs({"explanations.shuffle": True}) + make_runs()) == {}


def test_cells_on_different_data_are_not_joined():
    runs = make_runs({"train_fraction": 0.5}) + make_runs(fingerprint="a" * 16)
    assert find_points(runs) == {}


def test_tree_depth_of_the_dataset_is_a_curve_of_max_depth():
    params = [{"dataset.tree_depth": depth, "classifier.max_depth": depth} for depth in "12"]
    runs = [run for item in params for run in make_runs(params=item)]
    assert find_points(runs) == {"classifier.max_depth": [[1, 2]]}


def test_dropping_and_filling_share_the_point_without_missing_explanations():
    runs = make_runs()
    for policy in ("drop", "fill"):
        runs += make_runs({"explanations.missing": 0.5, "explanations.on_missing": policy})
    assert find_points(runs) == {"explanations.missing": [[0, 0.5], [0, 0.5]]}
    (curve_set,) = find_curve_sets(analyze(runs))
    assert sorted(name_curves(curve_set.curves).values()) == [["tree"], ["tree", "on_missing=drop"]]


def test_curves_are_named_by_the_settings_that_differ():
    runs = make_reason_sweep(params={"classifier.max_depth": "3"})
    runs += make_reason_sweep(params={"classifier.max_depth": "null"})
    (curve_set,) = find_curve_sets(analyze(runs))
    assert list(name_curves(curve_set.curves).values()) == [
        ["tree", "max_depth=3"],
        ["tree", "max_depth=null"],
    ]


def test_swept_dataset_setting_has_one_chapter():
    assert len(build_dataset_titles(analyze(make_reason_sweep()))) == 1


def test_curve_frame_has_each_mean_and_difference_within_its_interval():
    analysis = analyze(make_reason_sweep())
    frame = build_curve_frame(analysis, find_curve_sets(analysis))
    rows = frame[(frame["metric"] == ACCURACY) & frame["ted"]]
    assert rows["value"].tolist() == [2, 4, 16]
    assert rows["mean"].tolist() == pytest.approx([0.78, 0.76, 0.64], abs=1e-3)
    assert rows["mean_difference"].tolist() == pytest.approx([-0.02, -0.04, -0.16], abs=1e-3)
    assert rows.eval("ci_low < mean < ci_high").all()
    assert rows.eval("difference_ci_low < mean_difference < difference_ci_high").all()


def test_figure_draws_the_expectation_of_the_dummy():
    runs = make_reason_sweep() + make_reason_sweep(
        classifier="dummy", params={"classifier.strategy": "stratified"}
    )
    (curve_set,) = find_curve_sets(analyze(runs))
    tree, dummy = curve_set.curves
    lines = plot_curves([tree], [dummy]).axes[0].lines
    (expectation,) = [line for line in lines if line.get_linestyle() == ":"]
    assert expectation.get_ydata() == pytest.approx([50, 25, 6.25], abs=0.1)
