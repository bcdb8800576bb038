"""Sentences that attribute a change to class imbalance, weights, controls or the seed."""

from collections.abc import Iterator, Sequence

from ted_bench.analysis.analysis import ControlledEffect, GainSource
from ted_bench.analysis.arm import Arm
from ted_bench.analysis.class_statistics import RARE_CLASS_ROW_LIMIT, build_balance_frame
from ted_bench.analysis.comparisons import Comparison, SeedRank
from ted_bench.analysis.findings import find_overweighted_label
from ted_bench.analysis.stats.decomposition import Term
from ted_bench.analysis.stats.paired_tests import DEFAULT_MARGIN
from ted_bench.core.grouping import group_by
from ted_bench.core.metrics import ACCURACY, DECOMPOSITIONS
from ted_bench.core.text import format_count
from ted_bench.summaries.formatting import (
    format_amount,
    format_arm_phrase,
    format_effect,
    format_label,
    format_points,
)
from ted_bench.summaries.glossary import ONE_DIRECTION

ATYPICAL_SEED_TAIL = 0.2
GAIN_SOURCES = {
    GainSource.NO_GAIN: "no gain to explain",
    GainSource.UNDETERMINED: "any lead of the real reasons may be chance",
    GainSource.CONTROL: "the real reasons do clearly worse",
    GainSource.CONTENT: "the real reasons do clearly better",
}


def describe_shifts(comparisons: Sequence[Comparison], max_count: int = 3) -> Iterator[str]:
    """Describe the largest changes in accuracy to which a moved threshold clearly contributes."""
    metrics: dict[Comparison, str] = {}
    for comparison, metric in _sort_changes(comparisons):
        total, shift = comparison.effects[metric].mean, comparison.get_term(metric, Term.SHIFT)
        if (
            shift
            and shift.exceeds_margin
            and total / shift.mean > 0
            and abs(total) >= DEFAULT_MARGIN
        ):
            metrics.setdefault(comparison, metric)
    for comparison, metric in list(metrics.items())[:max_count]:
        yield _describe_decomposition(comparison, metric, comparisons)


def describe_untested_change(comparisons: Sequence[Comparison]) -> str:
    """Describe the largest change in accuracy, for a study with too few splits to test it."""
    changes = _sort_changes(comparisons)
    if not changes:
        return ""
    return f"The largest change may be chance. {_describe_decomposition(*changes[0], comparisons)}"


def _sort_changes(comparisons: Sequence[Comparison]) -> list[tuple[Comparison, str]]:
    """Return each (comparison, metric) that has a shift and a nonzero change, the largest first."""
    sizes = {
        (comparison, metric): abs(comparison.effects[metric].mean)
        for comparison in comparisons
        for metric in DECOMPOSITIONS
        if comparison.get_term(metric, Term.SHIFT)
    }
    return sorted(filter(sizes.get, sizes), key=lambda change: -sizes[change])


def _describe_decomposition(
    comparison: Comparison, metric: str, peers: Sequence[Comparison]
) -> str:
    name = format_arm_phrase(comparison.arm, [peer.arm for peer in peers])
    total, share = comparison.effects[metric], comparison.compute_threshold_share(metric)
    shift, rest, residual = (comparison.get_term(metric, term) for term in Term)
    assert shift and rest
    text = (
        f"The {total.definition.title} of {name} moves by {format_points(total.mean, 1)} points. "
        f"Without TED, predicting each label as often gives {format_points(shift.mean, 1)}"
    )
    if residual is None or share is None:
        return f"{text}. That does not show a moved threshold: {ONE_DIRECTION}."
    text += (
        f"; with TED's threshold moved back, the change is {format_effect(residual)}. "
        f"So a moved threshold explains {share:.0%} of the change"
    )
    if any(term.exceeds_margin and term.mean * total.mean > 0 for term in (rest, residual)):
        return f"{text}, and the remainder is a {'better' if total.mean > 0 else 'worse'} model."
    return f"{text}."


def format_control(control: Arm) -> str:
    perturbation = control.treatment.perturbation
    if perturbation.pool:
        return "pooled reasons"
    return "free clusters" if perturbation.clusters else "shuffled reasons"


