"""The entry point of `ted-bench`: parse the arguments, then import and run one command."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any, NamedTuple

from ted_bench import __version__
from ted_bench.cli.exit_codes import exit_on_error, raise_terminated
from ted_bench.core.secrets import redact_standard_streams


def _parse_margin(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < 100:
            return float(text) / 100
    raise argparse.ArgumentTypeError("pass a number of points from 0 to 100, such as 0.5")


class Command(NamedTuple):
    function: str  # imported on use, so that `--help` imports nothing heavy
    help: str
    arguments: dict[str, dict[str, Any]]  # the keywords of `add_argument`, by name
    epilog: str | None = None


URI_HELP = "the store; default: MLFLOW_TRACKING_URI, else mlflow.db"
SETTINGS_EPILOG = "Settings of `ted-bench run` may follow, such as classifier=logistic."
STORE_ARGUMENTS: dict[str, dict[str, Any]] = {
    "--experiment": {"metavar": "NAME", "help": "default: MLFLOW_EXPERIMENT_NAME, else ted-bench"},
    "--uri": {"help": URI_HELP},
}
TABLE_ARGUMENTS: dict[str, dict[str, Any]] = {
    "file": {"metavar": "FILE", "help": "CSV, TSV, Excel, Parquet or JSON Lines"},
    "--label": {"required": True, "metavar": "COL", "help": "a name, or a number from 1"},
    "--explanation": {"action": "append", "metavar": "COL", "help": "or several, joined by commas"},
    "--sheet": {"metavar": "NAME", "help": "the sheet of a workbook"},
    "--group": {
        "metavar": "COL",
        "help": "a column; rows that share its value stay on one side of the split",
    },
    "--order": {
        "metavar": "COL",
        "help": "a column of dates or numbers; models are then trained only on the past",
    },
    "--drop": {
        "action": "append",
        "metavar": "COL",
        "help": "columns not to learn from, joined by commas",
    },
    "--keep": {
        "action": "append",
        "metavar": "COL",
        "help": "columns to learn from though they look like ids or restatements",
    },
    "--recall": {"metavar": "LABEL=0.9", "help": "the minimum recall of a label on new rows"},
    "--config-dir": {"metavar": "DIR", "help": "a directory of custom YAML files"},
}
REPORT_ARGUMENTS: dict[str, dict[str, Any]] = {
    "--out": {"default": "report", "metavar": "DIR", "help": "default: report"},
    "--margin": {
        "type": _parse_margin,
        "default": "1",
        "metavar": "POINTS",
        "help": "of equivalence; default: 1",
    },
    "--attach": {"action": "store_true", "help": "store the report in MLflow too"},
}
COMMANDS = {
    "run": Command(
        "ted_bench.cli.sweeping:run_hydra_app",
        "one run, or with -m a sweep; see `ted-bench run --help`",
        {},
    ),
    "audit": Command(
        "ted_bench.cli.table_commands:run_audit_command",
        "from your table to an answer, a report and a model",
        {
            **STORE_ARGUMENTS,
            **TABLE_ARGUMENTS,
            "--seeds": {"type": int, "metavar": "N", "help": "default: 10; 5 for large tables"},
            "--minutes": {"type": float, "metavar": "N", "help": "shrink the study to end in time"},
            "--json": {"action": "store_true", "help": "print one object; the rest to stderr"},
            **REPORT_ARGUMENTS,
        },
        SETTINGS_EPILOG,
    ),
    "fit": Command(
        "ted_bench.cli.table_commands:run_fit_command",
        "one model on all the rows of your table",
        {
            **TABLE_ARGUMENTS,
            "--out": {"default": "model", "metavar": "DIR", "help": "default: model"},
        },
        SETTINGS_EPILOG,
    ),
    "predict": Command(
        "ted_bench.cli.predict:main",
        "labels and reasons for new rows",
        {
            "model": {"metavar": "MODEL", "help": "the directory that audit or fit wrote"},
            "file": {"metavar": "FILE", "help": "new rows, with the columns in any order"},
            "--out": {
                "required": True,
                "metavar": "FILE",
                "help": "CSV, or TSV or Parquet by its suffix",
            },
            "--id": {"action": "append", "metavar": "COL", "help": "a column to copy to --out"},
            "--reasons": {
                "type": int,
                "metavar": "K",
                "help": "default: 3, or all that a rules model finds",
            },
            "--sheet": TABLE_ARGUMENTS["--sheet"],
            "--separator": {"metavar": "CHAR", "help": "default: detected from the file"},
            "--encoding": {"metavar": "NAME", "help": "default: UTF-8"},
            "--decimal": {"metavar": "MARK", "help": "point or comma; default: as in training"},
            "--day-first": {
                "action": argparse.BooleanOptionalAction,
                "help": "whether 01/02/2024 is 1 February; default: as in training",
            },
            "--no-header": {"action": "store_true", "help": "columns are numbered from 1"},
        },
    ),
    "report": Command(
        "ted_bench.cli.report:main",
        "statistics, tables and figures from stored runs",
        {
            **STORE_ARGUMENTS,
            "--uri": {"action": "append", "help": f"{URI_HELP}. Repeat it to pool stores"},
            "--sweep": {"metavar": "ID", "help": "only the trials of this sweep"},
            "--reference": {
                "action": "append",
                "metavar": "KEY=VALUE",
                "help": "compare each cell with the one that differs from it only in this setting",
            },
            "--seed": {"type": int, "default": 0, "help": "the seed to compare with the others"},
            **REPORT_ARGUMENTS,
        },
    ),
    "ui": Command(
        "ted_bench.cli.ui:main",
        "MLflow's UI on the store, with a link to the runs table",
        {**STORE_ARGUMENTS, "--port": {"type": int, "help": "default: 5000, or any free port"}},
    ),
}


class StoreOnceAction(argparse.Action):
    """Rejects a repeated flag, where argparse's default action silently keeps the last value."""

    was_called = False

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if self.was_called:
            parser.error(f"{option_string} is repeated; pass it once")
        self.was_called = True
        setattr(namespace, self.dest, values)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    signal.signal(signal.SIGTERM, raise_terminated)
    # Imports create a million objects and no garbage, so collect rarely, and not at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.path.append(os.getcwd())  # for a `_target_` in the user's module
    with exit_on_error():
        if arguments[:1] == ["run"]:  # Hydra parses its arguments
            resolve_name(COMMANDS["run"].function)(arguments[1:])
        else:
            with redact_standard_streams():
                options = parse_arguments(arguments)
            resolve_name(COMMANDS[options.command].function)(options)


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ted-bench",
        description="Do explanations help my model, and is it real, imbalance or a lucky seed?",
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=command.help, description=command.help, epilog=command.epilog
        )
        subparser.register("action", None, StoreOnceAction)
        for argument, keywords in command.arguments.items():
            subparser.add_argument(argument, **keywords)
    options, overrides = parser.parse_known_args(arguments)
    takes_overrides = options.command in ("audit", "fit")
    if unrecognized := [text for text in overrides if not takes_overrides or text.startswith("-")]:
        parser.error(f"unrecognized arguments: {' '.join(unrecognized)}")
    options.overrides = overrides
    return options
