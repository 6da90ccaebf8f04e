"""Filling a row's gaps from the nearest complete training rows, as DMwR's `knnImputation`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from deviance.data.columns import Array, Column, Factor, Levels, Numbers, as_factor, gaps_in
from deviance.design.factors import Tally
from deviance.prepare.step import Fetch, Training, finite_values
from deviance.runtime.errors import DevianceError, counted
from deviance.runtime.progress import Progress
from deviance.runtime.threads import ordered_map
lazy from deviance.prepare.nearest import find_nearest

MAX_COMPARISONS = 2e12  # of cells; some minutes' work
_COMPARISONS_AT_ONCE = 1e8
_UNSEEN = -2


@dataclass(frozen=True, eq=False)
class Donors:
    names: tuple[str, ...]
    levels: dict[str, Levels]  # of the columns of labels, which count 1 in a squared distance if they differ
    scales: Array  # the standard deviations of the others
    values: Array  # a row for each column: numbers in their own units, or codes
    k: int

    def filled(self, wanted: Sequence[str], fetch: Fetch) -> dict[str, Column]:
        """Those of the wanted columns that have gaps, filled wherever a row has any value."""
        gappy = [name for name in wanted if name in self.names and gaps_in(fetch(name)).any()]
        if not gappy:
            return {}
        rows = np.flatnonzero(np.logical_or.reduce([gaps_in(fetch(name)) for name in gappy]))
        targets = np.array([_coded(fetch(name), self.levels.get(name))[rows] for name in self.names]).T
        measurable = np.isfinite(targets).any(axis=1)
        rows, targets = rows[measurable], targets[measurable]
        nearest, distances = self._nearest(targets)
        weights = np.exp(distances[:, :1] - distances)  # exp(-d), kept from underflow
        made = {}
        for name in gappy:
            gaps = np.isnan(targets[:, at := self.names.index(name)])
            made[name] = self._with(fetch(name), name, rows[gaps], self.values[at][nearest[gaps]], weights[gaps])
        return made

    def _nearest(self, targets: Array) -> tuple[Array, Array]:
        if len(targets) * self.values.size > MAX_COMPARISONS:
            raise DevianceError(
                f"Comparing {len(targets):,} rows with {self.values.shape[1]:,} complete ones would take hours. "
                'Use Impute("median"), or fewer rows.'
            )
        most = np.array([1.0 if name in self.levels else 1e300 for name in self.names])
        known = np.isfinite(targets)
        points, caps = (np.ascontiguousarray(np.where(known, each, 0)) for each in (targets, most))
        nearest, squares = np.zeros((len(targets), self.k), np.intp), np.full((len(targets), self.k), np.inf)
        size = max(int(_COMPARISONS_AT_ONCE // self.values.size), 16)
        donors, inverse = np.ascontiguousarray(self.values), 1 / self.scales
        with Progress("Imputing", "rows") as progress:

            def search(start: int) -> None:
                run = slice(start, start + size)
                find_nearest(donors, inverse, points[run], caps[run], nearest[run], squares[run])
                progress.advance(len(points[run]))

            list(ordered_map(search, range(0, len(targets), size)))
        return nearest, np.sqrt(squares)

    def _with(self, column: Column, name: str, rows: Array, offers: Array, weights: Array) -> Column:
        """The column with the weighted mean, or the weightiest label, of the offers in these rows."""
        if name not in self.levels:
            found = (offers * weights).sum(axis=1) / weights.sum(axis=1)
        else:
            votes = np.array([(weights * (offers == offers[:, [at]])).sum(axis=1) for at in range(self.k)])
            found = offers[np.arange(len(rows)), votes.argmax(axis=0)].astype(np.intp)
            if isinstance(column, Factor):
                return _with_levels(column, rows, Factor(found, self.levels[name].values))
            found = np.array(self.levels[name].values, float)[found]
        assert isinstance(column, Numbers)
        values = column.values.copy()
        values[rows] = found
        return replace(column, values=values)


def _with_levels(column: Factor, rows: Array, found: Factor) -> Factor:
    new = (level for level, at in zip(found.levels, found.positions_in(column.labels), strict=True) if at < 0)
    column = replace(column, codes=column.codes.astype(np.int32), levels=(*column.levels, *new))
    column.codes[rows] = found.looked_up(found.positions_in(column.labels), -1, np.int32)
    return column


def _coded(column: Column, levels: Levels | None) -> Array:
    if levels is None:
        assert isinstance(column, Numbers)
        return column.floats()
    factor = as_factor(column)
    return factor.looked_up([_UNSEEN if at < 0 else at for at in factor.positions_in(levels.labels)], np.nan)


def learn_donors(training: Training, names: Sequence[str], k: int) -> Donors:
    table = training.table
    levels = {name: Tally.of(table.column(name)).levels() for name in names if training.is_labels(name)}
    values = np.array(
        [_coded(table.column(name), levels[name]) if name in levels else finite_values(table, name) for name in names]
    )
    complete = ~np.isnan(values).any(axis=0)
    if (count := int(complete.sum())) < max(k, 2):
        raise DevianceError(
            f"Impute needs {max(k, 2)} rows without gaps to take neighbours from, and the table has "
            f'{counted(count, "such row")}. Use a smaller k, leave out a mostly empty column, or use Impute("median").'
        )
    spreads = [1 if name in levels else np.nanstd(row, ddof=1) or 1 for name, row in zip(names, values, strict=True)]
    return Donors(tuple(names), levels, np.array(spreads, float), np.ascontiguousarray(values[:, complete]), k)
