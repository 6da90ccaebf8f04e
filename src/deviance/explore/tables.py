"""The columns that an exploration looks at, and a list of those that it picks out."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Factor, Numbers, as_factor, column_name
from deviance.data.table import Table, as_table
from deviance.design.factors import Tally
from deviance.design.text import check_meant_as_factor, is_identifier, mostly_numbers, not_numbers
from deviance.display.document import Document, Lines, Section
from deviance.display.grids import grids, noted
from deviance.runtime.errors import DevianceError, listing

Figures = dict[str, Any]  # a table's columns: lists of text, or arrays. "column" names the rows


class Flagged(Document, list[str]):
    """A list of column names, as `data.drop(columns=)` takes it. `table` has the figures behind it."""

    def __init__(self, title: str, names: Sequence[str], figures: Figures, notes: Sequence[str] = ()) -> None:
        super().__init__(names)
        self._title, self._figures, self.notes = title, figures, list(notes)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The figures behind the list, with a row for each column."""
        columns = {
            name: pd.array(each, "str") if isinstance(each, list) else each for name, each in self._figures.items()
        }
        return pd.DataFrame(columns).set_index("column")

    def _sections(self) -> list[Section]:
        found = grids(f"{self._title}:", self.table.loc[list(self)]) if self else [Lines([f"{self._title}: none"])]
        return [*found, *noted(self.notes)]


def as_column(data: Any) -> Any:
    """A Series is a column here, though to `predict` it is a row."""
    return data.to_frame("x" if data.name is None else data.name) if isinstance(data, pd.Series) else data


def table_with_rows(data: Any) -> Table:
    table = as_table(as_column(data))
    if not table.size or not table.names:
        raise DevianceError(f"The table has no {'columns' if table.size else 'rows'}.")
    return table


def named(table: Table, given: Any) -> list[str]:
    """One name or several, which the table must have. None stands for all."""
    if given is None:
        return list(table.names)
    several = isinstance(given, Collection) and not isinstance(given, str)
    names = list(dict.fromkeys(map(column_name, given if several else [given])))
    for name in names:
        table.require(name)
    if not names:
        raise DevianceError("The list of columns is empty. Name at least one.")
    return names


def usable(table: Table, names: list[str], were_named: bool = False) -> tuple[list[str], list[str]]:
    """Those that hold numbers, labels or times, and a note on any others, such as lists. Naming one is an error."""
    others = table.unusable(names)
    if others and (were_named or len(others) == len(table.names)):
        table.chunks.first()[others[0]]  # whose refusal says what it holds
    note = f"Left out columns that hold lists or other unusable values: {listing(others, 20)}."
    return [name for name in names if name not in others], [note] * bool(others)


def measured(table: Table, given: Any) -> tuple[list[str], list[str]]:
    """The given columns, or else all those of numbers; and notes on the others."""
    (candidates, notes), names, others = usable(table, named(table, given), given is not None), [], []
    for name in candidates:
        column = table.column(name)
        if isinstance(column, Numbers) and (column.kind == "number" or given is not None):
            names.append(name)
            if math.isnan(column.values[0]):
                check_not_empty(np.isnan(column.values), name)
            continue
        if isinstance(column, Factor):
            check_not_empty(column.codes < 0, name)
            if given is not None or _is_spoiled(column):
                raise not_numbers(column, name)
        others.append(name)
    if not names:
        raise DevianceError(
            f"The table has no columns of numbers, only {listing(table.names)}. Convert some to numbers."
        )
    return names, notes + [f"Left out columns that are not numbers: {listing(others)}."] * bool(others)


def _is_spoiled(column: Factor) -> bool:
    """Measurements that a stray word turned into text."""
    return not column.declared and mostly_numbers(counts := Tally.of(column).present) and not is_identifier(counts)


def check_not_empty(gaps: Array, name: str) -> None:
    if gaps.all():
        raise DevianceError(f"Column {name} is empty: every row has a gap. Leave it out.")


def check_text(table: Table, name: str, present: dict[str, int] | None = None) -> None:
    """Refuses text that is probably not meant as a factor. `present` counts its labels, if that is at hand."""
    first = table.chunks.first()[name]
    if not isinstance(first, Factor) or first.declared:
        return

    def row_of(text: str) -> str:
        rows = table.chunks.reduce(lambda chunk: (chunk.start + as_factor(chunk[name]).first_with(text)).tolist())
        return table.row_name(rows[0])

    if present := present or Tally.over(table, name).present:
        check_meant_as_factor(name, present, row_of)


def check_finite(values: Array, name: str, table: Table) -> None:
    if values.dtype.kind == "f" and np.count_nonzero(infinite := np.isinf(values)):
        raise DevianceError(
            f"{name} is infinite in {table.row_name(int(infinite.argmax()))}. Correct the value or mark it as a gap."
        )


def values_of(table: Table, names: Sequence[str]) -> list[Array]:
    """Columns of numbers as they are held, with NaN for gaps. None may be infinite."""

    def values(name: str) -> Array:
        column = table.column(name)
        assert isinstance(column, Numbers)
        check_finite(column.values, name, table)
        return column.values

    return table.chunks.first().each(values, names)


def varies(values: Array) -> bool:
    """Whether there are two different values. The first rows usually settle it."""
    if len(values) > 1 and (values[0] < values[1] or values[0] > values[1]):
        return True
    return any(np.fmin.reduce(some) < np.fmax.reduce(some) for some in (values[:100], values))
