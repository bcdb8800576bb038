import csv
import json
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import ted_bench
from ted_bench.reporting.writer import write_report
from ted_bench.summaries.conclusions import Section
from ted_bench.tracking import records
from ted_bench.tracking.backends.base import RunRecord
from tests.analysis.factories import analyze, fit_retention_runs, get_dataset_id
from tests.helpers import ROOT, make_applications
from tests.reporting.helpers import extract_text


def test_report_has_the_documented_files(report):
    names = {"index.html", "runs.csv", "summary.csv", "effects.csv", "tables.md", "tables.tex"}
    assert names <= {path.name for path in report.iterdir()}
    assert (report / "figures/iris-tree.pdf").read_bytes().startswith(b"%PDF")


def test_figures_fit_a_column(report):
    widths = {
        path.stem: float(re.search(rb"/MediaBox \[ 0 0 (\S+)", path.read_bytes())[1]) / 72
        for path in report.glob("figures/*.pdf")
    }
    assert widths.pop("iris-tree") <= 7
    assert max(widths.values()) == pytest.approx(3.3)


def test_table_csv_has_the_rows_of_the_table(report):
    rows = pd.read_csv(report / "tables/accuracy-iris.csv")
    assert rows["method"].tolist()[:3] == ["cartesian", "marginal", "hierarchical"]


def test_curves_csv_agrees_with_runs_csv(report):
    curves, runs = pd.read_csv(report / "curves.csv"), pd.read_csv(report / "runs.csv")
    points = curves.query("metric == 'label_accuracy'")
    assert set(points["setting"]) == {"train_fraction", "explanations.missing"}
    expected = runs.groupby("cell")["label_accuracy"].mean()[points["cell"]]
    assert points["mean"].tolist() == pytest.approx(expected.tolist())


def test_effects_have_the_documented_columns(report):
    columns = ["dataset", "classifier", "weighting", "method", "metric", "seeds", "mean_difference"]
    columns += ["ci_low", "ci_high", "p_adjusted", "verdict", "plain_p_adjusted"]
    assert pd.read_csv(report / "effects.csv")[columns].notna().all(axis=None)


def test_mean_differences_match_runs_csv(report):
    effects, runs = pd.read_csv(report / "effects.csv"), pd.read_csv(report / "runs.csv")
    for effect in effects[effects["metric"].isin(runs)].itertuples():
        means = runs.groupby("cell")[effect.metric].mean()
        expected = means[effect.cell] - means[effect.against_cell]
        assert effect.mean_difference == pytest.approx(expected)


def test_thresholds_csv_has_each_curve_and_point(report):
    points = pd.read_csv(report / "thresholds.csv").groupby(["point", "ted"])
    assert set(points.groups) == {
        ("curve", False),
        ("curve", True),
        ("own threshold", False),
        ("own threshold", True),
        ("moved threshold", False),
    }


def test_csv_files_escape_formulas_and_numeric_class_names(report):
    cells = set()
    for path in report.glob("*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells.update(cell for row in csv.reader(file) for cell in row)
    assert {"'=1+1", "'007"} <= cells
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]


def test_figure_wraps_a_long_class_name_without_truncation(report):
    names = pd.read_csv(report / "classes.csv").query("dataset == 'iris'")["explanation"]
    longest = max(names[names.str.startswith("leaf")], key=len)
    assert len(longest) > 70
    assert longest in extract_text(report / "figures/histogram-iris.svg")


def test_page_describes_a_table_from_python(store, tmp_path):
    frame = make_applications(400).assign(row=range(400), note=lambda rows: rows.reason.str.upper())
    frame = pd.concat([frame, frame[:3].assign(decision=None)])
    table = {"data": frame, "label": "decision", "explanation": "reason"}
    runs = store.sweep(**table, classifier="tree", classifier__max_depth=1, dataset__folds=4)
    text = extract_text(ted_bench.write_report(runs, tmp_path))
    assert re.search(r"400 rows\D+4 features\D+income, debt, region, applied", text)
    assert re.search(r"\b3 rows\b", text)
    assert re.search(r"row \([^)]+\); note \([^)]+\)", text)
    assert re.search(r"4 folds\D+1 split\D+300 rows\D+100\b", text)
    # A tree of depth 1 can predict only one of the two reasons.
    assert re.search(r"(high debt|low income) 100\.0 no reason given \(", text)
    assert "Parquet" in text


def test_format_1_runs_produce_a_complete_report(tmp_path):
    runs = [
        records.parse_run(
            RunRecord(
                "",
                "",
                "FINISHED",
                0,
                index,
                str(index),
                "",
                run["params"],
                run["tags"],
                run["metrics"],
                {records.HISTOGRAM_FILE: json.dumps(run["histogram"]).encode()},
            )
        )
        for index, run in enumerate(json.loads((ROOT / "tests/stored/format-1.json").read_text()))
    ]
    files = write_report(analyze(runs), tmp_path, "format 1")
    text = extract_text(files[0])
    assert all(path.stat().st_size for path in files)
    assert tmp_path / "tables/wrong-explanations-iris.tex" in files
    assert "92.00 96.00" in text
    assert not re.search(r"\b(nan|None)\b", text)


@pytest.fixture(scope="module")
def rewritten_files(report, tmp_path_factory):
    """The files of a one-seed report with a truncated command, written over a copy of `report`."""
    directory = shutil.copytree(report, tmp_path_factory.mktemp("rewritten") / "report")
    (directory / "figures/user.svg").write_text("user")
    (directory / "model").mkdir()
    (directory / "model/MLmodel").write_text("user")
    runs = [replace(run, command="ted-bench run 'seed=ran") for run in fit_retention_runs("seed=0")]
    analysis = analyze(runs)
    sections = {get_dataset_id(analysis): [Section("<b>Heading", ["A <i>paragraph."])]}
    return write_report(analysis, directory, "one seed", sections_by_dataset=sections)


def test_rewrite_deletes_only_the_files_of_the_previous_report(rewritten_files):
    files = {path for path in rewritten_files[0].parent.rglob("*") if path.is_file()}
    assert {path.name for path in files - set(rewritten_files)} == {"user.svg", "MLmodel"}


def test_custom_sections_are_escaped(rewritten_files):
    assert "<b>Heading A <i>paragraph." in extract_text(rewritten_files[0])


def test_one_seed_tables_have_a_footnote_and_no_nan(rewritten_files):
    directory = rewritten_files[0].parent
    note = pd.read_csv(directory / "effects.csv").query("headline")["note"].item()
    assert note in (directory / "tables.md").read_text()
    assert not re.search(r"\bnan\b", (directory / "tables.md").read_text(), re.IGNORECASE)


def test_page_flags_a_truncated_command_and_omits_it(rewritten_files):
    page = rewritten_files[0].read_text()
    assert 'id="incomplete-commands"' in page
    assert "seed=ran" not in page


def test_write_report_rejects_a_directory_with_a_conflicting_file(tmp_path):
    (tmp_path / "runs.csv").write_text("user")
    with pytest.raises(ted_bench.UserError, match=r"runs\.csv"):
        write_report(analyze([]), tmp_path, "title")


def test_write_report_rejects_a_file(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(ted_bench.UserError, match="--out"):
        write_report(analyze([]), tmp_path / "out", "title")
