"""The sections below the overview: the rankings, the curves, and one per dataset."""

from collections.abc import Iterator, Sequence
from functools import partial

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.class_statistics import is_stratified_dummy
from ted_bench.analysis.curves import CurveSet, collect_covered_arms, is_curve_study
from ted_bench.analysis.ranks import Ranking, RankingsBySubject
from ted_bench.core.grouping import group_by
from ted_bench.reporting.figures.curves import plot_curves
from ted_bench.reporting.figures.effects import plot_ranking
from ted_bench.reporting.figures.style import PALETTE
from ted_bench.reporting.html.blocks import (
    Block,
    FigureBlock,
    Subsection,
    TableBlock,
    paginate_figure,
)
from ted_bench.reporting.html.dataset_sections import DatasetSectionBuilder
from ted_bench.reporting.tables.curves import build_curve_table
from ted_bench.reporting.tables.results import build_rank_table
from ted_bench.summaries import conclusions, data_description, glossary, verdicts
from ted_bench.summaries.curves import describe_curves, format_curve_question


def build_page_sections(
    analysis: Analysis, rankings: RankingsBySubject, curve_sets: Sequence[CurveSet], seed: int
) -> list[tuple[str, list[Subsection]]]:
    sections = []
    titles = data_description.build_dataset_titles(analysis)
    covered = collect_covered_arms(curve_sets)
    for dataset_id, title in titles.items():
        builder = DatasetSectionBuilder(analysis, dataset_id, title, seed, covered)
        subsections = builder.build_subsections()
        # The overview then has only the verdicts, or the curves.
        if len(titles) > 1 or is_curve_study(analysis, curve_sets):
            blocks = conclusions.build_conclusions(analysis, dataset_id)
            question = "What is the answer in full?"
            subsections.insert(0, Subsection(f"conclusions {title}", question, "", blocks))
        sections.append((title, subsections))
    sections.insert(
        0 if is_curve_study(analysis, curve_sets) else len(sections),
        ("Swept settings", [_build_curve_subsection(analysis, item) for item in curve_sets]),
    )
    sections.insert(0, ("Across datasets", list(map(_build_ranking_subsection, rankings.values()))))
    return [(title, subsections) for title, subsections in sections if subsections]


def _build_ranking_subsection(rankings: list[Ranking]) -> Subsection:
    subject = rankings[0].subject.name.lower()
    name = f"ranks {subject}"
    pooled = max(rankings, key=lambda ranking: ranking.example_arm is None)
    caption = f"Mean rank for the {subject}. A method outside the band is clearly behind the best."
    blocks: list[Block] = [
        verdicts.describe_overall_ranking(rankings),
        FigureBlock(name, "ranks", caption, partial(plot_ranking, pooled)),
        TableBlock(name, build_rank_table(rankings)),
    ]
    question = f"Which method is best for the {subject}?"
    return Subsection(name, question, glossary.RANKS, list(filter(None, blocks)))


def _build_curve_subsection(analysis: Analysis, curve_set: CurveSet) -> Subsection:
    name = _name_curve_files(curve_set)
    return Subsection(
        name,
        f"{curve_set.table_name}: {format_curve_question(curve_set)}",
        glossary.CURVES,
        [
            *describe_curves(analysis, curve_set),
            *build_curve_figures(curve_set),
            TableBlock(name, build_curve_table(analysis, curve_set, with_headline=True)),
        ],
    )


def build_curve_figures(curve_set: CurveSet) -> Iterator[FigureBlock]:
    """Yield the figures of each classifier. The dummy is the reference in those of the others."""
    dummies = [curve for curve in curve_set.curves if is_stratified_dummy(curve.last_arm)]
    others = [curve for curve in curve_set.curves if curve not in dummies] or dummies
    for curves in group_by(others, lambda curve: curve.last_arm.cell.classifier).values():
        yield from paginate_figure(
            _name_curve_files(curve_set),
            "curves",
            f"{curve_set.table_name}: means over seeds, in bands of their 95% intervals.",
            partial(plot_curves, dummy_curves=dummies),
            curves,
            page_size=len(PALETTE),
        )


def _name_curve_files(curve_set: CurveSet) -> str:
    return f"curves {curve_set.short_name} {curve_set.table_name}"
