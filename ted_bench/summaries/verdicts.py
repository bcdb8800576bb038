"""Sentences that state verdicts, for a reader who is not a statistician."""

from collections.abc import Iterator, Sequence

from ted_bench.analysis.analysis import Analysis, GainSource
from ted_bench.analysis.comparisons import Comparison
from ted_bench.analysis.findings import Finding, FindingKind, classify_comparison
from ted_bench.analysis.ranks import Ranking
from ted_bench.analysis.stats.paired_tests import ALPHA, Effect, Remark
from ted_bench.core import metrics
from ted_bench.core.grouping import group_by
from ted_bench.core.text import format_count
from ted_bench.summaries.formatting import (
    format_arm_phrase,
    format_error_rates,
    format_percent,
    format_points,
    join_with_and,
)
from ted_bench.summaries.glossary import NOTES

MAX_NAMES = 3
MAX_INTERVAL_WIDTH = 0.1  # A wider interval is uninformative.
TEMPLATES = {
    FindingKind.GAIN: "They help {names}{size}.",
    FindingKind.PROBABILITY_GAIN: "They make the probabilities better where the AUC has little "
    "room to rise, in {names}{size}.",
    FindingKind.UNCONTROLLED_GAIN: "The method helps {names}{size}. It may do so without the "
    "reasons: add explanations.pool=false,true to the sweep to test that.",
    FindingKind.METHOD_GAIN: "The method helps {names}{size}. The reasons add no clear gain to "
    "the same method without them.",
    FindingKind.SMALL_GAIN: "The gain is under the margin for {names}{size}.",
    FindingKind.LOSS: "They hurt {names}{size}.",
    FindingKind.BALANCING_LOSS: "With the YE classes balanced, they hurt {names}{size}.",
    FindingKind.SMALL_LOSS: "The loss is under the margin for {names}{size}.",
    FindingKind.ACCURACY_LOSS: "They hurt the predictions of {names}, though not clearly the "
    "ranking of the rows{size}.",
    FindingKind.EQUIVALENT: "They make no difference that matters to {names}{size}.",
    FindingKind.INCONCLUSIVE: "The data cannot tell for {names}{size}.",
}
NO_CHANGE = (FindingKind.EQUIVALENT, FindingKind.INCONCLUSIVE)
# Without a gain or harm, the first of these findings that occurs gives the short answer.
OTHER_ANSWERS = {
    FindingKind.METHOD_GAIN: "No gain beyond the method's own is shown.",
    FindingKind.SMALL_GAIN: "By less than the margin.",
    FindingKind.INCONCLUSIVE: "No gain is shown.",
}
WIDE_INTERVAL_REMARKS = (Remark.NEEDS_MORE_SEEDS, Remark.HAS_ENOUGH_SEEDS, Remark.NEEDS_MORE_ROWS)


def build_short_answer(analysis: Analysis, comparisons: Sequence[Comparison]) -> str:
    findings = [
        classify_comparison(analysis, item) for item in comparisons if item.headline.is_tested
    ]
    if not findings:
        return "No." if _has_one_reason_per_label(comparisons) else "Not tested."
    kinds, harms = {item.kind for item in findings}, [item for item in findings if item.is_harm]
    if gains := [item for item in findings if item.is_gain]:
        if harms:
            return "They help some models and hurt others."
        return _qualify_gains(analysis, gains) or (
            "Yes." if gains == findings else "Yes, for some models."
        )
    if FindingKind.UNCONTROLLED_GAIN in kinds:
        return "Not known without a control."
    if harms:
        return "No, they hurt." if harms == findings else "No, they hurt some models."
    return next((answer for kind, answer in OTHER_ANSWERS.items() if kind in kinds), "No.")


def _qualify_gains(analysis: Analysis, gains: Sequence[Finding]) -> str:
    """Return an answer with a reservation that applies to all `gains`, or else no text."""
    controlled = [analysis.controlled_effects.get(gain.comparison.arm) for gain in gains]
    sources = {effect.gain_source if effect else None for effect in controlled}
    if sources == {GainSource.CONTROL}:
        return "Yes, but more can be had without them."
    if all(gain.kind == FindingKind.PROBABILITY_GAIN for gain in gains):
        return "Yes, though not in AUC."
    if sources <= {GainSource.CONTROL, GainSource.UNDETERMINED}:
        return "Yes, but as much may be had without them."
    return ""


def describe_verdicts(
    analysis: Analysis, comparisons: Sequence[Comparison], *, brief: bool = False
) -> Iterator[str]:
    """Yield the text of each kind of finding. If `brief`, changes displace all other findings."""
    findings = [classify_comparison(analysis, comparison) for comparison in comparisons]
    changes = [finding for finding in findings if finding.kind not in NO_CHANGE]
    ordered = sorted(changes if brief and changes else findings, key=lambda item: item.kind.value)
    for template, group in group_by(ordered, _select_template).items():
        members = [finding.comparison for finding in group]
        yield template.format(
            names=_format_names(members, comparisons),
            size=_describe_size(group) + _describe_accuracy_loss(members),
        )
        if group[0].kind == FindingKind.INCONCLUSIVE and not brief:
            yield _describe_remedy([member.headline for member in members])


def _describe_remedy(effects: Sequence[Effect]) -> str:
    if seed_counts := [effect.seeds_needed for effect in effects if effect.seeds_needed]:
        return f"A mean within the margin needs about {max(seed_counts):,} seeds."
    if all(effect.remark == Remark.NEEDS_MORE_ROWS for effect in effects):
        return "Only more rows can settle that."
    return ""


