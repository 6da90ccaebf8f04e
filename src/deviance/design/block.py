"""A run of the design's rows: numbers as one dense array and factors as codes, never as dummies."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
lazy from scipy.sparse import csc_array

from deviance.data.columns import Array
from deviance.runtime.scratch import scratch

_SMALL = 16_000  # numbers in a block, below which a general product beats a symmetric one
_MOST_PRODUCTS = 60_000
_IN_CACHE = 420_000  # numbers
_MANY_LEVELS = 100
_TILE = 4  # BLAS works in tiles, and a ragged edge costs it more than rows of zeros do

Sums = tuple[Array, ...]  # a block's share of X'WX, in a form that adds up


@dataclass(frozen=True, eq=False)
class Places:
    """Which coefficient each dense row and each level stands for. `width` itself means none."""

    width: int
    dense: Array
    coded: tuple[Array, ...] = ()
    compact: bool = False  # whether `assemble` gives `many_levels` just one row between them, for their diagonal
    derived: int = 0  # how many dense rows, at the end, are combinations of the others and not data

    @cached_property
    def in_order(self) -> bool:
        return not self.coded and np.array_equal(self.dense, np.arange(self.width))

    @cached_property
    def everything(self) -> Array:
        return np.concatenate([self.dense, *self.coded])

    @cached_property
    def origins(self) -> Array:
        """For each coefficient, its position among the dense rows and levels."""
        origins = np.empty(self.width + 1, np.intp)
        origins[self.everything] = np.arange(len(self.everything))
        return origins[:-1]

    @cached_property
    def many_levels(self) -> Array:
        """The coefficients of the largest factor, if it is large. X'WX is diagonal among them."""
        levels = max(self.coded, key=len, default=self.dense[:0])
        return np.sort(levels[levels < self.width]) if len(levels) >= _MANY_LEVELS else levels[:0]

    @cached_property
    def rest(self) -> Array:
        return np.delete(np.arange(self.width), self.many_levels)

    @cached_property
    def _rows(self) -> Array:
        """For each coefficient, and then for none, its row in what `assemble` builds."""
        if not self.compact:
            return np.arange(self.width + 1)
        rows = np.full(self.width + 1, len(self.rest))
        rows[self.rest], rows[-1] = np.arange(len(self.rest)), len(self.rest) + 1
        return rows

    def assemble(self, sums: Sums) -> Array:
        """X'WX, with a leading axis if there were several sets of weights."""
        if self.in_order:
            return sums[0]
        rows, parts = self._rows, iter(sums)
        whole = np.zeros((*sums[0].shape[:-2], rows[-1] + 1, self.width + 1))
        whole[..., rows[self.dense, None], self.dense] = next(parts)
        for levels in self.coded:
            whole[..., rows[levels], levels] = next(parts)
        for first, second in [(levels, self.dense) for levels in self.coded] + list(combinations(self.coded, 2)):
            whole[..., rows[first, None], second] = whole[..., rows[second], first[:, None]] = next(parts)
        return whole[..., :-1, :-1]


@dataclass(slots=True)
class Slot:
    """Columns of which each row has just one: a level for each row, and the value there (1 if None)."""

    codes: Array
    values: Array | None = None


