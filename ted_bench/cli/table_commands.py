"""`ted-bench audit` and `ted-bench fit`, the commands that take a table and save a model."""

import json
import re
import shlex
import sys
import time
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd
import psutil

from ted_bench.cli import dataset_summary, report, sweep_summary
from ted_bench.cli.terminal import format_command, print_paragraph
from ted_bench.core.atomic import expand_home
from ted_bench.core.text import make_printable
from ted_bench.execution.progress import ProgressBar
from ted_bench.models.storage import RULES_FILE
from ted_bench.reporting.tables.table import TextTable
from ted_bench.workflows import audit, fit
from ted_bench.workflows.spec import AuditSpec, FitSpec, RecallTarget, parse_settings

MAX_PRINTED_RULES = 15
SETTING_KEYS_BY_FLAG = {
    "file": "dataset.path",
    **{
        flag: f"dataset.{flag}"
        for flag in ("label", "explanation", "sheet", "group", "order", "drop", "keep")
    },
    "uri": "tracking.uri",
    "experiment": "tracking.experiment",
}


def build_fit_spec(options: Namespace) -> FitSpec:
    flag_settings: list[tuple[str, object]] = [("dataset", "file")]
    for flag, key in SETTING_KEYS_BY_FLAG.items():
        value = getattr(options, flag, None)
        if isinstance(value, list):  # a repeatable flag
            value = tuple(value) if len(value) > 1 else value[0]
        if value is not None:
            flag_settings.append((key, value))
    return FitSpec(
        settings=parse_settings(options.overrides, flag_settings),
        output_directory=expand_home(options.out),
        config_directory=options.config_dir,
        recall_target=RecallTarget.parse(options.recall) if options.recall else None,
    )


def build_audit_spec(options: Namespace) -> AuditSpec:
    return AuditSpec(
        **vars(build_fit_spec(options)),
        seed_count=options.seeds,
        minutes=options.minutes,
        margin=options.margin,
    )


def run_fit_command(options: Namespace) -> None:
    result = fit.run_fit(build_fit_spec(options), print_paragraph)
    _print_rules(result.model.rules)
    for warning in result.warnings:
        print_paragraph(f"The fit warned: {warning}")
    print(f"Model: {_format_predict_command(expand_home(options.out))}")


def run_audit_command(options: Namespace) -> None:
    # --minutes includes the interpreter's start and the imports.
    start_time = time.monotonic() - (time.time() - psutil.Process().create_time())
    with redirect_stdout(sys.stderr if options.json else sys.stdout):
        result = audit.run_audit(
            build_audit_spec(options), ProgressBar, print_paragraph, start_time
        )
        if isinstance(result, audit.AuditDryRun):
            _print_audit_dry_run(result)
            summary = result.table.summarize()
        else:
            _report_audit_result(result, options)
            summary = result.summary()
    if options.json:
        print(json.dumps(summary))


def _print_audit_dry_run(dry_run: audit.AuditDryRun) -> None:
    dataset_summary.print_dataset_details(dry_run.table.dataset, dry_run.table.name)
    print_paragraph(dry_run.table.split.description)
    print("\nThe main comparisons are these sweeps:")
    for command in dict.fromkeys(dry_run.sweep.plan.commands.values()):
        arguments = [item for item in shlex.split(command) if not re.match(r"\+*dry_run=", item)]
        print(f"  {make_printable(shlex.join(arguments))}")
    print()
    sweep_summary.print_dry_run(dry_run.sweep)


def _report_audit_result(result: audit.AuditResult, options: Namespace) -> None:
    plan, output_directory = result.sweeps[0].plan, expand_home(options.out)
    tracking_uri = plan.options.tracking_uri
    print(f"\n{result!r}\n")
    _print_rules(result.model.rules)
    for reason in plan.skipped:
        print_paragraph(f"Skipped: {reason}")
    threshold_note = "" if options.recall else fit.NO_THRESHOLD_NOTE
    print_paragraph(
        f"The model has {fit.format_model_settings(result.best.cell)}. {threshold_note}"
    )
    print(make_printable(f"Report: {result.page}    Runs: {format_command('ui', tracking_uri)}"))
    print(f"Model:  {_format_predict_command(output_directory / audit.MODEL_DIRECTORY)}")
    if options.attach:
        report.attach_report(
            tracking_uri, result.analysis.selection.runs, output_directory, result.report_files
        )
    sweep_summary.raise_on_failed_trials(result.sweeps)


def _print_rules(rules: pd.DataFrame) -> None:
    if rules.empty:
        return
    rows = [
        {
            "reason": str(rule.reason),
            "rule": rule.rule,
            "support": "" if pd.isna(rule.support) else f"{rule.support:,.0f}",
            "precision": "" if pd.isna(rule.precision) else f"{rule.precision:.0%}",
        }
        for rule in rules[:MAX_PRINTED_RULES].itertuples()
    ]
    note = f"{RULES_FILE} has {len(rules) - len(rows):,} more." if len(rules) > len(rows) else ""
    print(f"{TextTable.from_rows('Rules', rows, note).to_text()}\n")


def _format_predict_command(model_directory: Path) -> str:
    return make_printable(
        format_command("predict", None, str(model_directory), "NEW.csv", "--out", "scored.csv")
    )