def describe_controls(gains: Sequence[ControlledEffect]) -> Iterator[str]:
    """Credit the reasons with the part of each of `gains` that its strongest control lacks."""
    for gain in gains[:3]:
        contrast, share = gain.strongest_contrast, gain.compute_control_share()
        added = contrast.effects[gain.metric]
        name = format_arm_phrase(gain.total.arm, [peer.total.arm for peer in gains])
        text = (
            f"A control that needs no true reasons ({format_control(contrast.reference)}) gives "
            f"{share:.0%} of the gain of {name}"
        )
        if share == 0:
            yield f"{text}."
        elif gain.gain_source == GainSource.CONTENT:
            yield (
                f"{text}, so only the other {1 - share:.0%} is due to what the reasons say: "
                f"{format_effect(added)} in {added.definition.title}."
            )
        else:
            yield (
                f"{text}; {GAIN_SOURCES[gain.gain_source]}: {format_effect(added)} in "
                f"{added.definition.title}."
            )


def describe_class_balance(arm: Arm) -> Iterator[str]:
    balance = build_balance_frame(arm)
    means, shares = balance.mean(), balance["unseen_share"]
    yield (
        f"Explanations turn {len(arm.labels)} labels into "
        f"{format_amount(means.class_count)} classes in an average training set, "
        f"{format_amount(means.rare_class_count)} of them with under {RARE_CLASS_ROW_LIMIT} "
        f"rows. The ratio of largest to smallest goes from {format_amount(means.y_imbalance)} to "
        f"{format_amount(means.ye_imbalance)}."
    )
    if shares.any():
        yield (
            f"{(shares > 0).sum()} of {format_count(len(shares), 'split')} test an "
            f"explanation that training never saw with its label ({shares.mean():.1%} of test "
            "rows)."
        )


def describe_unannotated_rows(comparisons: Sequence[Comparison]) -> str:
    """Warn of the first arm that trains on fewer rows than its baseline."""
    for arm in (comparison.arm for comparison in comparisons):
        split = next(iter(arm.histograms.values()))
        share = split.get_class_counts("train").sum() / split.get_label_counts("train").sum()
        if share < 1 and arm.can_change_labels:
            return (
                f"TED trains {format_arm_phrase(arm)} on {share:.0%} of its baseline's rows, as "
                "the rest are not annotated; its verdict includes that loss. "
                "explanations.on_missing=fill keeps them."
            )
    return ""


def describe_excess_weight(arm: Arm) -> str:
    """Name the label that balancing the YE classes favours most in the TED arm `arm`."""
    row = find_overweighted_label(arm)
    if row is None:
        return ""
    return (
        f"Under TED, {format_arm_phrase(arm)} gives {format_label(row.name)} "
        f"{row.weight_share:.1%} of the training weight for {row.row_share:.1%} of the rows. "
        "Balancing the YE classes, whether by weights, by resampling or inside the classifier, "
        "makes a label's weight follow its number of explanations. Using weighting=within_label "
        "instead keeps each label's share."
    )


def describe_masked_recall_loss(comparisons: Sequence[Comparison]) -> str:
    """Describe the largest significant loss of recall that comes with no loss of accuracy."""
    losses = [
        (recall, label, comparison)
        for comparison in comparisons
        if comparison.effects[ACCURACY].is_tested
        and comparison.effects[ACCURACY].corrected.high >= 0
        for label, recall in comparison.recall_effects.items()
        if recall.is_tested and recall.corrected.high < 0
    ]
    if not losses:
        return ""
    recall, label, comparison = min(losses, key=lambda loss: loss[0].mean)
    return (
        f"Accuracy can hide a label: for {format_arm_phrase(comparison.arm)} it moves "
        f"{format_points(comparison.effects[ACCURACY].mean)} points, while the recall of "
        f"{format_label(label)} moves {format_effect(recall)}."
    )


def classify_seed(rank: SeedRank) -> str:
    if rank.upper_tail <= ATYPICAL_SEED_TAIL:
        return "lucky"
    return "unlucky" if rank.lower_tail <= ATYPICAL_SEED_TAIL else "typical"


def describe_atypical_seed(ranks: Sequence[SeedRank], seed: int) -> Iterator[str]:
    peers = [rank.comparison.arm for rank in ranks]
    atypical = [rank for rank in ranks if classify_seed(rank) != "typical"]
    by_model = group_by(atypical, lambda rank: rank.comparison.arm.setup_id)
    for rank, *_ in list(by_model.values())[:3]:
        yield (
            f"Seed {seed} is {classify_seed(rank)} for "
            f"{format_arm_phrase(rank.comparison.arm, peers)}: TED moves accuracy "
            f"{format_points(rank.difference)} points there and "
            f"{format_points(rank.comparison.effects[ACCURACY].mean)} on average; "
            f"{min(rank.upper_tail, rank.lower_tail):.1%} of seeds are at least as "
            f"{classify_seed(rank)}."
        )
