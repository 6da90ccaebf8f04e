"""Which rows have gaps, and in what patterns."""

from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, gaps_in
from deviance.data.frames import to_frame
from deviance.data.snapshots import column_reader
from deviance.data.table import Table
from deviance.display.document import Document, Grid, Lines, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.display.grids import grids, noted
from deviance.explore.tables import named, table_with_rows, usable
from deviance.runtime.errors import counted, listing
lazy from deviance.explore.figures import of_gaps

_PATTERNS_SHOWN = 15


def gaps(data: Any, columns: Any = None) -> Gaps:
    """The rows that have a gap in any of `columns` (by default all), each column's count, and the patterns of gaps.

    A column of another kind than numbers, labels or times, such as lists, is left out with a note.
    """
    table = table_with_rows(data)
    names = named(table, columns)
    masks = _in_text(data, table, names) if isinstance(data, pd.DataFrame) else {}
    others, notes = usable(table, [name for name in names if name not in masks], columns is not None)
    masks |= {name: gaps_in(table.column(name)) for name in others}
    return Gaps(table, {name: masks[name] for name in names if name in masks}, notes)


def _in_text(frame: pd.DataFrame, table: Table, names: list[str]) -> dict[str, Array]:
    """pandas knows these gaps already, and finding the levels would take most of the time."""
    read = column_reader(frame)
    arrays = {name: read(table.names[name]) for name in names}
    return {name: each.isna() for name, each in arrays.items() if isinstance(each, pd.arrays.ArrowStringArray)}


class Gaps(Document, Plottable):
    """`rows` has the index labels of the incomplete rows, `positions` their places from 0, and `table` their values.

    `counts` has each column's gaps, `mask` where they are in the incomplete rows, and `patterns` which go together.
    """

    def __init__(self, table: Table, masks: dict[str, Array], notes: list[str]) -> None:
        counts = {name: np.count_nonzero(mask) for name, mask in masks.items()}
        self._table, self.n, self.notes = table, table.size, notes
        self._masks = {name: mask for name, mask in masks.items() if counts[name]}
        self.positions = np.flatnonzero(reduce(np.logical_or, self._masks.values(), np.zeros(table.size, bool)))
        self.complete = table.size - len(self.positions)
        self.counts = pd.Series(list(counts.values()), list(counts), int, "missing")

    @cached_property
    def rows(self) -> pd.Index:
        """The index labels of the incomplete rows."""
        return self._table.index[self.positions]

    @cached_property
    def mask(self) -> pd.DataFrame:
        """Where the gaps are in the incomplete rows, for the columns that have any."""
        masks = np.array([mask[self.positions] for mask in self._masks.values()], bool)
        return pd.DataFrame(masks.reshape(len(self._masks), len(self.positions)).T, self.rows, list(self._masks))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The incomplete rows."""
        return to_frame(self._table.taken(self.positions), names=usable(self._table, list(self._table.names))[0])

    @cached_property
    def patterns(self) -> pd.DataFrame:
        """Each set of columns that are missing together, the commonest first, with its rows and its share of all."""
        mask, names = self.mask.to_numpy(bool), self.mask.columns.to_numpy()
        packed = np.ascontiguousarray(np.packbits(mask, axis=1))
        keys = packed.view(f"V{packed.shape[1]}").ravel() if len(mask) else np.zeros(0)
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        order = np.lexsort([first, -counts])
        missing = [tuple(names[row]) for row in mask[first[order]]]
        return pd.DataFrame({"missing": missing, "rows": counts[order], "share": counts[order] / self.n})

    def _drawings(self) -> Drawings:
        return of_gaps(self)

    def _sections(self) -> list[Section]:
        if not len(self.rows):
            return [Lines([f"No gaps in {counted(self.n, 'row')}"]), *noted(self.notes)]
        heading = f"Rows with gaps: {len(self.rows):,} of {self.n:,} ({len(self.rows) / self.n:.1%})"
        rest = f" and {len(self.rows) - 10:,} more" * (len(self.rows) > 10)
        counts, shown = self.counts[self.counts > 0], self.patterns.head(_PATTERNS_SHOWN)
        by_column = counts.to_frame().assign(share=(counts / self.n).map("{:.1%}".format))
        cells = [("Rows", [f"{n:,}" for n in shown["rows"]]), ("", [listing(each) for each in shown["missing"]])]
        footer = f"and {len(self.patterns) - len(shown):,} more in patterns" * (len(self.patterns) > len(shown))
        return [
            Lines([heading, f"Index: {listing(self.rows[:10], 10)}{rest}"]),
            *grids("By column:", by_column, rest="counts"),
            Grid("Missing together:", cells, footer),
            *noted(self.notes),
        ]
