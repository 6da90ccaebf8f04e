"""Text columns that are probably not meant as factors, and what to tell their owner."""

import datetime
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache

from deviance.data.columns import Factor, as_number
from deviance.runtime.errors import DevianceError, listing

_DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£₩]? ?[.,]?\d[\d.,' ]{0,40}[%원)]?")
_TIME = r"([ T]\d\d?:\d\d.{0,20})?"
_DAY_AND_MONTH = re.compile(r"\d\d?([-./])(\d\d?|[A-Za-z]{3})\1(\d\d|\d{4})" + _TIME)
_YEAR_FIRST = re.compile(r"(\d{4})[-./년] ?(\d\d?)[-./월] ?(\d\d?)[.일]?" + _TIME)
_IDENTIFIER_LEVELS = 20
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")


@lru_cache(maxsize=4096)
def looks_numeric(text: str) -> bool:
    return math.isfinite(as_number(text)) or _DRESSED_NUMBER.fullmatch(text.strip()) is not None


def mostly_numbers(counts: Mapping[str, int]) -> bool:
    return 2 * sum(count for text, count in counts.items() if looks_numeric(text)) > sum(counts.values())


def is_identifier(counts: Mapping[str, int]) -> bool:
    """Nearly a level for each row. Measurements with a stray word do not count: they are an error."""
    if len(counts) < _IDENTIFIER_LEVELS or 5 * len(counts) <= 4 * sum(counts.values()):
        return False
    return all(text.isdigit() for text in counts) or not mostly_numbers(counts)


def check_meant_as_factor(name: str, counts: Mapping[str, int], row_of: Callable[[str], str]) -> None:
    """`counts` has how often each text occurs; `row_of` tells where one first does."""
    if all(map(_DAY_AND_MONTH.fullmatch, counts)):
        raise DevianceError(
            f"Column {name} holds dates whose order is not certain, such as {next(iter(counts))!r}. Read it with a "
            f'format, as in types={{"{name}": "%d/%m/%Y"}}, or write factor({name}) if they are labels.'
        )
    dates = (text for text in counts if _DAY_AND_MONTH.fullmatch(text) or _YEAR_FIRST.fullmatch(text))
    if 2 * sum(map(counts.__getitem__, dates)) > sum(counts.values()) and (
        strays := [text for text in counts if not _is_date(text)]
    ):
        raise DevianceError(
            f"Column {name} is mostly dates, but holds {_cells(strays, row_of)}. "
            f"Correct those cells or mark them as gaps, or write factor({name}) if they are labels."
        )
    if mostly_numbers(counts):
        strays = [text for text in counts if math.isnan(as_number(text))]
        problem = f"is mostly numbers, but holds {_cells(strays, row_of)}" if strays else "holds numbers stored as text"
        repair = "Correct those cells or mark them as gaps" if strays else f"Write as.numeric({name})"
        raise DevianceError(f"Column {name} {problem}. {repair}, or write factor({name}) if they are labels.")
    spellings = defaultdict(list)
    for text in counts:
        plain = " ".join(unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS).split())
        spellings[plain.casefold().removesuffix(".") or text].append(text)
    if len(spellings) < len(counts):
        clashes = [texts for texts in spellings.values() if len(texts) > 1]
        cells = "; ".join(" and ".join(f"{t!r} in {row_of(t)}" for t in texts[:3]) for texts in clashes[:3])
        raise DevianceError(
            f"Column {name} has levels that differ only in letter case, spaces or punctuation: {cells}. "
            f"Spell them alike, read the file with merge_case=True, or write factor({name}) if they really differ."
        )


def _cells(texts: list[str], row_of: Callable[[str], str]) -> str:
    return listing([f"{text!r} in {row_of(text)}" for text in texts[:4]] + texts[4:], 4)


def _is_date(text: str) -> bool:
    if (parts := _YEAR_FIRST.fullmatch(text)) is None:
        return _DAY_AND_MONTH.fullmatch(text) is not None
    try:
        datetime.date(int(parts[1]), int(parts[2]), int(parts[3]))
    except ValueError:
        return False
    return True


def not_numbers(factor: Factor, name: str) -> DevianceError:
    strays = [repr(text) for text in factor.labels if math.isnan(as_number(text))]
    if not strays:
        return DevianceError(
            f"{name} holds numbers as {'the levels of a factor' if factor.declared else 'text'}, "
            "but is used as a number. Convert the column to numbers first."
        )
    return DevianceError(
        f"{name} is used as a number, but holds text: {listing(strays, 4)}. "
        "Correct those cells or mark them as gaps, or use it as a factor."
    )
