"""The spread of a score over seeds: the interval of its mean, and the sources of its variance."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ted_bench.analysis.arm import Arm
from ted_bench.analysis.seed_count import count_seeds_needed
from ted_bench.analysis.stats.paired_tests import estimate_effect


@dataclass(frozen=True)
class MeanEstimate:
    """A mean with its 95% intervals, for new data and for these rows. Unknown bounds are NaN."""

    seeds: int
    mean: float
    ci_low: float = math.nan
    ci_high: float = math.nan
    plain_ci_low: float = math.nan
    plain_ci_high: float = math.nan


@dataclass(frozen=True)
class VarianceComponents:
    """The variance of one run's score, and its parts. A part that cannot be estimated is NaN."""

    total: float
    split: float
    model: float  # Includes the interaction of the estimator's seed with the split.

    @property
    def split_share(self) -> float:
        return self.split / self.total if self.total else math.nan

    @property
    def model_share(self) -> float:
        return self.model / self.total if self.total and self.split >= 0 else math.nan

    def count_seeds_needed(self, margin: float) -> int | None:
        """Return the number of seeds, of one run each, that puts the mean within `margin`."""
        return count_seeds_needed(self.total**0.5, margin) if math.isfinite(self.total) else None


def estimate_mean(arm: Arm, metric: str) -> MeanEstimate:
    scores, definition = arm.scores[metric].dropna(), arm.definitions[metric]
    designs = [arm.histograms[seed].design for seed in scores.index]
    effect = estimate_effect(scores.to_numpy(), designs, definition)
    if not effect.is_tested:
        return MeanEstimate(len(scores), effect.mean)
    bounds = np.ravel([(test.low, test.high) for test in (effect.corrected, effect.uncorrected)])
    return MeanEstimate(
        len(scores), effect.mean, *(bounds.clip(0, 1) if definition.is_share else bounds)
    )


def decompose_variance(scores: pd.Series) -> VarianceComponents:
    """Decompose `scores`, indexed by (seed, model_seed), by the method of moments.

    Two model seeds have only the split in common, so their covariance over splits is the split's
    variance. On a complete grid this equals the estimate of a two-way random-effects ANOVA.
    A model seed of NaN equals the seed.
    """
    scores = scores.dropna()
    seeds, model_seeds = (scores.index.get_level_values(level) for level in (0, 1))
    if seeds.is_unique:
        return VarianceComponents(scores.var(), math.nan, math.nan)
    grid = scores.set_axis([seeds, np.where(model_seeds.isna(), seeds, model_seeds)]).unstack()
    model = grid.var(axis=1).mean()
    grid = grid.dropna(axis=1, thresh=2)
    is_off_diagonal = ~np.eye(grid.shape[1], dtype=bool)
    split = np.maximum(0, pd.Series(grid.cov(min_periods=2).to_numpy()[is_off_diagonal]).mean())
    if math.isnan(split):
        return VarianceComponents(scores.var() if len(grid) > 1 else math.nan, split, model)
    return VarianceComponents(split + model, split, model)
