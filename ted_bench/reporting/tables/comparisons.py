"""The page's tables of comparisons. One column names the arm, so a verdict fits a phone screen."""

from collections.abc import Sequence

from ted_bench.analysis.analysis import Analysis, ControlledEffect
from ted_bench.analysis.arm import Arm
from ted_bench.analysis.comparisons import ArmPair, Comparison, SeedRank
from ted_bench.analysis.published import PublishedScores
from ted_bench.analysis.references import format_reference
from ted_bench.analysis.stats.decomposition import Term
from ted_bench.core import metrics
from ted_bench.core.grouping import group_by
from ted_bench.reporting.tables.results import (
    build_model_cell,
    build_verdict_cells,
    format_mean,
    format_mean_and_sd,
    format_verdict_title,
    get_explanation_column,
)
from ted_bench.reporting.tables.table import Row, TextTable
from ted_bench.summaries import attribution, glossary
from ted_bench.summaries.formatting import (
    MISSING,
    format_arm_name,
    format_effect,
    format_model_name,
    format_p_value,
    format_percent,
    format_points,
)

MAX_LABELS = 4


def _build_mean_cells(comparison: Comparison, metric: str, title: str) -> Row:
    means = comparison.compute_paired_means(metric) if metric in comparison.effects else [None] * 2
    without_ted, with_ted = map(format_percent, means)
    return {f"{title} without TED": without_ted, f"{title} with TED": with_ted}


def build_detailed_verdict_table(comparisons: Sequence[Comparison]) -> TextTable:
    rows = (
        {
            **build_model_cell(comparison, comparisons),
            **build_verdict_cells(comparison, comparisons),
            **_build_mean_cells(comparison, metrics.AUC, "AUC"),
            "change in accuracy": format_effect(comparison.effects[metrics.ACCURACY]),
            "change in log loss": format_effect(comparison.effects.get(metrics.LOG_LOSS), ".3f"),
            "p": format_p_value(comparison.headline.corrected.p_adjusted)
            if comparison.headline.is_tested
            else MISSING,
            "note": glossary.NOTES[comparison.headline.remark],
        }
        for comparison in sorted(comparisons, key=lambda comparison: not comparison.family)
    )
    return TextTable.from_rows(format_verdict_title(comparisons), rows)


def build_perturbation_table(title: str, comparisons: Sequence[Comparison]) -> TextTable:
    rows = (
        {
            **build_model_cell(comparison, comparisons),
            **build_verdict_cells(comparison, comparisons),
            "seeds": comparison.headline.seed_count,
            **_build_mean_cells(comparison, metrics.AUC, "AUC"),
            "reasons right, of rows with one": format_mean(comparison.arm, metrics.REASON_ACCURACY),
            "all explanations right": format_mean(comparison.arm, metrics.EXPLANATION_ACCURACY),
            "with 'other' credited": format_mean(comparison.arm, metrics.MERGED_ACCURACY),
            "note": glossary.NOTES[comparison.headline.remark],
        }
        for comparison in comparisons
    )
    return TextTable.from_rows(
        f"{title}: TED with changed training rows", rows, note="Percent; changes in points."
    )


def build_control_table(title: str, effects: Sequence[ControlledEffect]) -> TextTable:
    rows = (
        {
            **build_model_cell(effect.total, [peer.total for peer in effects]),
            "conclusion": attribution.GAIN_SOURCES[effect.gain_source],
            "change in": metrics.METRICS[effect.metric].title,
            "with explanations": format_effect(effect.total.effects[effect.metric]),
            "control": attribution.format_control(control.arm),
            "with the control": format_effect(control.effects.get(effect.metric)),
            "explanations minus control": format_effect(contrast.effects.get(effect.metric)),
        }
        for effect in effects
        for control, contrast in zip(effect.controls, effect.contrasts, strict=True)
    )
    return TextTable.from_rows(
        f"{title}: explanations beside their controls",
        rows,
        note="Against no TED. Free clusters group similar rows and cost no annotation. Shuffled "
        "reasons keep the class sizes and lose their meaning. Pooled reasons are one per label.",
    )


