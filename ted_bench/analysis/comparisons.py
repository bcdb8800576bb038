"""Comparisons of two arms, paired by seed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ted_bench.analysis.arm import Arm, find_shared_seeds
from ted_bench.analysis.stats.decomposition import TERM_KEYS, Term
from ted_bench.analysis.stats.influences import RowVariance, estimate_row_variance
from ted_bench.analysis.stats.paired_tests import (
    MIN_SPLITS,
    TIE_TOLERANCE,
    Effect,
    Remark,
    Verdict,
    assign_verdicts,
    estimate_effect,
)
from ted_bench.core import metrics
from ted_bench.core.grouping import group_by
from ted_bench.core.settings import Treatment, Weighting

# In order of preference. Only the last one depends on the threshold.
HEADLINE_METRICS = (metrics.AUC, metrics.BALANCED_MATCHED, metrics.BALANCED_ACCURACY)
SATURATED_AUC = 0.98
MAX_ROW_VARIANCE_SEEDS = 20  # Enough for a stable estimate.
MIN_SEED_RANK_SEEDS = 20
# Without explanations each label is one class, so these weightings equal simpler ones.
WEIGHTINGS_WITHOUT_TED = {
    Weighting.BALANCED: Weighting.LABEL,
    Weighting.WITHIN_LABEL: Weighting.NONE,
}
ArmPair = tuple[Arm, Arm]


@dataclass(frozen=True, eq=False)
class Comparison:
    """The effects of `arm` minus `reference`, by metric."""

    arm: Arm
    reference: Arm
    effects: dict[str, Effect]

    @property
    def headline_metric(self) -> str:
        return next(metric for metric in HEADLINE_METRICS if metric in self.effects)

    @property
    def headline(self) -> Effect:
        return self.effects[self.headline_metric]

    @property
    def gain_metric(self) -> str | None:
        """The metric with a significant gain: the headline, or the log loss if AUC is saturated.

        A gain that exceeds the margin takes precedence.
        """
        candidates = [self.headline_metric]
        is_saturated = (self.reference.compute_mean(metrics.AUC) or 0) >= SATURATED_AUC
        if is_saturated and self.headline.mean >= 0 and metrics.LOG_LOSS in self.effects:
            candidates.append(metrics.LOG_LOSS)
        gains = [metric for metric in candidates if self.effects[metric].verdict == Verdict.HELPS]
        return max(gains, key=lambda metric: self.effects[metric].exceeds_margin, default=None)

    @property
    def loses_accuracy(self) -> bool:
        accuracy = self.effects[metrics.ACCURACY]
        return accuracy.exceeds_margin and accuracy.verdict == Verdict.HURTS

    @property
    def family(self) -> str | None:
        """The family of main comparisons that this one was declared in; None if exploratory."""
        return self.arm.main_family if self.reference is self.arm.baseline else None

    @property
    def recall_effects(self) -> dict[str, Effect]:
        keys = {label: metrics.build_label_key(metrics.RECALL, label) for label in self.arm.labels}
        return {label: self.effects[key] for label, key in keys.items() if key in self.effects}

    def compute_differences(self, metric: str) -> pd.Series:
        return (self.arm.scores[metric] - self.reference.scores[metric]).dropna()

    def compute_paired_means(self, metric: str) -> list[float]:
        """Return the means of `reference` and of `arm`, over the seeds that both have."""
        seeds = self.compute_differences(metric).index
        return [float(arm.scores.loc[seeds, metric].mean()) for arm in (self.reference, self.arm)]

    def get_term(self, metric: str, term: Term) -> Effect | None:
        """Return a term of accuracy or of balanced accuracy, if it exists on every seed."""
        effect = self.effects.get(term.get_key(metric))
        return effect if effect and effect.seed_count == self.effects[metric].seed_count else None

    def compute_threshold_share(self, metric: str) -> float | None:
        """Return the fraction of a change that both directions attribute to a moved threshold.

        The result is None unless both directions can be computed and the change is not 0.
        """
        total = self.effects[metric].mean
        rest, residual = (self.get_term(metric, term) for term in (Term.REST, Term.RESIDUAL))
        if rest is None or residual is None or abs(total) <= TIE_TOLERANCE:
            return None
        return float(np.clip(1 - max(rest.mean / total, residual.mean / total), 0, 1))


@dataclass(frozen=True)
class SeedRank:
    """The position of one seed's difference in accuracy among those of all seeds."""

    comparison: Comparison
    difference: float
    upper_tail: float  # Fraction of the seeds with this difference or a higher one.
    lower_tail: float


def rank_seed(comparisons: Iterable[Comparison], seed: int) -> Iterator[SeedRank]:
    for comparison in comparisons:
        differences = comparison.compute_differences(metrics.ACCURACY)
        has_seeds = len(differences) >= MIN_SEED_RANK_SEEDS and seed in differences.index
        if has_seeds and comparison.effects[metrics.ACCURACY].is_tested:
            yield SeedRank(
                comparison,
                differences[seed],
                upper_tail=(differences >= differences[seed] - TIE_TOLERANCE).mean(),
                lower_tail=(differences <= differences[seed] + TIE_TOLERANCE).mean(),
            )


