"""Columns of numbers about their centres, a block of rows at a time, so that a long table is never copied."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce

import numpy as np

from deviance.data.columns import Array
from deviance.runtime.threads import ordered_map

_CELLS = 1 << 17  # of a block, so that it stays in the cache
_SAMPLE = 500


class Centred:
    """A block has a row for each column. One without gaps is centred on its mean, and any other near its median."""

    def __init__(self, columns: Sequence[Array]) -> None:
        self.columns, self.size = columns, len(columns[0])
        self.centres = np.array([np.add.reduce(values, dtype=np.float64) for values in columns]) / self.size
        gappy = np.flatnonzero(np.isnan(self.centres)).tolist()
        self.centres[gappy], self.has_gaps = [_middle(columns[at]) for at in gappy], bool(gappy)
        self._run = max(_CELLS // len(columns), 8 * len(columns))

    def each(self, function: Callable[[Array], Array]) -> Iterator[Array]:
        """Of every block, which it must not change."""
        if self.size <= self._run:
            return iter([function(self._only_block)])
        return ordered_map(lambda start: function(self._block(start)), range(0, self.size, self._run))

    def summed(self, function: Callable[[Array], Array]) -> Array:
        return reduce(operator.iadd, self.each(function))

    @cached_property
    def lengths(self) -> Array:
        return np.sqrt(self.summed(lambda block: np.einsum("ij,ij->i", block, block)))

    @cached_property
    def _only_block(self) -> Array:
        return self._block(0)

    def _block(self, start: int) -> Array:
        block = np.array([values[start : start + self._run] for values in self.columns], np.float64)
        block -= self.centres[:, None]
        return block


def _middle(values: Array) -> float:
    """A value that an outlier cannot drag from the rest, which would make sums about it cancel."""
    for some in (values[:: math.ceil(len(values) / _SAMPLE)], values):
        if len(known := some[~np.isnan(some)]):
            return float(np.partition(known, len(known) // 2)[len(known) // 2])
    return 0.0
