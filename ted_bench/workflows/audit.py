"""Audit a table: compare models with and without TED, write a report and save the best model."""

import html
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from ted_bench.analysis.analysis import Analysis, select_deciding_comparisons
from ted_bench.analysis.arm import Arm
from ted_bench.core.atomic import stage_directory
from ted_bench.core.errors import SweepFailed, UserError
from ted_bench.core.metrics import AUC
from ted_bench.core.run import RunSelection, select_runs
from ted_bench.core.text import format_count
from ted_bench.core.trial import Trial
from ted_bench.execution.progress import SilentProgress
from ted_bench.execution.sweep import SweepResult, create_launcher, run_plan
from ted_bench.models import storage
from ted_bench.planning.dataset_loading import sample_dataset
from ted_bench.planning.plan import Plan
from ted_bench.reporting.tables.effects_frame import build_effects_frame
from ted_bench.reporting.terminal import render_sections
from ted_bench.reporting.writer import find_report_files, render_report
from ted_bench.summaries import conclusions, recommendation
from ted_bench.tracking.backends.artifacts import write_files
from ted_bench.tracking.dataframe import runs_to_dataframe
from ted_bench.workflows import final_model
from ted_bench.workflows.audit_budget import choose_budget
from ted_bench.workflows.audit_planner import FULL_SEED_COUNT, AuditPlanner, get_cells, merge_plans
from ted_bench.workflows.recall_floor import ThresholdSelection
from ted_bench.workflows.spec import AuditSpec
from ted_bench.workflows.table_inspection import InspectedTable, inspect_table

MODEL_DIRECTORY = "model"  # within the output directory


@dataclass(frozen=True)
class AuditDryRun:
    table: InspectedTable
    sweep: SweepResult  # of the main comparisons


@dataclass(frozen=True, repr=False)
class AuditResult:
    """Prints as the audit's conclusions. A notebook displays its report."""

    table: InspectedTable
    analysis: Analysis
    dataset_id: str  # of the table in `analysis`
    best: Arm  # the recommended arm
    model: storage.LoadedModel  # fitted with the settings of `best`; its `predict` takes raw rows
    sections: list[conclusions.Section]
    report_files: list[Path]
    sweeps: list[SweepResult]  # the main comparisons, then any follow-ups

    @property
    def page(self) -> Path:
        return self.report_files[0]

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The rows of the report's `effects.csv`."""
        return build_effects_frame(self.analysis.ted_comparisons.values())

    @cached_property
    def runs(self) -> pd.DataFrame:
        return runs_to_dataframe(self.analysis.selection.runs)

    def summary(self) -> dict[str, object]:
        """Return the object that `ted-bench audit --json` prints."""
        effects = [
            {
                "classifier": comparison.arm.cell.classifier,
                "method": comparison.arm.treatment.method.name,
                "metric": comparison.headline_metric,
                "mean_difference": comparison.headline.mean,
                "ci_low": comparison.headline.corrected.low,
                "ci_high": comparison.headline.corrected.high,
                "verdict": comparison.headline.verdict.value,
            }
            for comparison in self.analysis.get_main_comparisons(self.dataset_id)
        ]
        treatment = self.best.treatment
        selection = self.analysis.get_recommendation(self.dataset_id).selection
        recommended = {
            "classifier": self.best.cell.classifier,
            "method": treatment.method.name if treatment.ted else None,
            "weighting": treatment.weighting.value,
            AUC: selection.best.compute_mean(AUC) if selection else None,
        }
        return self.table.summarize() | {"effects": effects, "recommended": recommended}

    def __repr__(self) -> str:
        comparisons = select_deciding_comparisons(self.analysis, self.dataset_id)
        return render_sections(self.sections, comparisons[:4])

    def _repr_html_(self) -> str:
        page = html.escape(self.page.read_text(encoding="utf-8"))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:900px;border:0"></iframe>'


def run_audit(
    spec: AuditSpec,
    progress_type: type[SilentProgress],
    print_message: Callable[[str], None],
    start_time: float,
) -> AuditResult | AuditDryRun:
    """Run the audit. `spec.minutes` counts from `start_time`, a value of `time.monotonic`."""
    with stage_directory(spec.output_directory, _find_audit_files, spec.input_paths) as staging:
        table = inspect_table(spec)
        planner = AuditPlanner(spec, table, choose_budget(spec, table, start_time))
        main_plan = planner.plan_main_comparisons()
        if main_plan.options.dry_run:
            return AuditDryRun(table, run_plan(main_plan, SilentProgress(main_plan)))
        for paragraph in table.describe():
            print_message(paragraph)
        plans, sweeps = _run_study(planner, main_plan, progress_type)
        analysis, dataset_id = _analyze_sweeps(sweeps, spec.margin)
        best = analysis.get_recommendation(dataset_id).best
        model, selection = _train_recommended_model(planner, main_plan, best)
        sections = _build_sections(analysis, dataset_id, selection)
        if omissions := "; ".join(_describe_omissions(planner, plans, sweeps)):
            paragraph = f"{omissions.capitalize()}."
            sections.append(conclusions.Section("Left out for time", [paragraph]))
        write_files(staging / MODEL_DIRECTORY, model.files)
        staged_files = render_report(
            analysis,
            staging,
            table.name,
            sections_by_dataset={dataset_id: sections},
            audit_command=spec.command,
        )
    files = [spec.output_directory / path.relative_to(staging) for path in staged_files]
    return AuditResult(table, analysis, dataset_id, best, model, sections, files, sweeps)


