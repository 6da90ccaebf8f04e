"""Columns of text to numbers, logicals, dates or text, with no guess that could be silently wrong."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deviance.data.columns import as_number
from deviance.runtime.errors import DevianceError, check_choice
from deviance.runtime.threads import ordered_map

Cells: TypeAlias = pa.ChunkedArray

USUAL_GAPS = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", ".", "-", "?", "#N/A")
_TYPES = ("number", "text", "logical", "date", "factor")
_TRUTHS = {"true": True, "false": False, "t": True, "f": False}
_SPACING = "'’ \u00a0\u202f"
_CURRENCY = "[$€£₩¥]"
_DATE_FORMATS = {
    r"\d{4}-\d\d?-\d\d?([ T].*)?": ("ISO8601",),
    r"\d{4}/\d\d?/\d\d?": ("%Y/%m/%d",),
    r"\d{4}\. \d\d?\. \d\d?\.": ("%Y. %m. %d.",),
    r"\d{4}년 \d\d?월 \d\d?일": ("%Y년 %m월 %d일",),
    r"\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}": ("mixed",),
    r"\d{4}\.\d\d?\.\d\d?": ("%Y.%m.%d",),
    r"\d\d?/\d\d?/\d{4}": ("%d/%m/%Y", "%m/%d/%Y"),
    r"\d\d?-\d\d?-\d{4}": ("%d-%m-%Y", "%m-%d-%Y"),
    r"\d\d?\.\d\d?\.\d{4}": ("%d.%m.%Y", "%m.%d.%Y"),
}


def _number_pattern(decimal: str, grouping: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping}{_SPACING}]\d{{3}})+)"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    return rf"^([-+−]?({_CURRENCY} ?)?|{_CURRENCY}-)({digits}|[iI]nf(inity)?)([{_SPACING}]?{_CURRENCY})?$"


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def is_number(text: str) -> bool:
    return any(re.match(pattern, text) for pattern in _PATTERNS.values())


@dataclass(frozen=True)
class Spelling:
    missing: Sequence[str] | None
    decimal: str | None
    semicolons: bool  # files separated by them often have decimal commas


@dataclass(frozen=True)
class _Numeric:
    """A column that reads as numbers under each of these decimal marks."""

    cells: Cells
    marks: frozenset[str]
    parsed: bool = False  # whether the cells are numbers already


def typed_columns(table: pa.Table, types: Mapping[str, str], spelling: Spelling) -> pa.Table:
    for kind in types.values():
        if "%" not in str(kind):
            check_choice("A column's type", kind, _TYPES)
    names = table.column_names
    found = list(ordered_map(lambda name: _typed(table[name], name, types.get(name), spelling), names))
    # A column that reads only one way shows how the others in the file are written.
    shown = {mark for each in found if isinstance(each, _Numeric) and len(each.marks) == 1 for mark in each.marks}

    def finished(at: int) -> Cells:
        column = found[at]
        if not isinstance(column, _Numeric):
            return column
        numbers = column.cells
        if not column.parsed:
            numbers = _numbers(numbers, _decimal_mark(column, names[at], shown, spelling))
        for mark in filter(math.isfinite, map(as_number, spelling.missing or ())):  # -99 also marks -99.0
            numbers = pc.if_else(pc.equal(numbers.cast(pa.float64(), safe=False), mark), None, numbers)
        return numbers

    return pa.table(list(ordered_map(finished, range(len(names)))), names)


def _without(cells: Cells, marks: Sequence[str]) -> Cells:
    gaps = pc.is_in(cells, pa.array(["", *marks]))
    return pc.if_else(gaps, None, cells) if pc.any(gaps).as_py() else cells


def _typed(cells: Cells, name: str, kind: str | None, spelling: Spelling) -> Cells | _Numeric:
    if kind is None and (plain := _plain_numbers(cells, spelling)) is not None:
        return plain
    text = _without(cells, ("NA",) if spelling.missing is None else spelling.missing)
    if kind in ("text", "factor"):
        return text
    values = _without(text, USUAL_GAPS) if spelling.missing is None else text
    if text.null_count == len(text):
        return pa.chunked_array([pa.nulls(len(text), pa.float64())])
    if kind is None and values.null_count == len(values):
        return text
    result: Cells | _Numeric | None = None
    if kind in (None, "number"):
        result = _as_numeric(values, spelling.decimal, name if kind else None)
    if result is None and kind in (None, "logical"):
        result = _as_logical(values, asked=kind is not None)
    if result is None and kind not in ("number", "logical"):
        result = _as_dates(values, kind)
    if result is None and kind is not None:
        advice = 'Give a format such as "%d/%m/%Y"' if kind == "date" else "Correct its cells or list them in missing="
        raise DevianceError(f"Column {name} cannot be read as {kind!r}. {advice}.")
    return text if result is None else result


def _plain_numbers(cells: Cells, spelling: Spelling) -> _Numeric | None:
    """The usual column, which Arrow can parse at once: its first cells settle the decimal mark, or it has none."""
    marks = USUAL_GAPS if spelling.missing is None else spelling.missing
    head = _without(cells[:200], marks).drop_null()
    if not len(head) or not _all_match(head, r"^-?[\d.]+([eE][-+]?\d+)?$"):
        return None
    values = _without(cells, marks)
    try:
        if spelling.decimal != "," and _fitting_marks(head, None) == {"."}:
            return _Numeric(values.cast(pa.float64()), frozenset("."), parsed=True)
        whole = values.cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    padded = pc.and_(pc.starts_with(values, "0"), pc.greater(pc.binary_length(values), 1))
    if pc.any(padded).as_py() or values.null_count or pc.max(pc.binary_length(values)).as_py() > 18:
        return None
    return _Numeric(whole, frozenset(_PATTERNS), parsed=True)


def _all_match(values: Cells, pattern: str) -> bool:
    """Looks at a few first, so that a column of another kind costs nothing."""
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in (values[:50], values))


def _fitting_marks(values: Cells, decimal: str | None) -> frozenset[str]:
    return frozenset(mark for mark in decimal or _PATTERNS if _all_match(values, _PATTERNS[mark]))


def _as_numeric(values: Cells, decimal: str | None, demanded: str | None) -> _Numeric | None:
    marks = _fitting_marks(values, decimal)
    if not marks and _all_match(values, r"^\PL*\pN\PL*$"):
        # Full-width digits, and the ways that accountants write a minus.
        values = pc.replace_substring_regex(pc.utf8_normalize(values, "NFKC"), r"^\((.+)\)$|^(.*\d)-$", r"-\1\2")
        marks = _fitting_marks(values, decimal)
    if demanded and not marks:
        row = pc.index(pc.match_substring_regex(values, _PATTERNS[decimal or "."]), False).as_py()
        raise DevianceError(
            f"Column {demanded} should hold numbers, but row {row + 1:,} has {values[row].as_py()!r}. "
            "Correct it, or list it in missing=."
        )
    # Leading zeros, or more digits than a number can hold, mark codes.
    codes = len(marks) and not demanded and pc.any(pc.match_substring_regex(values, r"^(0\d+|\d{19,})$")).as_py()
    return _Numeric(values, marks) if marks and not (codes and _all_match(values, r"^\d+$")) else None


def _decimal_mark(column: _Numeric, name: str, shown: set[str], spelling: Spelling) -> str:
    if len(column.marks) == 1:
        return next(iter(column.marks))
    row = pc.index(pc.match_substring_regex(column.cells, "[.,]"), True).as_py()
    if row < 0:
        return "."
    cell = column.cells[row].as_py()
    # Without semicolons, cells such as 1,2 may be lists, which is too little to turn 1.234 into 1234.
    only_points = not spelling.semicolons and not pc.any(pc.match_substring(column.cells, ",")).as_py()
    if only_points and shown != {","}:
        return "."
    if len(shown) == 1 and not only_points:
        return next(iter(shown))
    raise DevianceError(
        f"In column {name}, {cell!r} in row {row + 1:,} could have decimals or a thousands separator. "
        'Pass decimal="," or decimal="." to say which mark is the decimal one.'
    )


def _numbers(cells: Cells, decimal: str) -> Cells:
    if decimal == "," or not _all_match(cells, r"^[-\d.eE]+$"):
        grouping = "." if decimal == "," else ","
        cells = pc.replace_substring_regex(cells, f"[{grouping}{_SPACING}+]|{_CURRENCY}", "")
        cells = pc.replace_substring(pc.replace_substring(cells, "−", "-"), ",", ".")
    whole = not cells.null_count and _all_match(cells, r"^-?\d{1,18}$")
    return cells.cast(pa.int64() if whole else pa.float64())


def _as_logical(values: Cells, asked: bool) -> Cells | None:
    truths = _TRUTHS | ({"1": True, "0": False} if asked else {})
    if not _all_match(values, f"(?i)^({'|'.join(truths)})$"):
        return None
    lower = pc.utf8_lower(values)
    seen = set(pc.unique(values).drop_null().to_pylist())
    if not asked and min(map(len, seen)) == 1 and seen != {"T", "F"}:  # a lone F is more likely a sex or a grade
        return None
    return pc.take(pa.array(truths.values()), pc.index_in(lower, pa.array(truths)))


def _as_dates(values: Cells, kind: str | None) -> Cells | None:
    """None unless exactly one reading fits every cell."""
    known = (spellings for pattern, spellings in _DATE_FORMATS.items() if _all_match(values, f"^({pattern})$"))
    formats = next(known, ()) if kind in (None, "date") else (kind,)
    readings = []
    for each in formats:
        try:
            readings.append(pd.to_datetime(values.to_pandas(), format=each, utc=True).dt.tz_convert(None))
        except ValueError:
            continue
    return pa.chunked_array([pa.array(readings[0])]) if len(readings) == 1 else None
