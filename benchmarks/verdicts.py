"""The false positive rate and the power of the verdicts, on freshly drawn samples.

python benchmarks/verdicts.py [false] [found] [coverage] [--samples N]

The trials and the verdicts are those of ted_bench; only the MLflow store is bypassed. `found`
needs ai4i2020.csv in the directory TED_BENCH_DATA.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

from ted_bench import Dataset
from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.comparisons import Comparison
from ted_bench.analysis.stats.paired_tests import ALPHA, Effect
from ted_bench.core.metrics import ACCURACY, ACCURACY_RESIDUAL, AUC
from ted_bench.core.outcome import TrialResult
from ted_bench.core.run import RunSelection
from ted_bench.core.trial import Trial, WorkerOptions
from ted_bench.datasets import table
from ted_bench.datasets.builtin import policy
from ted_bench.execution.job import batch_trials_by_split
from ted_bench.learning.evaluation.trial_runner import TrialRunner
from ted_bench.planning.compose import compose_sweep, open_hydra_session
from ted_bench.planning.dataset_loading import DatasetCache
from ted_bench.planning.plan import build_plans
from ted_bench.tracking import records

NULL_ROW_COUNT = 400
AI4I_ROW_COUNT = 1500
MIN_POWER = 0.75
POLICY_SEED_COUNT = 5
# By name: the overrides, and the arguments of `make_null_dataset`.
DESIGNS: dict[str, tuple[str, dict[str, int]]] = {
    "random": ("", {}),
    "5 folds, twice": ("dataset.folds=5", {}),
    "5 folds, 8 times": ("dataset.folds=5 seed=range(40)", {}),
    "blocks in order": ("dataset.split=order", {"has_drift": True}),
    "forward": ("", {"has_drift": True}),
    "forward, 10 folds": ("dataset.folds=10", {"has_drift": True}),
    "unseen explanations": ("unseen_explanation=true seed=range(12)", {}),
    **{f"{count} groups": ("", {"group_count": count}) for count in (2, 3, 5, 10, 20)},
    "20 groups, 5 folds": ("dataset.folds=5", {"group_count": 20}),
}
MODELS = {
    "tree": "classifier=tree classifier.max_depth=4",
    "logistic": "classifier=logistic",
    "svm": "classifier=svm",
}
POWER_DESIGNS = ("dataset.folds=5", "dataset.folds=5 method=blend", "dataset.split=random")


def make_null_dataset(seed: int, group_count: int = 0, has_drift: bool = False) -> Dataset:
    """Draw labels that are independent of the features, so that every true effect is zero.

    Rows that share a group or are adjacent in time have correlated features and labels.
    """
    rng = np.random.default_rng(seed)
    values, groups, times = rng.normal(size=(NULL_ROW_COUNT, 5)), None, None
    if group_count:
        groups = rng.permutation(NULL_ROW_COUNT) % group_count
        values += 0.7 * rng.normal(size=(group_count, 5))[groups]
    if has_drift:
        times = np.arange(NULL_ROW_COUNT)
        values += 0.7 * rng.normal(size=(NULL_ROW_COUNT // 5, 5)).repeat(5, axis=0)
    X, y = values[:, 1:], (values[:, 0] > 0).astype(int)
    e = 2 * y + (X[:, 0] + rng.normal(0, 0.5, NULL_ROW_COUNT) > 0)
    return Dataset(X, y, e=e, groups=groups, times=times)


class FixedDatasetCache(DatasetCache):
    """Returns one dataset for every configuration."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__()
        self.dataset = dataset

    def load(self, name: str, config: object) -> Dataset:
        return self.dataset


def plan_trials(overrides: str, dataset: Dataset) -> list[Trial]:
    """Plan the space-separated `overrides` for any dataset with the structure of `dataset`."""
    seeds = [] if "seed=" in overrides else ["seed=range(10)"]
    arguments = ["dataset=file", "dataset.path=sample", *overrides.split(), *seeds]
    with open_hydra_session(arguments) as session:
        cache = FixedDatasetCache(dataset)
        (sweep_plan,) = build_plans(compose_sweep(session), "", cache, None, is_whole=True)
    return [trial for batch in batch_trials_by_split(sweep_plan.trials.values()) for trial in batch]


def run_and_compare(trials: list[Trial], dataset: Dataset) -> list[Comparison]:
    """Run `trials` on `dataset` in this process, and compare each TED arm with its baseline."""
    runner, runs = TrialRunner(), []
    for trial in trials:
        result = runner.run(trial, dataset, WorkerOptions())
        assert isinstance(result, TrialResult), result
        runs.append(records.parse_run(records.build_run("", records.WriteRequest(trial, result))))
    return list(Analysis(RunSelection(runs)).ted_comparisons.values())


