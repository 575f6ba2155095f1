"""What counts as a date: a column of that type, ISO text, and in a file, any of the usual spellings."""

import re

import pandas as pd

_INFERRED_TYPES = {"datetime64", "datetime", "date", "period"}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d\S*)?")
_TIME = r"([ T]\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m|z|[-+]\d\d:?\d\d)?( (gmt|utc)([-+]\d\d?(:\d\d)?)?)?)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
_NAMED = rf"([a-z]+day,? )?(\d{{1,2}}(st|nd|rd|th)?[- ]{_MONTH},?[- ]\d\d(\d\d)?|{_MONTH} \d{{1,2}}(st|nd|rd|th)?,? \d{{4}})"
_YEAR_LAST = r"\d{1,2}[-/.]\d{1,2}[-/.]\d\d(\d\d)?"
_SHORT_YEAR = re.compile(
    r"^(\d{1,2}[-/.]\d{1,2}[-/.]|\D*\d{1,2}\D{0,2}[- ][A-Za-z]+\.?,?[- ])(\d\d)(?![\d:])"
)


def holds_dates(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in _INFERRED_TYPES


def holds_iso_text(column: pd.Series) -> bool:
    """Whether it holds ISO dates as text, as `read_csv` leaves them. A Categorical always stays categories."""
    return column.dtype != "category" and all(map(_ISO.fullmatch, map(str, column.dropna().unique())))


def as_dates(column: pd.Series, utc: bool) -> pd.Series:
    """Without a time zone: in UTC, or else as the local clock showed them."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind != "M":
        column = pd.to_datetime(column, utc=True, format="ISO8601")
    if column.dt.tz is None:
        return column
    return column.dt.tz_convert(None) if utc else column.dt.tz_localize(None)


def looks_like_date(text: pd.Series) -> pd.Series:
    return text.str.fullmatch(f"({_YEAR_FIRST}|{_NAMED}|{_YEAR_LAST}){_TIME}", case=False).astype(bool)


def readings(text: pd.Series) -> dict[str, pd.Series]:
    """The texts as dates if the day comes first ("dmy") and if the month does ("mdy"); NaT for other text."""
    text = text.where(looks_like_date(text))
    # dateutil would take GMT+1 for an hour behind.
    text = text.str.replace(r" (?:GMT|UTC)([-+]\d)", r" \1", regex=True)
    # dateutil's century for a year of two digits depends on today's date.
    text = text.str.replace(_SHORT_YEAR, lambda found: f"{found[1]}{_whole_year(found[2])}", regex=True)
    either = text.str.fullmatch(f"{_YEAR_LAST}{_TIME}", case=False).fillna(False).astype(bool)
    # dateutil would quietly swap a day and month that do not fit, so the order is spelled out for it.
    parts = text[either].str.extract(r"(\d+)\D(\d+)\D(\d+)(.*)")
    first, second, year, time = (parts[place] for place in range(4))
    found = {}
    for order, month, day in (("dmy", second, first), ("mdy", first, second)):
        spelled = text.copy()
        spelled[either] = (year + "-" + month + "-" + day + time).where(month.astype(float) <= 12)
        found[order] = pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    return found


def _whole_year(digits: str) -> str:
    return ("20" if digits < "69" else "19") + digits
