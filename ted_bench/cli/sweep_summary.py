"""The terminal output at the end of a sweep."""

import sys
from collections.abc import Iterable

from ted_bench.analysis.analysis import Analysis
from ted_bench.cli.terminal import format_command, print_paragraph
from ted_bench.core.errors import SweepFailed
from ted_bench.core.grouping import group_by
from ted_bench.core.run import count_warnings
from ted_bench.core.text import format_count, make_printable
from ted_bench.execution.sweep import SweepResult, format_seeds
from ted_bench.reporting.terminal import render_analysis

MAX_WARNINGS = 5


def print_sweep_results(results: Iterable[SweepResult]) -> None:
    """Print each of the `results` as it arrives, then raise SweepFailed if any trial failed."""
    printed = []
    for result in results:
        if result.plan.options.dry_run:
            print_dry_run(result)
        else:
            analysis = Analysis(result.selection)
            for text in render_analysis(analysis, with_published=result.plan.options.published):
                print(f"\n{text}")
            _print_warnings(result)
            _print_next_steps(result)
        printed.append(result)
    raise_on_failed_trials(printed)


def print_job_result(result: SweepResult) -> None:
    """Print one status line per trial, for a job that a third-party sweeper launched."""
    success_status = "finished" if result.pending_trials else "already done"
    status = "failed" if result.failed_runs else success_status
    for trial in result.plan.trials.values():
        print(f"{make_printable(trial.name)}: {status}", file=sys.stderr)
    if result.plan.options.fail_fast:
        raise_on_failed_trials([result])


def raise_on_failed_trials(results: list[SweepResult]) -> None:
    lines = [make_printable(line) for result in results for line in result.describe_failures()]
    if lines:
        hint = "Each FAILED run has a traceback.txt. Run the same command again to retry them."
        raise SweepFailed("\n".join([*lines, hint]))


def print_dry_run(result: SweepResult) -> None:
    pending_ids, trials = {trial.id for trial in result.pending_trials}, result.plan.trials.values()
    groups = group_by(trials, lambda trial: (trial.cell, trial.id in pending_ids))
    for (cell, is_pending), group in groups.items():
        print(f"{'to run' if is_pending else 'done  '}  {cell.name} seed={format_seeds(group)}")
    _print_warnings(result)
    print(
        f"Dry run: {format_count(len(trials), 'trial')}, "
        f"{len(trials) - len(pending_ids):,} already done, {len(pending_ids):,} to run."
    )


def _print_warnings(result: SweepResult) -> None:
    skipped, warnings = result.plan.skipped, count_warnings(result.selection.runs)
    if skipped or warnings:
        print()
    for reason, cells in skipped.items():
        names = ", ".join(dict.fromkeys(cells))
        print_paragraph(f"Skipped {format_count(len(cells), 'cell')} of {names}: {reason}")
    for warning, count in warnings.most_common(MAX_WARNINGS):
        print_paragraph(f"{format_count(count, 'run')} warned: {warning}")
    if len(warnings) > MAX_WARNINGS:
        print_paragraph(f"The runs' `warnings` tags have {len(warnings) - MAX_WARNINGS} more.")


def _print_next_steps(result: SweepResult) -> None:
    uri = result.plan.options.tracking_uri
    print(f"\nStored in {uri}, experiment {uri.experiment}.")
    print(f"Browse the runs:  {format_command('ui', uri)}")
    if result.selection.runs:
        print(f"Write a report:   {format_command('report', uri)} --sweep {result.plan.sweep_id}")
