"""Dropping the training rows that have gaps, and refusing values that no fit can use."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from deviance.data.columns import Array, Column, Numbers, gaps_in
from deviance.data.table import Chunk, Table
from deviance.design.blueprint import every_column
from deviance.design.rows import LARGEST, Rows, is_plain
from deviance.formula import nodes
from deviance.formula.nodes import Node
from deviance.runtime.errors import DevianceError, counted, listing


@dataclass
class Census:
    used: int
    gaps: Counter[str] = field(default_factory=Counter)  # by variable
    undefined: Counter[str] = field(default_factory=Counter)  # gaps that a function made, by variable

    def __add__(self, other: Census) -> Census:
        return Census(self.used + other.used, self.gaps + other.gaps, self.undefined + other.undefined)

    @property
    def causes(self) -> str:
        return listing(f"{name} ({count:,})" for name, count in self.gaps.most_common())

    def notes(self, total: int) -> list[str]:
        notes = [f"{counted(total - self.used, 'row')} of {total:,} dropped for gaps in {self.causes}."]
        for name, count in self.undefined.items():
            notes.append(f"{name} is undefined in {counted(count, 'row')} with no gap in the data; dropped too.")
        return notes


def complete_rows(rows: Rows, sources: list[Node], chunk: Chunk, table: Table, keep_gaps: bool) -> tuple[Rows, Census]:
    """`sources` says what made each of `every_column(rows)`. `keep_gaps` spares the gaps in predictors."""
    columns = every_column(rows)
    census, doubtful, dropped = Census(len(rows)), [], None
    spared = len(rows.variables) if keep_gaps else 0
    for at, (column, node, plain) in enumerate(zip(columns, sources, chunk.each(is_plain, columns), strict=True)):
        if plain:
            continue
        doubtful.append((column, node))
        if at >= spared and (count := int(np.count_nonzero(gaps := gaps_in(column)))):
            dropped = gaps if dropped is None else dropped | gaps
            census.gaps[node.text] = count
            if made := _gaps_made_by(node, gaps, chunk, table):
                census.undefined[node.text] = made
    for column, node in doubtful:
        _check_size(column, node, dropped, chunk, table)
    if dropped is not None:
        rows = rows.taken(np.flatnonzero(~dropped))
        census.used = len(rows)
    if rows.weights is not None and (negative := np.flatnonzero(rows.weights < 0)).size:
        place = table.row_name(int(rows.positions[negative[0]]))
        raise DevianceError(
            f"Weights cannot be negative, but {place} has {rows.weights[negative[0]]:g}. "
            "Correct it, or use 0 to leave the row out."
        )
    return rows, census


def _gaps_made_by(node: Node, gaps: Array, chunk: Chunk, table: Table) -> int:
    if isinstance(node, nodes.Name):
        return 0
    for name in nodes.names_in(node):
        if name in table.names:
            gaps = gaps & ~gaps_in(chunk[name])
    return int(np.count_nonzero(gaps))


def _check_size(column: Column, node: Node, dropped: Array | None, chunk: Chunk, table: Table) -> None:
    if not isinstance(column, Numbers):
        return
    sizes = np.abs(np.atleast_2d(column.values)).max(axis=0)
    sizes[np.isnan(sizes)] = 0
    if dropped is not None:
        sizes[dropped] = 0
    largest = float(sizes.max(initial=0))
    if largest > LARGEST:
        place = table.row_name(chunk.start + int(sizes.argmax()))
        if np.isinf(largest):
            raise DevianceError(
                f"{node.text} is infinite in {place} ({counted(int(np.isinf(sizes).sum()), 'row')} in all). "
                "Correct the value, mark it as a gap, or use a transform that is defined there."
            )
        raise DevianceError(f"{node.text} reaches {largest:g} in {place}, past the limit of {LARGEST:g}. Rescale it.")
    if 0 < largest < 1 / LARGEST:
        raise DevianceError(f"{node.text} never exceeds {largest:g}, under the limit of {1 / LARGEST:g}. Rescale it.")
