"""Evaluated rows to a `Block`."""

import math
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from deviance.data.columns import Array, Column, Factor
from deviance.design.block import Block, Places, Slot
from deviance.design.layout import Layout, Part, polynomial_contrasts
from deviance.design.rows import PACKED, Rows
from deviance.runtime.scratch import scratch

_FEW_LEVELS = 6  # up to here, dummies within a block cost less than sums by level
_DENSE_WORK = 10_000_000  # rows times columns squared, under which codes are not worth their overhead
_BLOCK_NUMBERS = 800_000  # about what a core's share of the cache holds


class Builder:
    """Decides once which terms are dense and which are coded, then builds any run of rows."""

    def __init__(self, layout: Layout, all_dense: bool) -> None:
        self.layout = layout
        self.plain_terms: list[tuple[int, int]] = []  # a variable as it stands, and its dense row
        self.dense_terms: list[tuple[tuple[Part, ...], slice]] = []
        self.coded_terms: list[tuple[list[Part], list[Part]]] = []
        dense, coded = [0] * layout.intercept, []
        numeric: list[int] = []
        for parts, span in zip(layout.terms, layout.spans, strict=True):
            indexed = [part for part in parts if part.is_indexed]
            if all_dense or math.prod(len(part.suffixes) for part in indexed) <= _FEW_LEVELS:
                if len(parts) == len(span) == 1 and parts[0].coding == "numbers":
                    self.plain_terms.append((parts[0].variable, len(dense)))
                else:
                    self.dense_terms.append((parts, slice(len(dense), len(dense) + len(span))))
                numeric += range(len(dense), len(dense) + len(span)) if not indexed else []
                dense += span
            else:
                self.coded_terms.append((indexed, [part for part in parts if not part.is_indexed]))
                coded += _level_places(parts, span, layout.width)
        self.places = Places(layout.width, np.array(dense, np.intp), tuple(coded))
        # Only an intercept can absorb a shift, and only columns that are always dense can take one.
        self.centrable = np.array(numeric if layout.intercept else [], np.intp)

    def block_rows(self, working: int = 4) -> int:
        """How many rows a block should have, if each also needs so many working numbers."""
        rows = _BLOCK_NUMBERS // (len(self.places.dense) + 2 * len(self.places.coded) + working)
        return min(max(rows, 256 if working > 400 else 2_048), 32_768)

    def pack(self, rows: Rows) -> Rows:
        """The rows with their plain numbers as one matrix, where a data frame already keeps them so.

        One long copy lets the threads work, where a short one for each column has them queue for the interpreter.
        """
        if len(self.plain_terms) < 4 or self.plain_terms[-1][1] - self.plain_terms[0][1] >= len(self.plain_terms):
            return rows
        plain = [variable for variable, _ in self.plain_terms]
        matrix = _as_matrix([rows.variables[at].values for at in plain])  # type: ignore[union-attr]
        uses = Counter(part.variable for parts in self.layout.terms for part in parts)
        if matrix is None or any(uses[at] > 1 for at in plain):
            return rows
        packed = set(plain)
        variables = [PACKED if at in packed else column for at, column in enumerate(rows.variables)]
        return replace(rows, variables=variables, packed=matrix)

    def build(self, rows: Rows, centres: Array | None = None) -> Block:
        """`centres` has a value for each column of the layout."""
        dense = scratch((len(self.places.dense), len(rows)))
        if self.layout.intercept:
            dense[0] = 1.0
        shifts = np.zeros(len(dense)) if centres is None else centres[self.places.dense]
        variables: list[Any] = rows.variables
        for variable, row in self.plain_terms:
            if variables[variable] is not PACKED:
                np.subtract(variables[variable].values, shifts[row], dense[row : row + 1], dtype=np.float64)
        if rows.packed is not None:
            span = slice(self.plain_terms[0][1], self.plain_terms[0][1] + len(rows.packed))
            np.subtract(rows.packed, shifts[span, None], dense[span], dtype=np.float64)
        for parts, span in self.dense_terms:
            dense[span] = _term_values(parts, variables)
            if centres is not None and shifts[span].any():
                dense[span] -= shifts[span, None]
        slots = [slot for indexed, others in self.coded_terms for slot in _slots(indexed, others, rows.variables)]
        return Block(self.places, dense, tuple(slots))


def builder_for(layout: Layout, rows: int) -> Builder:
    return _builder(layout, rows * layout.width**2 <= _DENSE_WORK)


_builder = lru_cache(maxsize=256)(Builder)


def _as_matrix(columns: list[Array]) -> Array | None:
    """A view of the columns, if they lie evenly spaced in one array."""
    first = columns[0]
    gaps = set(np.diff([values.ctypes.data for values in columns]).tolist())
    alike = all(v.base is first.base and (v.dtype, v.strides) == (first.dtype, first.strides) for v in columns)
    if first.ndim > 1 or first.base is None or len(gaps) != 1 or not alike:
        return None
    return as_strided(first, (len(columns), len(first)), (gaps.pop(), *first.strides), writeable=False)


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
