"""Rows of totals, which as data would distort every fit."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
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


def _sums_in(typed: pa.Table, others: Mapping[str, float] | None = None) -> Callable[[int, int], Iterator[bool]]:
    """For each number in a row, whether it is the sum of at least so many others that are not 0."""
    names = [name for name in _numbers_in(typed) if others is None or name in others]
    columns = [typed[name] for name in names]
    total = cache(lambda at: _sum(columns[at]) + (others[names[at]] if others else 0))

    def sums_at(row: int, least: int) -> Iterator[bool]:
        for at, column in enumerate(columns):
            if (own := column[row].as_py()) is not None:
                matches = own != 0 and math.isfinite(own) and math.isclose(total(at) - own, own, rel_tol=1e-4)
                yield matches and pc.sum(pc.not_equal(column, 0)).as_py() > least

    return sums_at


def label_in(cells: pa.Table, row: int, scoring: bool) -> str | None:
    """The word that marks the row as a total. A few rows to be scored add up by chance, so need a plain one."""
    texts = [(column, column[row].as_py()) for column in cells.columns if column.type == TEXT]
    words = [(column, text) for column, text in texts if text not in USUAL_GAPS and not is_number(text)]
    if len(words) != 1 or not (_SURELY if scoring else _PERHAPS).fullmatch(words[0][1]):
        return None
    return words[0][1] if pc.sum(pc.equal(*words[0])).as_py() == 1 else None


def as_numbers(cells: pa.Table, spelling: Spelling) -> pa.Table:
    """The columns typed as far as is sure, without settling anything for later rows."""
    return typed_columns(cells, {}, replace(spelling, settled=dict(spelling.settled), orders={}), lenient=True)


def adds_up(cells: pa.Table, row: int, spelling: Spelling, others: Mapping[str, float] | None) -> bool:
    """If these are only some rows, `others` has the sums of the rest, for the columns that can be checked."""
    return any(_sums_in(as_numbers(cells, spelling), others)(row, 1))


def labelled_total(
    cells: pa.Table, name: str, spelling: Spelling, scoring: bool, others: Mapping[str, float] | None = None
) -> int | None:
    """The row that says it is a total and is one."""
    for row in _edge_rows(cells):
        if (word := label_in(cells, row, scoring)) is None:
            continue
        if adds_up(cells, row, spelling, others):
            return row
        if row and _SURELY.fullmatch(word) and not scoring:
            raise DevianceError(
                f"Row {spelling.rows_before + row + 1:,} of {name} is marked {word!r}, but no column adds up to it. "
                "Delete the row if it is a summary, or rename it if it is data."
            )
    return None


def without_row(table: pa.Table, row: int | None) -> pa.Table:
    return table if row is None else pa.concat_tables([table[:row], table[row + 1 :]])


def check_no_bare_total(typed: pa.Table, name: str, whole: Mapping[str, float] | None = None, start: int = 0) -> None:
    """If these are only the rows from `start`, `whole` has the sums of all."""
    others = None if whole is None else {each: whole[each] - _sum(typed[each]) for each in _numbers_in(typed)}
    sums_at = _sums_in(typed, others)
    for row in _edge_rows(typed):
        if all(sums_at(row, 4)) and sum(sums_at(row, 4)) > 1:
            raise DevianceError(
                f"Every number in row {start + row + 1:,} of {name} is the sum of its column. "
                "Delete the row if it is a total, or move it to the middle if it is data."
            )
