"""Dates in the usual spellings."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deviance.data.strings import Cells, all_match

MOMENT = pa.timestamp("us")
ISO = r"^\d{4}-\d\d-\d\d([ T]\d\d.*)?$"

_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_CLOCK = r"(?P<before>오전|오후)? ?(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?"
_TIME = rf"(?:[ T,]+{_CLOCK}(?P<after>[AaPp][Mm])?)?"
# Each shape of a day, and the orders that its three parts may have.
_SHAPES = {
    r"\d{4} ?[-/.년] ?\d\d? ?[-/.월] ?\d\d?[.일]?": ("%Y %m %d",),
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}": (_DAY_FIRST, _MONTH_FIRST),
    rf"\d\d?[-/. ]*{_MONTH}[-/., ]*\d{{4}}": ("%d %b %Y",),
    rf"{_MONTH}[-/. ]+\d\d?[-/, ]+\d{{4}}": ("%b %d %Y",),
}
ANY = rf"{ISO}|^({'|'.join(_SHAPES)}){_TIME}$"


def readings(values: Cells, form: str | None = None) -> dict[str, Cells]:
    """The dates under each order of day and month that they may have, with a gap for each cell that fails.

    `form` is a format that replaces the usual spellings.
    """
    distinct = pc.unique(values).drop_null()
    found = {form: _parsed(distinct, form)} if form else _usual(distinct)
    positions = pc.index_in(values, distinct)
    return {order: pc.take(pa.array(moments), positions) for order, moments in found.items()}


def order_of(form: str) -> str | None:
    """Which of the usual readings a format agrees with on whether the day or the month comes first."""
    day, month = form.find("%d"), form.find("%m")
    return None if min(day, month) < 0 or form[:2] in ("%Y", "%y") else _DAY_FIRST if day < month else _MONTH_FIRST


def _usual(distinct: pa.Array) -> dict[str, pd.Series]:
    if all_match(distinct, ISO) and (moments := _parsed(distinct, "ISO8601")).notna().all():
        return {"ISO8601": moments}
    splits = {shape: pc.extract_regex(distinct, f"^(?P<day>{shape}){_TIME}$") for shape in _SHAPES}
    shape = min(splits, key=lambda each: splits[each].null_count)
    days, *clock = splits[shape].flatten()
    days = pc.replace_substring_regex(days, r"(\d+|[A-Za-z]{3})[a-z]*[^\dA-Za-z]*", r"\1 ")
    days = pc.utf8_trim_whitespace(pc.replace_substring_regex(days, r"([A-Za-z]{3} )[A-Z ]+", r"\1"))
    time = _time_of_day(*(part.to_pandas() for part in clock))
    return {order: (_parsed(days, order) + time).dt.as_unit("us") for order in _SHAPES[shape]}


def _time_of_day(before: pd.Series, *others: pd.Series) -> pd.Series:
    hour, minute, second = (part.replace("", "0").astype(float) for part in others[:3])
    half = (before + others[3]).str.lower()
    hour = hour.where(half == "", hour % 12 + 12 * half.isin(["pm", "오후"]))
    return pd.to_timedelta((3600 * hour + 60 * minute + second).where(hour < 24).mul(1e6).round(), unit="us")


def _parsed(texts: pa.Array, form: str) -> pd.Series:
    moments = pd.to_datetime(texts.to_pandas(), format=form, utc=True, errors="coerce")
    return moments.dt.tz_convert(None).dt.as_unit("us")
