"""Which rows have gaps, and in what patterns."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import gaps_in
from deviance.data.frames import to_frame
from deviance.data.table import Table
from deviance.display.document import Document, Grid, Lines, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.display.grids import grids
from deviance.explore.tables import named, table_with_rows
from deviance.runtime.errors import counted, listing

_PATTERNS_SHOWN = 15


def gaps(data: Any, columns: Any = None) -> "Gaps":
    """The rows that have a gap in any of the columns, each column's count, and the patterns of gaps."""
    table = table_with_rows(data)
    return Gaps(table, named(table, columns))


class Gaps(Document, Plottable):
    """`rows` has the index labels of the incomplete rows, `positions` their places from 0, and `table` their values."""

    def __init__(self, table: Table, names: list[str]) -> None:
        found = {name: mask for name in names if (mask := gaps_in(table.column(name))).any()}
        self._table, self.n = table, table.size
        masks = np.array(list(found.values()), bool).reshape(len(found), table.size)
        self.positions = np.flatnonzero(masks.any(axis=0))
        self.rows, self.complete = table.index[self.positions], table.size - len(self.positions)
        self.mask = pd.DataFrame(masks[:, self.positions].T, self.rows, list(found))
        self.counts = self.mask.sum().reindex(names, fill_value=0).astype(int).rename("missing")

    @cached_property
    def table(self) -> pd.DataFrame:
        return to_frame(self._table.taken(self.positions))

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
        from deviance.explore.figures import of_gaps

        return of_gaps(self)

    def _sections(self) -> list[Section]:
        if not len(self.rows):
            return [Lines([f"No gaps in {counted(self.n, 'row')}"])]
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
        ]
