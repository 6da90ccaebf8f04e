"""Evaluated rows to a `Block`."""

import math
from functools import lru_cache

import numpy as np

from deviance.data.columns import Array, Column, Factor
from deviance.design.block import Block, Places, Slot
from deviance.design.layout import Layout, Part, polynomial_contrasts
from deviance.design.rows import Rows

_FEW_LEVELS = 6  # up to here, dummies within a block cost less than sums by level
_DENSE_WORK = 10_000_000  # rows times columns squared, under which codes are not worth their overhead
_BLOCK_NUMBERS = 420_000  # about what a core's share of the cache holds


class Builder:
    """Decides once which terms are dense and which are coded, then builds any run of rows."""

    def __init__(self, layout: Layout, all_dense: bool) -> None:
        self.layout = layout
        self.dense_terms: list[tuple[tuple[Part, ...], slice]] = []
        self.coded_terms: list[tuple[list[Part], list[Part]]] = []
        dense, coded, numeric = [0] * layout.intercept, [], []
        for parts, span in zip(layout.terms, layout.spans, strict=True):
            indexed = [part for part in parts if part.is_indexed]
            if all_dense or math.prod(len(part.suffixes) for part in indexed) <= _FEW_LEVELS:
                self.dense_terms.append((parts, slice(len(dense), len(dense) + len(span))))
                numeric += range(len(dense), len(dense) + len(span)) if not indexed else []
                dense += span
            else:
                self.coded_terms.append((indexed, [part for part in parts if not part.is_indexed]))
                coded += _level_places(parts, span, layout.width)
        self.places = Places(layout.width, np.array(dense, np.intp), tuple(coded))
        # Only an intercept can absorb a shift, and only columns that are always dense can take one.
        self.centrable = np.array(numeric if layout.intercept else [], np.intp)
        self.block_rows = min(max(_BLOCK_NUMBERS // (len(dense) + 2 * len(coded) + 1), 2_048), 32_768)

    def build(self, rows: Rows, centres: Array | None = None) -> Block:
        """`centres` has a value for each column of the layout."""
        dense = np.empty((len(self.places.dense), len(rows)))
        if self.layout.intercept:
            dense[0] = 1.0
        shifts = [0.0] * len(dense) if centres is None else centres[self.places.dense].tolist()
        for parts, span in self.dense_terms:
            if len(parts) == 1 and parts[0].coding == "numbers" and len(parts[0].suffixes) == 1:
                values = rows.variables[parts[0].variable].values  # type: ignore[union-attr]
                np.subtract(values, shifts[span.start], out=dense[span], dtype=np.float64)
            else:
                dense[span] = _term_values(parts, rows.variables)
                if any(shifts[span]):
                    dense[span] -= np.array(shifts[span])[:, None]
        slots = [slot for indexed, others in self.coded_terms for slot in _slots(indexed, others, rows.variables)]
        return Block(self.places, dense, tuple(slots))


def builder_for(layout: Layout, rows: int) -> Builder:
    return _builder(layout, rows * layout.width**2 <= _DENSE_WORK)


_builder = lru_cache(maxsize=256)(Builder)


def _level_places(parts: tuple[Part, ...], span: range, nowhere: int) -> list[Array]:
    """For each column of the term's numeric parts, the coefficient of each cell of its factors."""
    grid = np.array(span).reshape([len(part.suffixes) for part in parts], order="F")
    grid = np.pad(grid, [(int(part.coding == "treatment"), 0) for part in parts], constant_values=nowhere)
    grid = grid.transpose(np.argsort([not part.is_indexed for part in parts], kind="stable"))
    cells = math.prod(grid.shape[: sum(part.is_indexed for part in parts)])
    return list(grid.reshape((cells, -1), order="F").T.copy())


def _slots(indexed: list[Part], others: list[Part], variables: list[Column]) -> list[Slot]:
    cells = None
    for part in reversed(indexed):
        factor = variables[part.variable]
        assert isinstance(factor, Factor)
        cells = factor.codes.astype(np.intp) if cells is None else cells * len(factor.levels) + factor.codes
    assert cells is not None
    return [Slot(cells, values) for values in _term_values(others, variables)] if others else [Slot(cells)]


def _term_values(parts: tuple[Part, ...] | list[Part], variables: list[Column]) -> Array:
    """Every product of one column from each part, the first varying fastest."""
    values = _part_values(parts[0], variables[parts[0].variable])
    for part in parts[1:]:
        more = _part_values(part, variables[part.variable])
        values = (more[:, None] * values).reshape(len(more) * len(values), more.shape[1])
    return values


def _part_values(part: Part, column: Column) -> Array:
    if not isinstance(column, Factor):
        return np.atleast_2d(column.floats())
    if part.coding == "polynomial":
        return polynomial_contrasts(len(column.levels)).take(column.codes, axis=1)
    first = int(part.coding == "treatment")
    return column.codes == np.arange(first, len(column.levels), dtype=column.codes.dtype)[:, None]
