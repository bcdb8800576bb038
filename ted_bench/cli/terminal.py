"""Format text for the terminal."""

import os
import shlex
import shutil
import sys
import textwrap
from pathlib import Path

from ted_bench.core.text import make_printable
from ted_bench.reporting.tables.table import TEXT_WIDTH
from ted_bench.tracking.uri import DEFAULT_EXPERIMENT, TrackingUri


def print_paragraph(text: str, bullet: str = "") -> None:
    """Print `text` wrapped, with `bullet` before the first line and the others aligned to it."""
    lines = textwrap.wrap(make_printable(text), TEXT_WIDTH - len(bullet), break_long_words=False)
    print(bullet + f"\n{' ' * len(bullet)}".join(lines), flush=True)


def format_command(name: str, tracking_uri: TrackingUri | None, *arguments: str) -> str:
    """Return a command that works as printed, whether or not the environment is activated."""
    program, script = "ted-bench", Path(sys.executable).with_name("ted-bench")
    if script.exists() and not shutil.which(program):
        program = str(script.relative_to(Path.cwd()) if Path.cwd() in script.parents else script)
    command = [program, name, *arguments]
    has_variable = os.environ.keys() & {"MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"}
    if tracking_uri and (has_variable or tracking_uri.experiment != DEFAULT_EXPERIMENT):
        command += ["--experiment", tracking_uri.experiment]
    if tracking_uri and not tracking_uri.is_default:
        command += ["--uri", str(tracking_uri)]
    return shlex.join(command)
