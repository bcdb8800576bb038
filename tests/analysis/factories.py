"""Factories of `Run`s, for tests of analysis, summaries and reporting that need no store."""

from functools import cache

import numpy as np
import verdicts

from ted_bench.analysis.analysis import Analysis
from ted_bench.core.hashing import compute_digest
from ted_bench.core.histogram import Histogram, SplitDesign
from ted_bench.core.metrics import ACCURACY, AUC, BALANCED_ACCURACY, CHANCE_ACCURACY, LOG_LOSS
from ted_bench.core.run import Run, RunSelection, RunStatus, StoredCell
from ted_bench.core.settings import ExplanationOrigin, MethodSpec, SplitKind, Treatment
from ted_bench.core.trial import DatasetDiagnostics
from ted_bench.datasets.builtin import retention

DEFAULT_SCORES = {
    AUC: 0.9,
    LOG_LOSS: 0.3,
    ACCURACY: 0.8,
    BALANCED_ACCURACY: 0.8,
    "recall/No": 0.8,
    "recall/Yes": 0.8,
}


def make_cell(
    settings=None,
    *,
    dataset="loans",
    fingerprint="f" * 16,
    classifier="tree",
    params=None,
    origin=ExplanationOrigin.GIVEN,
    diagnostics=None,
):
    """Return a cell with the treatment `settings`, under their command-line keys."""
    settings = settings or {}
    method = settings.get("method", "cartesian")
    treatment = Treatment.from_settings(
        settings, MethodSpec(method, keeps_label_model=method == "hierarchical")
    )
    params = {"dataset.split": "random", "dataset.test_size": "0.2", **(params or {})}
    setup_id = compute_digest(dataset, fingerprint, classifier, params)
    return StoredCell(
        id=compute_digest(setup_id, treatment.to_settings()),
        setup_id=setup_id,
        dataset=dataset,
        table_name=dataset,
        fingerprint=fingerprint,
        origin=origin,
        split=SplitKind(params["dataset.split"]),
        classifier=classifier,
        treatment=treatment,
        params={"dataset": dataset, "classifier": classifier, **params},
        versions={},
        profile=None,
        diagnostics=diagnostics or DatasetDiagnostics(),
    )


def make_histogram(treatment, weight_share):
    """Return the counts of 800 training and 200 test rows, with two explanations of label Yes."""
    class_counts = np.array([[600, 150, 150, 120, 120], *[[100, 25, 25, 20, 20]] * 2])
    class_counts[:, 0] = class_counts[:, 0] * treatment.train_fraction
    return Histogram(
        ted=treatment.ted,
        labels=("No", "Yes"),
        label_counts=np.array([class_counts[0, :4], class_counts[1:, :4].sum(axis=0)]),
        weight_share=np.array([1 - weight_share, weight_share]),
        classes=(("No", "none"), ("Yes", "debt"), ("Yes", "income")),
        class_counts=class_counts,
        design=SplitDesign(0.25),
    )


def make_runs(
    settings=None,
    scores=None,
    *,
    seeds=range(6),
    noise=1e-4,
    noise_seed=0,
    weight_share=0.25,
    main_family=None,
    command="ted-bench run",
    **cell_options,
):
    """Return the runs of one cell, with DEFAULT_SCORES updated by `scores`, plus normal `noise`.

    A score of None removes the metric. `weight_share` is that of the label Yes.
    """
    cell = make_cell(settings, **cell_options)
    rng = np.random.default_rng([noise_seed, int(cell.id, 16)])
    means = {
        key: mean for key, mean in (DEFAULT_SCORES | (scores or {})).items() if mean is not None
    }
    return [
        Run(
            id=f"{cell.id}-{seed}",
            status=RunStatus.FINISHED,
            end_time=seed,
            trial_id=f"{cell.id}-{seed}",
            seed=seed,
            cell=cell,
            sweep_id="",
            command=command,
            main_family=main_family,
            metrics={key: mean + rng.normal(0, noise) for key, mean in means.items()},
            custom_metrics=(),
            tuned_params={},
            histogram=make_histogram(cell.treatment, weight_share),
            predictions=None,
            warnings=(),
            error=None,
            model_schema_digest=None,
            tags={"cell": cell.id, "versions": "ted-bench=0"},
        )
        for seed in seeds
    ]


def make_paired_runs(ted_scores=None, baseline_scores=None, settings=None, **options):
    """Return the runs of a TED cell with `settings`, followed by those of its baseline."""
    baseline_settings = make_cell(settings).treatment.to_baseline().to_settings()
    ted_runs = make_runs(settings, ted_scores, **options)
    options.pop("weight_share", None)
    return ted_runs + make_runs(baseline_settings, baseline_scores, **options)


def make_reason_sweep(**options):
    params = options.pop("params", {})
    return [
        run
        for count in (16, 2, 4)
        for run in make_paired_runs(
            {ACCURACY: 0.8 - count / 100, CHANCE_ACCURACY: 1 / count},
            params={"dataset.reasons": str(count), **params},
            fingerprint=f"{count:<16}",
            **options,
        )
    ]


def analyze(runs):
    return Analysis(RunSelection(runs))


def get_dataset_id(analysis):
    (dataset_id,) = analysis.arms_by_dataset
    return dataset_id


def compare(runs):
    (comparison,) = analyze(runs).ted_comparisons.values()
    return comparison


def recommend(runs):
    analysis = analyze(runs)
    return analysis.get_recommendation(get_dataset_id(analysis))


@cache
def fit_retention_runs(overrides):
    """Return real runs, with predictions, of the paper's tree on the retention dataset."""
    dataset = retention.load()
    tree = "classifier=tree classifier.max_depth=5 dataset.scale=false dataset.split=random"
    (comparison,) = verdicts.run_and_compare(
        verdicts.plan_trials(f"{tree} {overrides}", dataset), dataset
    )
    return [*comparison.arm.runs.values(), *comparison.reference.runs.values()]


def fit_unweighted_runs():
    return fit_retention_runs("seed=range(6)")


def fit_balanced_runs():
    return fit_retention_runs("weighting=balanced seed=range(6)")


def make_ranked_runs(dataset, **options):
    """Return runs with the AUC order blend, marginal, no TED, and a hierarchical arm."""
    return (
        make_paired_runs({AUC: 0.95}, settings={"method": "blend"}, dataset=dataset, **options)
        + make_runs({"method": "marginal"}, {AUC: 0.92}, dataset=dataset, **options)
        + make_runs({"method": "hierarchical"}, dataset=dataset, **options)
    )