def _find_audit_files(directory: Path) -> list[Path]:
    return [*find_report_files(directory), *storage.find_model_files(directory / MODEL_DIRECTORY)]


def _train_recommended_model(
    planner: AuditPlanner, main_plan: Plan, best: Arm
) -> tuple[storage.LoadedModel, ThresholdSelection | None]:
    if not best.is_unperturbed:
        raise UserError(
            "Only trials with perturbed training data finished, so no model can be saved. "
            "Increase --minutes, or remove the perturbation."
        )
    spec, cell = (
        planner.spec,
        next(cell for cell in get_cells(main_plan) if cell.id == best.cell.id),
    )
    dataset = sample_dataset(planner.table.dataset, planner.budget.model_row_count)
    if spec.recall_target:
        # The study's predictions selected the model, so the threshold uses a new repetition.
        fold_count = cell.preprocessing.folds or 1
        first_seed = (max(best.runs) // fold_count + 1) * fold_count
        estimate = final_model.calibrate_threshold(cell, dataset, spec.recall_target, first_seed)
    else:
        estimate = final_model.HeldOutEstimate(
            final_model.average_fold_metrics([run.metrics for run in best.runs.values()]),
            min(round(best.count_rows("test") * len(best.runs)), planner.budget.study_row_count),
        )
    # The study's runs have recorded the same warnings.
    model, *_ = final_model.train_final_model(Trial(cell, 0), dataset, estimate, spec.command)
    return model, estimate.threshold_selection


def _run_study(
    planner: AuditPlanner, main_plan: Plan, progress_type: type[SilentProgress]
) -> tuple[list[Plan], list[SweepResult]]:
    """Return all the plans, and the results of those that started before the deadline."""
    deadline, launcher = planner.budget.deadline, create_launcher(planner.session)
    sweeps = [run_plan(main_plan, progress_type(main_plan), launcher, deadline)]
    if not sweeps[0].selection.runs:
        if failures := sweeps[0].describe_failures():
            raise SweepFailed("\n".join(failures))
        raise UserError("No trial finished within --minutes. Increase it.")
    analysis, dataset_id = _analyze_sweeps(sweeps, planner.spec.margin)
    if len(analysis.arms_by_dataset) > 1:
        raise UserError("An audit cannot sweep dataset settings. Set each to one value.")
    follow_ups = planner.plan_follow_ups(analysis, dataset_id)
    if not follow_ups:
        return [main_plan], sweeps
    plan = merge_plans(follow_ups)
    if deadline is None or time.monotonic() < deadline:
        sweeps.append(run_plan(plan, progress_type(plan), launcher, deadline))
    return [main_plan, plan], sweeps


def _analyze_sweeps(sweeps: list[SweepResult], margin: float) -> tuple[Analysis, str]:
    """Return the analysis of all runs, and the id in it of the main comparisons' dataset."""
    runs = [run for sweep in sweeps for run in sweep.selection.runs]
    analysis = Analysis(RunSelection(select_runs(runs).runs), margin)
    main_arm = next(
        arm for arm in analysis.study.arms if arm.cell.fingerprint == runs[0].cell.fingerprint
    )
    return analysis, main_arm.dataset_id


def _build_sections(
    analysis: Analysis, dataset_id: str, selection: ThresholdSelection | None
) -> list[conclusions.Section]:
    if selection and selection.threshold:
        scores = recommendation.describe_label_scores(selection.scores_after, "With that threshold")
        return conclusions.build_conclusions(
            analysis, dataset_id, f"{selection.describe()} {scores}"
        )
    sections = conclusions.build_conclusions(analysis, dataset_id)
    if selection:
        sections[-1] = replace(
            sections[-1], paragraphs=[*sections[-1].paragraphs, selection.describe()]
        )
    return sections


def _describe_omissions(
    planner: AuditPlanner, plans: list[Plan], sweeps: list[SweepResult]
) -> Iterator[str]:
    """Yield a clause for each way in which the audit is smaller than a full one."""
    spec, budget, row_count = planner.spec, planner.budget, len(planner.table.dataset.y)
    if budget.study_row_count < row_count:
        yield f"the study uses a sample of {budget.study_row_count:,} rows"
    if budget.seed_count < FULL_SEED_COUNT and not (spec.seed_count or "seed" in spec.settings):
        yield f"it has {budget.seed_count} splits in place of {FULL_SEED_COUNT}"
    if not budget.has_follow_ups:
        yield "it has no learning curves or clusters"
    if budget.model_row_count < row_count:
        yield f"the model is fitted on {budget.model_row_count:,} rows"
    planned_count = sum(len(plan.trials) for plan in plans)
    ended_count = sum(len(sweep.selection.runs) + len(sweep.failed_runs) for sweep in sweeps)
    if ended_count < planned_count and spec.minutes is not None:
        yield (
            f"{planned_count - ended_count:,} of {format_count(planned_count, 'trial')} "
            "did not finish within --minutes"
        )
