"""Any table that a user can pass, as named columns behind a `Source`."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate, compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from deviance.data.arrow import with_plain_factors
from deviance.data.columns import Array, Column, Factor, column_name, taken
from deviance.data.convert import UnusableColumn, labels_of, to_column
from deviance.data.snapshots import column_reader, copied, of_mapping, of_polars
from deviance.data.source import Source, not_in_memory
from deviance.runtime.errors import DevianceError, listing, suggestion
from deviance.runtime.threads import ordered_map
lazy from deviance.data.cluster import FrameDataset
lazy from deviance.data.stream import streamed_table
lazy from deviance.data.typed import file_table

GIVEN_WEIGHTS = "(weights)"  # the column that holds weights passed as an array
GIVEN_FOLDS = "(folds)"
INDEX = "(index)"  # fetching this from a streamed chunk gives its rows' labels
DATE_FORMATS = "deviance date formats"  # in the `attrs` of a frame that `read` made
MOST_GATHERED = 2_000_000  # rows of a streamed table for which a few numbers each may be held
_WORTH_THREADS = 50_000  # rows


@dataclass
class Chunk:
    """A run of rows. A column is converted when first asked for, so unused ones cost nothing."""

    size: int
    start: int  # the number of its first row in the whole table
    fetch: Callable[[str], Column]
    _converted: dict[str, Column] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Column:
        if name not in self._converted:
            self._converted[name] = self.fetch(name)
        return self._converted[name]

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Work that goes column by column, on threads where the chunk is long enough to gain."""
        return list((ordered_map if self.size >= _WORTH_THREADS else map)(function, items))


@dataclass(frozen=True)
class Table:
    names: Mapping[str, int]  # to the column's position
    chunks: Source[Chunk]
    size: int
    row_labels: pd.Index | None = None
    hidden: frozenset[str] = frozenset()  # columns that `.` leaves out
    whole: Table | None = None  # what this is a resample of, which decides what looks like an identifier
    units: Array | None = None  # for each row, a code that it shares with the rows that folds must keep it with
    start: int = 0  # how many rows come before it, if it is one chunk of a streamed table
    date_formats: Mapping[str, str] = field(default_factory=dict)  # how the file that it came from wrote its dates

    @property
    def is_streamed(self) -> bool:
        return self.chunks.is_streamed

    @property
    def parts(self) -> Source[Table]:
        """Tables in memory that make up this one, for work that merges their results."""
        return self.chunks.view(self._alone) if self.is_streamed else Source([self])

    @property
    def numbers(self) -> Array:
        """Where its rows stand in the table that it is a part of."""
        return np.arange(self.start, self.start + self.size)

    def among(self, positions: Array) -> Array:
        """Of ordered positions in the table that it is a part of, its own, counted from its first row."""
        return positions[slice(*np.searchsorted(positions, [self.start, self.start + self.size]))] - self.start

    def _alone(self, chunk: Chunk) -> Table:
        chunks = Source[Chunk]([Chunk(chunk.size, 0, chunk.__getitem__)])
        return replace(self, chunks=chunks, size=chunk.size, start=chunk.start)

    def labelled(self) -> Table:
        """One of `parts`, under the labels that its rows have in the streamed table."""
        return replace(self, row_labels=self.chunks.first()[INDEX])

    def where(self, keep: Callable[[Table], Array]) -> Table:
        """The rows that a mask of each of `parts` marks, numbered afresh."""
        if not self.is_streamed:
            return self if (mask := keep(self)).all() else self.taken(np.flatnonzero(mask))
        counts = dict(self.parts.reduce(lambda part: [(part.start, int(np.count_nonzero(keep(part))))]))
        starts = dict(zip(counts, accumulate(counts.values(), initial=0), strict=False))

        def kept(chunk: Chunk) -> list[Chunk]:
            rows = np.flatnonzero(keep(self._alone(chunk)))
            return [Chunk(len(rows), starts[chunk.start], lambda name: taken(chunk[name], rows))] if len(rows) else []

        size = sum(counts.values())
        return (
            self
            if size == self.size
            else replace(self, chunks=self.chunks.split(kept), size=size, whole=self.whole or self)
        )

    @cached_property
    def index(self) -> pd.Index:
        return pd.RangeIndex(self.size) if self.row_labels is None else self.row_labels

    @cached_property
    def _memo(self) -> dict[Hashable, Any]:
        return {}

    def remembered(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Worked out once for this table, however many resamples ask."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def unusable(self, names: Iterable[str]) -> list[str]:
        """Those that hold lists or the like, and so cannot be fetched."""

        def fails(name: str) -> bool:
            try:
                self.chunks.first()[name]
            except UnusableColumn:
                return True
            return False

        names = list(names)
        return list(compress(names, self.chunks.first().each(fails, names)))

    def index_at(self, positions: Array) -> pd.Index:
        """The labels of these rows, which are distinct and in order."""
        if self.is_streamed:
            first, *others = self.parts.reduce(lambda part: [part.labelled().index[part.among(positions)]])
            return first.append(others)
        return self.index if len(positions) == self.size else self.index[positions]

    def require(self, name: str) -> None:
        if name in self.names:
            return
        if name in self.index.names:
            raise DevianceError(f"{name!r} is the table's index, and not a column. Call reset_index() first.")
        raise DevianceError(f"The table has no column {name!r}. {suggestion(name, self.names)}")

    def require_in_memory(self, what: str) -> None:
        if self.is_streamed:
            raise not_in_memory(what)

    def row_name(self, row: int) -> str:
        """How a message points at a row: by count, and by label where that differs."""
        labelled = not self.index.equals(pd.RangeIndex(self.size))
        return f"row {self.start + row + 1:,}" + (f" (index {self.index[row]})" if labelled else "")

    def column(self, name: str) -> Column:
        """A whole column, for work that needs it in memory."""
        self.require(name)
        self.require_in_memory("This")
        parts: list[Any] = self.chunks.reduce(lambda chunk: [chunk[name]])
        first, *others = parts
        if not others:
            return first
        if isinstance(first, Factor):
            return replace(first, codes=np.concatenate([part.codes for part in parts]))
        return replace(first, values=np.concatenate([part.values for part in parts]))

    def in_chunks(self, size: int) -> Table:
        def cut(chunk: Chunk) -> list[Chunk]:
            return [_part(chunk, start, min(start + size, chunk.size)) for start in range(0, chunk.size, size)]

        return replace(self, chunks=self.chunks.split(cut))

    def taken(self, rows: Array, units: Array | None = None) -> Table:
        """These rows, in this order and with any repeats. `units` replaces the table's own."""
        units = self.units if units is None else units
        chunk = Chunk(len(rows), 0, lambda name: taken(self.column(name), rows))
        shared = self.hidden, self.whole or self, None if units is None else units[rows]
        return Table(self.names, Source([chunk]), len(rows), self.index.take(rows), *shared)


def with_array(table: Table, name: str, given: Any) -> Table:
    """The table with an array as one more column, so that its values travel with their rows."""
    noun = name.strip("()")
    if table.is_streamed:
        raise DevianceError(
            f"The table is streamed, so the {noun} must be one of its columns. Give its name, or if the table is a "
            "large file that fits in memory, pass read(file)."
        )
    if isinstance(given, pd.Series) and table.row_labels is not None and not given.index.equals(table.index):
        if not (given.index.is_unique and table.index.isin(given.index).all()):
            raise DevianceError(
                f"The {noun} are a Series whose index does not match the table's. "
                "Make them a column, or use to_numpy() to go by position."
            )
        given = given.loc[table.index]
    values = copied(given, noun)
    if len(values) != table.size:
        raise DevianceError(
            f"There are {len(values):,} {noun} for {table.size:,} rows. Give a column name, or a value for each row."
        )
    column = to_column(values, noun)

    def extended(chunk: Chunk) -> Chunk:
        mine = taken(column, slice(chunk.start, chunk.start + chunk.size))
        return Chunk(chunk.size, chunk.start, lambda wanted: mine if wanted == name else chunk[wanted])

    return replace(
        table, names={**table.names, name: table.names.get(name, len(table.names))}, chunks=table.chunks.map(extended)
    )


def _part(chunk: Chunk, start: int, stop: int) -> Chunk:
    return Chunk(stop - start, chunk.start + start, lambda name: taken(chunk[name], slice(start, stop)))


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "map_partitions") and hasattr(data, "__dask_graph__")


