"""Replicates and independent samples, on simulated runs with a known mean difference."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ted_bench.core.histogram import SplitDesign
from ted_bench.core.metrics import ACCURACY, ACCURACY_MATCHED, ACCURACY_RESIDUAL, ACCURACY_SHIFT
from tests.analysis.factories import compare, fit_balanced_runs, make_paired_runs


def simulate_runs(rng, seed_count, replicate_count, test_ratio):
    """Return runs with a true gain of 2 points, split noise of 3 and model noise of 1."""
    runs = []
    for run in make_paired_runs(seeds=range(seed_count), noise=0):
        histogram = replace(run.histogram, design=SplitDesign(test_ratio))
        split_mean = 0.5 + run.cell.treatment.ted * rng.normal(0.02, 0.03)
        for model_seed in range(replicate_count):
            score = split_mean + rng.normal(0, 0.01)
            scores = {ACCURACY: score, "label_balanced_accuracy": score}
            runs.append(replace(run, model_seed=model_seed, metrics=scores, histogram=histogram))
    return runs


def test_replicates_of_one_split_are_not_tested():
    effect = compare(simulate_runs(np.random.default_rng(0), 1, 10, 0.25)).effects[ACCURACY]
    assert effect.seed_count == 1
    assert not effect.is_tested


def test_independent_samples_get_the_plain_t_test_on_the_means_of_replicates():
    runs = simulate_runs(np.random.default_rng(0), 5, 4, 0.0)
    ted, baseline = np.reshape([run.metrics[ACCURACY] for run in runs], (2, 5, 4)).mean(axis=2)
    test = compare(runs).effects[ACCURACY].corrected
    expected = stats.ttest_rel(ted, baseline).confidence_interval()
    assert (test.low, test.high) == pytest.approx(tuple(expected))


def test_intervals_cover_the_true_gain_despite_replicates():
    rng = np.random.default_rng(0)
    tests = [compare(simulate_runs(rng, 5, 6, 0.0)).effects[ACCURACY].corrected for _ in range(100)]
    # Counting each replicate as a split would cover it about 55 times.
    assert 89 <= sum(test.low < 0.02 < test.high for test in tests) < 100


def test_identical_replicates_change_no_effect():
    runs = fit_balanced_runs()
    expected = compare(runs).effects
    effects = compare(runs + [replace(run, model_seed=99) for run in runs]).effects
    for metric in (ACCURACY, ACCURACY_SHIFT, ACCURACY_MATCHED, ACCURACY_RESIDUAL):
        assert effects[metric].corrected.low == pytest.approx(expected[metric].corrected.low)
