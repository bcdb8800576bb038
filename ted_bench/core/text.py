"""Text formatting that error messages, tables and summaries share."""

import json
from collections.abc import Iterable, Mapping


def make_printable(value: object) -> str:
    """Replace newlines and control characters, which corrupt a terminal or an SVG, with spaces."""
    return "".join(character if character.isprintable() else " " for character in str(value))


def get_first_line(error_or_text: object) -> str:
    return str(error_or_text).strip().partition("\n")[0]


def format_list(items: Iterable[object], max_count: int = 30) -> str:
    texts = [str(item) for item in items]
    suffix = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + suffix


def format_count(count: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def format_value(value: object) -> str:
    """Format `value` in the syntax of a command-line override."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(format_value, value))}]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def describe_dropped_rows(counts_by_cause: Mapping[str, int]) -> list[str]:
    return [
        f"Dropped {format_count(count, 'row')} {cause}." for cause, count in counts_by_cause.items()
    ]


def describe_duplicates(duplicate_count: int) -> list[str]:
    sentence = f"Duplicate rows: {duplicate_count:,}; each split keeps them with the original row."
    return [sentence] if duplicate_count else []


def describe_suspected_leak(column: str, accuracy: float) -> str:
    return (
        f"{column} alone predicts {accuracy:.0%} of the labels where it has a value. If it is "
        "known only after the decision, it leaks the label: exclude it with --drop or dataset.drop."
    )
