"""Parse dates, and infer the century of two-digit years."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from ted_bench.core.errors import UserError
from ted_bench.datasets.io.number_parsing import parse_time_of_day

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_PATTERN = f"(?:{'|'.join(MONTHS)})[a-z]*"
DAY_MONTH_PATTERN = (
    rf"(?:[a-z]+day, )?(?:\d\d?[-/.]\d\d?[-/.]|\d\d?[a-z.]*[- ]{MONTH_PATTERN}[-., ]+"
    rf"|{MONTH_PATTERN}[. ]+\d\d?[a-z]*,? )"
)
DATE_PATTERN = rf"(?i:(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{DAY_MONTH_PATTERN}(\d\d|\d{{4}}))(,?[ T]\d.*)?)"
SHORT_YEAR_PATTERN = rf"(?i:^({DAY_MONTH_PATTERN})(\d\d)\b)"
DEFAULT_LAST_YEAR = 2049  # A constant, so that parsing does not depend on the current date.
# A spreadsheet's count of days, for a date from 1954 to 2064.
SERIAL_DATE_PATTERN, SERIAL_EPOCH = r"[2-5]\d{4}(?:[.,]\d+)?", datetime(1899, 12, 30)
ISO_PATTERN = r"\d{4}-\d\d?-\d\d?([ T]\d\d?:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?"
TIME_ZONE_PATTERN = r"(?i:\s*(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?)$"
# Such as 23-05-20, which is valid with the year first too. The group is the separator.
YEAR_FIRST_PATTERN = r"\d\d([-/.])(?:0\d|1[012])[-/.](?:[012]\d|3[01])\b"


def parse_date(text: str, day_first: bool, last_year: int) -> datetime | None:
    """Return a naive datetime in UTC, or None if `text` is invalid in this field order."""
    with suppress(ValueError, OverflowError):
        return _convert_to_utc(datetime.fromisoformat(text))
    if re.fullmatch(SERIAL_DATE_PATTERN, text):
        seconds_since_epoch = round(float(text.replace(",", ".")) * 86_400)
        return SERIAL_EPOCH + timedelta(seconds=seconds_since_epoch)
    match = re.fullmatch(DATE_PATTERN, text)
    if not match:
        return None
    fields = re.findall(r"\d+", match[1])
    if month_name := re.search(MONTH_PATTERN, match[1].lower()):
        fields.insert(1, str(MONTHS.index(month_name[0][:3]) + 1))
    elif len(fields[0]) == 4:
        fields.reverse()
    elif not day_first:
        fields[:2] = fields[1], fields[0]
    day, month, year = map(int, fields)
    if len(fields[2]) == 2:
        year = _expand_year(year, last_year)
    seconds = _parse_time_in_utc(match[3].lstrip(", Tt")) if match[3] else 0.0
    try:
        return None if seconds is None else datetime(year, month, day) + timedelta(seconds=seconds)
    except (ValueError, OverflowError):
        return None


def parse_common_dates(text: pd.Series, day_first: bool | None) -> np.ndarray:
    """A vectorized `parse_date` for the common forms. Other values become NaT."""
    if day_first is not None:
        iso_order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
        text = text.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", iso_order, regex=True)
    text = text.where(text.str.fullmatch(ISO_PATTERN))
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    return dates.dt.tz_localize(None).to_numpy("datetime64[us]")


def _convert_to_utc(value: datetime) -> datetime:
    return value.replace(tzinfo=None) - (value.utcoffset() or timedelta())


def _parse_time_in_utc(text: str) -> float | None:
    time, sign, hours, minutes, *_ = re.split(TIME_ZONE_PATTERN, text, maxsplit=1)
    seconds = parse_time_of_day(time)
    if seconds is None or not sign:
        return seconds
    return seconds - int(f"{sign}1") * (int(hours) * 3600 + int(minutes or 0) * 60)


def find_short_year_separators(text: pd.Series) -> str:
    """Return the separators that occur in numeric dates with a two-digit year."""
    return "".join(s for s in "-/." if text.str.match(rf"\d\d?[{s}]\d\d?[-/.]\d\d\b").any())


def infer_last_year(text: pd.Series, day_first: bool | None, last_year: int | None) -> int:
    """Return the end of the 100-year window for the two-digit years in `text`.

    `day_first` and `last_year` are the user's settings. Without `last_year`, the window is the one
    in which the years are closest together.
    """
    short_dates = text[text.str.match(SHORT_YEAR_PATTERN)]
    if short_dates.empty:
        return DEFAULT_LAST_YEAR
    if day_first is None and _is_year_first(text):
        raise UserError(
            f"Column {text.name!r} has dates such as {text.iloc[0]}, which seem to start with the "
            "year. Write four-digit years, or set dataset.day_first=true."
        )
    if last_year:
        return last_year
    years = np.unique(short_dates.str.extract(SHORT_YEAR_PATTERN)[1].astype(int))
    intervals = np.diff(years, append=years[0] + 100)
    # The window ends in the longest interval of unused years, which must exceed a decade.
    if intervals.max() <= 10:
        raise UserError(
            f"Column {text.name!r} has two-digit years that could be in either century. "
            "Set the latest possible year, such as dataset.last_year=2025."
        )
    latest_year = _expand_year(int(years[intervals.argmax()]), DEFAULT_LAST_YEAR)
    return latest_year + int(intervals.max()) // 2  # Leaves a margin at both ends for new rows.


def _is_year_first(text: pd.Series) -> bool:
    """Detect dates such as 23-05-17: the last field spans a month, and the first does not."""
    fields = text.str.extract(r"^(\d\d)[-/.]\d\d?[-/.](\d\d)\b").dropna().astype(int)
    first, last = fields[0], fields[1]
    return bool(first.min() > 12 and 28 <= last.max() <= 31 and last.nunique() > first.nunique())


def _expand_year(short_year: int, last_year: int) -> int:
    return last_year - (last_year - short_year) % 100
