import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ted_bench.analysis.seed_count import count_seeds_needed
from ted_bench.analysis.variance import decompose_variance
from ted_bench.core.metrics import ACCURACY
from ted_bench.reporting.tables.variance import build_variance_frame
from tests.analysis.factories import analyze, make_runs


def simulate_scores(rng, shape, split_sd, model_sd):
    """Half of the estimator's variance is the same on every split, and half is interaction."""
    model = rng.normal(size=shape[1]) + rng.normal(size=shape)
    scores = 0.8 + split_sd * rng.normal(size=(shape[0], 1)) + model_sd * model / math.sqrt(2)
    return pd.DataFrame(scores).stack()


@pytest.mark.parametrize("kept_fraction", [1, 0.8], ids=["complete", "incomplete"])
def test_components_are_unbiased(kept_fraction):
    rng = np.random.default_rng(0)
    samples = [simulate_scores(rng, (20, 4), 0.03, 0.04) for _ in range(150)]
    estimates = [
        decompose_variance(scores.sample(frac=kept_fraction, random_state=rng))
        for scores in samples
    ]
    means = pd.DataFrame(estimates).mean()
    assert np.sqrt(means).to_dict() == pytest.approx(
        {"total": 0.05, "split": 0.03, "model": 0.04}, rel=0.06
    )


def test_deterministic_estimator_has_no_share():
    variance = decompose_variance(simulate_scores(np.random.default_rng(0), (5, 3), 0.03, 0))
    assert (variance.split_share, variance.model_share) == pytest.approx((1, 0))


def test_one_run_per_seed_gives_only_the_total():
    variance = decompose_variance(pd.Series({(0, 0): 0.1, (1, 1): 0.2, (2, 2): 0.3}))
    assert variance.total == pytest.approx(0.01)
    assert np.isnan([variance.split, variance.model, variance.split_share]).all()


def test_one_split_gives_only_the_variance_of_the_estimator():
    variance = decompose_variance(pd.Series({(0, 0): 0.1, (0, 1): 0.2, (0, 2): 0.3}))
    assert variance.model == pytest.approx(0.01)
    assert math.isnan(variance.model_share)
    assert variance.count_seeds_needed(0.01) is None


@pytest.mark.parametrize("standard_deviation", [0.05, 0.1])
def test_seeds_needed_put_95_percent_of_means_within_the_margin(standard_deviation):
    seed_count = count_seeds_needed(standard_deviation, 0.01)
    errors = np.random.default_rng(0).normal(0, standard_deviation, (4000, seed_count))
    assert (np.abs(errors.mean(axis=1)) <= 0.01).mean() == pytest.approx(0.95, abs=0.01)


def test_no_seed_count_overcomes_the_minimum_standard_error():
    assert count_seeds_needed(0.02, 0.01, min_standard_error=0.006) is None


def test_variance_frame_recovers_the_simulated_components():
    scores = simulate_scores(np.random.default_rng(0), (100, 20), 0.04, 0.02)
    runs = make_runs(seeds=range(100))
    replicates = [
        replace(runs[seed], model_seed=model_seed, metrics={ACCURACY: score})
        for (seed, model_seed), score in scores.items()
    ]
    (row,) = build_variance_frame(analyze(replicates).study.arms, 0.01).itertuples()
    assert (row.split_sd, row.model_sd, row.split_share) == pytest.approx(
        (0.04, 0.02, 0.8), rel=0.15
    )
    assert row.seeds_needed == pytest.approx((1.96 * row.sd / 0.01) ** 2, abs=3)
