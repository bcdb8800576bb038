"""Parse numbers with thousands separators, currency signs and units, and times of day."""

import re
import unicodedata

import numpy as np
import pandas as pd

CURRENCY_SIGNS = "".join(c for c in map(chr, range(0x20D0)) if unicodedata.category(c) == "Sc")
CURRENCY_CODES = "USD|EUR|GBP|CHF|INR|JPY|CAD|AUD|Rs\\.?|kr\\.?|z\u0142|K\u010d"
AFFIX_PATTERN = (
    rf"^(US|R|A|C|NZ|HK)\$|[{CURRENCY_SIGNS}%]|^'|^({CURRENCY_CODES}) ?| ?({CURRENCY_CODES})$"
)
THOUSANDS_SPACE = "[ '\u00a0\u202f\u2019]"
# By decimal mark. The integer part is ungrouped, in groups of three, or in Indian grouping.
NUMBER_PATTERNS = {
    mark: rf"[+-]?((\d+|[1-9]\d{{0,2}}(([{other}]|{THOUSANDS_SPACE})\d{{3}})+"
    rf"|[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    for mark, other in (".,", ",.")
}
UNIT_PATTERN = r"^[+-]?[\d.,]*\d[ \u00a0\u202f]?((?:[^\W\d]|\u00b0)[\w/]{0,9})$"
TIME_PATTERN = r"(?i:(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s?(?:([ap])\.?m\.?)?)"
DECIMAL_MARKS = {"point": ".", "comma": ","}
# The minus sign, and the full-width forms. NFKC would also turn a superscript into a digit.
ASCII_FORMS = {0x2212: ord("-")} | {code + 0xFEE0: code for code in range(0x21, 0x7F)}
OTHER_MARK = {".": ",", ",": "."}

_NUMBER_REGEXES = {mark: re.compile(pattern) for mark, pattern in NUMBER_PATTERNS.items()}
_AFFIX_REGEX = re.compile(AFFIX_PATTERN)
_SEPARATOR_REGEXES = {m: re.compile(f"[{OTHER_MARK[m]}]|{THOUSANDS_SPACE}") for m in ".,"}


def parse_number(text: str, decimal_mark: str) -> float | None:
    """Return None unless `text` is a number with `decimal_mark`. A percent sign is ignored."""
    regex = _NUMBER_REGEXES[decimal_mark]
    if not (regex.fullmatch(text) or regex.fullmatch(text := strip_affixes(text))):
        return None
    return float(_SEPARATOR_REGEXES[decimal_mark].sub("", text).replace(",", "."))


def strip_affixes(text: str) -> str:
    """Remove currency and percent signs, and rewrite "(5)" and "5-" as "-5"."""
    text = _AFFIX_REGEX.sub("", text.translate(ASCII_FORMS)).strip()
    if text.startswith("(") and text.endswith(")"):
        return f"-{text[1:-1]}"
    return f"-{text[:-1]}" if text.endswith("-") else text


def convert_percent(points: float) -> float:
    """Return the float that a spreadsheet stores, which division alone can miss by one bit."""
    return float(f"{points / 100:.15g}")


def cast_to_float(text: pd.Series) -> np.ndarray | None:
    """Return None unless every value is empty or a float literal."""
    try:
        return text.mask(text == "").astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    except ValueError:
        return None


def parse_common_numbers(text: pd.Series, decimal_mark: str) -> np.ndarray:
    """A vectorized `parse_number` for the common forms. Other values become NaN."""
    if decimal_mark == "." and (numbers := cast_to_float(text)) is not None:
        return numbers
    separator = OTHER_MARK[decimal_mark]
    digits = rf"-?([0-9]+|[1-9][0-9]{{0,2}}([{separator}][0-9]{{3}})+)([{decimal_mark}][0-9]+)?"
    text = text.str.strip(" $\u00a3\u20ac")
    text = text.where(text.str.fullmatch(digits)).str.replace(separator, "").str.replace(",", ".")
    return text.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)


def find_common_unit(text: pd.Series, min_fraction: float) -> str:
    """Return the unit, such as "kg", that follows at least `min_fraction` of the values, or ""."""
    counts = text.str.extract(UNIT_PATTERN, expand=False).value_counts()
    return counts.index[0] if len(counts) and counts.iloc[0] >= min_fraction * len(text) else ""


def parse_time_of_day(text: str) -> float | None:
    """Return the seconds since midnight, or None if `text` is not a time."""
    match = re.fullmatch(TIME_PATTERN, text)
    if not match:
        return None
    hours, minutes, seconds, meridiem = match.groups()
    hour = int(hours) % 12 + {"a": 0, "p": 12}[meridiem.lower()] if meridiem else int(hours)
    return hour * 3600 + int(minutes) * 60 + float(seconds or 0)