def count_false_positives(design: str, model: str, seeds: range) -> tuple[int, int]:
    """Return the number of null samples that were tested, and the number with a false verdict."""
    overrides, structure = DESIGNS[design]
    trials = plan_trials(f"{MODELS[model]} {overrides}", make_null_dataset(0, **structure))
    effects = [
        run_and_compare(trials, make_null_dataset(seed, **structure))[0].headline for seed in seeds
    ]
    tested_count = sum(effect.is_tested for effect in effects)
    return tested_count, sum(effect.verdict.is_difference for effect in effects)


def count_detected_gains(path: Path, overrides: str, seeds: range) -> tuple[int, int]:
    """Count the AI4I samples with a significant gain, in Holm families of one and of three."""
    dataset = table.load(str(path), "Machine failure", "TWF,HDF,PWF,OSF,RNF")
    samples = [
        dataset.take_rows(np.random.default_rng(seed).permutation(len(dataset.y))[:AI4I_ROW_COUNT])
        for seed in seeds
    ]
    trials = plan_trials(f"classifier=logistic {overrides}", samples[0])
    effects = [run_and_compare(trials, sample)[0].headline for sample in samples]
    p_values = np.array([effect.corrected.p_value for effect in effects if effect.mean > 0])
    return int((p_values < ALPHA).sum()), int((p_values < ALPHA / 3).sum())


def check_false_positive_rate(seeds: range) -> bool:
    """Print the false verdicts as a Markdown table, and check that they are within ALPHA."""
    print(f"| false verdicts in {len(seeds)} samples | {' | '.join(MODELS)} |")
    print("| --- |" + " --: |" * len(MODELS))
    results = Parallel(n_jobs=-1, return_as="generator")(
        delayed(count_false_positives)(design, model, seeds)
        for design in DESIGNS
        for model in MODELS
    )
    max_count = 0
    for design in DESIGNS:
        row = [next(results) for _ in MODELS]
        cells = [
            str(false_count) if tested_count else "no test" for tested_count, false_count in row
        ]
        print(f"| {design} | {' | '.join(cells)} |", flush=True)
        max_count = max(max_count, *(false_count for _, false_count in row))
    next(results, None)  # joblib warns about a generator that is not exhausted.
    return max_count <= stats.binom.ppf(0.999, len(seeds), ALPHA)


def check_power(seeds: range) -> bool:
    """Print the detected gains as a Markdown table, and check that folds reach MIN_POWER."""
    path = Path(os.environ.get("TED_BENCH_DATA", "."), "ai4i2020.csv")
    print(f"\n| gain found in {len(seeds)} samples | alone | as one of three |")
    print("| --- | --: | --: |")
    results = Parallel(n_jobs=-1, return_as="generator")(
        delayed(count_detected_gains)(path, overrides, seeds) for overrides in POWER_DESIGNS
    )
    has_power = True
    for overrides, (single_count, family_count) in zip(POWER_DESIGNS, results, strict=True):
        print(f"| {overrides} | {single_count} | {family_count} |", flush=True)
        if "folds" in overrides and family_count < MIN_POWER * len(seeds):
            has_power = False
    return has_power


def check_coverage(seeds: range) -> bool:
    """Print how many `dataset=policy` studies have an interval that covers the mean of them all."""
    dataset = policy.load(
        rows=NULL_ROW_COUNT,
        reasons=8,
        skew=1.0,
        positive_rate=0.3,
        label_noise=0.0,
        reason_noise=0.0,
    )

    def run_study(index: int) -> dict[str, Effect]:
        seed_range = f"range({index * POLICY_SEED_COUNT},{(index + 1) * POLICY_SEED_COUNT})"
        overrides = (
            f"{MODELS['tree']} +classifier.max_features=4 weighting=balanced "
            f"model_seed=range(2) seed={seed_range}"
        )
        return run_and_compare(plan_trials(overrides, dataset), dataset)[0].effects

    studies = Parallel(n_jobs=-1)(map(delayed(run_study), seeds))
    print(f"\n| metric | covered in {len(seeds)} studies |\n| --- | --: |")
    counts = []
    for metric in (AUC, ACCURACY, ACCURACY_RESIDUAL):
        mean = np.mean([study[metric].mean for study in studies])
        tests = [study[metric].corrected for study in studies]
        counts.append(sum(test.low <= mean <= test.high for test in tests))
        print(f"| {metric} | {counts[-1]} |")
    return min(counts) >= stats.binom.ppf(0.001, len(seeds), 1 - ALPHA)


def main() -> None:
    checks = {"false": check_false_positive_rate, "found": check_power, "coverage": check_coverage}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(checks))
    parser.add_argument("--samples", type=int, default=200)
    options = parser.parse_args()
    seeds = range(options.samples)
    passed = [check(seeds) for part, check in checks.items() if part in options.parts]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
