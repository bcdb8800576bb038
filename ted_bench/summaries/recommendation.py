"""Sentences on the recommended model: its label scores and its explanation scores."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ted_bench.analysis.arm import Arm
from ted_bench.analysis.class_statistics import (
    build_label_frame,
    count_confusions,
    load_prediction_frame,
)
from ted_bench.analysis.comparisons import ArmPair, Comparison
from ted_bench.analysis.model_selection import ModelSelection, Recommendation
from ted_bench.analysis.stats.paired_tests import MIN_SPLITS, Verdict
from ted_bench.core import metrics
from ted_bench.core.settings import SplitKind
from ted_bench.core.text import format_count
from ted_bench.summaries.formatting import (
    format_arm_phrase,
    format_effect,
    format_error_rates,
    format_label,
    format_percent,
)

MAX_CONFUSION_CHARACTERS = 240
CHANCE_TOLERANCE = 0.05
SPLIT_SCOPES = {SplitKind.GROUP: " on new groups", SplitKind.FORWARD: " on later rows"}


class LabelScores(NamedTuple):
    recall: float
    precision: float | None  # None if the label is never predicted.


def describe_score(arm: Arm) -> str:
    if metrics.AUC in arm.scores:
        return f"an AUC of {format_percent(arm.compute_mean(metrics.AUC), 1)}"
    return f"a balanced accuracy of {arm.compute_mean(metrics.BALANCED_ACCURACY):.1%}"


def describe_recommendation(
    recommendation: Recommendation, sensitivity_pairs: Sequence[ArmPair] = ()
) -> Iterator[str]:
    """`sensitivity_pairs` are those of `find_sensitivity_pairs`."""
    best, selection = recommendation.best, recommendation.selection
    random_split = _find_random_split(best, sensitivity_pairs)
    scope = SPLIT_SCOPES.get(best.cell.split, "")
    name, count = format_arm_phrase(best, with_method=True), recommendation.candidate_count
    if selection and selection.candidate_count > 1:
        yield (
            f"Use {name}, picked from {selection.candidate_count} for its ranking and its "
            "probabilities together. Expect an AUC of "
            f"{format_percent(selection.best.compute_mean(metrics.AUC), 1)}{scope}."
        )
    else:
        caveat = f", which may be optimistic as the best of {count}" if count > 1 else ""
        yield f"Use {name}. It has {describe_score(best)}{scope}{caveat}."
    if _is_near_chance(best):
        is_learnable = random_split and not _is_near_chance(random_split[0])
        conclusion = "" if is_learnable else ": no model here tells the labels apart"
        yield f"That is hardly better than guessing{conclusion}."
    if random_split:
        yield _describe_random_split(*random_split, best)
    if len(best.runs) < MIN_SPLITS and count > 1:
        yield f"On {format_count(len(best.runs), 'split')} that choice may be chance."
    if best.treatment.ted and not best.can_change_labels:
        yield "Its labels are those of the model without TED."
    if recommendation.explainer and recommendation.explanation_cost is not None:
        yield (
            "It gives no reasons. Getting them, from "
            f"{format_arm_phrase(recommendation.explainer, with_method=True)}, costs "
            f"{format_percent(recommendation.explanation_cost, 1)} points."
        )


def _find_random_split(best: Arm, sensitivity_pairs: Sequence[ArmPair]) -> ArmPair | None:
    """Return `best`, or else its baseline, preceded by its variant with a random split."""
    pairs = {
        arm: (variant, arm)
        for variant, arm in sensitivity_pairs
        if variant.cell.split.shuffles_rows and not arm.cell.split.shuffles_rows
    }
    return pairs.get(best) or pairs.get(best.baseline or best)


def _describe_random_split(variant: Arm, arm: Arm, best: Arm) -> str:
    subject = "it" if arm is best else format_arm_phrase(arm, with_method=True)
    claim = f"{subject} has {describe_score(variant)}"
    if arm.cell.split != SplitKind.GROUP:
        return f"On a random split, which can inflate a score, {claim}."
    settings = [
        f"{key}={value}"
        for key in ("dataset.split", "dataset.keep", "dataset.categorical")
        if (value := variant.cell.params.get(key)) and value != arm.cell.params.get(key)
    ]
    return f"On new rows of known groups {claim}, with {shlex.join(settings)}."


def _is_near_chance(arm: Arm) -> bool:
    if metrics.AUC in arm.scores:
        return arm.scores[metrics.AUC].mean() < 0.5 + CHANCE_TOLERANCE
    return arm.scores[metrics.BALANCED_ACCURACY].mean() < 1 / len(arm.labels) + CHANCE_TOLERANCE


def compute_label_scores(arm: Arm) -> dict[str, LabelScores]:
    """Return the mean scores of each label that has test rows."""
    frame = build_label_frame(arm).dropna(subset=metrics.RECALL).replace(float("nan"), None)
    return {row.Index: LabelScores(row.recall, row.precision) for row in frame.itertuples()}


def describe_label_scores(scores: Mapping[str, LabelScores], condition: str) -> str:
    hardest = sorted(scores, key=lambda label: scores[label].recall)[:6]
    items = [
        f"{format_label(label)} is never predicted"
        if precision is None
        else f"{format_label(label)} ({recall:.0%}, {precision:.0%})"
        for label, (recall, precision) in scores.items()
        if label in hardest
    ]
    scope = "each label" if len(hardest) == len(scores) else "the hardest labels"
    return (
        f"{condition}, the recall (rows found) and precision (answers right) of {scope} are: "
        f"{'; '.join(items)}."
    )


def describe_best_pair(selection: ModelSelection | None, comparisons: Sequence[Comparison]) -> str:
    """Compare the best TED arm with the best baseline. They can vary by split, so are unnamed."""
    if not (selection and selection.best_ted and selection.best_baseline) or len(comparisons) < 2:
        return ""
    ted, baseline = selection.best_ted, selection.best_baseline
    if any((item.arm, item.reference) == (ted.arm, baseline.arm) for item in comparisons):
        return f"The {ted.arm.model} model is the best both with reasons and without."
    gain = selection.gains[metrics.AUC]
    sentence = (
        "Against the best model without reasons, the best with them changes the AUC by "
        f"{format_effect(gain)} points ({gain.verdict})."
    )
    if selection.gains[metrics.LOG_LOSS].verdict == Verdict.HELPS:
        error_rates = format_error_rates(
            baseline.compute_mean(metrics.ACCURACY), ted.compute_mean(metrics.ACCURACY)
        )
        sentence += f" Its probabilities are better: {error_rates}."
    return sentence


def describe_reason_accuracy(arm: Arm) -> Iterator[str]:
    """Describe the accuracy on the rows with a reason, or on all rows if that is not logged."""
    has_subset = metrics.REASON_ACCURACY in arm.scores
    accuracy = arm.compute_mean(
        metrics.REASON_ACCURACY if has_subset else metrics.EXPLANATION_ACCURACY
    )
    # If every row has a reason, only the majority accuracy over all explanations is logged.
    majority = arm.compute_mean(
        metrics.REASON_MAJORITY
        if metrics.REASON_MAJORITY in arm.scores
        else metrics.EXPLANATION_MAJORITY
    )
    if accuracy is None or majority is None:
        return
    start = (
        f"The{format_arm_phrase(arm, with_method=True).removeprefix('the')} gives the right reason "
        f"to {accuracy:.0%} of {'the rows that have one' if has_subset else 'all rows'}"
    )
    if majority == 1:
        yield f"{start}: there is only one reason, so it is right whenever the label is."
        return
    warning = ", which is better" if accuracy < majority else ""
    yield f"{start}; always giving the commonest would get {majority:.0%}{warning}."
    if metrics.REASON_RECALL in arm.scores:
        yield (
            f"Single reasons have a recall of {arm.compute_mean(metrics.REASON_RECALL):.0%} and a "
            f"precision of {format_percent(arm.compute_mean(metrics.REASON_PRECISION), 0)}%."
        )
    yield from _describe_reason_errors(arm)


def _describe_reason_errors(arm: Arm) -> Iterator[str]:
    predictions = load_prediction_frame(arm)
    if predictions.empty:
        return
    reasons = {reason for seed in arm.poolable_seeds for reason in arm.histograms[seed].reasons}
    rows = predictions[predictions["explanation"].isin(reasons)]
    is_error = rows["explanation"] != rows["predicted_explanation"]
    has_correct_label = rows["label"] == rows["predicted_label"]
    if has_correct_label.any() and (is_error & ~has_correct_label).sum() > is_error.sum() / 2:
        yield (
            "Most misses come from a wrong label: with the right one, the reason is right for "
            f"{1 - is_error[has_correct_label].mean():.0%}."
        )
    confusions = count_confusions(rows, "explanation").query("true != predicted")[:3]
    items = [
        f'"{row.true}" as "{row.predicted}" ({row.share:.0%} of its rows)'
        for row in confusions.sort_values("share", ascending=False).itertuples()
    ]
    while len(items) > 1 and sum(map(len, items)) > MAX_CONFUSION_CHARACTERS:
        items.pop()
    if items:
        yield f"Most confused: {'; '.join(items)}."
