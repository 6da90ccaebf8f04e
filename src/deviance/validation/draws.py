"""Drawing the rows of a resample."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array, csgraph

from deviance.data.columns import Array, Column, Factor, as_factor
from deviance.data.folds import by_unit, hands, shuffled_within
from deviance.data.table import Table
from deviance.runtime.errors import DevianceError, counted
from deviance.runtime.seeds import Sampler

_MOST_NUMBERS = 20  # past so many distinct values, numbers are stratified by quartile


@dataclass(frozen=True, eq=False)
class Resample:
    train: Array
    test: Array
    units: Array | None  # over the whole table: what the folds within this resample must keep together


def strata_of(column: Column) -> Array:
    """A code from 0 for each row. Gaps are a stratum too."""
    values = column.codes if isinstance(column, Factor) else column.floats()
    if isinstance(column, Factor) or not (_has_many(values[:1_000]) or _has_many(values)):
        # By first appearance, so that the draws do not depend on how the levels are stored.
        strata = pd.factorize(values, use_na_sentinel=False)[0]
    else:
        strata = np.where(np.isnan(values), 4, np.searchsorted(np.nanquantile(values, [0.25, 0.5, 0.75]), values))
    return strata.astype(np.min_scalar_type(strata.max()))  # NumPy sorts narrow codes in linear time


def _has_many(values: Array) -> bool:
    return int(np.count_nonzero(~np.isnan(pd.unique(values)))) > _MOST_NUMBERS


def _others(rows: Array, size: int) -> Array:
    taken = np.zeros(size, bool)
    taken[rows] = True
    return (~taken).nonzero()[0]


class Urn:
    """A table's units, which are its groups or else its rows, to draw from within strata."""

    def __init__(self, table: Table, strata: Array | None, groups: str | Array | None, draws: Sampler, as_r: bool):
        self.size, self.draws, self.units = table.size, draws, units_of(table, groups)
        self.strata, self.owners = by_unit(np.zeros(table.size, np.uint8) if strata is None else strata, self.units)
        self.count, self.noun = len(self.strata), "row" if self.units is None else "group"
        self._has_strata = strata is not None and bool(self.strata.any())
        self.as_drawn = as_r  # R's rows come in the order of the draws
        self._narrow = np.int32 if 1_000 < self.size < 2**31 else np.intp

    @cached_property
    def _by_stratum(self) -> list[Array]:
        members = np.split(np.argsort(self.strata, kind="stable"), np.cumsum(np.bincount(self.strata))[:-1])
        return [units for units in members if len(units)]

    def _rows(self, units: Array) -> Array:
        if self.units is None:  # narrow numbers sort twice as fast
            return units if self.as_drawn else np.sort(units.astype(self._narrow)).astype(np.intp)
        return np.repeat(np.arange(self.size), np.bincount(units, minlength=self.count)[self.owners])

    def folds(self, k: int) -> Iterator[Resample]:
        for hand in hands(self.strata, k, self.draws, self.noun):
            yield Resample(_others(test := self._rows(hand), self.size), test, self.units)

    def holdout(self, share: float) -> Resample:
        wanted = math.floor(share * self.count)
        if not 0 < wanted < self.count:
            raise DevianceError(f"train={share:g} of {counted(self.count, self.noun)} leaves one side empty.")
        if not self._has_strata:
            chosen = self.draws.sample(self.count, wanted)
        else:
            sizes, shuffled = np.bincount(self.strata), shuffled_within(self.strata, self.draws)
            quotas, remainders = np.divmod(sizes * wanted, self.count)
            # What is left over goes to the greatest remainders, and among equal ones by lot.
            lots = self.draws.sample(len(sizes), len(sizes))
            quotas[np.lexsort((lots, -remainders))[: wanted - quotas.sum()]] += 1
            chosen = shuffled[np.arange(self.count) < np.repeat(np.cumsum(sizes) - sizes + quotas, sizes)]
        if self.as_drawn and self.units is None:
            return Resample(chosen, _others(chosen, self.size), None)
        trains = np.zeros(self.count, bool)
        trains[chosen] = True
        return Resample(trains[self.owners].nonzero()[0], (~trains)[self.owners].nonzero()[0], self.units)

    def bootstrap(self) -> Resample:
        if self._has_strata:
            drawn = np.concatenate(
                [units[self.draws.sample(len(units), len(units), True)] for units in self._by_stratum]
            )
        else:
            drawn = self.draws.sample(self.count, self.count, True)
        train = self._rows(drawn)
        return Resample(train, _others(train, self.size), np.arange(self.size) if self.units is None else self.units)


