"""Normalize names, and look up a column or a sheet by name or number."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence

from ted_bench.core.errors import UserError, build_unknown_name_error
from ted_bench.core.text import format_list

ColumnSelector = str | int | Sequence[str | int] | None
CONTROL_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(0x20), *range(0x7F, 0xA0))}
DUPLICATE_SUFFIX = " (repeated)"
UNNAMED_PREFIX = "Unnamed: "
TOTAL_WORDS = ("total", "totals", "grand total", "sum")  # The first cell of a row of totals.


def normalize_name(name: object) -> str:
    """Return `name` as one line with single spaces, and with control characters escaped."""
    text = " ".join(unicodedata.normalize("NFC", str(name)).split())
    return text if text.isprintable() else text.translate(CONTROL_ESCAPES)


def casefold_name(name: object) -> str:
    return unicodedata.normalize("NFKC", normalize_name(name)).casefold()


def build_unique_names(raw_names: Iterable[object]) -> list[str]:
    names: dict[str, None] = {}
    for number, raw_name in enumerate(raw_names, start=1):
        name = normalize_name(raw_name) or f"{UNNAMED_PREFIX}{number}"
        while name in names:
            name += DUPLICATE_SUFFIX
        names[name] = None
    return list(names)


def find_column(names: Collection[str], selector: object, noun: str = "column") -> str:
    """Match `selector` exactly, then case-insensitively, then as a 1-based index."""
    # The exact comparison comes first because normalizing every name is slow in a wide table.
    for to_key in (lambda name: name, normalize_name, casefold_name):
        matches = [name for name in names if to_key(name) == to_key(selector)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise UserError(f"{selector!r} matches {format_list(matches)}. Use the exact name.")
    if str(selector).isdecimal() and 1 <= int(str(selector)) <= len(names):
        return list(names)[int(str(selector)) - 1]
    raise build_unknown_name_error(noun, selector, names)


def find_columns(names: Collection[str], selector: ColumnSelector) -> list[str]:
    """Resolve None, one name, comma-separated names, or a list of any of those."""
    if selector is None:
        return []
    if isinstance(selector, list | tuple):
        return list(dict.fromkeys(name for part in selector for name in find_columns(names, part)))
    if "," in str(selector) and casefold_name(selector) not in map(casefold_name, names):
        return find_columns(names, str(selector).split(","))
    return [find_column(names, selector)]
