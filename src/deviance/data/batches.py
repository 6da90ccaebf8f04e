"""A file or query of any size as runs of rows, each with its cells as they stand and as a model needs them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deviance.data import blocks
from deviance.data.database import is_database, query_batches
from deviance.data.decoding import utf8_parts
from deviance.data.delimited import check_cells, layout_of, split
from deviance.data.formats import Contents, check_options, contents_of, spelling_of, with_own_types
from deviance.data.header import named
from deviance.data.opening import Input, opened
from deviance.data.options import Options
from deviance.data.quick import UNKNOWN, narrowest
from deviance.data.read import QUERY
from deviance.data.strings import blank_rows, trimmed
from deviance.data.totals import add_to, labelled_total, without_row
from deviance.runtime.threads import ordered_map

T = TypeVar("T")
U = TypeVar("U")

_AT_ONCE = 8  # batches, which bounds the memory whatever the number of threads
_CELLS = 500_000  # in a batch that is counted in rows


@dataclass(frozen=True)
class Batch:
    start: int  # how many rows come before it
    cells: pa.Table
    typed: pa.Table  # the model's columns
    contents: Contents

    def values(self) -> pa.Table:
        """For a format with types. Text that is plainly numbers, logicals or dates becomes so."""
        if self.contents.has_types:
            return self.cells
        table, spelling = self.contents.table, self.contents.spelling
        columns = [
            self.typed[name] if name in self.typed.column_names else narrowest(table[name], UNKNOWN, spelling)
            for name in table.column_names
        ]
        return pa.table(columns, table.column_names)


def in_waves(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`ordered_map` for items that cannot all be held."""
    waiting = iter(items)
    while wave := list(islice(waiting, _AT_ONCE)):
        yield from ordered_map(function, wave)


def batches(source: Any, options: Options) -> Iterator[Batch]:
    """At least one. The decimal mark or date order that a batch settles holds for those after it.

    When scoring, only the model's columns are typed and every row is kept.
    """
    sums: dict[str, float] = {}
    return _batches(_runs(source, options, sums), options, sums)


def typed_batches(tables: Iterable[pa.Table], name: str, options: Options) -> Iterator[Batch]:
    return _batches(_with_types(tables, name, options), options, {})


def _batches(runs: Iterable[tuple[pa.Table, Contents]], options: Options, sums: dict[str, float]) -> Iterator[Batch]:
    start = 0
    for cells, contents in runs:
        contents = replace(contents, spelling=replace(contents.spelling, rows_before=start))
        if not (options.scoring or contents.has_types) and (blank := blank_rows(contents.table.columns)) is not None:
            contents = replace(contents, table=contents.table.filter(pc.invert(blank)))
        typed = contents.typed(options, options.demanded if options.scoring else None)
        if not contents.has_types:
            add_to(sums, typed)
        yield Batch(start, cells, typed, contents)
        start += len(cells)


def _runs(source: Any, options: Options, sums: Mapping[str, float]) -> Iterator[tuple[pa.Table, Contents]]:
    """The caller keeps `sums` of the rows so far, by which a last row is known for their total."""
    if isinstance(source, pd.DataFrame):
        yield from _with_types([pa.Table.from_pandas(source, preserve_index=False)], "The table", options)
    elif is_database(source):
        options.allow("a database", "query", "params")
        yield from _with_types(query_batches(source, options.query, options.params), QUERY, options)
    else:
        with opened(source) as file:
            check_options(file, options)
            if file.format == "text":
                yield from _text_runs(file, options, sums)
            elif file.format == "Parquet":
                yield from _with_types(_parquet_runs(file), file.name, options)
            else:
                contents = contents_of(file, options)
                yield contents.table, contents


def _with_types(tables: Iterable[pa.Table], name: str, options: Options) -> Iterator[tuple[pa.Table, Contents]]:
    settled: dict[str, str] = {}
    for table in tables:
        contents = with_own_types(table, name, options)
        yield contents.table, replace(contents, spelling=replace(contents.spelling, settled=settled))


def _parquet_runs(source: Input) -> Iterator[pa.Table]:
    import pyarrow.parquet

    with source.parsing():
        file = pyarrow.parquet.ParquetFile(source.seekable(), buffer_size=1 << 16, pre_buffer=False)
        if not file.metadata.num_rows:
            yield file.schema_arrow.empty_table()
        for batch in file.iter_batches(max(_CELLS // max(file.metadata.num_columns, 1), 100), use_threads=False):
            yield pa.Table.from_batches([batch])


def _text_runs(source: Input, options: Options, sums: Mapping[str, float]) -> Iterator[tuple[pa.Table, Contents]]:
    parts = utf8_parts(source.stream, blocks.BLOCK, source.name, options.encoding)
    head = b"".join(islice(parts, 1 + (1 << 16) // blocks.BLOCK))
    layout = layout_of(head, source.name, options)
    spelling, stream = spelling_of(layout, options), blocks.streamed_blocks(head, parts, layout)
    first = list(islice(stream, 2))
    whole, rows = len(first) == 1, 0

    def tables(block: blocks.Block) -> list[pa.Table]:
        columns = split(block, layout)
        cells = named(columns, layout.names, source.name, whole)
        return [cells, pa.table(list(map(trimmed, cells.columns)), cells.column_names)]

    runs = in_waves(tables, chain(first, stream))
    for (cells, table), following in pairwise(chain(runs, [[]])):
        check_cells(cells.columns, layout, rows)
        total = None if following else labelled_total(table, source.name, spelling, True, None if whole else sums)
        yield without_row(cells, total), Contents(source.name, without_row(table, total), spelling, has_types=False)
        rows += len(cells)
