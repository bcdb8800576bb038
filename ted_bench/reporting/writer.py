"""Writing of a report directory: the page, its figures, its tables and the CSV files."""

import base64
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar, get_args

import jinja2
import matplotlib.style
import pandas as pd

from ted_bench.analysis.analysis import Analysis
from ted_bench.analysis.curves import select_plotted_sets
from ted_bench.analysis.ranks import rank_methods
from ted_bench.analysis.stats.paired_tests import Verdict
from ted_bench.core.atomic import expand_home, stage_directory
from ted_bench.core.errors import UserError
from ted_bench.core.run import count_warnings
from ted_bench.core.text import format_count, make_printable
from ted_bench.reporting.figures.style import RC_PARAMS
from ted_bench.reporting.html.blocks import FigureBlock, Subsection, TableBlock
from ted_bench.reporting.html.overview import build_overview
from ted_bench.reporting.html.reproduction import build_reproduction_steps
from ted_bench.reporting.html.sections import build_page_sections
from ted_bench.reporting.tables import csv_files, spreadsheet
from ted_bench.reporting.tables.table import build_latex_document
from ted_bench.summaries import conclusions, data_description

GENERATOR_TAG = '<meta name="generator" content="ted-bench">'
NamedBlock = TypeVar("NamedBlock", FigureBlock, TableBlock, Subsection)


def find_report_files(directory: Path) -> list[Path]:
    """Return the paths that an earlier report in `directory` may have written.

    Raise UserError if a report would overwrite a file that no report wrote.
    """
    csv_names = [f"{name}.csv" for name in get_args(csv_files.CsvName)]
    paths = [directory / name for name in ("index.html", "tables.md", "tables.tex", *csv_names)]
    if paths[0].is_file() and GENERATOR_TAG.encode() in paths[0].read_bytes():
        return [*paths, *_find_linked_files(paths[0])]
    if path := next(filter(Path.exists, paths), None):
        raise UserError(
            f"{path} is not from a report and would be overwritten. "
            "Pass another directory as --out."
        )
    return []


def write_report(
    analysis: Analysis,
    directory: Path,
    title: str,
    seed: int = 0,
    sections_by_dataset: Mapping[str, Sequence[conclusions.Section]] | None = None,
) -> list[Path]:
    """Replace the report in `directory` atomically, and return its files, the page first."""
    with stage_directory(directory, find_report_files) as staging:
        files = render_report(analysis, staging, title, seed, sections_by_dataset)
    return [expand_home(directory) / path.relative_to(staging) for path in files]


def render_report(
    analysis: Analysis,
    directory: Path,
    title: str,
    seed: int = 0,
    sections_by_dataset: Mapping[str, Sequence[conclusions.Section]] | None = None,
    audit_command: str = "",
) -> list[Path]:
    """Write the report into the empty `directory`, and return its files, the page first.

    `sections_by_dataset` replaces the conclusions in the overview, by dataset id.
    `audit_command` is given if an audit saves its model beside the page.
    """
    for subdirectory in ("figures", "tables"):
        (directory / subdirectory).mkdir()
    rankings = rank_methods(analysis)
    curve_sets = select_plotted_sets(analysis)
    overview = build_overview(analysis, rankings, curve_sets, sections_by_dataset or {})
    sections = build_page_sections(analysis, rankings, curve_sets, seed)
    subsections = [subsection for _, members in sections for subsection in members]
    blocks = [overview.figure, *(block for item in subsections for block in item.blocks)]
    figures = _assign_file_names([block for block in blocks if isinstance(block, FigureBlock)])
    tables = _assign_file_names([block for block in blocks if isinstance(block, TableBlock)])

    csv_paths = list(_save_frames(csv_files.build_csv_frames(analysis, rankings), directory))
    table_frames = [
        (name, pd.DataFrame(block.table.rows, columns=block.table.header))
        for block, name in tables.items()
    ]
    files = [
        *_save_figures(figures, directory),
        *csv_paths,
        *_save_frames(table_frames, directory / "tables"),
    ]
    fragments = {
        directory / f"tables/{name}.tex": block.table.to_latex(name) + "\n"
        for block, name in tables.items()
    }
    html = _load_template(directory).render(
        title=title,
        audit_command=audit_command,
        overview=overview,
        sections=sections,
        file_names={**figures, **tables, **_assign_file_names(subsections)},
        run_count=len(analysis.selection.runs),
        excluded_runs=data_description.describe_excluded_runs(analysis),
        unpaired_seeds=data_description.describe_unpaired_seeds(analysis),
        warnings=count_warnings(analysis.selection.runs),
        reproduction=build_reproduction_steps(analysis, seed),
        versions=dict.fromkeys(run.tags["versions"] for run in analysis.selection.runs),
        fingerprints={arm.dataset_name: arm.cell.fingerprint for arm in analysis.study.arms},
        csv_names=[path.stem for path in csv_paths],
    )
    texts = {
        **fragments,
        directory / "tables.tex": build_latex_document(fragments.values()),
        directory / "tables.md": "\n\n".join(block.table.to_markdown() for block in tables) + "\n",
        directory / "index.html": html,
    }
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")
    return [*reversed(texts), *files]


