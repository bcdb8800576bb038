"""The conclusions on one dataset, as sections for the page and the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ted_bench.analysis.analysis import (
    Analysis,
    find_sensitivity_pairs,
    select_deciding_comparisons,
)
from ted_bench.analysis.arm import Arm
from ted_bench.analysis.findings import FindingKind, classify_comparison
from ted_bench.analysis.sample_efficiency import estimate_sample_efficiency
from ted_bench.core import metrics
from ted_bench.core.text import describe_suspected_leak, format_list
from ted_bench.summaries import attribution, recommendation, verdicts
from ted_bench.summaries.formatting import format_arm_phrase, format_effect

NEAR_PERFECT_BALANCED_ACCURACY = 0.995


@dataclass(frozen=True)
class Section:
    heading: str
    paragraphs: Sequence[str]
    short_answer: str = ""
    is_warning: bool = False


def build_conclusions(analysis: Analysis, dataset_id: str, threshold: str = "") -> list[Section]:
    """Return all non-empty sections. `threshold` describes the saved model's threshold, if any."""
    explainer = analysis.get_recommendation(dataset_id).explainer
    reasons = list(recommendation.describe_reason_accuracy(explainer)) if explainer else []
    if reasons and threshold:
        reasons.append(
            "That is before the threshold below. A row that it moves gets the reasons of its new "
            "label."
        )
    sections = [
        *build_leak_warnings(analysis, dataset_id),
        build_verdict_section(analysis, dataset_id, "Do the reasons help the labels?"),
        Section(
            "What are they worth?", _join_paragraphs(_describe_row_savings(analysis, dataset_id))
        ),
        Section("How well can the reasons be given?", _join_paragraphs(reasons)),
        Section("Which model to use?", _describe_model(analysis, dataset_id, threshold)),
    ]
    return [section for section in sections if section.paragraphs]


def build_verdict_section(
    analysis: Analysis, dataset_id: str, heading: str = "", *, brief: bool = False
) -> Section:
    """State whether explanations help the labels. `brief` omits the remedies and the causes."""
    comparisons = select_deciding_comparisons(analysis, dataset_id)
    if any(comparison.headline.is_tested for comparison in comparisons):
        sentences = list(verdicts.describe_verdicts(analysis, comparisons, brief=brief))
        causes: Iterable[str] = _describe_causes(analysis, dataset_id)
    else:
        sentences = [verdicts.explain_missing_test(comparisons)]
        causes = [attribution.describe_untested_change(comparisons)]
    return Section(
        heading,
        _join_paragraphs(sentences, [] if brief else causes),
        verdicts.build_short_answer(analysis, comparisons),
    )


def _join_paragraphs(*paragraphs: Iterable[str]) -> list[str]:
    texts = [" ".join(filter(None, sentences)) for sentences in paragraphs]
    return [text for text in texts if text]


def find_suspected_leaks(best: Arm) -> dict[str, float]:
    """Return the columns that may leak the label, each with its single-feature accuracy."""
    if best.scores[metrics.BALANCED_ACCURACY].mean() >= NEAR_PERFECT_BALANCED_ACCURACY:
        return best.cell.diagnostics.single_feature_accuracy
    return best.cell.diagnostics.suspected_leaks


def build_leak_warnings(analysis: Analysis, dataset_id: str) -> list[Section]:
    """Return one warning section if any column may leak the label, and otherwise none."""
    arms = analysis.arms_by_dataset[dataset_id]
    # Checked first, because it is far cheaper than a recommendation.
    if not any(arm.cell.diagnostics.single_feature_accuracy for arm in arms):
        return []
    best = analysis.get_recommendation(dataset_id).best
    columns = find_suspected_leaks(best)
    if not columns:
        return []
    names = format_list(columns, 5)
    sentences = [describe_suspected_leak(*next(iter(columns.items())))]
    if not best.cell.diagnostics.suspected_leaks:
        sentences.insert(0, "The model scores about 100%, and this is its most predictive column.")
    ablations = {
        variant: arm
        for variant, arm in find_sensitivity_pairs(analysis, dataset_id)
        if all(column in variant.cell.params.get("dataset.drop", "") for column in columns)
    }
    if ablations:
        variant, original = next(iter(ablations.items()))
        before, after = (
            f"{recommendation.describe_score(arm)} and "
            f"{1 - arm.scores[metrics.ACCURACY].mean():.1%} errors"
            for arm in (original, variant)
        )
        sentences.append(
            f"With {names}, the {original.model} model has {before}; without, {after}."
        )
    if comparisons := analysis.get_comparisons(list(ablations)):
        gain = comparisons[0].headline
        sentences.append(f"Reasons then add {format_effect(gain)} points ({gain.verdict}).")
    return [Section(f"Check this first: {names}", _join_paragraphs(sentences), is_warning=True)]


def _describe_causes(analysis: Analysis, dataset_id: str) -> Iterator[str]:
    deciding = select_deciding_comparisons(analysis, dataset_id)
    findings = [classify_comparison(analysis, comparison) for comparison in deciding]
    gains = [
        item.comparison.arm
        for item in findings
        if item.is_gain or item.kind == FindingKind.METHOD_GAIN
    ]
    controlled = analysis.controlled_effects
    yield from attribution.describe_controls(
        [controlled[arm] for arm in gains if arm in controlled]
    )
    yield from attribution.describe_shifts(deciding, max_count=1)
    harmed = [finding.comparison.arm for finding in findings if finding.is_harm]
    yield next(filter(None, map(attribution.describe_excess_weight, harmed)), "")
    yield from verdicts.describe_other_comparisons(
        deciding, analysis.get_primary_comparisons(dataset_id)
    )
    yield recommendation.describe_best_pair(
        analysis.get_recommendation(dataset_id).selection, deciding
    )


def _describe_row_savings(analysis: Analysis, dataset_id: str) -> Iterator[str]:
    arms = [
        comparison.arm
        for comparison in select_deciding_comparisons(analysis, dataset_id)
        if not analysis.is_outperformed_by_control(comparison.arm)
    ]
    estimates = estimate_sample_efficiency(analysis, dataset_id, arms)
    for estimate in sorted(estimates, key=lambda estimate: not estimate.saving)[:3]:
        name, sizes = format_arm_phrase(estimate.arm, arms), estimate.training_sizes
        if saving := estimate.saving:
            verb = "do better than" if saving.is_lower_bound else "do what"
            basis = ", judged by their probabilities" if saving.metric == metrics.LOG_LOSS else ""
            if estimate.arm.needs_pooled_control:
                basis += ", the method's own gain included"
            yield (
                f"For {name}, {saving.ted_row_count:,} rows with reasons {verb} "
                f"{saving.baseline_row_count:,} do without{basis}."
            )
        else:
            yield (
                f"For {name}, reasons save no rows that can be shown, from {sizes[0]:,} training "
                f"rows to {sizes[-1]:,}."
            )


def _describe_model(analysis: Analysis, dataset_id: str, threshold: str) -> list[str]:
    result = analysis.get_recommendation(dataset_id)
    if not result.best.is_unperturbed:  # A perturbed arm is an experiment, not a model to deploy.
        return _join_paragraphs([threshold])
    label_scores = recommendation.compute_label_scores(result.best)
    return _join_paragraphs(
        recommendation.describe_recommendation(
            result, find_sensitivity_pairs(analysis, dataset_id)
        ),
        [threshold or recommendation.describe_label_scores(label_scores, "With no threshold set")],
    )