def compare_arms(
    pairs: Iterable[ArmPair], margin: float, unselected_pairs: Iterable[ArmPair] = ()
) -> list[Comparison]:
    """Compare each of the `pairs` that shares a seed.

    A Holm family shares a dataset, a metric and a `family`, and includes `unselected_pairs`.
    """
    selected = list(filter(None, map(_compare_pair, pairs)))
    comparisons = [*selected, *filter(None, map(_compare_pair, unselected_pairs))]
    for members in group_by(comparisons, lambda item: (item.arm.dataset_id, item.family)).values():
        for metric in {metric for member in members for metric in member.effects}:
            family = [member.effects[metric] for member in members if metric in member.effects]
            assign_verdicts(family, margin)
    for comparison in selected:
        _revoke_doubtful_equivalence(comparison)
    return selected


def _compare_pair(pair: ArmPair) -> Comparison | None:
    arm, reference = pair
    seeds = find_shared_seeds(pair)
    if not seeds:
        return None
    # Each `Term` is relative to a baseline, so it compares only under the same one.
    shares_baseline = arm.baseline is not None and arm.baseline in (reference, reference.baseline)
    names = [
        name
        for name in arm.scores
        if name in reference.scores
        and arm.definitions[name].subject != metrics.MetricSubject.CONTEXT
        and arm.custom_metrics.get(name) == reference.custom_metrics.get(name)
        and (shares_baseline or name not in TERM_KEYS)
    ]
    scores, reference_scores = (member.scores.loc[seeds, names].to_numpy() for member in pair)
    # Equal infinities are a tie.
    all_differences = np.subtract(
        scores, reference_scores, out=np.zeros(scores.shape), where=scores != reference_scores
    )
    is_same_model, effects = _has_same_label_model(pair), {}
    for name, differences in zip(names, all_differences.T, strict=True):
        is_scored = ~np.isnan(differences)
        if name in arm.custom_metrics:
            is_scored |= [_is_undefined_in_one_arm(pair, name, seed) for seed in seeds]
        scored_seeds = np.array(seeds)[is_scored].tolist()
        if scored_seeds:
            effects[name] = estimate_effect(
                differences[is_scored],
                [arm.histograms[seed].design for seed in scored_seeds],
                arm.definitions[name],
                _estimate_paired_row_variance(pair, name, scored_seeds),
                is_same_model=is_same_model
                and arm.definitions[name].subject != metrics.MetricSubject.EXPLANATIONS,
            )
    return Comparison(arm, reference, effects)


def _is_undefined_in_one_arm(pair: ArmPair, metric: str, seed: int) -> bool:
    """Check whether both arms computed a custom `metric`, but only one has a value.

    Omitting such a seed would select the seeds by their result.
    """
    is_computed = all(arm.custom_metrics[metric] in arm.runs[seed].custom_metrics for arm in pair)
    return is_computed and sum(pd.isna(arm.scores.at[seed, metric]) for arm in pair) == 1


def _estimate_paired_row_variance(
    pair: ArmPair, metric: str, seeds: Sequence[int]
) -> RowVariance | None:
    arm, reference = pair
    if len(seeds) < MIN_SPLITS or arm.cell.has_independent_samples:
        return None
    differences, split_group_ids = [], []
    for seed in seeds[:MAX_ROW_VARIANCE_SEEDS]:
        group_ids, influences = arm.load_influences(seed)
        _, reference_influences = reference.load_influences(seed)
        # A stored sample of the test rows would overestimate the variance of all of them.
        is_sample = len(group_ids) < arm.histograms[seed].get_label_counts("test").sum()
        if is_sample or metric not in influences or metric not in reference_influences:
            return None
        differences.append(influences[metric] - reference_influences[metric])
        split_group_ids.append(group_ids)
    return estimate_row_variance(differences, split_group_ids)


def _has_same_label_model(pair: ArmPair) -> bool:
    def reduce_to_label_model(arm: Arm) -> tuple[str, Treatment]:
        baseline = arm.treatment.to_baseline()
        weighting = WEIGHTINGS_WITHOUT_TED.get(baseline.weighting, baseline.weighting)
        return arm.setup_id, replace(baseline, weighting=weighting)

    label_models = set(map(reduce_to_label_model, pair))
    return len(label_models) == 1 and not any(arm.can_change_labels for arm in pair)


def _revoke_doubtful_equivalence(comparison: Comparison) -> None:
    """Turn an equivalence into an inconclusive verdict if another metric changes significantly.

    AUC saturates near 100%, and one label's gain can mask another label's loss.
    """
    effects, headline = comparison.effects, comparison.headline_metric
    score_remarks = [
        remark
        for metric, remark in (
            (metrics.ACCURACY, Remark.ACCURACY_DIFFERS),
            (metrics.LOG_LOSS, Remark.LOG_LOSS_DIFFERS),
        )
        if metric in effects and effects[metric].is_nominally_significant
    ]
    recall_remarks = [
        Remark.RECALL_FALLS
        for recall in comparison.recall_effects.values()
        if recall.is_nominally_significant and recall.mean < 0
    ]
    remarks_by_metric = {
        metrics.BALANCED_ACCURACY: recall_remarks,
        # A lower recall may come from a moved threshold, which does not affect AUC.
        headline: score_remarks if headline == metrics.AUC else score_remarks + recall_remarks,
    }
    for metric, remarks in remarks_by_metric.items():
        if remarks and effects[metric].verdict == Verdict.EQUIVALENT:
            effects[metric].verdict, effects[metric].remark = Verdict.INCONCLUSIVE, remarks[0]
