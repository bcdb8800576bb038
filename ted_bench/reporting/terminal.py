"""Conclusions and tables of results as terminal text."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ted_bench.analysis.analysis import Analysis, select_deciding_comparisons
from ted_bench.analysis.arm import Arm, select_unperturbed
from ted_bench.analysis.class_statistics import is_stratified_dummy, select_histogram_arm
from ted_bench.analysis.comparisons import Comparison
from ted_bench.analysis.curves import (
    CurveSet,
    collect_covered_arms,
    drop_covered_sets,
    find_curve_sets,
    find_redundant_datasets,
    is_curve_study,
    select_plotted_sets,
)
from ted_bench.analysis.ranks import rank_methods
from ted_bench.core.text import make_printable
from ted_bench.reporting.tables import balance, results
from ted_bench.reporting.tables.comparisons import build_reference_table
from ted_bench.reporting.tables.curves import build_compact_curve_table, build_curve_table
from ted_bench.reporting.tables.table import TEXT_WIDTH, TextTable
from ted_bench.reporting.tables.variance import build_variance_table, has_model_seeds
from ted_bench.summaries import conclusions, data_description, glossary, verdicts
from ted_bench.summaries.curves import describe_curves, format_curve_question

INDENT = "   "
MAX_COMPARISONS = 60  # A larger study shows only the deciding comparisons.
MAX_DETAILED_CURVES = 6  # With more, each curve gets one row.
MAX_CURVE_ROWS = 80


def render_sections(
    sections: Sequence[conclusions.Section], comparisons: Sequence[Comparison] = ()
) -> str:
    """Wrap `sections`. A table of `comparisons` substitutes for the page's figure."""
    lines = []
    for section in sections:
        lines.append(make_printable(f"{section.heading} {section.short_answer}").strip())
        lines += [_wrap_paragraph(paragraph, INDENT) for paragraph in section.paragraphs]
        if section.short_answer and comparisons:
            lines.append(
                textwrap.indent(results.build_headline_table(comparisons).to_text(), INDENT)
            )
    return "\n".join(lines)


def render_analysis(analysis: Analysis, *, with_published: bool = False) -> Iterator[str]:
    """Yield the blocks of text that summarize a sweep: tables, leak warnings and a legend."""
    comparisons = analysis.ted_comparisons.values()
    curve_sets = find_curve_sets(analysis)
    is_large = len(comparisons) > MAX_COMPARISONS
    if is_large and any(comparison.family for comparison in comparisons):
        curve_sets = []  # The main comparisons are the result.
    covered, redundant_ids = collect_covered_arms(curve_sets), find_redundant_datasets(analysis)
    for curve_set in drop_covered_sets(curve_sets, math.inf):  # A grid needs one table.
        yield _render_curves(analysis, curve_set)
    for dataset_id, all_arms in analysis.study.arms_by_dataset.items():
        arms = [arm for arm in all_arms if arm not in covered]
        deciding = select_deciding_comparisons(analysis, dataset_id) if is_large else []
        if deciding := [comparison for comparison in deciding if comparison.arm in arms]:
            yield results.build_verdict_table(analysis, deciding).to_text()
        elif arms:
            yield from _render_dataset(analysis, arms, with_published)
        if not is_large:
            yield from _render_optional_tables(analysis, all_arms)
        if dataset_id in redundant_ids:
            continue
        if warnings := conclusions.build_leak_warnings(analysis, dataset_id):
            yield render_sections(warnings)
    for rankings in rank_methods(analysis).values():
        yield _render_table(
            results.build_rank_table(rankings), [verdicts.describe_overall_ranking(rankings)]
        )
    if _has_several_seeds(item for item in comparisons if item.arm not in covered):
        scope = f"The report has all {len(comparisons):,} comparisons." if is_large else ""
        yield _wrap_paragraph(f"{glossary.VERDICT_LEGEND} {scope}")


def render_report_summary(analysis: Analysis) -> Iterator[str]:
    """Yield the answer that the page opens with, in brief, and the comparisons with a reference."""
    curve_sets = select_plotted_sets(analysis)
    shows_curves = is_curve_study(analysis, curve_sets)
    for dataset_id, title in data_description.build_dataset_titles(analysis).items():
        sections = conclusions.build_leak_warnings(analysis, dataset_id)
        if not shows_curves:
            heading = f"{title}: do the reasons help?"
            sections.append(
                conclusions.build_verdict_section(analysis, dataset_id, heading, brief=True)
            )
        if sections:
            yield render_sections(sections)
    for curve_set in curve_sets if shows_curves else ():
        heading = f"{curve_set.table_name}: {format_curve_question(curve_set)}"
        sentences = list(describe_curves(analysis, curve_set))
        yield render_sections([conclusions.Section(heading, sentences)])
    for arms in analysis.arms_by_dataset.values():
        table = build_reference_table(arms[0].dataset_name, analysis, arms)
        if table.rows:
            yield table.to_text()


def _render_curves(analysis: Analysis, curve_set: CurveSet) -> str:
    if len(curve_set.curves) > MAX_DETAILED_CURVES:
        table = build_compact_curve_table(curve_set)
    else:
        table = build_curve_table(analysis, curve_set)
    if len(table.rows) > MAX_CURVE_ROWS:
        note = f"The first {MAX_CURVE_ROWS} of {len(table.rows):,} rows. {table.note}"
        table = replace(table, rows=table.rows[:MAX_CURVE_ROWS], note=note)
    return table.to_grouped_text()


def _render_dataset(analysis: Analysis, arms: list[Arm], with_published: bool) -> Iterator[str]:
    yield results.build_accuracy_table(arms, with_published=with_published).to_text()
    title, unperturbed = arms[0].dataset_name, select_unperturbed(arms)
    has_dummy = any(map(is_stratified_dummy, unperturbed))
    if has_dummy or any(arm.treatment.balancing.is_active for arm in arms):
        yield balance.build_histogram_table(title, select_histogram_arm(arms)).to_text()
    if has_dummy:
        yield balance.build_dummy_table(title, unperturbed).to_text()
    comparisons = analysis.get_comparisons(arms)
    if _has_several_seeds(comparisons):
        yield results.build_verdict_table(analysis, comparisons).to_text()


def _render_optional_tables(analysis: Analysis, arms: list[Arm]) -> Iterator[str]:
    """Yield the tables that `model_seed` and `metrics` add."""
    if replicated_arms := list(filter(has_model_seeds, arms)):
        yield build_variance_table(arms[0].dataset_name, replicated_arms, analysis.margin).to_text()
    if any(arm.custom_metrics for arm in arms):
        yield results.build_custom_metric_table(analysis, arms).to_text()


def _has_several_seeds(comparisons: Iterable[Comparison]) -> bool:
    return any(comparison.headline.seed_count > 1 for comparison in comparisons)


def _render_table(table: TextTable, sentences: Iterable[str]) -> str:
    bullets = [_wrap_paragraph(sentence, "- ") for sentence in sentences if sentence]
    return "\n".join([table.to_text(), *bullets])


def _wrap_paragraph(text: str, prefix: str = "") -> str:
    return textwrap.fill(
        make_printable(text), TEXT_WIDTH, initial_indent=prefix, subsequent_indent=" " * len(prefix)
    )
