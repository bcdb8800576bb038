"""The tables of scores, verdicts and ranks that the terminal shows, as does the report."""

from collections.abc import Sequence

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.arm import Arm
from ted_bench.analysis.comparisons import Comparison
from ted_bench.analysis.published import find_published_scores
from ted_bench.analysis.ranks import Ranking
from ted_bench.core import metrics
from ted_bench.core.settings import MethodSpec, Resampling, Weighting
from ted_bench.core.text import format_count, format_list
from ted_bench.reporting.tables.table import Row, TextTable
from ted_bench.summaries import data_description, glossary
from ted_bench.summaries.formatting import (
    MISSING,
    format_arm_name,
    format_effect,
    format_p_value,
    format_percent,
    format_points,
    format_ranked_setting,
    format_treatment_settings,
)


def build_name_cells(arm: Arm, peers: Sequence[Arm]) -> Row:
    """Return the leading cells of a row. A setting that is the default in all `peers` is empty."""
    treatment = arm.treatment
    has_variants = any(
        not peer.is_unperturbed or peer.treatment.method != MethodSpec() for peer in peers
    )
    has_remedies = any(peer.treatment.balancing.is_active for peer in peers)
    has_resampling = any(peer.treatment.resampling != Resampling.NONE for peer in peers)
    remedies = format_treatment_settings(treatment, of_balancing=True)
    if treatment.weighting != Weighting.NONE or not remedies:
        remedies.insert(0, treatment.weighting)
    method = [arm.method, *format_treatment_settings(treatment, of_balancing=False)]
    return {
        "classifier": arm.model,
        "remedy" if has_resampling else "weighting": " ".join(remedies) if has_remedies else "",
        "method": " ".join(method) if has_variants else "",
    }


def _format_dataset(arms: Sequence[Arm]) -> str:
    splits = {arm.cell.split for arm in arms if not arm.cell.split.shuffles_rows}
    return arms[0].dataset_name + (f", split={splits.pop()}" if len(splits) == 1 else "")


def _pair_for_rows(arms: Sequence[Arm]) -> dict[Arm, tuple[Arm | None, Arm | None]]:
    """Map each arm that needs a row to its (baseline, TED arm). A paired baseline needs none."""
    baselines = {arm.baseline for arm in arms}
    return {
        arm: (arm.baseline, arm) if arm.treatment.ted else (arm, None)
        for arm in arms
        if arm not in baselines
    }


def format_seed_scope(arms: Sequence[Arm], statistic: str) -> str:
    """Name the seed, or the number of seeds that `statistic` is computed over."""
    seed_counts = {len(arm.runs) for arm in arms}
    if seed_counts == {1}:
        return f"seed {format_list(sorted({min(arm.runs) for arm in arms}), 5)}"
    seeds = format_count(max(seed_counts), "seed") if len(seed_counts) == 1 else "seeds"
    return f"{statistic} over {seeds}"


def format_mean(arm: Arm | None, metric: str) -> str:
    return format_percent(arm.compute_mean(metric) if arm else None)


def format_mean_and_sd(arm: Arm | None, metric: str) -> str:
    if arm is None or metric not in arm.scores:
        return MISSING
    scores = arm.scores[metric].dropna()
    mean = format_percent(scores.mean())
    return f"{mean} ({format_percent(scores.std())})" if len(scores) > 1 else mean


def get_explanation_column(dataset: str) -> tuple[str, str]:
    """Return the name and the metric of the published E. Hind et al. score Y and E jointly."""
    if dataset == "tictactoe":
        return "Y and E", metrics.JOINT_ACCURACY
    return "E", metrics.EXPLANATION_ACCURACY


def build_accuracy_table(arms: Sequence[Arm], *, with_published: bool = False) -> TextTable:
    """Lay out the paper's table: Y without TED, Y with TED, and E."""
    seed_counts, dataset = {len(arm.runs) for arm in arms}, arms[0].cell.dataset
    with_published = with_published and any(map(find_published_scores, arms))
    has_rows_without_reason = any(metrics.REASON_MAJORITY in arm.scores for arm in arms)
    explanation_name, explanation_metric = get_explanation_column(dataset)
    rows = []
    for arm, (baseline, ted) in _pair_for_rows(arms).items():
        scores = {
            "Y without TED": format_mean_and_sd(baseline, metrics.ACCURACY),
            "Y with TED": format_mean_and_sd(ted, metrics.ACCURACY),
            f"{explanation_name} with TED": format_mean(ted, explanation_metric),
        }
        if with_published:
            published = [f"[{score:g}]" for score in find_published_scores(arm) or ()]
            for name, text in zip(scores, published or [MISSING] * 3, strict=True):
                scores[name] += f" {text:>7}"
        rows.append(
            {
                **build_name_cells(arm, arms),
                "seeds": len(arm.runs) if len(seed_counts) > 1 else "",
                "Y without TED": scores.pop("Y without TED"),
                "Y with TED": scores.pop("Y with TED"),
                "E with TED": format_mean(ted, metrics.EXPLANATION_ACCURACY),
                **scores,
                "E, rows with a reason": format_mean(
                    ted if has_rows_without_reason else None, metrics.REASON_ACCURACY
                ),
            }
        )
    source = f"[published]. {glossary.PUBLICATIONS[dataset]}" if with_published else ""
    return TextTable.from_rows(
        f"{_format_dataset(arms)}: accuracy in percent, {format_seed_scope(arms, 'mean (sd)')}",
        rows,
        note=f"{source} {data_description.ORIGIN_CAVEATS[arms[0].cell.origin]}",
    )


