"""Rows of totals, which as data would distort every fit."""

import math
import re

import pyarrow as pa
import pyarrow.compute as pc

from deviance.data.cells import Spelling, is_number, typed_columns
from deviance.runtime.errors import DevianceError

_SURELY = re.compile(r"(?i)(grand )?(totals?|sum|합 ?계|총 ?계|총합계?|계):?")
_PERHAPS = re.compile(rf"{_SURELY.pattern}|totals?\b.*|all|overall|전 ?체")


def _edge_rows(table: pa.Table) -> list[int]:
    """Where a total may stand: last, above a few notes, or first."""
    return [*range(len(table) - 1, max(len(table) - 5, 0), -1), 0] if len(table) > 2 else []


def _sums_at(typed: pa.Table, row: int, least: int) -> list[bool]:
    """For each number in the row, whether it is the sum of at least so many others that are not 0."""
    found = []
    for column in typed.columns:
        if (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)) and column[row].is_valid:
            values = column.cast(pa.float64(), safe=False)
            own = values[row].as_py()
            matches = math.isclose(pc.sum(values).as_py() - own, own, rel_tol=1e-4) and math.isfinite(own) and own != 0
            found.append(matches and pc.sum(pc.not_equal(values, 0)).as_py() > least)
            if not found[-1] and least > 2:  # without a label every number must agree, so stop early
                break
    return found


def without_labelled_total(cells: pa.Table, name: str, spelling: Spelling) -> pa.Table:
    """Without a row that says it is a total and is one."""
    for row in _edge_rows(cells):
        texts = [(column, column[row].as_py()) for column in cells.columns]
        words = [(column, text) for column, text in texts if text and not is_number(text)]
        if len(words) != 1 or not _PERHAPS.fullmatch(word := words[0][1]) or pc.sum(pc.equal(*words[0])).as_py() > 1:
            continue
        if any(_sums_at(typed_columns(cells, {}, spelling), row, 1)):
            return pa.concat_tables([cells[:row], cells[row + 1 :]])
        if row and _SURELY.fullmatch(word):
            raise DevianceError(
                f"Row {row + 1:,} of {name} is marked {word!r}, but no column adds up to it. "
                "Delete the row if it is a summary, or rename it if it is data."
            )
    return cells


def check_no_bare_total(typed: pa.Table, name: str) -> None:
    for row in _edge_rows(typed):
        if len(sums := _sums_at(typed, row, 4)) > 1 and all(sums):
            raise DevianceError(
                f"Every number in row {row + 1:,} of {name} is the sum of its column. "
                "Delete the row if it is a total, or move it to the middle if it is data."
            )
