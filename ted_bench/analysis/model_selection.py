"""Selection of the model to recommend, with score estimates that are free of selection bias."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ted_bench.analysis.arm import (
    Arm,
    find_shared_seeds,
    select_most_replicated,
    select_unperturbed,
)
from ted_bench.analysis.stats.paired_tests import (
    DEFAULT_MARGIN,
    MIN_SPLITS,
    Effect,
    assign_verdicts,
    estimate_effect,
)
from ted_bench.core import metrics

# AUC is noisy for a rare label and saturates near 100%. The log loss therefore decides among the
# arms whose AUC is within DEFAULT_MARGIN of the best and AUC_TOLERANCE of the best baseline.
AUC_TOLERANCE = 0.001


@dataclass(frozen=True)
class SelectedArm:
    arm: Arm
    held_out_scores: pd.DataFrame  # By seed: the scores of the arm that the other splits select.

    def compute_mean(self, metric: str) -> float:
        """Return the held-out mean, or the mean of `arm` if that is worse."""
        means = [float(scores[metric].mean()) for scores in (self.held_out_scores, self.arm.scores)]
        return min(means) if metrics.METRICS[metric].higher_is_better else max(means)


@dataclass(frozen=True)
class ModelSelection:
    best: SelectedArm
    candidate_count: int
    best_ted: SelectedArm | None  # Among the arms that can change the labels.
    best_baseline: SelectedArm | None
    gains: dict[str, Effect]  # By metric: `best_ted` minus `best_baseline`, if both exist.
    explainer: Arm | None  # The best arm that predicts explanations.


@dataclass(frozen=True)
class Recommendation:
    best: Arm
    candidate_count: int
    selection: ModelSelection | None  # None if `best` predicts no probabilities.
    explainer: Arm | None  # `best` itself, if it predicts explanations.

    @property
    def explanation_cost(self) -> float | None:
        """The AUC lost by using `explainer`, if `best` predicts no explanations."""
        explainer = self.selection.explainer if self.selection else None
        if explainer is None or self.best.treatment.ted:
            return None
        return max(0.0, (self.best.scores[metrics.AUC] - explainer.scores[metrics.AUC]).mean())


def recommend_model(arms: Sequence[Arm], margin: float) -> Recommendation:
    """Select among `arms`. An arm with fewer seeds restricts the seeds used only if it wins."""
    unperturbed = select_unperturbed(arms)
    complete = select_most_replicated(unperturbed)
    partial: list[Arm] = []
    for arm in sorted(unperturbed, key=lambda arm: -len(arm.runs)):
        seeds = find_shared_seeds([complete[0], *partial, arm])
        if arm not in complete and len(seeds) >= MIN_SPLITS:
            partial.append(arm)
    candidates = [arm for arm in unperturbed if arm in complete or arm in partial]
    recommendation = _recommend_among(candidates, arms, margin)
    if partial and recommendation.best in complete:
        return _recommend_among(complete, arms, margin)
    return recommendation


def _recommend_among(candidates: list[Arm], arms: Sequence[Arm], margin: float) -> Recommendation:
    """Select by AUC and log loss, unless an arm without probabilities is clearly more accurate."""
    seeds = find_shared_seeds(candidates)
    accuracies = {arm: _compute_matched_accuracy(arm, seeds) for arm in candidates}
    best = max(candidates, key=lambda arm: (accuracies[arm], arm.treatment.ted))
    is_competitive = any(
        metrics.AUC in arm.scores and accuracy >= accuracies[best] - DEFAULT_MARGIN
        for arm, accuracy in accuracies.items()
    )
    selection = select_model(candidates, margin) if is_competitive else None
    best = selection.best.arm if selection else best
    if best.treatment.ted:
        explainer: Arm | None = best
    elif selection and selection.explainer:
        explainer = selection.explainer
    else:
        ted_arms = [arm for arm in arms if metrics.EXPLANATION_ACCURACY in arm.scores]
        explainer = max(
            select_most_replicated(select_unperturbed(ted_arms)),
            key=_compute_matched_accuracy,
            default=None,
        )
    return Recommendation(best, len(candidates), selection, explainer)


def _compute_matched_accuracy(arm: Arm, seeds: Sequence[int] = ()) -> float:
    """Return the balanced accuracy on `seeds`, or on all, minus the gain of a moved threshold."""
    means = arm.scores.loc[list(seeds or arm.runs)].mean().dropna()
    shift = max(0.0, means.get(metrics.BALANCED_SHIFT, 0.0))
    return round(means[metrics.BALANCED_ACCURACY] - shift, 9)


def select_model(arms: Sequence[Arm], margin: float) -> ModelSelection | None:
    """Select among the unperturbed arms that have an AUC, on the splits that all of them share."""
    with_auc = [arm for arm in arms if arm.is_unperturbed and metrics.AUC in arm.scores]
    if not with_auc:
        return None
    reference = select_most_replicated(with_auc)[0]
    candidates = [
        arm
        for arm in sorted(with_auc, key=lambda arm: not arm.treatment.ted)  # TED wins a tie.
        if arm.cell.split_settings == reference.cell.split_settings
        and arm.runs.keys() & reference.runs.keys()
    ]
    auc = pd.DataFrame({index: arm.scores[metrics.AUC] for index, arm in enumerate(candidates)})
    seeds = sorted(auc.dropna().index)
    if not seeds:
        return None
    baselines = [arm for arm in candidates if not arm.treatment.ted]

    def select_subset(subset: list[Arm]) -> SelectedArm | None:
        return _cross_select(subset, baselines, seeds) if subset else None

    best, best_baseline = _cross_select(candidates, baselines, seeds), select_subset(baselines)
    best_ted = select_subset([arm for arm in candidates if arm.can_change_labels])
    explainer = select_subset([arm for arm in candidates if arm.treatment.ted])
    if explainer and not best.arm.treatment.ted:
        explainer_auc, best_auc = _stack_scores([explainer.arm, best.arm], metrics.AUC, seeds)
        if explainer_auc.mean() >= best_auc.mean() - AUC_TOLERANCE:
            best = explainer  # Its explanations cost no AUC.
    gains = {}
    if best_ted and best_baseline:
        differences = best_ted.held_out_scores - best_baseline.held_out_scores
        designs = [reference.histograms[seed].design for seed in seeds]
        for metric in (metrics.AUC, metrics.LOG_LOSS):
            gains[metric] = estimate_effect(
                differences[metric].to_numpy(), designs, metrics.METRICS[metric]
            )
            assign_verdicts([gains[metric]], margin)
    return ModelSelection(
        best, len(candidates), best_ted, best_baseline, gains, explainer.arm if explainer else None
    )


def _stack_scores(arms: Sequence[Arm], metric: str, seeds: list[int]) -> np.ndarray:
    return np.array([arm.scores.loc[seeds, metric] for arm in arms])


def _cross_select(arms: list[Arm], baselines: list[Arm], seeds: list[int]) -> SelectedArm:
    """Select the best of `arms`, and score each seed with the arm that the other seeds select."""
    auc = _stack_scores(arms, metrics.AUC, seeds)
    log_loss = _stack_scores(arms, metrics.LOG_LOSS, seeds)
    baseline_auc = _stack_scores(baselines or arms, metrics.AUC, seeds)

    def select_index(seed_mask: np.ndarray) -> int:
        means, baseline = auc[:, seed_mask].mean(axis=1), baseline_auc[:, seed_mask].mean(axis=1)
        min_auc = max(
            means.max() - DEFAULT_MARGIN, min(baseline.max(), means.max()) - AUC_TOLERANCE
        )
        return int(np.where(means >= min_auc, log_loss[:, seed_mask].mean(axis=1), np.inf).argmin())

    # Only the other folds of the same repetition share no test row with a fold.
    fold_count = int(arms[0].cell.params.get("dataset.folds", 0))
    seed_array = np.array(seeds)
    repetitions = seed_array // fold_count if fold_count else np.zeros(len(seeds))
    selected = {}
    for seed, repetition in zip(seeds, repetitions, strict=True):
        other_seeds = (repetitions == repetition) & (seed_array != seed)
        selected[seed] = select_index(other_seeds if other_seeds.any() else seed_array == seed)
    scores = pd.concat([arm.scores for arm in arms], keys=range(len(arms)))
    held_out_scores = scores.loc[[(index, seed) for seed, index in selected.items()]].droplevel(0)
    return SelectedArm(arms[select_index(np.ones(len(seeds), dtype=bool))], held_out_scores)
