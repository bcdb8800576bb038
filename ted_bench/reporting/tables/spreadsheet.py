"""CSV output in which a spreadsheet cannot reinterpret text as a formula, number or date."""

import re
from pathlib import Path

import pandas as pd

# A leading apostrophe is escaped too, so that removing one always restores the text.
FORMULA_PATTERN = re.compile(r"\s*[=+\-@]|[\t\r']")
CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
EXACT_NUMBER_PATTERN = re.compile(r"-?(0|[1-9]\d{0,13})(\.\d+)?")
CONVERTIBLE_PATTERN = re.compile(r"\d[\d\s.,:/eE+%-]*")  # Such as 007, 1-2 or 1E5.
CLASS_NAME_COLUMNS = (
    "label",
    "explanation",
    "reason",
    "true",
    "predicted",
    "predicted_label",
    "predicted_explanation",
)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    path.write_bytes(encode_csv(frame))


def encode_csv(frame: pd.DataFrame) -> bytes:
    escaped = frame.rename(columns=escape_formula)
    for name in escaped.select_dtypes(["str", "object"]):
        values = escaped[name].dropna().unique()
        escaped[name] = escaped[name].map(
            {value: escape_formula(value, name in CLASS_NAME_COLUMNS) for value in values}
        )
    text = escaped.to_csv(index=False, lineterminator="\n")
    # Excel needs the byte-order mark to decode non-ASCII text.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def escape_formula(value: object, is_class_name: bool = False) -> object:
    """Prefix an apostrophe to a formula, or to a class name that would become a number or date."""
    if not isinstance(value, str) or EXACT_NUMBER_PATTERN.fullmatch(value):
        return value
    text = CONTROL_CHARACTER_PATTERN.sub(" ", value)
    is_convertible = is_class_name and CONVERTIBLE_PATTERN.fullmatch(text)
    return f"'{text}" if is_convertible or FORMULA_PATTERN.match(text) else text
