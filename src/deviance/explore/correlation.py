"""Columns to drop so that no two others are highly correlated, by the rules of caret's `findCorrelation`."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.data.table import Table
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.display.figures.words import Say
from deviance.explore.pearson import Rows, correlation_table, correlations
from deviance.explore.tables import Figures, Flagged, measured, table_with_rows, values_of, varies
from deviance.runtime.errors import DevianceError, check_flag, is_within, listing
from deviance.runtime.threads import Computing
lazy from deviance.display.figures import tables

Dropped = dict[int, tuple[int, float]]  # a column to the one that it is too like, and their correlation

MOST_EXACT = 5000  # columns
_CELLS = 1 << 22  # of the matrix, held at a time
_MOST_DRAWN = 30
_DECIMALS = 12  # means that agree so far are tied


class Correlated(Flagged, Plottable):
    """The columns to drop, as a list. `table` has the `partner` that each is too like, and their `correlation`."""

    def __init__(
        self, cutoff: float, figures: Figures, notes: Sequence[str], count: int, matrix: Callable[[], pd.DataFrame]
    ) -> None:
        super().__init__(f"Columns to drop for correlations over {cutoff:g}", figures["column"], figures, notes)
        self._count, self._matrix = count, matrix

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the correlations that it can draw, and not the rows."""
        return vars(self) | {"_matrix": partial(pd.DataFrame, self._matrix())}

    def _drawings(self) -> Drawings:
        def draw(say: Say) -> Any:
            matrix = self._matrix().rename(index={name: f"* {name}" for name in self})
            cut = say("{:,} of {:,} columns, the flagged pairs first.", len(matrix), self._count)
            notes = [say("A star marks a column to drop.") * bool(self), cut * (len(matrix) < self._count)]
            return tables.correlations(say, matrix, notes)

        return {"correlations": draw}


def find_correlated(data: Any, cutoff: float = 0.9, *, exact: bool | None = None, columns: Any = None) -> Correlated:
    """The names of the columns to drop so that no correlation among the rest exceeds `cutoff` in size.

    Of each pair it drops the one more correlated with everything else. `exact` judges that afresh after each drop, and
    is the default below 100 columns. Each pair uses the rows that have both. `data` may be a correlation matrix.
    `columns` are those to look at, by default all that hold numbers. The result is a list, and its `table` has each
    dropped column's `partner` and their `correlation`.
    """
    check_rule(cutoff, exact)
    table = table_with_rows(data)
    names, notes = measured(table, columns)
    with Computing():
        values = values_of(table, names)
        if is_matrix := len(names) == table.size and _is_correlation_matrix(matrix := np.array(values, np.float64)):
            figures = _figures(_dropped(lambda start, stop: matrix[start:stop], len(names), cutoff, exact), names)
        else:
            constant = [name for name, each in zip(names, values, strict=True) if not varies(each)]
            notes += [f"Left out constant columns: {listing(constant)}."] if constant else []
            figures = _of_values(values, names, cutoff, exact)
    involved = [name for pair in zip(figures["column"], figures["partner"], strict=True) for name in pair]
    shown = set(list(dict.fromkeys([*involved, *names]))[:_MOST_DRAWN])
    return Correlated(cutoff, figures, notes, len(names), partial(_matrix, table, names, shown, is_matrix))


def _matrix(table: Table, names: list[str], shown: set[str], is_matrix: bool) -> pd.DataFrame:
    places = [at for at, name in enumerate(names) if name in shown]
    kept = [names[at] for at in places]
    with Computing():
        values = values_of(table, kept)
        if is_matrix:
            return pd.DataFrame(np.array(values, np.float64)[:, places], kept, kept)
        return correlation_table(values, kept)


def correlated(table: Table, names: Sequence[str], cutoff: float, exact: bool | None) -> list[str]:
    return _of_values(values_of(table, names), names, cutoff, exact)["column"]


