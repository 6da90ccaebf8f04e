"""Rows of totals, which as data would distort every fit."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from deviance.data.cells import Spelling, typed_columns
from deviance.data.numerals import USUAL_GAPS, is_number
from deviance.data.strings import TEXT, Cells
from deviance.runtime.errors import DevianceError

_SURELY = re.compile(r"(?i)(grand )?(totals?|sum|합 ?계|총 ?계|총합계?|계):?")
_PERHAPS = re.compile(rf"{_SURELY.pattern}|totals?\b.*|all|overall|전 ?체")


def _edge_rows(table: pa.Table) -> list[int]:
    """Where a total may stand: last, above a few notes, or first."""
    return [*range(len(table) - 1, max(len(table) - 5, 0), -1), 0] if len(table) > 2 else []


def _numbers_in(typed: pa.Table) -> list[str]:
    return [each.name for each in typed.schema if each.type in (pa.int64(), pa.float64())]


def _sum(column: Cells) -> float:
    return pc.sum(column.cast(pa.float64(), safe=False), min_count=0).as_py()


def add_to(sums: dict[str, float], typed: pa.Table) -> None:
    for name in _numbers_in(typed):
        sums[name] = sums.get(name, 0) + _sum(typed[name])


def _sums_in(typed: pa.Table, earlier: Mapping[str, float] | None = None) -> Callable[[int, int], Iterator[bool]]:
    """For each number in a row, whether it is the sum of at least so many others that are not 0."""
    names = [name for name in _numbers_in(typed) if earlier is None or name in earlier]
    columns = [typed[name] for name in names]
    total = cache(lambda at: _sum(columns[at]) + (earlier[names[at]] if earlier else 0))

    def sums_at(row: int, least: int) -> Iterator[bool]:
        for at, column in enumerate(columns):
            if (own := column[row].as_py()) is not None:
                matches = own != 0 and math.isfinite(own) and math.isclose(total(at) - own, own, rel_tol=1e-4)
                yield matches and pc.sum(pc.not_equal(column, 0)).as_py() > least

    return sums_at


def labelled_total(
    cells: pa.Table, name: str, spelling: Spelling, scoring: bool, earlier: Mapping[str, float] | None = None
) -> int | None:
    """The row that says it is a total and is one. A few rows to be scored add up by chance, so need a plain word.

    If these are only the last rows, `earlier` has the sums of the others, for the columns that can be checked.
    """
    for row in _edge_rows(cells):
        texts = [(column, column[row].as_py()) for column in cells.columns if column.type == TEXT]
        words = [(column, text) for column, text in texts if text not in USUAL_GAPS and not is_number(text)]
        if len(words) != 1 or not (_SURELY if scoring else _PERHAPS).fullmatch(word := words[0][1]):
            continue
        if pc.sum(pc.equal(*words[0])).as_py() > 1:
            continue
        if any(_sums_in(typed_columns(cells, {}, spelling, lenient=True), earlier)(row, 1)):
            return row
        if row and _SURELY.fullmatch(word) and not scoring:
            raise DevianceError(
                f"Row {row + 1:,} of {name} is marked {word!r}, but no column adds up to it. "
                "Delete the row if it is a summary, or rename it if it is data."
            )
    return None


def without_row(table: pa.Table, row: int | None) -> pa.Table:
    return table if row is None else pa.concat_tables([table[:row], table[row + 1 :]])


def check_no_bare_total(typed: pa.Table, name: str) -> None:
    sums_at = _sums_in(typed)
    for row in _edge_rows(typed):
        if all(sums_at(row, 4)) and sum(sums_at(row, 4)) > 1:
            raise DevianceError(
                f"Every number in row {row + 1:,} of {name} is the sum of its column. "
                "Delete the row if it is a total, or move it to the middle if it is data."
            )
