"""A file or query of any size as runs of rows, each with its cells as they stand and as a model needs them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet

from deviance.data import blocks
from deviance.data.arrow import counters_in, with_counters
from deviance.data.cells import Spelling
from deviance.data.database import is_database, query_batches
from deviance.data.decoding import utf8_parts
from deviance.data.delimited import check_cells, layout_of, split
from deviance.data.formats import Contents, check_options, contents_of, with_own_types
from deviance.data.header import named
from deviance.data.opening import Input, opened
from deviance.data.options import Options
from deviance.data.quick import UNKNOWN, as_foreseen, foreseen, narrowest
from deviance.data.read import QUERY
from deviance.data.replay import replayed
from deviance.data.strings import TEXT, blank_rows, trimmed
from deviance.data.totals import add_to, adds_up, as_numbers, check_no_bare_total, label_in, labelled_total, without_row
from deviance.runtime.threads import ordered_map

AHEAD = 8  # batches, which bounds the memory whatever the number of threads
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
            self.typed[name]
            if name in self.typed.column_names
            else narrowest(cells, UNKNOWN, spelling)
            if cells.type == TEXT
            else cells
            for name, cells in zip(table.column_names, table.columns, strict=True)
        ]
        return pa.table(columns, table.column_names)


def batches(source: Any, options: Options, spelled: bool = True) -> Iterator[Batch]:
    """At least one. The decimal mark or date order that a batch settles holds for those after it.

    When scoring, only the model's columns are typed and every row is kept. Unless `spelled`, the cells of a text file
    may come trimmed or as numbers, which is quicker.
    """
    sums: dict[str, float] = {}
    return _batches(_runs(source, options, sums, spelled), options, sums)


def typed_batches(tables: Iterable[pa.Table], name: str, options: Options) -> Iterator[Batch]:
    return _batches(_with_types(tables, name, options), options, {})


def _batches(runs: Iterable[tuple[pa.Table, Contents]], options: Options, sums: dict[str, float]) -> Iterator[Batch]:
    start, ends = 0, list[Batch]()
    for cells, contents in runs:
        contents = replace(contents, spelling=replace(contents.spelling, rows_before=start))
        is_guessed = not (options.scoring or contents.has_types)
        if is_guessed and (blank := blank_rows(contents.table.columns)) is not None:
            contents = replace(contents, table=contents.table.filter(pc.invert(blank)))
        batch = Batch(start, cells, contents.typed(options, options.demanded if options.scoring else None), contents)
        if not contents.has_types:
            add_to(sums, batch.typed)
        ends[1:] = [batch] * is_guessed
        yield batch
        start += len(cells)
    for batch in ends:
        check_no_bare_total(batch.typed, batch.contents.name, sums, batch.start)


def _runs(
    source: Any, options: Options, sums: Mapping[str, float], spelled: bool
) -> Iterator[tuple[pa.Table, Contents]]:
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
                yield from _text_runs(file, options, sums, spelled)
            elif file.format == "Parquet":
                yield from _with_types(_parquet_runs(file), file.name, options)
            else:
                contents = contents_of(file, options)
                if contents.has_types:
                    counters = counters_in(contents.table.schema, len(contents.table))
                    contents = replace(contents, table=with_counters(contents.table, counters))
                yield contents.table, contents


def _with_types(tables: Iterable[pa.Table], name: str, options: Options) -> Iterator[tuple[pa.Table, Contents]]:
    spelling = Spelling.of(options)
    for table in tables:
        contents = with_own_types(table, name, options)
        yield contents.table, replace(contents, spelling=spelling)


def _parquet_runs(source: Input) -> Iterator[pa.Table]:
    with source.parsing():
        file = pyarrow.parquet.ParquetFile(source.seekable(), buffer_size=1 << 16, pre_buffer=False)
        if not file.metadata.num_rows:
            yield file.schema_arrow.empty_table()
        start, counters = 0, counters_in(file.schema_arrow, file.metadata.num_rows)
        for batch in file.iter_batches(batch_rows(file.metadata.num_columns), use_threads=False):
            yield with_counters(pa.Table.from_batches([batch]), counters, start)
            start += len(batch)


def batch_rows(columns: int) -> int:
    return max(_CELLS // max(columns, 1), 100)


def _text_runs(
    source: Input, options: Options, sums: Mapping[str, float], spelled: bool
) -> Iterator[tuple[pa.Table, Contents]]:
    parts = utf8_parts(source.stream, blocks.BLOCK, source.name, options.encoding)
    head = b"".join(islice(parts, 1 + (1 << 16) // blocks.BLOCK))
    layout = layout_of(head, source.name, options)
    spelling, stream = Spelling.of(options, layout.separator == ";"), blocks.streamed_blocks(head, parts, layout)
    first = list(islice(stream, 2))
    whole, rows, types = len(first) == 1, 0, foreseen(layout, options, spelling)

    def tables(block: blocks.Block) -> list[pa.Table]:
        columns = split(block, layout) if spelled else as_foreseen(block, layout, types, spelling)
        cells = named(columns, layout.names, source.name, whole)
        return _with_trimmed(cells) if spelled else [cells, cells]

    runs = ordered_map(tables, chain(first, stream), AHEAD)
    runs = runs if whole else _without_first_total(runs, spelling, options.every_row)
    for (cells, table), following in pairwise(chain(runs, [[]])):
        check_cells(cells.columns, layout, rows)
        here, others = replace(spelling, rows_before=rows), None if whole else sums
        total = None if following else labelled_total(table, source.name, here, options.every_row, others)
        yield without_row(cells, total), Contents(source.name, without_row(table, total), spelling, has_types=False)
        rows += len(cells)


def _with_trimmed(cells: pa.Table) -> list[pa.Table]:
    return [cells, pa.table(list(map(trimmed, cells.columns)), cells.column_names)]


def _without_first_total(runs: Iterator[list[pa.Table]], spelling: Spelling, scoring: bool) -> Iterator[list[pa.Table]]:
    """Only the last row can prove it, so if the first says that it is a total, all the others wait on disk."""
    cells, table = next(runs)
    if len(table) and label_in(table, 0, scoring):
        sums: dict[str, float] = {}

        def summed(run: list[pa.Table]) -> pa.Table:
            add_to(sums, as_numbers(run[1], spelling))
            return run[0]

        waiting = replayed(map(summed, runs))
        runs = map(_with_trimmed, chain(list(islice(waiting, 1)), waiting))
        if adds_up(table, 0, spelling, sums):
            cells, table = cells[1:], table[1:]
    yield [cells, table]
    yield from runs
