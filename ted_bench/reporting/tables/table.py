"""A table of strings, rendered as plain text, Markdown or LaTeX with all markup escaped."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

from ted_bench.analysis.stats.paired_tests import Verdict
from ted_bench.core.text import make_printable
from ted_bench.summaries.formatting import MISSING

NUMERIC_CELL_PATTERN = re.compile(r"([-+\u00b1<()\[\]\d., ]|of|e[-+])*")
TEXT_WIDTH = 100
MIN_TEXT_COLUMN_WIDTH, MAX_UNBROKEN_WORD_LENGTH = 14, 26
COLUMN_SEPARATOR = "  "
LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
    **{symbol: f"{{{symbol}}}" for symbol in "[]*<>-,!?"},  # No optional arguments or ligatures.
    '"': r"\textquotedbl{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
}
LATEX_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\usepackage[a4paper,landscape,margin=12mm]{geometry}
\usepackage{array,booktabs,longtable}
\setlength{\tabcolsep}{3pt}
\setlength{\LTcapwidth}{\textwidth}
\makeatletter
% Tables do not float here, so that they keep their order among the long ones.
\renewenvironment{table}
  {\par\noindent\minipage{\linewidth}\def\@captype{table}\belowcaptionskip=6pt}{\endminipage\par}
\makeatother
\begin{document}
\footnotesize
"""
MAX_TABULAR_LINES = 30
MAX_UNWRAPPED_CHARACTERS = 80
MAX_LATEX_LINE_CHARACTERS = 165
MAX_LATEX_COLUMN_CHARACTERS = 34
LATEX_CHARACTER_WIDTH_EM = 0.52
Row = dict[str, object]


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    @classmethod
    def from_rows(
        cls, title: str, rows: Iterable[Mapping[str, object]], note: str = ""
    ) -> "TextTable":
        """Build a table without its empty columns. Each value under "note" becomes a footnote."""
        rows = list(rows)
        footnotes = dict.fromkeys(row["note"] for row in rows if row.get("note"))
        markers = {text: f"({number})" for number, text in enumerate(footnotes, start=1)}
        rows = [{**row, "note": markers.get(row.get("note"), "")} for row in rows]
        note = " ".join([*(f"{marker} {text}." for text, marker in markers.items()), note]).strip()
        header = [
            name
            for name in dict.fromkeys(name for row in rows for name in row)
            if any(row.get(name, "") not in ("", MISSING) for row in rows)
        ]
        cells = [[_format_cell(row.get(name, MISSING)) for name in header] for row in rows]
        return cls(
            make_printable(title), [*map(make_printable, header)], cells, make_printable(note)
        )

    @cached_property
    def numeric_mask(self) -> list[bool]:
        return [
            all(map(NUMERIC_CELL_PATTERN.fullmatch, column))
            for column in zip(*self.rows, strict=True)
        ]

    def to_grouped_text(self) -> str:
        """Print each value of the first column once, as a heading above its rows."""
        names = [row[0] for row in self.rows]
        headings = {i: name for i, name in enumerate(names) if i == 0 or name != names[i - 1]}
        body = replace(self, header=self.header[1:], rows=[row[1:] for row in self.rows])
        return body.to_text(headings)

    def to_text(self, headings: Mapping[int, str] | None = None) -> str:
        """Wrap to TEXT_WIDTH. `headings` are lines to insert, by the index of the next row."""
        widths = self._compute_text_widths()
        header, *rows = [
            [
                [cell] if len(cell) <= width else textwrap.wrap(cell, width)
                for cell, width in zip(cells, widths, strict=True)
            ]
            for cells in [self.header, *self.rows]
        ]

        def format_line(cells: Iterable[str]) -> str:
            return COLUMN_SEPARATOR.join(
                cell.rjust(width) if is_numeric else cell.ljust(width)
                for cell, width, is_numeric in zip(cells, widths, self.numeric_mask, strict=True)
            ).rstrip()

        # Header cells are aligned at the bottom, and body cells at the top.
        header_lines = list(zip_longest(*map(reversed, header), fillvalue=""))[::-1]
        lines = textwrap.wrap(self.title, TEXT_WIDTH)
        lines += map(format_line, [*header_lines, ["-" * width for width in widths]])
        for index, row in enumerate(rows):
            lines += textwrap.wrap((headings or {}).get(index, ""), TEXT_WIDTH)
            lines += map(format_line, zip_longest(*row, fillvalue=""))
        return "\n".join([*lines, *textwrap.wrap(self.note, TEXT_WIDTH)])

    def _compute_text_widths(self) -> list[int]:
        """Wrap the header and then the widest text column until the table fits."""

        def is_too_wide() -> bool:
            return sum(widths) + len(COLUMN_SEPARATOR) * (len(widths) - 1) > TEXT_WIDTH

        for max_header_width in (TEXT_WIDTH, 14, 7):
            widths = [
                max(*map(len, column), *map(len, name.split()), min(len(name), max_header_width))
                for name, *column in zip(self.header, *self.rows, strict=True)
            ]
            if not is_too_wide():
                break
        min_widths = {
            index: _compute_min_width(column)
            for index, column in enumerate(zip(*self.rows, strict=True))
            if not self.numeric_mask[index]
        }
        while is_too_wide() and (reducible := [i for i in min_widths if widths[i] > min_widths[i]]):
            widths[max(reducible, key=widths.__getitem__)] -= 1
        return widths

    def to_markdown(self) -> str:
        header, *rows = [list(map(_escape_markdown, cells)) for cells in [self.header, *self.rows]]
        rule = ["--:" if is_numeric else "---" for is_numeric in self.numeric_mask]
        body = "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])
        return (
            f"## {_escape_markdown(self.title)}\n\n{body}\n\n{_escape_markdown(self.note)}".strip()
        )

    def to_latex(self, label: str) -> str:
        """Return a `tabular` in a float, or a `longtable` if the rows may not fit on one page."""
        title = self.title if self.title.endswith("?") else f"{self.title}."
        caption = rf"\caption{{{_escape_latex(f'{title} {self.note}')}}}\label{{tab:{label}}}"
        header = [r"\toprule", _format_latex_row(self.header), r"\midrule"]
        body = [*map(_format_latex_row, self.rows), r"\bottomrule"]
        columns = self._format_latex_columns()
        line_count = sum(1 + max(map(len, row)) // MAX_LATEX_COLUMN_CHARACTERS for row in self.rows)
        if line_count <= MAX_TABULAR_LINES:
            tabular = [rf"\begin{{tabular}}{{{columns}}}", *header, *body, r"\end{tabular}"]
            return "\n".join([r"\begin{table}", r"\centering", caption, *tabular, r"\end{table}"])
        head = [rf"{caption} \\", *header, r"\endfirsthead", *header, r"\endhead"]
        return "\n".join([rf"\begin{{longtable}}{{{columns}}}", *head, *body, r"\end{longtable}"])

    def _format_latex_columns(self) -> str:
        """Return `l` and `r` columns for a narrow table, and wrapping ones for any other."""
        columns = list(zip(self.header, *self.rows, strict=True))
        if sum(max(map(len, column)) + 2 for column in columns) <= MAX_UNWRAPPED_CHARACTERS:
            return "".join("r" if is_numeric else "l" for is_numeric in self.numeric_mask)
        # Each column is as wide as its content, up to a limit at which text wraps.
        widths = [
            1
            + max(min(max(map(len, column)), MAX_LATEX_COLUMN_CHARACTERS), *map(len, name.split()))
            for name, *column in columns
        ]
        scale = min(1, MAX_LATEX_LINE_CHARACTERS / (sum(widths) + len(widths)))
        return "".join(
            rf">{{\{'raggedleft' if is_numeric else 'raggedright'}\arraybackslash}}"
            rf"p{{{LATEX_CHARACTER_WIDTH_EM * scale * width:.1f}em}}"
            for width, is_numeric in zip(widths, self.numeric_mask, strict=True)
        )


def _compute_min_width(cells: Iterable[str]) -> int:
    """Return the width at which `cells` wrap between words, unless a word is unusually long."""
    lengths = [len(word) for cell in cells for word in cell.split()]
    return max(MIN_TEXT_COLUMN_WIDTH, min(max(lengths, default=0), MAX_UNBROKEN_WORD_LENGTH))


def build_latex_document(fragments: Iterable[str]) -> str:
    return LATEX_PREAMBLE + "\n\n".join(fragments) + "\n\\end{document}\n"


def _format_cell(value: object) -> str:
    return value if isinstance(value, Verdict) else make_printable(value)  # The page colours these.


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*|<>&$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])", r"\\\g<0>", text)


def _format_latex_row(cells: list[str]) -> str:
    texts = (textwrap.shorten(cell, width=300, placeholder="...") for cell in cells)
    return " & ".join(map(_escape_latex, texts)) + r" \\"


def _escape_latex(text: str) -> str:
    return "".join(
        LATEX_ESCAPES.get(char, char) if _can_typeset(char) else f"{{[}}U+{ord(char):04X}]"
        for char in text
    )


def _can_typeset(character: str) -> bool:
    """Check for Latin-1, or an accented letter of a European language that pdflatex supports."""
    if ord(character) < 0x100:
        return character.isprintable()
    is_accented = unicodedata.normalize("NFD", character) != character
    return (ord(character) < 0x180 and is_accented) or character in "\u0141\u0142\u0152\u0153\u20ac"