def build_decomposition_table(
    title: str, comparisons: Sequence[Comparison], metric: str
) -> TextTable:
    """Tabulate the terms of the change in `metric`, which is accuracy or balanced accuracy."""
    rows: list[Row] = []
    for comparison in comparisons:
        terms = {term.name.lower(): comparison.get_term(metric, term) for term in Term}
        # The ratio to a change that may be 0 is noise.
        is_clear = comparison.effects[metric].exceeds_margin
        share = comparison.compute_threshold_share(metric) if is_clear else None
        has_one_direction = bool(terms["rest"]) != bool(terms["residual"])
        rows.append(
            {
                **build_model_cell(comparison, comparisons),
                "change": format_effect(comparison.effects[metric]),
                "moved threshold, %": format_percent(share, 0),
                **{name: format_effect(effect) for name, effect in terms.items()},
                "note": glossary.ONE_DIRECTION if has_one_direction else "",
            }
        )
    return TextTable.from_rows(
        f"{title}: is the change in {metrics.METRICS[metric].title} a moved threshold?", rows
    )


def build_reference_table(title: str, analysis: Analysis, arms: Sequence[Arm]) -> TextTable:
    """Tabulate the comparisons of `arms` with `analysis.reference`."""
    comparisons = [item for item in analysis.reference_comparisons if item.arm in arms]
    rows = (
        {
            "model": format_arm_name(comparison.arm, with_method=True),
            **build_verdict_cells(comparison, comparisons),
            **{
                column: format_points(comparison.effects[metric].mean)
                for column, metric in (
                    ("in Y", metrics.ACCURACY),
                    ("in E", metrics.EXPLANATION_ACCURACY),
                )
                if metric in comparison.effects
            },
            "note": glossary.NOTES[comparison.headline.remark],
        }
        for comparison in comparisons
    )
    return TextTable.from_rows(
        f"{title}: each cell minus the same with {format_reference(analysis.reference)}",
        rows,
        note="Points. Y and E are label and explanation accuracy; contrasts.csv has intervals.",
    )


def build_label_effect_table(title: str, comparisons: Sequence[Comparison]) -> TextTable:
    rows, note = [], "Percent; changes in points."
    for comparison in comparisons:
        recalls = list(comparison.recall_effects.items())
        if len(recalls) > MAX_LABELS:
            recalls = sorted(recalls, key=lambda item: item[1].mean)[:MAX_LABELS]
            note = f"Percent; changes in points. The {MAX_LABELS} labels that lose most."
        for label, effect in recalls:
            precision_key = metrics.build_label_key(metrics.PRECISION, label)
            rows.append(
                {
                    **build_model_cell(comparison, comparisons),
                    "label": label,
                    **_build_mean_cells(
                        comparison, metrics.build_label_key(metrics.RECALL, label), "recall"
                    ),
                    "change in recall": format_effect(effect),
                    # Unpaired: each mean is over the seeds on which its arm predicts the label.
                    "precision without TED": format_mean(comparison.reference, precision_key),
                    "precision with TED": format_mean(comparison.arm, precision_key),
                }
            )
    return TextTable.from_rows(f"{title}: each label's recall and precision", rows, note)


def build_sensitivity_table(title: str, pairs: Sequence[ArmPair]) -> TextTable:
    rows = []
    for variant, arm in pairs:
        has_auc = metrics.AUC in variant.scores and metrics.AUC in arm.scores
        metric = metrics.AUC if has_auc else metrics.BALANCED_ACCURACY
        is_same_dataset = variant.dataset_id == arm.dataset_id
        rows.append(
            {
                "condition": "split at random" if is_same_dataset else variant.dataset_name,
                "model": format_arm_name(arm),
                "score": metrics.METRICS[metric].title,
                "with this condition": format_mean(variant, metric),
                "as in the verdicts": format_mean(arm, metric),
                "seeds": f"{len(variant.runs)} and {len(arm.runs)}",
            }
        )
    return TextTable.from_rows(
        f"{title}: the same models under other conditions",
        rows,
        note="Percent. No verdict is based on these.",
    )


