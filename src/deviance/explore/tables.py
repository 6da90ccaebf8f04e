"""The columns that an exploration looks at, and a list of those that it picks out."""

import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Factor, Numbers, as_factor
from deviance.data.table import Table, as_table
from deviance.design.factors import Tally
from deviance.design.text import check_meant_as_factor, is_identifier, mostly_numbers, not_numbers
from deviance.display.document import Document, Lines, Section
from deviance.display.grids import grids, noted
from deviance.runtime.errors import DevianceError, listing


class Flagged(Document, list[str]):
    """A list of column names, as `data.drop(columns=)` takes it. `table` has the figures behind it."""

    def __init__(self, title: str, names: Sequence[str], table: pd.DataFrame, notes: Sequence[str] = ()) -> None:
        super().__init__(names)
        self._title, self.table, self.notes = title, table, list(notes)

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
    names = list(dict.fromkeys(unicodedata.normalize("NFC", str(name)) for name in (given if several else [given])))
    for name in names:
        table.require(name)
    if not names:
        raise DevianceError("The list of columns is empty. Name at least one.")
    return names


def measured(table: Table, given: Any) -> tuple[list[str], list[str]]:
    """The given columns, or else all those of numbers; and a note on the others."""
    names, others = [], []
    for name in named(table, given):
        column = table.column(name)
        if isinstance(column, Numbers) and (column.kind == "number" or given is not None):
            names.append(name)
            check_not_empty(np.isnan(column.values), name)
            continue
        if isinstance(column, Factor):
            check_not_empty(column.codes < 0, name)
            if given is not None or _is_spoiled(column):
                raise not_numbers(column, name)
        others.append(name)
    if not names:
        raise DevianceError(f"The table has no columns of numbers, only {listing(others)}. Convert some to numbers.")
    return names, [f"Left out columns that are not numbers: {listing(others)}."] if others else []


def _is_spoiled(column: Factor) -> bool:
    """Measurements that a stray word turned into text."""
    return not column.declared and mostly_numbers(counts := Tally.of(column).present) and not is_identifier(counts)


def check_not_empty(gaps: Array, name: str) -> None:
    if gaps.all():
        raise DevianceError(f"Column {name} is empty: every row has a gap. Leave it out.")


def check_text(table: Table, name: str) -> None:
    """Refuses text that is probably not meant as a factor."""
    first = table.chunks.first()[name]
    if not isinstance(first, Factor) or first.declared:
        return

    def row_of(text: str) -> str:
        rows = table.chunks.reduce(lambda chunk: (chunk.start + as_factor(chunk[name]).first_with(text)).tolist())
        return table.row_name(rows[0])

    if present := Tally.over(table, name).present:
        check_meant_as_factor(name, present, row_of)


def check_finite(values: Array, name: str, table: Table) -> None:
    if (infinite := np.isinf(values)).any():
        raise DevianceError(
            f"{name} is infinite in {table.row_name(int(infinite.argmax()))}. Correct the value or mark it as a gap."
        )


def matrix_of(table: Table, names: Sequence[str]) -> Array:
    """A new array with a row for each column of numbers, and NaN for gaps."""
    values = np.empty((len(names), table.size))
    for row, name in zip(values, names, strict=True):
        column = table.column(name)
        assert isinstance(column, Numbers)
        row[:] = column.values
        check_finite(row, name, table)
    return values


def varies(values: Array) -> Array:
    """Whether each row of the matrix has two different values."""
    return np.fmin.reduce(values, axis=-1) < np.fmax.reduce(values, axis=-1)
