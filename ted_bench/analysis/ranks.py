"""Methods ranked over datasets, with Friedman's test and Nemenyi's critical difference.

Both come from permuting the ranks within each dataset, which is valid for ties and few datasets.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.arm import NO_TED, Arm, select_most_replicated
from ted_bench.analysis.stats.paired_tests import ALPHA, adjust_holm
from ted_bench.core.grouping import group_by
from ted_bench.core.metrics import REASON_ACCURACY, MetricSubject
from ted_bench.core.settings import ExplanationOrigin

MIN_DATASETS = 3
PERMUTATION_COUNT = 9_999
DECIMALS = 10  # Equal scores carry rounding error.


@dataclass(frozen=True, eq=False)
class Ranking:
    subject: MetricSubject
    # An arm with the ranked setting (model, balancing, train_fraction); None if all are pooled.
    example_arm: Arm | None
    dataset_count: int
    mean_ranks: pd.Series  # By method; 1 is the best.
    p_value: float
    critical_difference: float

    @property
    def trailing_methods(self) -> list[str]:
        """The methods that rank significantly worse than the best one."""
        excess = self.mean_ranks - self.mean_ranks.min() - self.critical_difference
        return list(excess.index[excess.round(DECIMALS) > 0]) if self.p_value < ALPHA else []


RankingsBySubject = dict[MetricSubject, list[Ranking]]


def compute_ranking(
    scores: pd.DataFrame, subject: MetricSubject, example_arm: Arm | None = None
) -> Ranking:
    """Rank `scores`, which has one row per dataset and one column per method; higher is better."""
    ranks = _compute_ranks(scores)
    replicates = np.tile(ranks.to_numpy(), (PERMUTATION_COUNT, 1, 1))
    permuted = np.random.default_rng(0).permuted(replicates, axis=2).mean(axis=1)
    statistic = ranks.mean().to_numpy().var().round(DECIMALS)
    extreme_count = int((permuted.var(axis=1).round(DECIMALS) >= statistic).sum())
    return Ranking(
        subject,
        example_arm,
        len(scores),
        ranks.mean(),
        p_value=(1 + extreme_count) / (1 + PERMUTATION_COUNT),
        critical_difference=float(
            np.quantile(np.ptp(permuted, axis=1), 1 - ALPHA, method="higher")
        ),
    )


def rank_methods(analysis: Analysis) -> RankingsBySubject:
    """Return the rankings by subject: over all settings if there are several, then per setting."""
    arms = [
        arm
        for dataset_arms in _select_independent_datasets(analysis)
        for arm in dataset_arms
        if arm.treatment.ted and arm.has_original_explanations
    ]
    if len({arm.dataset_id for arm in arms}) < MIN_DATASETS:
        return {}
    settings = group_by(
        arms, lambda arm: (arm.model, arm.treatment.balancing, arm.treatment.train_fraction)
    )
    rankings = {}
    for subject in (MetricSubject.LABELS, MetricSubject.EXPLANATIONS):
        scores = {group[0]: _score_methods(analysis, subject, group) for group in settings.values()}
        scores = {arm: frame for arm, frame in scores.items() if _can_rank(frame)}
        if scores:
            rankings[subject] = _rank_settings(scores, subject)
    return rankings


def _rank_settings(scores: dict[Arm, pd.DataFrame], subject: MetricSubject) -> list[Ranking]:
    unadjusted = [compute_ranking(frame, subject, arm) for arm, frame in scores.items()]
    p_values, _ = adjust_holm([ranking.p_value for ranking in unadjusted])
    rankings = [
        replace(ranking, p_value=float(p_value))
        for ranking, p_value in zip(unadjusted, p_values, strict=True)
    ]
    # Negated, because a higher score is better and a higher rank is worse.
    pooled = -_compute_ranks(pd.concat(scores.values(), join="inner")).groupby(level=0).mean()
    if len(rankings) > 1 and _can_rank(pooled):
        rankings.insert(0, compute_ranking(pooled, subject))
    return rankings


def _select_independent_datasets(analysis: Analysis) -> list[list[Arm]]:
    """Return the arms of one variant per table: the one with the highest run count."""
    by_table = group_by(
        analysis.arms_by_dataset.values(),
        lambda arms: (arms[0].cell.table_name.removesuffix("_train_only"), arms[0].labels),
    )

    def compute_priority(arms: list[Arm]) -> tuple[int, bool]:
        return sum(len(arm.runs) for arm in arms), arms[0].cell.origin != ExplanationOrigin.LEAKED

    return [max(variants, key=compute_priority) for variants in by_table.values()]


def _score_methods(analysis: Analysis, subject: MetricSubject, arms: Sequence[Arm]) -> pd.DataFrame:
    """Score the methods that ran on every dataset, on the seeds that they share in each."""
    rows = {}
    for dataset_name, dataset_arms in group_by(arms, lambda arm: arm.dataset_name).items():
        by_method = group_by(dataset_arms, lambda arm: arm.method)
        representatives = [select_most_replicated(group)[0] for group in by_method.values()]
        if subject == MetricSubject.LABELS:
            columns = {
                comparison.arm.method: comparison.compute_differences(comparison.headline_metric)
                for comparison in analysis.get_comparisons(representatives)
                if comparison.arm.can_change_labels
            }
        else:
            columns = {
                arm.method: arm.scores[REASON_ACCURACY]
                for arm in representatives
                if REASON_ACCURACY in arm.scores
            }
        baseline = {NO_TED: 0.0} if columns and subject == MetricSubject.LABELS else {}
        rows[dataset_name] = {**baseline, **pd.DataFrame(columns).dropna().mean()}
    return pd.DataFrame.from_dict(rows, orient="index").dropna(how="all").dropna(axis=1)


def _can_rank(scores: pd.DataFrame) -> bool:
    return len(scores) >= MIN_DATASETS and _compute_ranks(scores).shape[1] > 1


def _compute_ranks(scores: pd.DataFrame) -> pd.DataFrame:
    """Rank within each row. Methods that always tie, as with a shared model, are one column."""
    rounded = scores.round(DECIMALS)
    ties = group_by(rounded, lambda method: tuple(rounded[method])).values()
    merged = pd.DataFrame({" = ".join(methods): rounded[methods[0]] for methods in ties})
    return merged.rank(axis=1, ascending=False)
