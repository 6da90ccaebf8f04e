"""Exact quantiles of values that need not fit in memory, by passes that narrow the range of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.data.moments import Moments
from deviance.data.source import Source

_BINS = 4096
_FEW = 20_000  # values in a range, which are then fetched and sorted


def quantiles(columns: Source[list[Array]], shares: Sequence[float] | Array, extents: Sequence[Moments] = ()) -> Array:
    """R's default, type 7, without gaps: a row for each column, and NaN for one that has no values.

    `extents` of the columns, if they are at hand, spare a pass.
    """
    shares = np.asarray(shares, float)
    if not columns.is_streamed:
        return np.array([_in_memory(pieces, shares) for pieces in zip(*columns.collect(), strict=True)])
    extents = extents or columns.reduce(lambda part: tuple(map(Moments.of, part)))
    searches = {
        (column, rank): _Range(column, _key(each.low), _key(each.high), 0, each.count)
        for column, each in enumerate(extents)
        for rank in _ranks(each.count, shares).ravel().tolist()
        if each.count
    }
    found, rows = _at_ranks(columns, searches), []
    for column, count in enumerate(each.count for each in extents):
        ends = [[found.get((column, rank), np.nan) for rank in side] for side in _ranks(count, shares).tolist()]
        rows.append(_between(np.array(ends), count, shares))
    return np.array(rows)


def _places(count: int, shares: Array) -> Array:
    """Counted from 1, which rounds as in R. The last bit of a quantile can show in the name of a level."""
    return 1 + (count - 1) * shares


def _ranks(count: int, shares: Array) -> Array:
    """From 0: a row for the values below the quantiles, and one for those above."""
    places = _places(count, shares)
    return np.array([np.floor(places), np.ceil(places)], np.intp) - 1


def _between(ends: Array, count: int, shares: Array) -> Array:
    (below, above), weight = ends, _places(count, shares) % 1
    with np.errstate(invalid="ignore"):
        return np.where(below == above, below, (1 - weight) * below + weight * above)


def _in_memory(pieces: Sequence[Array], shares: Array) -> Array:
    values = _present(pieces[0] if len(pieces) == 1 else np.concatenate(pieces))
    if not len(values):
        return shares * np.nan
    values.sort()  # which NumPy does faster than it partitions at several places
    return _between(values[_ranks(len(values), shares)], len(values), shares)


def _present(values: Array) -> Array:
    return values[~np.isnan(values)].astype(np.float64, copy=False)


def _key(value: float) -> int:
    """A whole number in the same order as the values, and the same for both zeros."""
    size = int(np.float64(abs(value)).view(np.int64))
    return size if value > 0 else -size


def _values(keys: Any) -> Any:
    return np.copysign(np.abs(keys).view(np.float64), keys)


@dataclass(frozen=True)
class _Range:
    column: int
    low: int
    high: int
    before: int  # how many values lie below it
    count: int

    @property
    def shift(self) -> int:
        return ((self.high - self.low) // _BINS).bit_length()

    @cached_property
    def edges(self) -> Array:
        """The least value of each bin."""
        starts = range(self.low, self.high + 1, 1 << self.shift)
        return _values(np.array(starts if self.count > _FEW else starts[:1], np.int64))

    def look(self, ordered: Array) -> Any:
        """Its values if they are few, and otherwise how many fall in each bin."""
        start, stop = ordered.searchsorted(self.edges[0]), ordered.searchsorted(_values(np.int64(self.high)), "right")
        if self.count <= _FEW:
            return [ordered[start:stop].copy()]
        return np.diff(ordered[start:stop].searchsorted(self.edges), append=stop - start)

    def narrowed(self, seen: Any, rank: int) -> _Range:
        if self.count <= _FEW:
            key = _key(np.partition(np.concatenate(seen), rank - self.before)[rank - self.before])
            return replace(self, low=key, high=key)
        at = int(np.searchsorted(np.cumsum(seen), rank - self.before, "right"))
        low = self.low + (at << self.shift)
        high = min(low + (1 << self.shift) - 1, self.high)
        return _Range(self.column, low, high, self.before + int(seen[:at].sum()), int(seen[at]))


def _looks(ranges: list[_Range], part: list[Array]) -> tuple[Any, ...]:
    # Gaps sort last. NumPy sorts in less time than it takes to test the values against a few ranges.
    ordered = lru_cache(maxsize=1)(lambda column: np.sort(part[column].astype(np.float64, copy=False)))
    return tuple(each.look(ordered(each.column)) for each in ranges)


def _at_ranks(columns: Source[list[Array]], searches: dict[tuple[int, int], _Range]) -> dict[tuple[int, int], float]:
    while wide := list(dict.fromkeys(each for each in searches.values() if each.low < each.high)):
        seen = dict(zip(wide, columns.reduce(partial(_looks, wide)), strict=True))
        searches = {at: each.narrowed(seen[each], at[1]) if each in seen else each for at, each in searches.items()}
    return {at: float(_values(np.int64(each.low))) for at, each in searches.items()}
