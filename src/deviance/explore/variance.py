"""Columns that hardly vary, by the rule of caret's `nearZeroVar`."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from deviance.data.columns import Column, Factor, Numbers, taken
from deviance.data.table import Table
from deviance.design.factors import Tally
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.explore.summaries import without_gaps_in_order
from deviance.explore.tables import Figures, Flagged, named, table_with_rows, usable
from deviance.runtime.errors import DevianceError, is_within
lazy from deviance.display.figures import tables


class NearZero(Flagged, Plottable):
    """The columns that hardly vary, as a list. `table` has the figures of every column."""

    def __init__(self, figures: Figures, limits: tuple[float, float], notes: Sequence[str]) -> None:
        flagged = list(compress(figures["column"], figures["near_zero"]))
        super().__init__("Columns with near-zero variance", flagged, figures, notes)
        self._limits = limits

    def _drawings(self) -> Drawings:
        return {"variety": lambda say: tables.variety(say, self.table, self._limits)}


def near_zero_variance(
    data: Any, *, frequency_ratio: float = 19, percent_unique: float = 10, columns: Any = None
) -> NearZero:
    """The names of the columns that are constant or nearly so; `.table` has every column's figures.

    Nearly so means that the commonest value is over `frequency_ratio` times as common as the next, and that the
    distinct values number at most `percent_unique` per cent of the rows. A gap is not a value. `columns` are those to
    look at, by default all.
    """
    check_limits(frequency_ratio, percent_unique)
    table = table_with_rows(data)
    names, notes = usable(table, named(table, columns), columns is not None)
    return NearZero(_variety(table, names, frequency_ratio, percent_unique), (frequency_ratio, percent_unique), notes)


def check_limits(frequency_ratio: Any, percent_unique: Any) -> None:
    if not is_within(frequency_ratio, 1, math.inf):
        raise DevianceError(f"frequency_ratio must be a number from 1 up, not {frequency_ratio!r}.")
    if not is_within(percent_unique, 0, 100):
        raise DevianceError(f"percent_unique must be a number from 0 to 100, not {percent_unique!r}.")


def hardly_varying(table: Table, names: Sequence[str], frequency_ratio: float, percent_unique: float) -> list[str]:
    """Without the figures, so that a column whose first rows settle it is not counted."""
    most = int(table.size * percent_unique / 100) + 1
    varied = table.chunks.first().each(lambda name: _has_more_values(table.column(name), most), names)
    doubtful = [name for name, is_varied in zip(names, varied, strict=True) if not is_varied]
    return list(compress(doubtful, _variety(table, doubtful, frequency_ratio, percent_unique)["near_zero"]))


def _has_more_values(column: Column, most: int) -> bool:
    return isinstance(column, Numbers) and _figures(taken(column, slice(most * 5 // 4 + 1)))[1] > most


def _variety(table: Table, names: Sequence[str], frequency_ratio: float, percent_unique: float) -> Figures:
    ratios, distinct = np.reshape(
        table.chunks.first().each(lambda name: _figures(table.column(name)), names), (-1, 2)
    ).T
    percent, constant = 100 * distinct / table.size, distinct <= 1
    flagged = constant | ((ratios > frequency_ratio) & (percent <= percent_unique))
    columns = {"frequency_ratio": ratios, "percent_unique": percent, "constant": constant, "near_zero": flagged}
    return {"column": list(names), **columns}


def _figures(column: Column) -> tuple[float, int]:
    """The count of the commonest value over that of the next, and the number of values."""
    if isinstance(column, Factor):
        counts = np.array(list(Tally.of(column).present.values()))
    else:
        ordered = without_gaps_in_order(column.values)
        changes = ordered[1:] != ordered[:-1]
        if len(ordered) > 1 and changes.all():
            return 1.0, len(ordered)
        counts = np.diff(np.flatnonzero(changes), prepend=-1, append=len(ordered) - 1)[: len(ordered)]
    second, first = np.partition(counts, -2)[-2:] if len(counts) > 1 else (1, 0)
    return first / second, len(counts)
