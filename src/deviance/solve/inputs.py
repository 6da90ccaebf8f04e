"""What a network's first layer sees. A factor of many levels stays as codes, and is never spelled out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
lazy from scipy.sparse import csc_array

from deviance.data.columns import Array


@dataclass(frozen=True)
class Coded:
    """Inputs of which a row has only a few that are not 0, before `shifts` are taken from all of them."""

    positions: Array  # by row, which inputs those are,
    values: Array  # and their values
    shifts: Array  # for every input, and 0 for the dense ones
    dense: Array  # which inputs are not coded


@dataclass(frozen=True)
class Inputs:
    dense: Array  # a row for each example, which begins with a 1 for the bias
    coded: Coded | None = None

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return self.dense.shape[1] if self.coded is None else len(self.coded.shifts)

    def taken(self, which: Array | slice) -> Inputs:
        def rows(values: Array) -> Array:
            return values[which] if isinstance(which, slice) else values.take(which, axis=0)

        if (coded := self.coded) is None:
            return Inputs(rows(self.dense))
        return Inputs(rows(self.dense), replace(coded, positions=rows(coded.positions), values=rows(coded.values)))

    def times(self, layer: Array, out: Array) -> Array:
        """By unit and row."""
        if (coded := self.coded) is None:
            return np.dot(layer.T, self.dense.T, out)
        weights = layer.take(coded.dense, axis=0)
        weights[0] -= coded.shifts.dot(layer)
        np.dot(weights.T, self.dense.T, out)
        out += np.einsum("ns,nsu->un", coded.values, layer.take(coded.positions, axis=0))
        return out

    def transposed_times(self, deltas: Array, out: Array) -> None:
        """From derivatives by unit and row, those of the layer."""
        if (coded := self.coded) is None:
            np.dot(self.dense.T, deltas.T, out)
            return
        sums = self.dense.T.dot(deltas.T)
        np.dot(coded.shifts[:, None], -sums[:1], out)
        out += _selector(coded) @ deltas.T
        out[coded.dense] = sums


def joined(pieces: Iterable[Inputs], rows: int) -> Inputs:
    """Without holding the dense parts of all the pieces at once."""
    first = next(pieces := iter(pieces))
    dense, filled, codes = np.empty((rows, first.dense.shape[1]), first.dense.dtype), 0, []
    for piece in chain([first], pieces):
        dense[filled : (filled := filled + len(piece))] = piece.dense
        codes += [(piece.coded.positions, piece.coded.values)] if piece.coded else []
    if first.coded is None:
        return Inputs(dense)
    positions, values = (np.ascontiguousarray(np.concatenate(each)) for each in zip(*codes, strict=True))
    return Inputs(dense, replace(first.coded, positions=positions, values=values))


def _selector(coded: Coded) -> Any:
    """A sparse matrix with a column for each row."""
    rows, slots = coded.positions.shape
    starts = np.arange(0, rows * slots + 1, slots, dtype=coded.positions.dtype)
    return csc_array((coded.values.ravel(), coded.positions.ravel(), starts), shape=(len(coded.shifts), rows))
