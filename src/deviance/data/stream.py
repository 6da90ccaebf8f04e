"""A table that need not fit in memory: partitions read afresh on every pass, behind the same `Source`."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from deviance.data.arrow import is_numeric
from deviance.data.columns import Column, Factor, Numbers, gaps_in
from deviance.data.convert import to_column
from deviance.data.source import Source, add, not_in_memory
from deviance.data.table import INDEX, Chunk, Table, positions_by_name
from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import Computing, ordered_map

HEAD_ROWS = 10_000
CHUNK_CELLS = 3_000_000
MOST_HELD = 32_000_000  # cells of the used columns, up to which they are read only once


@dataclass(frozen=True)
class Run:
    """Some rows of a partition."""

    size: int
    values: Callable[[str], Any]
    index: pd.Index | None = None


class Partition(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def size(self) -> int: ...
    def runs(self, columns: Sequence[str], rows: int) -> Iterable[Run]:
        """All its rows, at most so many at a time."""


class _Held:
    """A partition that reads and converts each column once."""

    def __init__(self, partition: Partition) -> None:
        self.name, self.size, self._partition = partition.name, partition.size, partition
        self._columns: dict[str, tuple[Column, ...]] = {}

    def runs(self, columns: Sequence[str], rows: int) -> Iterator[Run]:
        if new := [name for name in columns if name not in self._columns]:
            found = [[to_column(run.values(name), name) for name in new] for run in self._partition.runs(new, rows)]
            self._columns.update(zip(new, zip(*found, strict=True), strict=True))
        for at, start in enumerate(range(0, self.size, rows)):
            yield Run(min(rows, self.size - start), {name: self._columns[name][at] for name in columns}.__getitem__)


class Dataset:
    """Partitions with the same columns, none of them empty, worked on by this process's threads."""

    is_local = True

    def __init__(self, names: Sequence[str], partitions: Sequence[Partition]) -> None:
        self.names, self.partitions = list(positions_by_name(tuple(names))), partitions
        self.starts = np.cumsum([0, *(each.size for each in partitions)]).tolist()

    def head(self, name: str) -> Any:
        """A column's values in the first rows."""
        return next(iter(self.partitions[0].runs([name], HEAD_ROWS))).values(name)

    def run(self, job: Job, which: Sequence[int]) -> Any:
        """The merged result of the job on these partitions."""
        return job.merged(ordered_map(lambda at: job(self.partitions[at], self.starts[at]), which))

    def by_row(self, job: Job, example: Any) -> Any:
        """A job's pandas results for all the partitions, as one."""
        return pd.concat(self.run(job, range(len(self.partitions))).value)


@dataclass(frozen=True)
class Found:
    """Tells a result of None from no result."""

    value: Any


class NeedsColumn(Exception):
    """A pass asked for a column that no earlier one had, so it was not read."""


@dataclass(frozen=True)
class Job:
    """What one pass does to a partition. It holds no rows, so it is cheap to send to a worker."""

    work: Callable[[Chunk], Found | None]
    merge: Callable[[Any, Any], Any]
    kinds: dict[str, str | None]  # the columns to read, and how each is typed in the first rows
    rows: int

    def __call__(self, partition: Partition, start: int) -> Found | None:
        with Computing():
            return self.merged(map(self.work, self._chunks(partition, start)))

    def merged(self, results: Iterable[Found | None]) -> Found | None:
        values = (each.value for each in results if each is not None)
        for first in values:
            return Found(functools.reduce(self.merge, values, first))
        return None

    def _chunks(self, partition: Partition, start: int) -> Iterator[Chunk]:
        for run in partition.runs(list(self.kinds), self.rows):
            yield Chunk(run.size, start, functools.partial(self._column, partition.name, run, start))
            start += run.size

    def _column(self, place: str, run: Run, start: int, name: str) -> Any:
        if name == INDEX:
            return pd.RangeIndex(start, start + run.size) if run.index is None else run.index
        if name not in self.kinds:
            raise NeedsColumn(name)
        column, kind = to_column(run.values(name), name), self.kinds[name]
        if kind in (None, _kind(column)):
            return column
        if not gaps_in(column).all():
            raise DevianceError(
                f"Column {name} holds {_kind(column)} values in {place}, but {kind} values in the first rows. "
                "Give it one type throughout."
            )
        return _gaps_like(Factor(np.zeros(0), ()) if kind == "text" else Numbers(np.zeros(0), str(kind)), run.size)


def _gaps_like(column: Column, size: int) -> Column:
    if isinstance(column, Factor):
        return replace(column, codes=np.full(size, -1, np.int8))
    return Numbers(np.full(size, np.nan), column.kind)


def _kind(column: Column) -> str:
    return "text" if isinstance(column, Factor) else column.kind


