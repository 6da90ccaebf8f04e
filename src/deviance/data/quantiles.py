"""Exact quantiles of values that need not fit in memory, by passes that narrow the range of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source

_BINS = 4096
_FEW = 20_000  # values in a range, which are then fetched and sorted
_SIGN = np.uint64(1 << 63)


def quantiles(columns: Source[list[Array]], shares: Sequence[float] | Array) -> Array:
    """R's default, type 7, without gaps: a row for each column, and NaN for one that has no values."""
    shares = np.asarray(shares, float)
    if not columns.is_streamed:
        return np.array([_in_memory(pieces, shares) for pieces in zip(*columns.collect(), strict=True)])
    keys = columns.view(lambda values: [_keys(each) for each in values])
    extents = keys.reduce(lambda part: list(map(_extent, part)), lambda *both: list(map(_joined, *both)))
    searches = {
        (column, rank): _Range(column, low, high, 0, count)
        for column, (count, low, high) in enumerate(extents)
        for rank in _ranks(count, shares).ravel().tolist()
        if count
    }
    found, rows = _at_ranks(keys, searches), []
    for column, (count, _, _) in enumerate(extents):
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


def _keys(values: Array) -> Array:
    """Whole numbers in the same order as the values."""
    bits = _present(values).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _value(key: int) -> float:
    bits = np.uint64(key)
    return float((bits ^ _SIGN if bits & _SIGN else ~bits).view(np.float64))


def _extent(keys: Array) -> tuple[int, int, int]:
    return len(keys), int(keys.min(initial=2**64 - 1)), int(keys.max(initial=0))


def _joined(first: tuple[int, int, int], second: tuple[int, int, int]) -> tuple[int, int, int]:
    return first[0] + second[0], min(first[1], second[1]), max(first[2], second[2])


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

    def look(self, keys: Array) -> Any:
        """Its keys if they are few, and otherwise how many fall in each bin."""
        inside = keys[(keys >= self.low) & (keys <= self.high)]
        if self.count <= _FEW:
            return [inside]
        return np.bincount(((inside - self.low) >> self.shift).astype(np.intp), minlength=_BINS)

    def narrowed(self, seen: Any, rank: int) -> "_Range":
        if self.count <= _FEW:
            key = int(np.partition(np.concatenate(seen), rank - self.before)[rank - self.before])
            return replace(self, low=key, high=key)
        at = int(np.searchsorted(np.cumsum(seen), rank - self.before, "right"))
        low = self.low + (at << self.shift)
        high = min(low + (1 << self.shift) - 1, self.high)
        return _Range(self.column, low, high, self.before + int(seen[:at].sum()), int(seen[at]))


def _at_ranks(keys: Source[list[Array]], searches: dict[tuple[int, int], _Range]) -> dict[tuple[int, int], float]:
    while wide := list(dict.fromkeys(each for each in searches.values() if each.low < each.high)):
        looks = keys.reduce(lambda part, wide=wide: tuple(each.look(part[each.column]) for each in wide))  # type: ignore[misc]
        seen = dict(zip(wide, looks, strict=True))
        searches = {at: each.narrowed(seen[each], at[1]) if each in seen else each for at, each in searches.items()}
    return {at: _value(each.low) for at, each in searches.items()}
