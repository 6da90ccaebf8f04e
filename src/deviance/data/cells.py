"""Columns of text to numbers, logicals, dates or text, with no guess that could be silently wrong."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from deviance.data import dates, numerals
from deviance.data.columns import as_number
from deviance.data.numerals import PATTERNS, USUAL_GAPS, fitting_marks
from deviance.data.options import Options
from deviance.data.strings import TEXT, Cells, all_match, first_row, may_hold, without
from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import ordered_map

Readings = dict[str, Cells]  # of dates, by format

FEW_ROWS = 30_000  # too few to gain from threads
_TRUTHS = {"true": True, "false": False, "t": True, "f": False}


@dataclass(frozen=True)
class Spelling:
    missing: Sequence[str] | None
    decimal: str | None
    semicolons: bool = False  # files separated by them often have decimal commas
    magnitude: Callable[[str], int] | None = None  # as in `Options`
    date_formats: Mapping[str, str] = field(default_factory=dict)  # likewise
    # For a file that comes in runs of rows:
    rows_before: int = 0
    settled: dict[str, str] = field(default_factory=dict)  # a column's decimal mark so far
    orders: dict[str, str] = field(default_factory=dict)  # and its order of day and month

    @staticmethod
    def of(options: Options, semicolons: bool = False) -> Spelling:
        return Spelling(options.missing, options.decimal, semicolons, options.magnitude, options.date_formats)

    @property
    def text_gaps(self) -> Sequence[str]:
        return ("NA",) if self.missing is None else self.missing

    @property
    def gaps(self) -> Sequence[str]:
        return USUAL_GAPS if self.missing is None else self.missing

    def place(self, cells: Cells, row: int) -> str:
        return f"row {self.rows_before + row + 1:,} has {cells[row].as_py()!r:.60}"


@dataclass(frozen=True)
class _Numeric:
    """A column that reads as numbers under each of these decimal marks."""

    cells: Cells  # numbers already, if they were plain
    marks: frozenset[str]


def typed_columns(
    table: pa.Table,
    types: Mapping[str, str],
    spelling: Spelling,
    wanted: Collection[str] | None = None,
    lenient: bool = False,
) -> pa.Table:
    """The columns that are `wanted`, or all. With `lenient`, an ambiguous one stays text unless `types` names it."""
    names = [name for name in table.column_names if wanted is None or name in wanted]

    @cache
    def guess(name: str) -> Cells | _Numeric:
        return _typed(table[name], name, types.get(name), spelling)

    @cache
    def shown() -> set[str]:
        """A column that reads only one way shows how the others in the file are written."""
        found = map(guess, table.column_names)
        return {mark for each in found if isinstance(each, _Numeric) and len(each.marks) == 1 for mark in each.marks}

    def finished(name: str) -> Cells:
        column = guess(name)
        if not isinstance(column, _Numeric):
            return column
        try:
            return without_codes(_numbers(column, name, shown, spelling), spelling.missing)
        except DevianceError:
            if lenient and name not in types:
                return without(table[name], spelling.text_gaps)
            raise

    each = ordered_map if len(table) > FEW_ROWS and TEXT in table.schema.types else map
    list(each(guess, names))
    return pa.table(list(each(finished, names)), names) if names else table.select([])


def without_codes(numbers: Cells, missing: Sequence[str] | None) -> Cells:
    """By value, so that -99 also marks -99.0."""
    for mark in filter(math.isfinite, map(as_number, missing or ())):
        like = numbers.type if pa.types.is_floating(numbers.type) else pa.float64()
        numbers = pc.if_else(pc.equal(numbers.cast(like, safe=False), pa.scalar(mark, like)), None, numbers)
    return numbers


def needs_evidence(cells: Cells, spelling: Spelling) -> bool:
    """Whether the text is numbers that other columns must explain, or that put those with points in doubt."""
    if _as_numeric(without(cells[:200], spelling.gaps), spelling.decimal) is None:
        return False
    found = _as_numeric(without(cells, spelling.gaps), spelling.decimal)
    return found is not None and found.marks != {"."} and first_row(found.cells, "[.,]") >= 0


def proves_text(cell: str, spelling: Spelling) -> bool:
    """Whether no column that has this cell can be numbers, logicals or dates."""
    is_word = cell[:1].isalpha() and cell not in spelling.gaps and cell.lower() not in _TRUTHS
    return is_word and not numerals.is_number(cell) and re.search(dates.ANY, cell) is None


def _typed(cells: Cells, name: str, kind: str | None, spelling: Spelling) -> Cells | _Numeric:
    if cells.type != TEXT:
        marks = (cells.type == pa.float64() and spelling.settled.get(name)) or PATTERNS
        return _Numeric(cells, frozenset(marks)) if cells.type in (pa.int64(), pa.float64()) else cells
    if kind in ("text", "factor") or (kind is None and len(cells) and proves_text(cells[0].as_py() or "", spelling)):
        return without(cells, spelling.text_gaps)
    decimal = spelling.decimal or spelling.settled.get(name)
    head = without(cells[:200], spelling.gaps).drop_null()
    if kind in (None, "number") and len(head) and (plain := _plain(cells, head, decimal, spelling)) is not None:
        return plain
    text = without(cells, spelling.text_gaps)
    if kind is None and len(head) and _guessed(head, name, spelling, surely=False) is None:
        return text
    values = without(text, spelling.gaps)
    if values.null_count == len(values):
        return text if kind is None and text.null_count < len(text) else pa.chunked_array([pa.nulls(len(text), "f8")])
    if kind is None:
        return text if (found := _guessed(values, name, spelling)) is None else found
    if kind == "number":
        return _demanded_numbers(values, name, decimal, spelling)
    if kind == "logical":
        return _demanded_logicals(values, name, spelling)
    return _demanded_dates(values, name, None if kind == "date" else kind, spelling)


def _plain(cells: Cells, head: Cells, decimal: str | None, spelling: Spelling) -> _Numeric | None:
    """The usual column: its first cells settle the decimal mark, or it has none."""
    if not all_match(head, r"^-?[\d.]+([eE][-+]?\d+)?$"):
        return None
    points = decimal == "." or (decimal is None and may_hold(head, b".") and not all_match(head, PATTERNS[","]))
    # Most columns have no gaps, and looking for them costs as much as parsing.
    gapless = spelling.missing is None and len(head) == len(cells[:200])
    numbers = numerals.plain_numbers(cells, points) if gapless else None
    if numbers is None:
        numbers = numerals.plain_numbers(without(cells, spelling.gaps), points)
    if numbers is None:
        return None
    return _Numeric(numbers, frozenset("." if numbers.type == pa.float64() else PATTERNS))


def _guessed(values: Cells, name: str, spelling: Spelling, surely: bool = True) -> Cells | _Numeric | None:
    """None for text. Without `surely`, these are only the first cells, and None means that no others could help."""
    if (numeric := _as_numeric(values, spelling.decimal)) is not None:
        return None if surely and numerals.are_codes(numeric.cells) else numeric
    if all_match(values, f"(?i)^({'|'.join(_TRUTHS)})$"):
        seen = set(pc.unique(values).drop_null().to_pylist())
        lone = min(map(len, seen)) == 1 and seen != {"T", "F"}  # a lone F is more likely a sex or a grade
        return None if surely and lone else _logicals(values, _TRUTHS)
    if not all_match(values, dates.ANY):
        return None
    found = _dates(values, name, None, spelling)[1] if surely else {name: values}
    return next(iter(found.values())) if _agree(found) else None


def _as_numeric(values: Cells, decimal: str | None) -> _Numeric | None:
    marks = fitting_marks(values, decimal)
    if not marks and all_match(values, "^[^A-Za-z가-힣]*$") and first_row(values, r"^\PL*\pN\PL*$", False) < 0:
        values = numerals.undressed(values)
        marks = fitting_marks(values, decimal)
    return _Numeric(values, marks) if marks else None


def _demanded_numbers(values: Cells, name: str, decimal: str | None, spelling: Spelling) -> _Numeric:
    if (numeric := _as_numeric(values, decimal)) is not None:
        return numeric
    plain = numerals.undressed(values)
    row = max(first_row(plain, PATTERNS[mark], False) for mark in decimal or PATTERNS)
    row = row if row >= 0 else first_row(values, PATTERNS[decimal or "."], False)
    raise DevianceError(
        f"Column {name} should hold numbers, but {spelling.place(values, row)}. Correct it, or list it in missing=."
    )


def _numbers(column: _Numeric, name: str, shown: Callable[[], set[str]], spelling: Spelling) -> Cells:
    is_text = column.cells.type == TEXT
    if len(column.marks) > 1 and (not is_text or first_row(column.cells, "[.,]") < 0):
        mark = "."
    else:
        mark = min(column.marks) if len(column.marks) == 1 else _likely_mark(column.cells, name, shown(), spelling)
        spelling.settled[name] = mark
    return numerals.to_numbers(column.cells, mark) if is_text else column.cells


def _likely_mark(cells: Cells, name: str, shown: set[str], spelling: Spelling) -> str:
    # Without semicolons, cells such as 1,2 may be lists, which is too little to turn 1.234 into 1234.
    only_points = not spelling.semicolons and first_row(cells, ",") < 0
    if only_points and shown != {","} and (shown or not _were_thousands(cells, name, spelling)):
        return "."
    if len(shown) == 1 and not only_points:
        return min(shown)
    row = first_row(cells, "[.,]")
    raise DevianceError(
        f"In column {name}, {cells[row].as_py()!r} in row {spelling.rows_before + row + 1:,} could have decimals or "
        'a thousands separator. Pass decimal="," or decimal="." to say which mark is the decimal one.'
    )


def _were_thousands(cells: Cells, name: str, spelling: Spelling) -> bool:
    """Whether cells such as 1.234 are nearer to the training column when they are read as 1,234."""
    if spelling.magnitude is None or (trained := spelling.magnitude(name)) < 2:
        return False
    sizes = pc.abs(numerals.to_numbers(cells.filter(pc.match_substring(cells, ".")), "."))
    return pc.mean(pc.log10(sizes)).as_py() + 1.5 < trained


def _logicals(values: Cells, truths: dict[str, bool]) -> Cells:
    return pc.take(pa.array(truths.values()), pc.index_in(pc.utf8_lower(values), pa.array(truths, TEXT)))


def _demanded_logicals(values: Cells, name: str, spelling: Spelling) -> Cells:
    found = _logicals(values, _TRUTHS | {"1": True, "0": False, "1.0": True, "0.0": False})
    if found.null_count > values.null_count:
        raise DevianceError(
            f"Column {name} should hold TRUE or FALSE, but {spelling.place(values, _first_failure(found, values))}. "
            "Correct it, or list it in missing=."
        )
    return found


def _first_failure(found: Cells, values: Cells) -> int:
    return pc.index(pc.and_(found.is_null(), values.is_valid()), True).as_py()


def _whole_readings(readings: Readings, values: Cells) -> Readings:
    return {order: found for order, found in readings.items() if found.null_count == values.null_count}


def _agree(readings: Readings) -> bool:
    found = list(readings.values())
    return bool(found) and all(found[0].equals(other) for other in found[1:])


def _dates(values: Cells, name: str, form: str | None, spelling: Spelling) -> tuple[Readings, Readings]:
    """The readings that are open, and those that suit every cell. Training decides only what the cells leave open."""
    readings = dates.readings(values, form)
    if choice := len(readings) > 1:
        readings = {order: readings[order] for order in readings if spelling.orders.get(name, order) == order}
    found = _whole_readings(readings, values)
    if form is None and not _agree(found) and (trained := spelling.date_formats.get(name)):
        if (order := dates.order_of(trained)) in found:
            found = {order: found[order]}
        elif not choice:
            found = _whole_readings(dates.readings(values, trained), values)
    if choice and len(found) == 1:
        spelling.orders[name] = min(found)
    return readings, found


def _demanded_dates(values: Cells, name: str, form: str | None, spelling: Spelling) -> Cells:
    try:
        readings, found = _dates(values, name, form, spelling)
    except ValueError as error:
        raise DevianceError(f"{form!r} is not a date format: {error}.") from None
    if _agree(found):
        return next(iter(found.values()))
    if not found and form is None and all_match(values, r"^\d{5}([.,]\d+)?$"):
        raise DevianceError(
            f"Column {name} should hold dates, but {spelling.place(values, first_row(values, '.'))}, which looks like "
            "a spreadsheet's count of days. Format the column as dates there, and save it again."
        )
    if found:
        row = pc.index(pc.not_equal(*found.values()), True).as_py()
        problem = f"holds dates whose order is not certain: {spelling.place(values, row)}"
    else:
        row = max(_first_failure(each, values) for each in readings.values())
        problem = f"should hold dates{f' like {form}' if form else ''}, but {spelling.place(values, row)}"
    raise DevianceError(f'Column {name} {problem}. Read it with a format, as in types={{"{name}": "%d/%m/%Y"}}.')
