"""Our columns back to pandas."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deviance.data.arrow import with_plain_factors
from deviance.data.columns import Array, Column, Factor, Levels
from deviance.data.table import Table, as_table


def to_values(column: Column) -> Any:
    if isinstance(column, Factor):
        # Levels with the same label are one level.
        first = dict(zip(reversed(column.labels), reversed(column.levels), strict=True))
        levels = Levels(tuple(first[text] for text in dict.fromkeys(column.labels)))
        codes = column.looked_up(column.positions_in(levels.labels), -1, np.int32)
        values = pd.Categorical.from_codes(codes, pd.Index(list(levels.values)), column.ordered)
        if column.declared:
            return values
        return values.astype(
            object if codes.min(initial=0) < 0 and values.categories.dtype != "str" else values.categories.dtype
        )
    if column.kind == "logical":
        gaps = np.isnan(column.values)
        return pd.arrays.BooleanArray(column.values == 1, gaps) if gaps.any() else column.values == 1
    convert = {"date": pd.to_datetime, "duration": pd.to_timedelta}.get(column.kind)
    return column.values if convert is None else convert(np.round(column.values * 86_400e3), unit="ms").array


def to_frame(table: Table, source: Any = None, names: Iterable[str] | None = None) -> pd.DataFrame:
    """The table for a user. If it came from `source`, its columns keep the types that they had there."""
    if isinstance(source, pd.DataFrame):
        return source.copy(deep=False)
    if hasattr(source, "__arrow_c_stream__") and not isinstance(source, pd.Series):
        return with_plain_factors(pa.table(source)).to_pandas()
    columns = {name: to_values(table.column(name)) for name in (table.names if names is None else names)}
    return pd.DataFrame(columns, table.index)


def fetched(table: Table, positions: Array, names: list[str]) -> Table:
    """A few rows, in order, as a table in memory. Of a streamed one, only these columns come."""
    if not table.is_streamed:
        return table.taken(positions)

    def own(part: Table) -> list[pd.DataFrame]:
        return [to_frame(part.taken(rows), names=names)] if len(rows := part.among(positions)) else []

    return as_table(pd.concat(table.parts.reduce(own)))