def build_model_cell(comparison: Comparison, peers: Sequence[Comparison]) -> Row:
    return {"model": format_arm_name(comparison.arm, [peer.arm for peer in peers])}


def build_verdict_cells(comparison: Comparison, peers: Sequence[Comparison]) -> Row:
    headline, title = comparison.headline, comparison.headline.definition.title
    has_one_metric = len({peer.headline_metric for peer in peers}) == 1
    role = "main" if comparison.family else "exploratory"
    return {
        "verdict": headline.verdict,
        f"change in {title}" if has_one_metric else "change": format_effect(headline),
        "in": "" if has_one_metric else title,
        "role": role if any(peer.family for peer in peers) else "",
        "seeds": headline.seed_count
        if len({peer.headline.seed_count for peer in peers}) > 1
        else "",
        "seeds needed": headline.seeds_needed or "",
    }


def format_verdict_title(comparisons: Sequence[Comparison]) -> str:
    seed_counts = {comparison.headline.seed_count for comparison in comparisons}
    seeds = f", {format_count(min(seed_counts), 'seed')}" if len(seed_counts) == 1 else ""
    return (
        f"{_format_dataset([item.arm for item in comparisons])}{seeds}: does TED help the labels?"
    )


def build_verdict_table(analysis: Analysis, comparisons: Sequence[Comparison]) -> TextTable:
    arms = [comparison.arm for comparison in comparisons]
    random_split_means = {
        arm: analysis.ted_comparisons[variant].headline.mean
        for arm, variant in analysis.study.random_split_arms.items()
        if variant in analysis.ted_comparisons
    }
    rows = (
        {
            **build_name_cells(comparison.arm, arms),
            **build_verdict_cells(comparison, comparisons),
            "on a random split": format_points(random_split_means.get(comparison.arm)),
            "unseen reason": format_effect(comparison.effects.get(metrics.UNSEEN_LABEL_RECALL)),
            "note": glossary.NOTES[comparison.headline.remark],
        }
        for comparison in comparisons
    )
    return TextTable.from_rows(format_verdict_title(comparisons), rows)


def build_headline_table(comparisons: Sequence[Comparison]) -> TextTable:
    rows = (
        {
            **build_model_cell(comparison, comparisons),
            "AUC": " to ".join(map(format_percent, comparison.compute_paired_means(metrics.AUC)))
            if metrics.AUC in comparison.effects
            else "",
            **build_verdict_cells(comparison, comparisons),
            "role": "",
        }
        for comparison in comparisons
    )
    return TextTable.from_rows("", rows)


def build_custom_metric_table(analysis: Analysis, arms: Sequence[Arm]) -> TextTable:
    rows = []
    for arm, pair in _pair_for_rows(arms).items():
        comparison = analysis.ted_comparisons.get(arm)
        for metric in arm.custom_metrics:
            means = [member.compute_mean(metric) if member else None for member in pair]
            without_ted, with_ted = (MISSING if mean is None else f"{mean:,.4g}" for mean in means)
            effect = comparison.effects.get(metric) if comparison else None
            rows.append(
                {
                    **build_name_cells(arm, arms),
                    "metric": metric,
                    "without TED": without_ted,
                    "with TED": with_ted,
                    "change": format_effect(effect),
                    "verdict": effect.verdict if effect and effect.is_tested else MISSING,
                    "note": glossary.NOTES[effect.remark] if effect else "",
                }
            )
    return TextTable.from_rows(f"{_format_dataset(arms)}: custom metrics", rows)


def build_rank_table(rankings: Sequence[Ranking]) -> TextTable:
    """Tabulate `rankings`, which share a subject."""
    methods = [method for ranking in rankings for method in ranking.mean_ranks.index]
    rows = (
        {
            "setting": format_ranked_setting(ranking.example_arm),
            "datasets": ranking.dataset_count,
            **dict.fromkeys(methods, MISSING),
            **ranking.mean_ranks.map("{:.1f}".format),
            "p": format_p_value(ranking.p_value),
            "critical difference": f"{ranking.critical_difference:.1f}",
        }
        for ranking in rankings
    )
    return TextTable.from_rows(
        f"Mean rank over datasets, for the {rankings[0].subject.name.lower()}",
        rows,
        "1 is the best. p is from Friedman's test, Holm-adjusted over the settings. Where it is "
        "under 0.05, two methods differ if their ranks do by more than Nemenyi's critical "
        "difference.",
    )