class Reading:
    """One table's use of a dataset. Its passes read only the columns that have been asked for so far."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.kinds: dict[str, str | None] = {}
        self._held: Dataset | None = None
        self.head = Chunk(min(dataset.partitions[0].size, HEAD_ROWS), 0, self._head_column)

    def _head_column(self, name: str) -> Any:
        if name == INDEX:
            return pd.RangeIndex(self.head.size)
        column = to_column(self.dataset.head(name), name)
        if gaps_in(column).all():  # which says nothing of its type
            column = self._typed_later(name) or column
        self.kinds = self.kinds | {name: _kind(column)}
        return column

    def _typed_later(self, name: str) -> Column | None:
        """Gaps for the first rows, of the type that the column has where it first has a value."""
        size = self.head.size

        def typed(chunk: Chunk) -> Found | None:
            return None if gaps_in(chunk[name]).all() else Found(_gaps_like(chunk[name], size))

        job = replace(self.job(typed, lambda first, _: first), kinds={name: None})
        found = (self.dataset.run(job, [at]) for at in range(len(self.dataset.partitions)))
        return next((each.value for each in found if each), None)

    def job(self, work: Callable[[Chunk], Found | None], merge: Any, more: Collection[str] = ()) -> Job:
        # Chunks must start at the same rows in every pass, however many columns it reads.
        rows = max(CHUNK_CELLS // min(len(self.dataset.names), 200), HEAD_ROWS)
        return Job(work, merge, dict.fromkeys(more) | self.kinds, rows)

    def _for_a_pass(self) -> Dataset:
        dataset = self.dataset
        fits = dataset.is_local and dataset.starts[-1] * len(self.kinds) <= MOST_HELD
        self._held = (self._held or Dataset(dataset.names, list(map(_Held, dataset.partitions)))) if fits else None
        return self._held or dataset

    def everywhere(self, work: Callable[[Chunk], Found | None], merge: Any) -> Found | None:
        while True:
            try:
                return self._for_a_pass().run(self.job(work, merge), range(len(self.dataset.partitions)))
            except NeedsColumn as missing:
                self.head[missing.args[0]]

    def first(self, work: Callable[[Chunk], Found | None]) -> Found | None:
        found, job = work(self.head), self.job(work, lambda first, _: first, self.dataset.names)
        for at in range(len(self.dataset.partitions)):
            found = found or self.dataset.run(job, [at])
        return found


class Stream[T](Source[T]):
    """Parts that are made from each chunk as it is read. None is kept between passes."""

    is_streamed = True

    def __init__(self, reading: Reading, parts: Callable[[Chunk], Source[T]]) -> None:
        self.reading, self._parts = reading, parts
        self._first: list[Found | None] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A function on its way to a worker may refer to its stream, but has no use for it there."""
        return Source, ((),)

    def map[U](self, function: Callable[[T], U]) -> Source[U]:
        return self.view(function)

    def view[U](self, function: Callable[[T], U]) -> Source[U]:
        parts = self._parts
        return Stream(self.reading, lambda chunk: parts(chunk).view(function))

    def split[U](self, cut: Callable[[T], Iterable[U]]) -> Source[U]:
        parts = self._parts
        return Stream(self.reading, lambda chunk: parts(chunk).split(cut))

    def _work(self, action: Callable[[Source[T]], Any]) -> Callable[[Chunk], Found | None]:
        parts = self._parts
        return lambda chunk: None if (found := parts(chunk)).is_empty else Found(action(found))

    def reduce[V](self, function: Callable[[T], V], merge: Callable[[V, V], V] = add) -> V:
        found = self.reading.everywhere(self._work(lambda parts: parts.reduce(function, merge)), merge)
        if found is None:
            raise DevianceError("No rows are left.")
        return found.value

    def by_row(self, function: Callable[[T], Any]) -> Any:
        """Each part's pandas result in one: lazily if the table is Dask's."""
        example = function(self.first())  # which also finds the columns to read
        job = self.reading.job(self._work(lambda parts: parts.reduce(lambda part: [function(part)])), add)
        return self.reading.dataset.by_row(job, example)

    def collect(self) -> list[T]:
        raise not_in_memory("This")

    def kept(self) -> Source[T]:
        return Source(self.reduce(lambda part: [part]))

    def _found_first(self) -> Found | None:
        self._first = self._first or [self.reading.first(self._work(Source.first))]
        return self._first[0]

    @property
    def is_empty(self) -> bool:
        return self._found_first() is None

    def first(self) -> T:
        """Perhaps only the first rows of the first part."""
        found = self._found_first()
        assert found is not None
        return found.value


def gathered_table(dataset: Dataset) -> Table | None:
    """In memory, with each column read when it is first needed; or None if they would not all fit."""
    if not 0 < (size := dataset.starts[-1]) * len(dataset.names) <= MOST_HELD:
        return None

    def column(name: str) -> Column:
        pieces = [run.values(name) for each in dataset.partitions for run in each.runs([name], each.size)]
        if len({piece.type for piece in pieces}) > 1 and all(is_numeric(piece.type) for piece in pieces):
            pieces = [piece.cast(pa.float64(), safe=False) for piece in pieces]
        joined = pa.concat_tables((pa.table([piece], [name]) for piece in pieces), promote_options="permissive")
        return to_column(joined.column(0), name)

    return Table(positions_by_name(tuple(dataset.names)), Source([Chunk(size, 0, column)]), size)


def streamed_table(dataset: Dataset) -> Table:
    if not dataset.partitions:
        raise DevianceError("The table has no rows.")
    chunks = Stream[Chunk](Reading(dataset), lambda chunk: Source([chunk]))
    return Table(positions_by_name(tuple(dataset.names)), chunks, dataset.starts[-1])
