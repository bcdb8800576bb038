"""Check the results against the published figures, and against the stock script."""

import json
import re
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
from omegaconf import OmegaConf

from ted_bench.datasets.builtin import iris
from tests.helpers import ROOT, StoreFixture, run_command

# Volkert's Tables 3 to 6: Y without TED, Y with TED, E with TED.
PUBLISHED_ACCURACIES = {
    ("iris", "svm", "none"): (98, 98, 92),
    ("iris", "tree", "none"): (92, 96, 92),
    ("iris", "dummy", "none"): (34, 46, 40),
    ("iris", "svm", "balanced"): (98, 86, 64),
    ("iris", "tree", "balanced"): (92, 62, 60),
    ("retention", "svm", "none"): (86.15, 80.5, 77.1),
    ("retention", "tree", "none"): (91.2, 85.55, 81.25),
    ("retention", "dummy", "none"): (54.3, 54.75, 43.85),
    ("retention", "svm", "balanced"): (86.5, 68.75, 59.9),
    ("retention", "tree", "balanced"): (92.25, 48.35, 37.4),
}


CELL_KEYS = ("dataset", "classifier", "weighting", "ted")


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    directory = tmp_path_factory.mktemp("paper")
    arguments = ("run", "-m", "dataset=iris,retention", "weighting=none,balanced")
    result = run_command(*arguments, cwd=directory)
    file_names = {path.name for path in directory.iterdir()}
    store = StoreFixture(directory / "mlflow.db")
    runs = {tuple(map(run.data.params.get, CELL_KEYS)): run for run in store.search_runs()}
    return SimpleNamespace(store=store, result=result, file_names=file_names, runs=runs)


@pytest.fixture(scope="module")
def baseline_run(paper):
    return paper.runs["retention", "dummy", "none", "false"]


@pytest.fixture(scope="module")
def ted_run(paper):
    return paper.runs["retention", "dummy", "balanced", "true"]


@pytest.mark.parametrize(("cell", "expected"), PUBLISHED_ACCURACIES.items(), ids=str)
def test_accuracies_match_tables_3_to_6(paper, cell, expected):
    baseline, ted = (paper.runs[*cell, flag].data.metrics for flag in ("false", "true"))
    accuracies = (baseline["label_accuracy"], ted["label_accuracy"], ted["explanation_accuracy"])
    assert [100 * accuracy for accuracy in accuracies] == pytest.approx(expected, abs=1e-9)


def test_iris_class_counts_match_table_2():
    dataset = iris.load()
    leaves = [int(name.split()[1]) for name in dataset.explanation_names]
    pairs = zip(dataset.y, dataset.e, strict=True)
    assert Counter((dataset.label_names[y], leaves[e]) for y, e in pairs) == {
        ("setosa", 1): 50,
        **{("versicolor", leaf): n for leaf, n in {5: 47, 10: 2, 15: 1}.items()},
        **{("virginica", leaf): n for leaf, n in {6: 1, 8: 3, 11: 1, 14: 2, 16: 43}.items()},
    }


def test_sweep_stores_24_finished_runs(paper):
    assert [run.info.status for run in paper.store.search_runs()] == ["FINISHED"] * 24


def test_sweep_writes_only_the_store(paper):
    assert paper.file_names == {"mlflow.db", "mlruns"}


def test_stderr_has_only_progress_lines(paper):
    assert all("stored" in line for line in paper.result.stderr.splitlines()[1:])


def test_stdout_has_ui_command(paper):
    assert "ted-bench ui" in paper.result.stdout


@pytest.fixture(scope="module")
def retention_tables(paper):
    """The numbers in each row of the tables that the command prints for Retention."""
    blocks = [block for block in paper.result.stdout.split("\n\n") if block.startswith("retention")]
    return [
        [
            [float(number.replace(",", "")) for number in re.findall(r"\d[\d,.]*", line)]
            for line in block.rpartition("--\n")[2].splitlines()
        ]
        for block in blocks
    ]