def _assign_file_names(blocks: Iterable[NamedBlock]) -> dict[NamedBlock, str]:
    names: dict[NamedBlock, str] = {}
    for block in blocks:
        stem: str = re.sub(r"[^a-z0-9_]+", "-", block.name.lower())[:80].strip("-")
        candidates = [stem, *(f"{stem}-{number}" for number in range(2, len(names) + 2))]
        names[block] = next(name for name in candidates if name not in names.values())
    return names


def _build_figure_paths(directory: Path, name: str) -> list[Path]:
    return [directory / f"figures/{name}.svg", directory / f"figures/{name}.pdf"]


def _find_linked_files(page: Path) -> set[Path]:
    text = page.read_text(encoding="utf-8")
    figure_names = re.findall(r'<figure id="([a-z0-9_-]+)"', text)
    table_names = re.findall(r'<div class="table" id="table-([a-z0-9_-]+)"', text)
    return {
        *(path for name in figure_names for path in _build_figure_paths(page.parent, name)),
        *(
            page.parent / f"tables/{name}.{suffix}"
            for name in table_names
            for suffix in ("tex", "csv")
        ),
    }


def _save_frames(frames: Iterable[tuple[str, pd.DataFrame]], directory: Path) -> Iterator[Path]:
    for name, frame in frames:
        spreadsheet.write_csv(frame, directory / f"{name}.csv")
        yield directory / f"{name}.csv"


def _save_figures(names: Mapping[FigureBlock, str], directory: Path) -> Iterator[Path]:
    with matplotlib.style.context(["default", RC_PARAMS]), warnings.catch_warnings():
        # An SVG stores such a character as text, which the reader's fonts can render.
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from font|Matplotlib currently does not"
        )
        for block, name in names.items():
            figure = block.plot()
            # An active layout engine would draw the figure twice per format, so run it once.
            if engine := figure.get_layout_engine():
                engine.execute(figure)
            figure.set_layout_engine(None)
            for path in _build_figure_paths(directory, name):
                figure.savefig(path)
                yield path


def _load_template(directory: Path) -> jinja2.Template:
    def encode_svg(name: str) -> str:
        return base64.b64encode(_build_figure_paths(directory, name)[0].read_bytes()).decode()

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ted_bench.reporting", "html"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        function.__name__: function for function in (make_printable, format_count, encode_svg)
    }
    environment.tests["instance_of"] = isinstance
    return environment.get_template(
        "page.html",
        globals={
            cls.__name__: cls for cls in (FigureBlock, TableBlock, conclusions.Section, Verdict)
        },
    )