def check_rule(cutoff: Any, exact: Any) -> None:
    if not is_within(cutoff, 0, 1):
        raise DevianceError(f"cutoff must be a number from 0 to 1, not {cutoff!r}.")
    if exact is not None:
        check_flag("exact", exact)


def _is_correlation_matrix(values: Array) -> bool:
    if not np.allclose(values.diagonal()[~np.isnan(values.diagonal())], 1):
        return False
    return np.allclose(values, values.T, equal_nan=True) and not (np.abs(values) > 1 + 1e-9).any()


def _of_values(values: Sequence[Array], names: Sequence[str], cutoff: float, exact: bool | None) -> Figures:
    used = {name: each for name, each in zip(names, values, strict=True) if varies(each)}
    dropped = _dropped(correlations(list(used.values())), len(used), cutoff, exact) if len(used) > 1 else {}
    return _figures(dropped, list(used))


def _figures(dropped: Dropped, names: Sequence[str]) -> Figures:
    return {
        "column": [names[each] for each in dropped],
        "partner": [names[other] for other, _ in dropped.values()],
        "correlation": np.array([value for _, value in dropped.values()]),
    }


def _dropped(rows: Rows, size: int, cutoff: float, exact: bool | None) -> Dropped:
    if not (size < 100 if exact is None else exact):
        return _by_fixed_means(rows, size, cutoff)
    if size > MOST_EXACT:
        raise DevianceError(f"exact=True takes up to {MOST_EXACT:,} columns, not {size:,}. Leave it out.")
    return _by_current_means(np.clip(rows(0, size), -1, 1), cutoff)


def _by_current_means(matrix: Array, cutoff: float) -> Dropped:
    """Drops the first of a pair if its mean exceeds that of the whole matrix without the second's row."""
    np.fill_diagonal(matrix, np.nan)
    known, sizes = ~np.isnan(matrix), np.fmax(np.abs(matrix), 0)
    sums, counts = sizes.sum(axis=1), known.sum(axis=1)
    order = np.argsort(-(sums / counts).round(_DECIMALS), kind="stable")
    alive, dropped = np.ones(len(matrix), bool), {}
    for place in np.flatnonzero((sizes > cutoff).any(axis=1)[order]):
        first, later = order[place], order[place + 1 :]
        for second in later[alive[later] & (sizes[first, later] > cutoff)]:
            if not alive[first]:
                break
            rest = (sums[alive].sum() - sums[second]) / (counts[alive].sum() - counts[second])
            loser, winner = (first, second) if sums[first] / counts[first] > rest + 10**-_DECIMALS else (second, first)
            dropped[int(loser)], alive[loser] = (int(winner), float(matrix[first, second])), False
            sums, counts = sums - sizes[loser], counts - known[loser]
    return {int(each): dropped[each] for each in order if each in dropped}


def _by_fixed_means(rows: Rows, size: int, cutoff: float) -> Dropped:
    """Drops, of every pair, the one with the larger mean, or on a tie the earlier. Never holds a large matrix."""
    step = max(_CELLS // size, 1)
    run_from = lru_cache(maxsize=1)(lambda start: np.clip(rows(start, start + step), -1, 1))

    def each_row() -> Iterator[Array]:
        return (row for start in range(0, size, step) for row in run_from(start))

    means = np.array([np.nansum(np.abs(row)) / np.isfinite(row).sum() for row in each_row()]).round(_DECIMALS)
    later: Dropped = {}
    earlier: Dropped = {}
    waiting = np.ones(size, bool)
    for column, row in enumerate(each_row()):
        partners = np.flatnonzero(np.abs(row[:column]) > cutoff)
        loses = means[column] > means[partners]
        if loses.any():
            later[column] = (partner := int(partners[loses.argmax()]), float(row[partner]))
        for partner in partners[~loses & waiting[partners]].tolist():
            earlier[partner], waiting[partner] = (column, float(row[partner])), False
    return later | earlier
