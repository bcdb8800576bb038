"""`ted-bench predict`."""

import sys
from argparse import Namespace
from pathlib import Path

from ted_bench.cli.terminal import print_paragraph
from ted_bench.core.atomic import expand_home
from ted_bench.core.errors import check_integer
from ted_bench.core.text import format_count, format_list, make_printable
from ted_bench.datasets.io.layout import FileLayout
from ted_bench.models.table_model import MAX_REASON_COUNT
from ted_bench.workflows.predict import PredictSpec, run_predict


def main(options: Namespace) -> None:
    spec = PredictSpec(
        model_directory=Path(options.model),
        input_path=expand_home(options.file),
        output_path=Path(options.out),
        reason_count=options.reasons
        and check_integer("--reasons", options.reasons, 0, MAX_REASON_COUNT),
        layout=FileLayout(
            sheet=options.sheet,
            header=False if options.no_header else None,
            separator=options.separator,
            encoding=options.encoding or FileLayout.encoding,
        ),
        id_columns=options.id or [],
        decimal=options.decimal,
        day_first=options.day_first,
    )
    summary = run_predict(spec)
    counts = [f"{label} ({count:,})" for label, count in summary.label_counts.most_common()]
    sentences = [f"Scored {format_count(summary.row_count, 'row')} into {options.out}."]
    if counts:
        sentences.append(f"Rows by label: {format_list(counts, max_count=8)}.")
    if unscored_count := summary.row_count - summary.label_counts.total():
        sentences.append(f"No prediction for {format_count(unscored_count, 'row')}.")
    if count := summary.warning_row_count:
        sentences.append(f"See the column 'warning' in {format_count(count, 'row')}.")
    print_paragraph(" ".join(sentences))
    for warning in summary.drift_warnings:
        print(make_printable(f"warning: {warning}"), file=sys.stderr)
