"""Parquet files as partitions that are read again on every pass."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet

from deviance.data.arrow import counters_in, numbers_in
from deviance.data.columns import label
from deviance.data.formats import with_own_types
from deviance.data.numerals import plain_numbers
from deviance.data.options import Options
from deviance.data.read import with_declared
from deviance.data.stream import Run
from deviance.runtime.errors import DevianceError

_PARTITION_ROWS = 200_000  # smaller row groups are read together
_HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"


@contextmanager
def _opened(path: str, stamp: tuple[int, int] | None = None) -> Iterator[Any]:
    try:
        _check_unchanged(path, stamp)
        with pyarrow.parquet.ParquetFile(
            path, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        ) as file:
            yield file
        _check_unchanged(path, stamp)
    except (OSError, pa.ArrowException) as error:
        raise DevianceError(f"{path} cannot be read as Parquet: {error}. Replace it, or move it away.") from None


def _stamp(path: str) -> tuple[int, int]:
    found = os.stat(path)
    return found.st_size, found.st_mtime_ns


def _check_unchanged(path: str, stamp: tuple[int, int] | None) -> None:
    if stamp not in (None, _stamp(path)):
        raise DevianceError(f"{path} has changed since it was first read. Fit again once nothing is writing to it.")


@dataclass(frozen=True)
class RowGroups:
    name: str  # the file's path
    stamp: tuple[int, int]
    groups: range
    size: int
    stored: dict[str, str]  # each column's name in the file
    constants: dict[str, pa.Scalar]  # columns named by the folders, or that are wholly empty here
    counters: dict[str, range]  # a named index that is not stored
    options: Options

    def runs(self, columns: Sequence[str], rows: int) -> Iterator[Run]:
        names = [self.stored[name] for name in columns if name not in self.constants and name not in self.counters]
        with _opened(self.name, self.stamp) as file:
            batches = file.iter_batches(rows, self.groups, names, use_threads=False) if names else ()
            tables = _exactly(rows, batches) if names else repeat(pa.table({}), -(-self.size // rows))
            for start, table in zip(range(0, self.size, rows), tables, strict=True):
                yield self._run(table, start, min(rows, self.size - start), columns)

    def _run(self, table: pa.Table, start: int, size: int, columns: Sequence[str]) -> Run:
        options = self.options.only(columns)
        table = with_own_types(table, self.name, options).table if table.num_columns else table
        found = dict(zip(map(label, table.column_names), table.columns, strict=True))
        found |= {name: pa.repeat(self.constants[name], size) for name in columns if name in self.constants}
        found |= {name: numbers_in(each[start : start + size]) for name, each in self.counters.items()}
        if not (options.types or options.levels or options.missing or options.merge_case):
            return Run(size, found.__getitem__)
        typed = with_own_types(pa.table(found), self.name, options).typed(options)
        return Run(size, with_declared(typed, options).column)


def _exactly(rows: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Arrow ends a batch with its row group if it has a factor, so where batches end would depend on the columns."""
    waiting = None
    for batch in batches:
        table = pa.Table.from_batches([batch])
        waiting = pa.concat_tables([waiting, table]) if waiting else table
        if len(waiting) >= rows:
            yield waiting[:rows]
            waiting = waiting[rows:]
    if waiting:
        yield waiting


def row_groups(paths: Sequence[str], root: str, options: Options) -> tuple[dict[str, list[str]], list[RowGroups]]:
    """Each file's columns, and the partitions of all."""
    options.allow("Parquet files")
    if options.columns is not None:
        raise DevianceError("columns= does not apply to Parquet files that are streamed. Leave it out.")
    files = [_described(path, options.scoring) for path in paths]
    types = {label(f.name): f.type for _, fields, _, _ in reversed(files) for f in fields if f.type != pa.null()}
    names, partitions = {}, []
    for path, (stamp, fields, sizes, counters), keys in zip(paths, files, _folder_columns(paths, root), strict=True):
        stored = {label(field.name): field.name for field in fields}
        empty = (label(field.name) for field in fields if field.type == pa.null())
        constants = {name: value for name, value in keys.items() if name not in stored and name not in counters}
        names[path] = [*(label(field.name) for field in fields), *counters, *constants]
        constants |= {name: pa.scalar(None, types[name]) for name in empty if name in types}
        start = 0
        for groups, size in _together(sizes):
            own = {name: each[start : start + size] for name, each in counters.items()}
            partitions.append(RowGroups(path, stamp, groups, size, stored, constants, own, options))
            start += size
    return names, partitions


def _described(path: str, with_index: bool) -> tuple[tuple[int, int], list[pa.Field], list[int], dict[str, range]]:
    """`with_index` makes columns of a named pandas index. pandas and Dask store a nameless one as __something__."""
    with _opened(path) as file:
        schema, sizes = file.schema_arrow, [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    fields = [each for each in schema if each.name not in index or (with_index and not each.name.startswith("__"))]
    return _stamp(path), fields, sizes, counters_in(schema, sum(sizes)) if with_index else {}


def size_in_memory(path: str) -> int:
    """Roughly. A file of few distinct values can be a hundred times as large as it is on disk."""
    with _opened(path) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        return sum(max(8 * each.num_rows * each.num_columns, each.total_byte_size) for each in groups)


def _together(sizes: list[int]) -> Iterator[tuple[range, int]]:
    first = rows = 0
    for at, size in enumerate(sizes, 1):
        rows += size
        if rows and (rows >= _PARTITION_ROWS or at == len(sizes)):
            yield range(first, at), rows
            first, rows = at, 0


def _folder_columns(paths: Sequence[str], root: str) -> list[dict[str, pa.Scalar]]:
    """What folders such as `year=2020` say of each file's rows, as Spark and Dask write them."""
    folders = (Path(path).relative_to(root).parts[:-1] for path in paths)
    given = [dict(label(unquote(part)).split("=", 1) for part in parts if "=" in part) for parts in folders]
    columns = {}
    for name in {name for keys in given for name in keys}:
        texts = pa.chunked_array(
            [[None if keys.get(name) == _HIVE_GAP else keys.get(name) for keys in given]], pa.large_string()
        )
        numbers = plain_numbers(texts, points=True)
        columns[name] = texts if numbers is None else numbers
    return [{name: columns[name][at] for name in keys} for at, keys in enumerate(given)]