@dataclass(slots=True)
class Block:
    """Coefficients, residuals and weights may all have a leading axis, to do several at once."""

    places: Places
    dense: Array  # a row for each column
    slots: tuple[Slot, ...] = ()
    _products: Array | None = field(default=None, init=False)  # of each pair of dense rows

    def __len__(self) -> int:
        return self.dense.shape[1]

    def times(self, coefficients: Array) -> Array:
        """X @ b."""
        if self.places.in_order:
            return coefficients.dot(self.dense)
        padded = np.zeros((*coefficients.shape[:-1], self.places.width + 1))
        padded[..., :-1] = coefficients
        result = padded.take(self.places.dense, axis=-1).dot(self.dense)
        for slot, levels in zip(self.slots, self.places.coded, strict=True):
            result += _product(padded.take(levels, axis=-1).take(slot.codes, axis=-1), slot.values)
        return result

    def transposed_times(self, residuals: Array) -> Array:
        """X' @ r."""
        sums = residuals.dot(self.dense.T)
        if self.places.in_order:
            return sums
        by_level = [
            _sums_by(slot.codes, _product(residuals, slot.values), len(levels))
            for slot, levels in zip(self.slots, self.places.coded, strict=True)
        ]
        return np.concatenate([sums, *by_level], axis=-1).take(self.places.origins, axis=-1)

    def cross(self, weights: Array | None) -> Sums:
        """This block's share of X'WX, for `Places.assemble`. Single-precision weights give a quicker, rougher one."""
        gram = self._dense_cross(weights)
        if not self.slots:
            return (gram,)
        weights = np.ones(len(self)) if weights is None else weights
        sizes = [len(levels) for levels in self.places.coded]
        coded = [(slot, _product(weights, slot.values), size) for slot, size in zip(self.slots, sizes, strict=True)]
        across = np.ascontiguousarray(self.dense.T)
        return (
            gram,
            *(_sums_by(slot.codes, _product(scaled, slot.values), size) for slot, scaled, size in coded),
            *(_rows_summed_by(slot.codes, scaled, size, across) for slot, scaled, size in coded),
            *(
                _sums_by(slot.codes * count + other.codes, _product(scaled, other.values), size * count).reshape(
                    *weights.shape[:-1], size, count
                )
                for (slot, scaled, size), (other, _, count) in combinations(coded, 2)
            ),
        )

    def _dense_cross(self, weights: Array | None) -> Array:
        count = len(self.dense)
        if weights is None or weights.ndim == 1 or count * self.dense.size > _MOST_PRODUCTS:
            return _dense_cross(self.dense, weights)
        if self._products is None:  # one product then serves all the sets of weights, on every pass
            self._products = (self.dense[:, None] * self.dense).reshape(count * count, len(self)).T.copy()
        return weights.dot(self._products).reshape(len(weights), count, count)

    def quadratic(self, matrix: Array) -> Array:
        """x'Mx for each row, with M symmetric: a leverage, or the variance of a prediction."""
        if self.places.in_order:
            return np.einsum("...jn,jn->...n", matrix @ self.dense, self.dense)

        def entries(rows: Array, columns: Array) -> Array:
            """0 for what stands for no coefficient."""
            last = self.places.width - 1
            if last < 0:
                return np.zeros(matrix.shape[:-2] + np.broadcast_shapes(rows.shape, columns.shape))
            return np.where((rows > last) | (columns > last), 0, matrix[..., rows.clip(0, last), columns.clip(0, last)])

        dense, coded = self.places.dense, list(zip(self.slots, self.places.coded, strict=True))
        across = entries(dense[:, None], dense) @ self.dense
        for slot, levels in coded:
            across += _product((2 * entries(dense[:, None], levels)).take(slot.codes, axis=-1), slot.values)
        result = np.einsum("...jn,jn->...n", across, self.dense)
        for slot, levels in coded:
            result += _product(_product(entries(levels, levels).take(slot.codes, axis=-1), slot.values), slot.values)
        for (slot, levels), (other, others) in combinations(coded, 2):
            result += _product(
                _product(2 * entries(levels[slot.codes], others[other.codes]), slot.values), other.values
            )
        return result

    def rows(self, which: Array) -> Array:
        """A few rows of X, spelled out."""
        matrix = np.zeros((len(which), self.places.width + 1))
        matrix[:, self.places.dense] = self.dense[:, which].T
        for slot, levels in zip(self.slots, self.places.coded, strict=True):
            values = 1.0 if slot.values is None else slot.values[which]
            matrix[np.arange(len(which)), levels[slot.codes[which]]] = values
        return matrix[:, :-1]


def _product(values: Array, factor: Array | None) -> Array:
    return values if factor is None else values * factor


def _sums_by(codes: Array, values: Array, size: int) -> Array:
    if values.ndim == 1:
        return np.bincount(codes, values, size)
    return np.array([np.bincount(codes, row, size) for row in values])


def _rows_summed_by(codes: Array, weights: Array, size: int, matrix: Array) -> Array:
    """For each level, the weighted sum of the matrix's rows."""
    sets = 1 if weights.ndim == 1 else len(weights)
    indices = codes if sets == 1 else (codes[:, None] + np.arange(sets) * size).ravel()
    starts = np.arange(0, len(indices) + 1, sets)
    selector = csc_array((weights.T.ravel(), indices, starts), shape=(sets * size, len(codes)))
    return (selector @ matrix).reshape(*weights.shape[:-1], size, matrix.shape[1])


def _dense_cross(dense: Array, weights: Array | None) -> Array:
    if weights is None:
        return dense @ dense.T
    if dense.size < _SMALL and len(dense) * weights.size < _MOST_PRODUCTS:
        return (dense * weights).dot(dense.T) if weights.ndim == 1 else (dense * weights[:, None]) @ dense.T
    if weights.ndim > 1:
        return np.array([_dense_cross(dense, row) for row in weights])
    if weights.min() < 0:
        return (dense * weights) @ dense.T
    count = len(dense)
    padded = count + -count % _TILE if count > 2 * _TILE and count % _TILE > 1 else count
    roots, gram = np.sqrt(weights), np.zeros((padded, padded))
    step = max(_IN_CACHE // count, 1_024)
    for start in range(0, len(roots), step):
        rows = dense[:, start : start + step]
        piece = scratch((padded, rows.shape[1]), roots.dtype)
        np.multiply(rows, roots[start : start + step], piece[:count], dtype=roots.dtype)
        piece[count:] = 0
        gram += piece @ piece.T
    return gram[:count, :count]
