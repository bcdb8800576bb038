import re
import shutil
import subprocess

import pytest

from ted_bench.reporting.tables.table import TEXT_WIDTH, TextTable, build_latex_document


def assert_compiles(source, directory):
    if not shutil.which("pdflatex"):
        pytest.skip("requires pdflatex")
    (directory / "main.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "main.tex"]
    process = subprocess.run(command, cwd=directory, capture_output=True, errors="replace")
    assert process.returncode == 0, process.stdout[-1500:]


def test_latex_document_compiles(report, tmp_path):
    assert_compiles((report / "tables.tex").read_text(encoding="utf-8"), tmp_path)


def test_latex_fragment_can_be_included_and_referenced(report, tmp_path):
    shutil.copy(report / "tables/verdicts-iris.tex", tmp_path)
    preamble = r"\documentclass{article}\usepackage{array,booktabs,longtable}\begin{document}"
    assert_compiles(preamble + r"\input{verdicts-iris}\end{document}", tmp_path)
    assert r"\newlabel{tab:verdicts-iris}{{1}" in (tmp_path / "main.aux").read_text()


def test_latex_escapes_any_character(tmp_path):
    rows = [{"name": chr(code) + "x"} for code in (*range(0x250), 0x20AC, 0x1F600)]
    assert_compiles(
        build_latex_document([TextTable.from_rows("all", rows).to_latex("all")]), tmp_path
    )


@pytest.mark.parametrize(("row_count", "environment"), [(30, "tabular"), (31, "longtable")])
def test_only_a_long_table_is_a_longtable(row_count, environment):
    latex = TextTable.from_rows("title", [{"name": "a", "score": 1}] * row_count).to_latex("label")
    assert re.findall(r"\\begin{(\w+)}{lr}", latex) == [environment]


def test_to_text_wraps_a_long_cell_without_loss():
    row = {
        "name": " ".join(f"word{index}" for index in range(40)),
        "change": "+1.00 [-2.00, +4.00]",
    }
    lines = TextTable.from_rows("wide", [row]).to_text().splitlines()
    assert max(map(len, lines)) <= TEXT_WIDTH
    assert sorted(" ".join(lines[3:]).split()) == sorted(" ".join(row.values()).split())