def as_table(data: Any) -> Table:
    """A snapshot of the data: later edits by the user do not reach it."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return file_table(data)
    if type(data).__module__ == "deviance.data.scan":
        return data._table()
    if is_dask(data):
        return streamed_table(FrameDataset(data if data.ndim == 2 else data.to_frame()))
    if isinstance(data, pd.Series):  # one row, as `frame.iloc[0]` gives it
        data = data.to_frame().T
    elif isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        data = pd.DataFrame(data, dtype=object)
    if isinstance(data, pd.DataFrame):
        frame = data.copy(deep=False)  # copy-on-write
        keys = labels_of(frame.columns)
        table = _table(keys, column_reader(frame), len(frame.index), frame.index)
        formats = frame.attrs.get(DATE_FORMATS)
        return replace(table, date_formats=dict(formats)) if isinstance(formats, dict) else table
    if isinstance(data, Mapping):
        return _table(*of_mapping(data))
    if hasattr(data, "collect_schema") and hasattr(data, "lazy"):  # polars
        return _table(*of_polars(data))
    if hasattr(data, "__arrow_c_stream__"):
        arrow = pa.table(data.to_frame() if hasattr(data, "to_frame") else data)
        return _table(arrow.column_names, lambda at: with_plain_factors(arrow.select([at])).column(0), arrow.num_rows)
    raise DevianceError(
        f"The data cannot be a {type(data).__name__}. "
        "Pass a pandas, polars, pyarrow or Dask table, a dict of columns, a file path or a scan."
    )


def _table(keys: Sequence[Any], column_at: Callable[[int], Any], size: int, index: Any = None) -> Table:
    names = positions_by_name(tuple(map(str, keys)))
    chunk = Chunk(size, 0, lambda name: to_column(column_at(names[name]), name))
    return Table(names, Source([chunk]), size, index)


@lru_cache(maxsize=64)
def positions_by_name(keys: tuple[str, ...]) -> dict[str, int]:
    names = list(map(column_name, keys))
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise DevianceError(f"The table has duplicate column names: {listing(repeated)}. Rename or drop them.")
    return {name: position for position, name in enumerate(names)}
