"""Runs that earlier versions stored still open."""

import base64
import json

import pytest

import ted_bench
from ted_bench.analysis.analysis import Analysis
from tests.helpers import ROOT


def restore_comparison(store, name):
    """Log the runs of tests/stored/NAME.json, and return their only comparison."""
    from mlflow.entities import Metric, Param

    client, artifact_directory = store.client, store.database.parent / name
    experiment_id = client.create_experiment(store.experiment, str(artifact_directory))
    for run in json.loads((ROOT / f"tests/stored/{name}.json").read_text()):
        run_id = client.create_run(experiment_id, tags=run["tags"]).info.run_id
        metrics = [Metric(key, value, 0, 0) for key, value in run["metrics"].items()]
        client.log_batch(run_id, metrics, [Param(*item) for item in run["params"].items()])
        client.log_dict(run_id, run["histogram"], "ye_histogram.json")
        if "predictions" in run:
            file = artifact_directory / run_id / "artifacts/predictions.arrow"
            file.write_bytes(base64.b64decode(run["predictions"]))
        client.set_terminated(run_id)
    (comparison,) = Analysis(store.load_selection()).ted_comparisons.values()
    return comparison


def test_format_1_opens(store):
    comparison = restore_comparison(store, "format-1")
    assert comparison.effects["label_accuracy"].mean == pytest.approx(0.04)
    assert comparison.effects["recall/setosa"].mean == 0
    assert comparison.headline_metric == "label_balanced_accuracy"
    assert ted_bench.compare(store.load_runs())["mean_difference"].iloc[0] == pytest.approx(0.04)


def test_format_2_opens(store):
    comparison = restore_comparison(store, "format-2")
    means = {name: round(effect.mean, 4) for name, effect in comparison.effects.items()}
    assert means["label_accuracy_shift"] == means["accuracy"] == -0.3
    assert means["label_accuracy_matched"] == 0
    assert means["label_auc"] == -0.2762
    assert comparison.headline_metric == "label_auc"
    assert comparison.family
