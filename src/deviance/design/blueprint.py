"""What a formula learned from its training rows, replayed unchanged on any others."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deviance.data.columns import Array, Column, Factor, Levels, Numbers, as_factor, as_number, gaps_in
from deviance.data.source import Source
from deviance.data.table import Chunk, Table
from deviance.design.expressions import Scope
from deviance.design.factors import recoded
from deviance.design.layout import Layout, Shape, lay_out
from deviance.design.operators import as_dates
from deviance.design.rows import Rows, is_plain
from deviance.design.text import not_numbers
from deviance.formula.terms import Terms
from deviance.runtime.errors import DevianceError, listing

_TRUTH = {"true": 1.0, "false": 0.0, "t": 1.0, "f": 0.0, "1": 1.0, "0": 0.0}


@dataclass(frozen=True, eq=False)
class Blueprint:
    terms: Terms
    kinds: dict[str, str | Levels]  # how each column was typed; levels where a call may depend on them
    states: dict[str, Any]  # what each call learned, by its text
    codings: tuple[Levels | tuple[str, ...], ...]  # for each variable: levels, or a matrix's column names
    coarse: tuple[str, ...]  # columns stored with less than double precision
    keeps_gaps: bool = False  # whether a row with a gap in a predictor can be scored

    @cached_property
    def layout(self) -> Layout:
        shapes = (
            Shape(tuple(coding.labels), "ordered" if coding.ordered else "factor")
            if isinstance(coding, Levels)
            else Shape(coding)
            for coding in self.codings
        )
        return lay_out(self.terms, tuple(shapes))

    @cached_property
    def columns(self) -> list[str]:
        """What a table needs in order to be scored."""
        return [name for name in self.terms.predictor_names if name in self.kinds]

    def rows(
        self,
        table: Table,
        unseen: str = "error",
        observed: bool = False,
        weights: str | None = None,
        only: Array | Callable[[Chunk], Array] | None = None,
    ) -> Source[Rows]:
        """The rows that can be scored. With `observed`, those that have a response too.

        `only` is a mask over the table, or gives one for a chunk.
        """
        for name in self.kinds if observed else self.columns:
            table.require(name)

        def evaluated(chunk: Chunk) -> Rows:
            def column(name: str) -> Column:
                return conformed(chunk[name], self.kinds[name], name, unseen)

            rows = evaluate(self.terms, chunk, column, self.kinds, self.states, unseen, observed, weights)
            if only is not None:
                mask = only(chunk) if callable(only) else only[chunk.start : chunk.start + chunk.size]
                rows = rows.taken(np.flatnonzero(mask))
            if self.keeps_gaps:
                return self._with_gaps(rows, unseen)
            rows = self.coded(_finite(rows), unseen)
            return _finite(rows) if unseen == "missing" else rows

        return table.chunks.map(evaluated)

    def _with_gaps(self, rows: Rows, unseen: str) -> Rows:
        """An unseen level is not a gap, so its row is not scored. Nor is one with an infinite value."""
        coded, unusable = self.coded(rows, unseen), np.zeros(len(rows), bool)
        for before, after in zip(rows.variables, coded.variables, strict=True):
            if isinstance(after, Factor):
                unusable |= gaps_in(after) & ~gaps_in(before) if unseen == "missing" else False
            elif not is_plain(after):
                unusable |= np.isinf(np.atleast_2d(after.values)).any(axis=0)
        return _finite(coded.taken(np.flatnonzero(~unusable)) if unusable.any() else coded, len(rows.variables))

    def complete(self, chunk: Chunk, names: Mapping[str, int], weights: str | None) -> Array:
        """A mask of the rows that a fit could use."""
        mask, alone = np.zeros(chunk.size, bool), Source[Chunk]([Chunk(chunk.size, 0, chunk.__getitem__)])
        mask[self.rows(Table(names, alone, chunk.size), "missing", True, weights).first().numbers] = True
        return mask

    def coded(self, rows: Rows, unseen: str = "error") -> Rows:
        """The rows with every factor on its training levels."""
        variables = [
            recoded(column, coding, node.text, unseen) if isinstance(coding, Levels) else column
            for column, coding, node in zip(rows.variables, self.codings, self.terms.variables, strict=True)
        ]
        return Rows(rows.positions, variables, rows.offset, rows.response, rows.weights)


def evaluate(
    terms: Terms,
    chunk: Chunk,
    column: Callable[[str], Column],
    names: Container[str],
    states: dict[str, Any],
    unseen: str = "error",
    observed: bool = True,
    weights: str | None = None,
) -> Rows:
    scope = Scope(column, names, states, unseen)
    rows = Rows(range(chunk.start, chunk.start + chunk.size), [scope.variable(node) for node in terms.variables])
    for node in terms.offsets:
        offset = scope.variable(node)
        assert isinstance(offset, Numbers)
        rows.offset = offset.values if rows.offset is None else rows.offset + offset.values
    if observed and terms.response is not None:
        rows.response = scope.variable(terms.response)
    if weights is not None:
        rows.weights = as_weights(chunk[weights], weights)
    return rows


def as_weights(column: Column, name: str) -> Array:
    if isinstance(column, Factor):
        raise not_numbers(column, name)
    if column.kind not in ("number", "logical"):
        raise DevianceError(f"The weights must be numbers, but {name} is a {column.kind} column.")
    return column.floats()


def every_column(rows: Rows) -> list[Column]:
    """The variables, then the response, offset and weights where there are any."""
    extras = [Numbers(values) for values in (rows.offset, rows.weights) if values is not None]
    return rows.variables + ([] if rows.response is None else [rows.response]) + extras


def _finite(rows: Rows, spared: int = 0) -> Rows:
    unusable = [
        gaps_in(column) if isinstance(column, Factor) else ~np.isfinite(np.atleast_2d(column.values)).all(axis=0)
        for column in every_column(rows)[spared:]
        if not is_plain(column)
    ]
    return rows.taken(np.flatnonzero(~np.logical_or.reduce(unusable))) if unusable else rows


def conformed(column: Column, kind: str | Levels, name: str, unseen: str) -> Column:
    """A new table's column as the type it had in training, so that it cannot mean something else."""
    if isinstance(kind, Levels):
        return recoded(column, kind, name, unseen)
    if kind == "text":
        factor = as_factor(column)
        return Factor(factor.codes, factor.levels)
    if isinstance(column, Numbers) and (column.kind == kind or (column.kind, kind) == ("logical", "number")):
        return Numbers(column.values, kind)
    if gaps_in(column).all():
        return Numbers(np.full(len(gaps_in(column)), np.nan), kind)
    factor = as_factor(column)
    if isinstance(column, Factor) and kind == "date":
        return as_dates(column, f"Column {name}")
    if kind == "logical":
        values = [_TRUTH.get(text.strip().lower(), np.nan) for text in factor.labels]
    else:
        readable = isinstance(column, Factor) and kind == "number"
        values = [as_number(level) if readable else np.nan for level in factor.levels]
    found = zip(factor.labels, values, factor.counts(), strict=True)
    if strays := [repr(text) for text, value, count in found if count and np.isnan(value)]:
        raise DevianceError(
            f"Column {name} held {kind}s when the model was fitted, but here it holds {listing(strays, 4)}. "
            "Correct those cells or mark them as gaps."
        )
    return Numbers(factor.looked_up(values, np.nan), kind)
