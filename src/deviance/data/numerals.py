"""Numbers as people write them."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from deviance.data.strings import Cells, all_match, may_hold

USUAL_GAPS = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", ".", "-", "?", "#N/A")
_SPACING = "'’ \u00a0\u2009\u202f"
_CURRENCY = "[$€£₩¥￦원]"


def _pattern(decimal: str, grouping: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping}{_SPACING}]\d{{3}})+)"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    return rf"^([-+−]?({_CURRENCY} ?)?|{_CURRENCY}-)({digits}|(?i:inf(inity)?))([{_SPACING}]?{_CURRENCY})?$"


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}  # by decimal mark
_ANY_NUMBER = re.compile("|".join(PATTERNS.values()))


def is_number(text: str) -> bool:
    return _ANY_NUMBER.match(text) is not None


def fitting_marks(values: Cells, decimal: str | None = None) -> frozenset[str]:
    """The decimal marks under which every cell is a number."""
    return frozenset(mark for mark in decimal or PATTERNS if all_match(values, PATTERNS[mark]))


def undressed(values: Cells) -> Cells:
    """Without full-width digits, or the ways that accountants write a minus."""
    return pc.replace_substring_regex(pc.utf8_normalize(values, "NFKC"), r"^\((.+)\)$|^(.*\d)-$", r"-\1\2")


def are_codes(values: Cells) -> bool:
    """Digits alone, with leading zeros or more of them than a number can hold."""
    return pc.any(pc.match_substring_regex(values, r"^(0\d+|\d{19,})$")).as_py() and all_match(values, r"^\d+$")


def to_numbers(values: Cells, decimal: str) -> Cells:
    if decimal == "," or not all_match(values, r"^[-\d.eE]+$"):
        grouping = "." if decimal == "," else ","
        values = pc.replace_substring_regex(values, f"[{grouping}{_SPACING}+]|{_CURRENCY}", "")
        values = pc.replace_substring(pc.replace_substring(values, "−", "-"), ",", ".")
    return values.cast(pa.int64() if all_match(values, r"^-?\d{1,18}$") else pa.float64())


def plain_numbers(values: Cells, points: bool) -> Cells | None:
    """The usual column, which Arrow parses at once; else None. `points` says that a point is the decimal mark."""
    dotted = (pc.match_substring(part, ".") for part in (values[:20], values) if may_hold(part, b"."))
    fractions = any(pc.any(found).as_py() for found in dotted)
    if fractions and not points:
        return None
    numbers = cast_or_none(values, pa.float64() if fractions else pa.int64())
    if numbers is None or not is_faithful(numbers):
        return None
    if fractions:
        return numbers
    padded = pc.and_(pc.starts_with(values, "0"), pc.greater(pc.binary_length(values), 1))
    return None if pc.any(padded).as_py() else numbers


def is_faithful(parsed: Cells) -> bool:
    """Arrow reads more than we do: words such as NAN, and codes of 19 digits."""
    if parsed.type == pa.float64():
        total = pc.sum(parsed, min_count=0).as_py()
        return total == total
    if parsed.type == pa.int64():
        return all(abs(end or 0) < 10**18 for end in pc.min_max(parsed).as_py().values())
    return True


def cast_or_none(values: Cells, kind: pa.DataType) -> Cells | None:
    try:
        values[:20].cast(kind)  # Arrow reads on past a failure, and slowly
        return values.cast(kind)
    except pa.ArrowInvalid:
        return None