def units_of(table: Table, groups: str | Array | None) -> Array | None:
    """A code for each row, shared by those in one group, and by those that an outer resample keeps together."""
    if groups is None:
        return table.units
    codes = as_factor(table.column(groups)).codes if isinstance(groups, str) else groups
    if len(codes) != table.size or (table.whole is not None and not isinstance(groups, str)):
        raise DevianceError(
            f"The groups are an array of {len(codes):,} labels, which are not for these {table.size:,} rows. "
            "Make them a column, and give its name."
        )
    if codes.min() < 0:
        raise DevianceError(f"The group is a gap in {table.row_name(int(codes.argmin()))}. Fill it in.")
    if table.units is None:
        return codes
    outer = table.units.astype(np.intp) + int(codes.max()) + 1
    links = coo_array((np.ones(table.size), (codes, outer)), shape=(outer.max() + 1,) * 2)
    return csgraph.connected_components(links, directed=False)[1][codes]


def in_time(table: Table, name: str, periods: int) -> Iterator[Resample]:
    """The periods have about as many rows each, and equal times share one."""
    column = table.column(name)
    if isinstance(column, Factor) and not column.ordered:
        raise DevianceError(f"{name} is text, which has no order in time. Make it dates, numbers or an ordered factor.")
    codes = as_factor(column).codes if isinstance(column, Factor) else column.floats()
    if (gaps := codes < 0 if isinstance(column, Factor) else np.isnan(codes)).any():
        raise DevianceError(f"The time {name} is a gap in {table.row_name(int(gaps.argmax()))}. Fill it in.")
    times = np.sort(codes)
    starts = np.flatnonzero(times[1:] != times[:-1]) + 1
    if len(starts) < periods:
        raise DevianceError(f"{name} has {counted(len(starts) + 1, 'time')}, too few for {periods + 1} periods.")
    cuts, free = [], 0
    for period in range(periods):
        choices, even = starts[free : len(starts) - (periods - 1 - period)], (period + 1) * table.size / (periods + 1)
        at = min(int(choices.searchsorted(math.ceil(even))), len(choices) - 1)
        free += 1 + at - bool(at and even - choices[at - 1] <= choices[at] - even)
        cuts.append(times[starts[free - 1]])
    for earlier, until in pairwise(chain((codes < cut for cut in cuts), [np.ones(table.size, bool)])):
        yield Resample(earlier.nonzero()[0], (until ^ earlier).nonzero()[0], table.units)


def as_given(table: Table, given: Sequence[Array]) -> Iterator[Resample]:
    if table.whole is not None:
        raise DevianceError("Given splits are for the whole table, not a resample of it. Tune with kfold instead.")
    for rows in given:
        if rows.dtype == bool and len(rows) != table.size:
            raise DevianceError(f"A mask of training rows has {len(rows):,} values for {table.size:,} rows.")
        train = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
        if rows.dtype != bool and len(stray := train[(train < 0) | (train >= table.size)]):
            raise DevianceError(
                f"There is no row at position {stray[0]}: the {table.size:,} positions count from 0, unlike R's."
            )
        test = np.flatnonzero(~rows) if rows.dtype == bool else _others(train, table.size)
        if not len(train) or not len(test):
            raise DevianceError("A given split must leave rows both to train on and to test on.")
        yield Resample(train, test, np.arange(table.size) if len(train) + len(test) > table.size else None)
