"""`ted-bench report`, and the `--attach` option that it shares with `audit`."""

from argparse import Namespace
from pathlib import Path

from ted_bench.analysis.analysis import Analysis
from ted_bench.cli.terminal import format_command, print_paragraph
from ted_bench.cli.ui import DEFAULT_PORT, build_report_url
from ted_bench.core.errors import UserError
from ted_bench.core.run import Run
from ted_bench.core.text import format_count, format_list, make_printable
from ted_bench.reporting import terminal, writer
from ted_bench.summaries import data_description
from ted_bench.tracking import reading, writing
from ted_bench.tracking.backends.artifacts import to_local_path
from ted_bench.tracking.store import Store, resolve_tracking_uri
from ted_bench.tracking.ui.server import HOST
from ted_bench.tracking.uri import TrackingUri


def main(options: Namespace) -> None:
    uris = [resolve_tracking_uri(uri, options.experiment) for uri in options.uri or [None]]
    output_directory = Path(options.out)
    writer.find_report_files(output_directory)
    reference = _split_reference_arguments(options.reference or [])
    analysis = Analysis(reading.load_run_selection(uris, options.sweep), options.margin, reference)
    run_count = format_count(len(analysis.selection.runs), "run")
    print_paragraph(f"Read {run_count}. {data_description.describe_excluded_runs(analysis)}")
    if unpaired := data_description.describe_unpaired_seeds(analysis):
        remainder = f" The report names {len(unpaired) - 1} more such cells."
        print_paragraph(unpaired[0] + remainder if len(unpaired) > 1 else unpaired[0])
    for text in terminal.render_report_summary(analysis):
        print(text)
    files = writer.write_report(analysis, output_directory, uris[0].experiment, options.seed)
    print(f"Report: {files[0]}")
    if options.attach:
        attach_report(uris[0], analysis.selection.runs, output_directory, files)


def _split_reference_arguments(arguments: list[str]) -> dict[str, str]:
    reference: dict[str, str] = {}
    for argument in arguments:
        key, _, value = argument.partition("=")
        if not (key and value):
            raise UserError(
                f"--reference {argument} is not valid. Pass KEY=VALUE, such as classifier=dummy."
            )
        if reference.setdefault(key, value) != value:
            raise UserError(f"--reference gives {key} two values. Write one report for each.")
    return reference


def attach_report(uri: TrackingUri, runs: list[Run], directory: Path, files: list[Path]) -> None:
    """Store the `files` in `directory` as a run that is named after `runs`, and print its URL."""
    files_by_name = {str(file.relative_to(directory)): file.resolve() for file in files}
    tables = format_list(sorted({run.cell.table_name for run in runs}), 4)
    classifiers = format_list(sorted({run.cell.classifier for run in runs}), 4)
    name = make_printable(f"report on {tables} ({classifiers}; {format_count(len(runs), 'run')})")
    with Store(uri) as store:
        report = writing.write_report_run(store, name, files_by_name)
    print(f"Attached to MLflow as the run {name!r}.")
    path = to_local_path(report.artifact_uri)
    if path and not Path(path).is_dir():
        fallback_directory = store.artifacts.find_fallback_directory(report.artifact_uri)
        print(
            "The experiment's artifact directory is not accessible, so the files are in "
            f"{make_printable(fallback_directory)}, where the UI does not look."
        )
    elif uri.is_server:
        print(build_report_url(str(uri), report))
    else:
        print(f"`{format_command('ui', uri)}` prints its link; on port {DEFAULT_PORT} that is")
        print(build_report_url(f"http://{HOST}:{DEFAULT_PORT}", report))