def test_stdout_has_the_papers_table(retention_tables):
    printed = [tuple(row[:3]) for row in retention_tables[0]]
    assert {row for cell, row in PUBLISHED_ACCURACIES.items() if "retention" in cell} < {*printed}


def test_stdout_has_the_ye_histogram(retention_tables):
    assert [row[:2] for row in retention_tables[1]] == [[5297, 1], [2703, 25]]


def test_stdout_ends_with_the_dummys_bias(retention_tables):
    _, _, (unweighted, _, _, balanced_ted) = retention_tables
    _, yes_rows, _, yes_weight, _, yes_predictions, chance, measured = balanced_ted
    assert (yes_rows, yes_weight, chance) == (33.8, 96.2, 35.1)
    assert (yes_predictions, measured) == pytest.approx((yes_weight, chance), abs=1)
    assert unweighted[-2:] == [55.2, 54.3]


def test_run_logs_chance_accuracy(baseline_run):
    assert baseline_run.data.metrics["chance_label_accuracy"] == pytest.approx(0.552366375)


def test_baseline_logs_no_explanation_metrics(baseline_run):
    assert not [
        key for key in baseline_run.data.metrics if key.startswith(("explanation", "joint"))
    ]


def test_balanced_weights_apply_to_dummy_classifier(ted_run):
    assert ted_run.data.metrics["weight_share/Yes"] == pytest.approx(25 / 26)
    assert ted_run.data.metrics["prediction_share/Yes"] > 0.93


def test_trial_tag_is_cell_and_seed(ted_run):
    assert ted_run.data.tags["trial"] == ted_run.data.tags["cell"] + "-0"


def test_run_name_lists_settings(ted_run):
    assert ted_run.info.run_name == "retention dummy TED cartesian weighting=balanced seed=0"


def test_both_arms_log_ye_class_counts(baseline_run, ted_run):
    for run in (baseline_run, ted_run):
        counts = [count for key, count in run.data.metrics.items() if key.startswith("ye_train/")]
        assert len(counts) == 26
        assert sum(counts) == 8000


def test_histogram_totals_agree_with_metrics(paper, ted_run):
    with open(
        paper.store.client.download_artifacts(ted_run.info.run_id, "ye_histogram.json")
    ) as file:
        classes = json.load(file)["classes"]
    totals = [sum(row[key] for row in classes) for key in ("train", "test", "predicted", "correct")]
    assert totals == [8000, 2000, 2000, round(2000 * ted_run.data.metrics["joint_accuracy"])]


def test_preset_reuses_runs_and_prints_published_figures(paper):
    result = run_command("run", "+experiment=paper", cwd=paper.store.database.parent)
    assert "24 already done, 0 to run" in result.stderr
    assert "48.35 [48.35]" in result.stdout


def test_other_seeds_agree_with_the_stock_script(store, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(ROOT / "benchmarks/stock"), *sys.path])
    import stock

    monkeypatch.undo()
    grid = {"weighting": ["none", "balanced"], "seed": [1, 7, 23]}
    runs = [
        *store.sweep(dataset="iris", **grid).itertuples(),
        *store.sweep(dataset="retention", classifier=["tree", "dummy"], **grid).itertuples(),
    ]
    # The stock script does not weight the dummy classifier.
    comparable_runs = [
        run for run in runs if (run.classifier, run.weighting) != ("dummy", "balanced")
    ]
    assert len(comparable_runs) == 48
    for run in comparable_runs:
        X, X_test, y, y_test, e, e_test = stock.train_test_split(
            *stock.load(run.dataset), test_size=stock.TEST_SIZE[run.dataset], random_state=run.seed
        )
        keys = ("dataset", "classifier", "weighting", "seed")
        model = stock.classifier(OmegaConf.create({key: getattr(run, key) for key in keys}))
        if not run.ted:
            assert run.label_accuracy == model.fit(X, y).score(X_test, y_test)
            continue
        explainer = stock.TED_CartesianExplainer(model)
        explainer.fit(X, y, e)
        _, label_accuracy, explanation_accuracy = explainer.score(X_test, y_test, e_test)
        assert run.label_accuracy == label_accuracy
        assert run.explanation_accuracy == explanation_accuracy