def build_seed_rank_table(title: str, ranks: Sequence[SeedRank], seed: int) -> TextTable:
    effects = [rank.comparison.effects[metrics.ACCURACY] for rank in ranks]
    rows = (
        {
            **build_model_cell(rank.comparison, [peer.comparison for peer in ranks]),
            "draw": attribution.classify_seed(rank),
            f"seed {seed}": format_points(rank.difference),
            "mean": format_points(effect.mean),
            "sd": format_percent(effect.standard_deviation),
            "seeds": effect.seed_count,
            "seeds with as much or more, %": format_percent(rank.upper_tail, 1),
        }
        for rank, effect in zip(ranks, effects, strict=True)
    )
    return TextTable.from_rows(
        f"{title}: seed {seed} among the rest",
        rows,
        note="TED's effect on accuracy, in points. Lucky and unlucky are the outer fifths.",
    )


def build_unseen_table(title: str, comparisons: Sequence[Comparison]) -> TextTable:
    effects = [comparison.effects[metrics.UNSEEN_LABEL_RECALL] for comparison in comparisons]
    rows = (
        {
            **build_model_cell(comparison, comparisons),
            "verdict": effect.verdict,
            "change": format_effect(effect),
            **_build_mean_cells(comparison, metrics.UNSEEN_LABEL_RECALL, "recall"),
            "seeds": effect.seed_count,
            "classes held out": len(
                {histogram.held_out_class for histogram in comparison.arm.histograms.values()}
            ),
            "note": glossary.NOTES[effect.remark],
        }
        for comparison, effect in zip(comparisons, effects, strict=True)
    )
    return TextTable.from_rows(
        f"{title}: labels of a reason that training never saw",
        rows,
        note="Percent of the held-out class's rows that get the right label.",
    )


def build_held_out_class_table(title: str, arms: Sequence[Arm]) -> TextTable:
    """Tabulate the recall on each held-out class. `arms` share a setup and a weighting."""
    rows: dict[tuple[str, str], Row] = {}
    for arm in arms:
        classes = {
            seed: histogram.held_out_class
            for seed, histogram in arm.histograms.items()
            if histogram.held_out_class
        }
        for (label, explanation), seeds in group_by(classes, classes.__getitem__).items():
            row = rows.setdefault(
                (label, explanation), {"label": label, "explanation": explanation}
            )
            row[arm.method] = format_percent(
                arm.scores.loc[seeds, metrics.UNSEEN_LABEL_RECALL].mean(), 1
            )
    return TextTable.from_rows(
        f"{title}, {format_model_name(arms[0])}: each held-out class",
        rows.values(),
        "Percent of its rows that get the right label.",
    )


def build_published_table(title: str, published: dict[Arm, PublishedScores]) -> TextTable:
    dataset, rows = next(iter(published)).cell.dataset, []
    for arm, scores in published.items():
        entries = [
            ("Y", metrics.ACCURACY, scores.with_ted if arm.treatment.ted else scores.without_ted)
        ]
        if arm.treatment.ted:
            entries.append((*get_explanation_column(dataset), scores.explanation))
        rows += [
            {
                "model": f"{format_model_name(arm)}, {arm.variant}",
                "accuracy on": name,
                "published": f"{score:.2f}",
                "measured, seed 0": format_percent(arm.scores[metric].get(0)),
                "measured, mean (sd)": format_mean_and_sd(arm, metric)
                if len(arm.runs) > 1
                else MISSING,
                "seeds": len(arm.runs),
            }
            for name, metric, score in entries
        ]
    return TextTable.from_rows(
        f"{title}: published and measured", rows, note=f"Percent. {glossary.PUBLICATIONS[dataset]}"
    )
