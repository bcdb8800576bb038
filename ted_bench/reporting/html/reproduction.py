"""The commands that reproduce a report in an empty directory, and the files that they require."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePath

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.stats.paired_tests import DEFAULT_MARGIN
from ted_bench.core.hashing import compute_sweep_id
from ted_bench.core.run import Run
from ted_bench.core.settings import IN_MEMORY_PATH
from ted_bench.core.text import format_value
from ted_bench.core.trial import OBJECT_PREFIX

TRUNCATED_TAG_LENGTH = 4_000  # A longer command is stored with exactly this many characters.
DEFAULT_STORE_OVERRIDES = ["tracking.uri=null", "tracking.experiment=null"]


@dataclass(frozen=True)
class ReproductionSteps:
    commands: list[str]
    requirements: list[str]
    incomplete_command_count: int  # Commands that are omitted because their tag is truncated.
    is_single_sweep: bool


def build_reproduction_steps(analysis: Analysis, seed: int) -> ReproductionSteps:
    selection = analysis.selection
    # Unselected runs are included because they are part of the Holm families.
    runs = sorted(selection.runs + selection.unselected_runs, key=lambda run: run.end_time)
    parsed = [_parse_command(command) for command in dict.fromkeys(run.command for run in runs)]
    commands = [arguments for arguments in parsed if arguments]
    sweep_id = compute_sweep_id(run.trial_id for run in selection.runs)
    is_single_sweep = any(run.sweep_id == sweep_id for run in selection.runs)
    report = ["ted-bench", "report"]
    if selection.unselected_runs and is_single_sweep:
        report += ["--sweep", sweep_id]
    if analysis.margin != DEFAULT_MARGIN:
        report += ["--margin", f"{100 * analysis.margin:g}"]
    if seed:
        report += ["--seed", str(seed)]
    for key, value in analysis.reference.items():
        report += ["--reference", f"{key}={format_value(value)}"]
    return ReproductionSteps(
        commands=list(dict.fromkeys(map(shlex.join, [*commands, report]))),
        requirements=list(dict.fromkeys(_describe_requirements(runs, commands))),
        incomplete_command_count=parsed.count(None),
        is_single_sweep=is_single_sweep,
    )


def _parse_command(command: str) -> list[str] | None:
    """Return the arguments for the default store, or None if `command` is truncated."""
    try:
        arguments = shlex.split(command)
    except ValueError:  # The tag ends inside a quotation.
        return None
    if len(command) == TRUNCATED_TAG_LENGTH:
        return None
    # The store changes no result, and the report needs all runs in one store.
    arguments = [
        item for item in arguments if not item.lstrip("+").startswith(("tracking=", "tracking."))
    ]
    # A user's YAML file can name a store too, and the command line overrides it.
    return arguments + DEFAULT_STORE_OVERRIDES if "--config-dir" in arguments else arguments


def _describe_requirements(runs: Sequence[Run], commands: Sequence[list[str]]) -> Iterator[str]:
    yield from (
        f"Your directory of YAML files, {_describe_path(value)}, and any code that they name."
        for arguments in commands
        for flag, value in pairwise(arguments)
        if flag == "--config-dir"
    )
    for arguments in commands:
        for name in re.findall(rf"{OBJECT_PREFIX}([^:]+):", " ".join(arguments)):
            yield f"The Python object {name}. Pass it to ted_bench.sweep: a shell cannot name it."
    for cell in dict.fromkeys(run.cell for run in runs):
        path, file_name = cell.params.get("dataset.path"), cell.params.get("dataset.file")
        if path == IN_MEMORY_PATH:
            yield (
                "The table that was passed from Python. Save it as a Parquet file, and replace "
                f"{IN_MEMORY_PATH} with that file's path."
            )
        elif path:
            yield f"The data file, {_describe_path(path)}."
        elif file_name:
            yield f"The data file {file_name}, in the directory that TED_BENCH_DATA names."
        for key, value in cell.params.items():
            module = value.partition(".")[0]
            needs_module = module not in ("sklearn", "ted_bench") and OBJECT_PREFIX not in module
            if key.endswith("_target_") and needs_module:
                yield f"The Python module {module}, installed or in the directory."
        if cell.treatment.method.version:
            yield f"The code of your method {cell.treatment.method.name}."
    for libraries in dict.fromkeys(run.tags.get("libraries", "") for run in runs):
        for library in libraries.split():
            yield f"The library {library.replace('=', '==')}."
    for name in dict.fromkeys(metric.name for run in runs for metric in run.custom_metrics):
        yield f"The code of the metric {name}, if it is a custom one."


def _describe_path(path: str) -> str:
    return f"at {path}" if PurePath(path).is_absolute() else f"at the relative path {path}"
