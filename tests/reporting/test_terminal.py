import re
import subprocess
import sys
from dataclasses import replace
from itertools import product

import pytest

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.curves import select_plotted_sets
from ted_bench.core.metrics import ACCURACY, REASON_RECALL_GIVEN_LABEL
from ted_bench.reporting import terminal
from ted_bench.reporting.tables.balance import build_dummy_table
from ted_bench.tracking.dataframe import dataframe_to_runs
from tests.analysis.factories import (
    analyze,
    fit_retention_runs,
    make_paired_runs,
    make_reason_sweep,
    make_runs,
)


@pytest.fixture(scope="module")
def lines():
    analysis = analyze(fit_retention_runs("weighting=balanced metrics=[f1_macro] seed=0"))
    return "\n".join(terminal.render_analysis(analysis)).splitlines()


@pytest.fixture(scope="module")
def rows(lines):
    return [line.split()[2:] for line in lines if line.startswith("tree")]


def test_one_seed_prints_the_papers_row(rows):
    assert rows[0][:3] == ["92.25", "48.35", "37.40"]


def test_custom_metric_has_a_row(rows):
    assert rows[-1][0] == "f1_macro"


def test_lines_fit_the_terminal(lines):
    assert max(map(len, lines)) <= 100


def test_large_study_shows_one_table_and_the_legend(monkeypatch):
    monkeypatch.setattr(terminal, "MAX_COMPARISONS", 0)
    table, _ = terminal.render_analysis(analyze(make_paired_runs()))
    assert "equivalent" in table


def test_swept_dataset_setting_prints_one_table_with_intervals():
    (table,) = terminal.render_analysis(analyze(make_reason_sweep(noise=1e-6)))
    rows = re.findall(r"^ *(\d+) +80.00 +(\S+) +(\S+) \[\S+, \S+\]", table, re.MULTILINE)
    assert rows == [("2", "78.00", "-2.00"), ("4", "76.00", "-4.00"), ("16", "64.00", "-16.00")]


def test_grid_of_two_numeric_settings_prints_one_table():
    runs = [
        run
        for depth, fraction in product("123", (0.5, 1.0))
        for run in make_paired_runs(
            settings={"train_fraction": fraction}, params={"classifier.max_depth": depth}
        )
    ]
    (table,) = terminal.render_analysis(analyze(runs))
    assert re.findall(r"^ +(\d) ", table, re.MULTILINE) == list("123123")


def test_curve_of_model_seeds_has_a_variance_table():
    runs = [
        replace(run, model_seed=model_seed)
        for depth, model_seed in product("12", (0, 1))
        for run in make_runs(params={"classifier.max_depth": depth}, noise_seed=model_seed)
    ]
    _, variance_table = terminal.render_analysis(analyze(runs))
    assert re.findall(r"max_depth=(\d)\D+(\d+) +(\d+)", variance_table) == [
        ("1", "6", "12"),
        ("2", "6", "12"),
    ]


def test_many_curves_get_one_row_each_with_evenly_spaced_values():
    runs = [
        run
        for classifier, depth in product("abcdefg", range(1, 10))
        for run in make_runs(
            scores={ACCURACY: depth / 10, REASON_RECALL_GIVEN_LABEL: 0.25},
            params={"classifier.max_depth": str(depth)},
            classifier=classifier,
            seeds=range(3),
            noise=1e-6,
        )
    ]
    (table,) = terminal.render_analysis(analyze(runs))
    assert re.findall(r"(\d+)\.0 \S0\.0 +\(25\)", table) == ["10", "30", "50", "70", "90"] * 7


def test_report_summary_of_curves_gives_both_ends():
    (summary,) = terminal.render_report_summary(analyze(make_reason_sweep(noise=1e-6)))
    assert re.findall(r"(\S+)\s+\[", summary) == ["-2.00", "-16.00"]


def test_names_of_remedies_wrap_between_words():
    runs = make_paired_runs(
        settings={"resampling": "over", "prior_correction": True},
        classifier="dummy",
        params={"classifier.strategy": "stratified"},
    )
    table = build_dummy_table("loans", analyze(runs).study.arms)
    assert table.rows[0][0] == "prior_correction=true resampling=over"
    assert table.to_text().split().count("prior_correction=true") == 2


def test_imbalance_preset_gives_each_remedy_a_curve_of_both_settings(store):
    runs = store.sweep("+experiment=imbalance", seed=0, dataset__rows=300)
    analysis = Analysis(dataframe_to_runs(runs))
    reasons, skews = select_plotted_sets(analysis)
    assert [list(curve.points) for curve in reasons.curves] == [[2, 4, 8, 16, 32]] * 11
    assert [list(curve.points) for curve in skews.curves] == [[0, 1, 2]] * 11
    # Balancing k reasons and one class of approvals gives the declines k / (k + 1) of the weight.
    balanced = runs.query(
        "ted and `dataset.reasons` == 4 and "
        "(resampling != 'none' or weighting == 'balanced' and weight_power == 1)"
    )
    assert balanced["weight_share/decline"].tolist() == pytest.approx([0.8] * 6)
    assert len("\n".join(terminal.render_analysis(analysis)).splitlines()) < 60


def test_import_loads_neither_matplotlib_nor_scipy_stats():
    code = "import sys, ted_bench.reporting.terminal; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"matplotlib", "scipy.stats"}.isdisjoint(modules)