def explain_missing_test(comparisons: Sequence[Comparison]) -> str:
    if not comparisons:
        return "A verdict needs runs with TED and without it, on the same splits."
    if _has_one_reason_per_label(comparisons):
        return "Each label has just one reason, so the reasons add nothing to it."
    remarks = [item.headline.remark for item in comparisons]
    remark = next((item for item in remarks if item != Remark.SAME_MODEL), Remark.SAME_MODEL)
    return f"The change in the labels is not tested ({NOTES[remark]})."


def _has_one_reason_per_label(comparisons: Sequence[Comparison]) -> bool:
    class_lists = [split.classes for item in comparisons for split in item.arm.histograms.values()]
    return bool(class_lists) and all(len(dict(classes)) == len(classes) for classes in class_lists)


def _select_template(finding: Finding) -> str:
    headline = finding.comparison.headline
    is_revoked = headline.is_tested and headline.remark not in WIDE_INTERVAL_REMARKS
    if finding.kind == FindingKind.INCONCLUSIVE and is_revoked:
        note = NOTES[headline.remark]
        return f"For {{names}}, the change in {headline.definition.title} is {note}{{size}}."
    return TEMPLATES[finding.kind]


def _format_names(group: Sequence[Comparison], comparisons: Sequence[Comparison]) -> str:
    """Name the arms of `group`; a model's name stands for all its `comparisons` if they agree."""
    mixed_models = {item.arm.model for item in comparisons if item not in group}
    models = [
        *dict.fromkeys(item.arm.model for item in group if item.arm.model not in mixed_models)
    ]
    peers = [comparison.arm for comparison in comparisons]
    names = [format_arm_phrase(item.arm, peers) for item in group if item.arm.model in mixed_models]
    if len(models) > MAX_NAMES:
        names.insert(0, format_count(len(models), "model"))
    elif models:
        names.insert(0, f"the {join_with_and(models)} {'model' if len(models) == 1 else 'models'}")
    return join_with_and(
        names if len(names) <= MAX_NAMES else [names[0], f"{len(names) - 1} others"]
    )


def _describe_accuracy_loss(comparisons: Sequence[Comparison]) -> str:
    losses = [-item.effects[metrics.ACCURACY].mean for item in comparisons if item.loses_accuracy]
    if not losses:
        return ""
    bound = "up to " if len(comparisons) > 1 else ""
    return f"; accuracy falls by {bound}{format_percent(max(losses), 1)} points"


def _describe_size(group: Sequence[Finding]) -> str:
    """Return a clause on the size of the effects in `group`, which share a template."""
    first, effects = group[0].evidence, [finding.evidence.headline for finding in group]
    if group[0].kind == FindingKind.ACCURACY_LOSS:
        return ""
    if first.headline.remark in WIDE_INTERVAL_REMARKS and not first.gain_metric:
        low = min(effect.corrected.low for effect in effects)
        high = max(effect.corrected.high for effect in effects)
        bounds = f"{format_points(low, 1)} and {format_points(high, 1)}"
        is_informative = high - low <= MAX_INTERVAL_WIDTH
        return f": the change lies between {bounds} points" if is_informative else ""
    if first.gain_metric == metrics.LOG_LOSS or not first.headline.verdict.is_difference:
        error_rates = format_error_rates(*first.compute_paired_means(metrics.ACCURACY))
        return f": {error_rates}" if len(group) == 1 and first.headline.is_tested else ""
    largest = max(effects, key=lambda effect: abs(effect.mean))
    digits = 1 if abs(largest.mean) >= 0.002 else 2
    if len(group) == 1 and first.headline_metric == metrics.AUC:
        before, after = (
            format_percent(auc, digits) for auc in first.compute_paired_means(metrics.AUC)
        )
        return f": its AUC goes from {before} to {after}"
    size = f"{format_percent(abs(largest.mean), digits)} points of {largest.definition.title}"
    return f", by up to {size}" if len(group) > 1 else f", by {size}"


def describe_other_comparisons(
    deciding: Sequence[Comparison], primary: Sequence[Comparison]
) -> Iterator[str]:
    reported = {(item.arm.model, item.headline.verdict) for item in deciding}
    unreported = [
        item
        for item in primary
        if item.headline.exceeds_margin and (item.arm.model, item.headline.verdict) not in reported
    ]
    for verdict, group in group_by(unreported, lambda item: item.headline.verdict).items():
        yield f"In exploratory comparisons, TED {verdict} {_format_names(group, primary)}."
    tested_models = {item.arm.model for item in primary if item.headline.is_tested}
    untested = [item for item in primary if item.arm.model not in tested_models]
    for remark, group in group_by(untested, lambda item: item.headline.remark).items():
        yield f"There is no test for {_format_names(group, group)} ({NOTES[remark]})."


def describe_overall_ranking(rankings: Sequence[Ranking]) -> str:
    """Describe the pooled or the only one of a subject's `rankings`; else return no text."""
    ranking = rankings[0]
    if ranking.example_arm and len(rankings) > 1:
        return ""
    if ranking.trailing_methods:
        significance = f"clearly ahead of {join_with_and(ranking.trailing_methods)}"
    elif ranking.p_value < ALPHA:
        significance = "and the methods differ beyond chance, though no single pair clearly does"
    else:
        significance = "but an order like this can come by chance"
    return (
        f"For the {ranking.subject.name.lower()}, {ranking.mean_ranks.idxmin()} ranks best of "
        f"{len(ranking.mean_ranks)} methods across the {ranking.dataset_count} datasets, "
        f"{significance}."
    )
