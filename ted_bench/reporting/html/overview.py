"""The overview at the top of the page, which prints on one sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ted_bench.analysis.analysis import Analysis, select_deciding_comparisons
from ted_bench.analysis.comparisons import Comparison
from ted_bench.analysis.curves import CurveSet, is_curve_study
from ted_bench.analysis.ranks import RankingsBySubject
from ted_bench.core.grouping import group_by
from ted_bench.core.metrics import AUC
from ted_bench.core.settings import Weighting
from ted_bench.reporting.figures.effects import plot_verdicts
from ted_bench.reporting.html.blocks import FigureBlock
from ted_bench.reporting.html.sections import build_curve_figures
from ted_bench.summaries import conclusions, data_description, glossary, verdicts
from ted_bench.summaries.curves import describe_curves, format_curve_question

MAX_FIGURE_ROWS = 28


@dataclass(frozen=True)
class Article:
    heading: str
    sections: Sequence[conclusions.Section]
    subheading: str = ""
    caveat: str = ""


@dataclass(frozen=True)
class Overview:
    introduction: str
    articles: Sequence[Article]
    figure: FigureBlock | None


def build_overview(
    analysis: Analysis,
    rankings: RankingsBySubject,
    curve_sets: Sequence[CurveSet],
    custom_sections: Mapping[str, Sequence[conclusions.Section]],
) -> Overview:
    if is_curve_study(analysis, curve_sets) and not custom_sections:
        return _build_curve_overview(analysis, curve_sets)
    titles = data_description.build_dataset_titles(analysis)
    ranking_text = " ".join(map(verdicts.describe_overall_ranking, rankings.values())).strip()
    articles = (
        [Article("Across datasets", [conclusions.Section("", [ranking_text])])]
        if ranking_text
        else []
    )
    deciding = {}
    for dataset_id, title in titles.items():
        arms = analysis.arms_by_dataset[dataset_id]
        articles.append(
            Article(
                title,
                custom_sections.get(dataset_id)
                or _build_sections(analysis, dataset_id, len(titles)),
                subheading=data_description.format_dataset_size(arms),
                caveat=data_description.ORIGIN_CAVEATS[arms[0].cell.origin],
            )
        )
        if comparisons := select_deciding_comparisons(analysis, dataset_id):
            deciding[title] = comparisons
    return Overview(
        _build_introduction([item for group in deciding.values() for item in group]),
        articles,
        _build_figure(deciding, analysis.margin) if deciding else None,
    )


def _build_curve_overview(analysis: Analysis, curve_sets: Sequence[CurveSet]) -> Overview:
    articles = []
    for table_name, members in group_by(curve_sets, lambda item: item.table_name).items():
        arm = members[0].curves[0].last_arm
        sections = conclusions.build_leak_warnings(analysis, arm.dataset_id) + [
            conclusions.Section(format_curve_question(item), list(describe_curves(analysis, item)))
            for item in members
        ]
        caveat = data_description.ORIGIN_CAVEATS[arm.cell.origin]
        articles.append(Article(table_name, sections, caveat=caveat))
    figure = replace(next(build_curve_figures(curve_sets[0])), name="answer")
    return Overview(f"{glossary.TED} {glossary.HEADLINES[AUC]}", articles, figure)


def _build_sections(
    analysis: Analysis, dataset_id: str, dataset_count: int
) -> list[conclusions.Section]:
    if dataset_count == 1:
        return conclusions.build_conclusions(analysis, dataset_id)
    return [
        *conclusions.build_leak_warnings(analysis, dataset_id),
        conclusions.build_verdict_section(analysis, dataset_id, brief=dataset_count > 2),
    ]


def _build_introduction(comparisons: Sequence[Comparison]) -> str:
    """Define only the terms that the overview of `comparisons` uses."""
    headlines = {comparison.headline_metric for comparison in comparisons}
    sentences = [
        glossary.TED,
        *(text for key, text in glossary.HEADLINES.items() if key in headlines),
    ]
    if any(comparison.arm.treatment.weighting != Weighting.NONE for comparison in comparisons):
        sentences.append("Weights make rare classes count for more in training.")
    if comparisons:
        sentences.append(f"A method, such as {comparisons[0].arm.method}, is one way of doing TED.")
    return " ".join(sentences)


def _build_figure(by_title: Mapping[str, list[Comparison]], margin: float) -> FigureBlock:
    titles, plotted = list(by_title)[: MAX_FIGURE_ROWS // 2], {}
    for title in titles:
        clearest = sorted(
            by_title[title],
            key=lambda item: (item.headline.corrected.p_value, -abs(item.headline.mean)),
        )[: MAX_FIGURE_ROWS // len(titles) - 1]
        plotted[title] = sorted(clearest, key=by_title[title].index)
    plotted_count, total = sum(map(len, plotted.values())), sum(map(len, by_title.values()))
    caption = (
        "Right of zero, explanations help. A line covers the likely true change; a hollow dot is "
        f"untested. The band is too small to matter: \u00b1{100 * margin:g} out of 100."
    )
    if plotted_count < total:
        caption += f" The {plotted_count} clearest of {total} comparisons."
    return FigureBlock("answer", "effects", caption, partial(plot_verdicts, plotted, margin))
