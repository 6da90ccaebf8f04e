"""Text files and queries, parsed or run once into a nameless temporary file that later passes read."""

import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from deviance.data.arrow import is_numeric
from deviance.data.batches import batches
from deviance.data.database import is_database
from deviance.data.header import ROW_NAMES
from deviance.data.options import Options
from deviance.data.read import QUERY, with_declared
from deviance.data.replay import temporary_room
from deviance.data.stream import Run
from deviance.runtime.progress import Progress

_PARTITION_BYTES = 16 << 20


class _Spool:
    """Only this process can open it, and the system removes it even if the process is killed."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, table: pa.Table) -> dict[str, tuple[int, int]]:
        """Where each column went."""
        places = {}
        for name in table.column_names:
            start = self._file.tell()
            with pa.ipc.new_stream(self._file, (column := table.select([name])).schema) as writer:
                writer.write_table(column)
            places[name] = start, self._file.tell() - start
        self._file.flush()
        return places

    def read(self, start: int, size: int) -> pa.ChunkedArray:
        with self._lock:
            self._file.seek(start)
            data = self._file.read(size)
        return pa.ipc.open_stream(data).read_all().column(0)


@dataclass(frozen=True)
class Spooled:
    name: str
    size: int
    spool: _Spool
    places: dict[str, tuple[int, int]]
    schema: pa.Schema
    filled: frozenset[str]  # the columns that are not wholly gaps
    empty_as: dict[str, pa.DataType]

    def runs(self, columns: Sequence[str], rows: int) -> Iterator[Run]:
        whole = {name: self._column(name) for name in columns}
        for start in range(0, self.size, rows):
            yield Run(
                min(rows, self.size - start),
                {name: values[start : start + rows] for name, values in whole.items()}.__getitem__,
            )

    def _column(self, name: str) -> Any:
        if name not in self.filled and name in self.empty_as:
            return pa.nulls(self.size, self.empty_as[name])
        return self.spool.read(*self.places[name])


Copy = tuple[dict[str, list[str]], list[Spooled]]  # each source's columns, and the partitions of all


def spooled(sources: Sequence[Any], options: Options, orders: dict[str, str]) -> Copy:
    """`orders` gains the order of day and month that each column of dates has shown."""
    with temporary_room():
        names, partitions = _copied(sources, options, orders)
        # As in a small file, one stray word makes a column text. Its earlier cells were not kept as such.
        if mixed := _mixed_columns(partitions):
            options = replace(options, types={**options.types, **dict.fromkeys(mixed, "text")})
            names, partitions = _copied(sources, options, orders)
    types = {name: each.schema.field(name).type for each in partitions for name in each.filled}
    return names, [replace(each, empty_as=types) for each in partitions]


def _copied(sources: Sequence[Any], options: Options, orders: dict[str, str]) -> Copy:
    spool, names, partitions = _Spool(), {}, []
    with Progress("Reading", "rows") as progress:
        for source in sources:
            place = QUERY if is_database(source) else str(source)
            for table in _tables(source, options, orders):
                names[place] = table.column_names
                filled = frozenset(name for name in table.column_names if table[name].null_count < len(table))
                if len(table):
                    partitions.append(Spooled(place, len(table), spool, spool.write(table), table.schema, filled, {}))
                progress.advance(len(table))
    return names, partitions


def _tables(source: Any, options: Options, orders: dict[str, str]) -> Iterator[pa.Table]:
    """Typed rows, with neighbouring batches of the same types joined."""
    waiting: list[pa.Table] = []

    def joined() -> pa.Table:
        return with_declared(pa.concat_tables(waiting).unify_dictionaries().combine_chunks(), options)

    for batch in batches(source, options, spelled=False):
        orders.update(batch.contents.spelling.orders)
        table = batch.typed.select([name for name in batch.typed.column_names if name != ROW_NAMES])
        if waiting and (table.schema != waiting[0].schema or sum(each.nbytes for each in waiting) > _PARTITION_BYTES):
            yield joined()
            waiting.clear()
        waiting.append(table)
    yield joined()


def _mixed_columns(partitions: Sequence[Spooled]) -> list[str]:
    kinds: dict[str, set[str]] = {}
    for each in partitions:
        for name in each.filled:
            kind = each.schema.field(name).type
            kinds.setdefault(name, set()).add(
                "number" if is_numeric(kind) else "date" if pa.types.is_temporal(kind) else str(kind.id)
            )
    return [name for name, found in kinds.items() if len(found) > 1]
