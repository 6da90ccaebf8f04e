"""A file or query scored to a file, a few batches at a time."""

import gzip
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
lazy import pyarrow.parquet

from deviance.data.batches import AHEAD, Batch, batches
from deviance.data.columns import Array, Levels, label
from deviance.data.convert import to_column
from deviance.data.opening import local_path, opened
from deviance.data.options import Options
from deviance.data.quick import UNKNOWN, wider
from deviance.data.scan import is_several
from deviance.data.several import batches_of_files
from deviance.data.source import Source
from deviance.data.strings import TEXT, without
from deviance.data.table import Chunk, Table
from deviance.data.write import csv_header, csv_rows
from deviance.fitting.base import BaseFit
from deviance.fitting.predict import class_codes, for_every_row
from deviance.runtime.errors import DevianceError
from deviance.runtime.files import replacing
from deviance.runtime.progress import Progress
from deviance.runtime.threads import ordered_map
from deviance.store.reading import as_trained

_OTHER_FORMAT = re.compile(
    r"\.(xls[xmb]?|ods|feather|arrow|sav|dta|sas7bdat|xpt|rds|rda(ta)?|jsonl?|db|sqlite3?|zip|bz2|xz|zst)(\.gz)?$"
    r"|\.(parquet|pq)\.gz$"
)
_ROW_GROUP = 1 << 25  # bytes


class _Widened(Exception):
    """A late cell does not fit the type that its column was being written with."""


@dataclass(frozen=True)
class Scoring:
    fit: BaseFit
    source: Any
    options: Options
    unseen: str = "error"
    prefix: str = ""

    def write(self, output: str | None, mark: bool = False) -> None:
        """To standard output if there is no path. `mark` starts a CSV with a byte-order mark."""
        name = "" if output is None else local_path(output).lower()
        if _OTHER_FORMAT.search(name):
            raise DevianceError(f"Cannot write {output}. Name a .csv, .tsv, .csv.gz or .parquet file.")
        if output is not None and name.endswith((".parquet", ".pq")):
            return self._write_parquet(output)
        with ExitStack() as stack:
            file: Any = stack.enter_context(_standard_output() if output is None else replacing(output))
            if name.endswith(".gz"):
                file = stack.enter_context(gzip.GzipFile("", "wb", 3, file))
            return self._write_csv(file, "\t" if name.removesuffix(".gz").endswith(".tsv") else ",", mark)

    def _each[T](self, function: Callable[[Batch], T]) -> Iterator[T]:
        options = replace(as_trained(self.fit, self.options), kinds=_kinds(self.fit))
        found = (batches_of_files if is_several(self.source) else batches)(self.source, options)
        with Progress("Scoring", "rows") as progress:
            for size, result in ordered_map(lambda each: (len(each.cells), function(each)), found, AHEAD):
                progress.advance(size)
                yield result

    def _write_csv(self, file: BinaryIO, separator: str, mark: bool) -> None:
        def written(batch: Batch) -> tuple[list[str], memoryview]:
            table = self._scored(batch, batch.cells)
            return table.column_names, csv_rows(table, separator)

        for at, (names, rows) in enumerate(self._each(written)):
            if not at:
                file.write(b"\xef\xbb\xbf" * mark + csv_header(names, separator))
            file.write(rows)

    def _write_parquet(self, output: str) -> None:
        """The types of the first batch nearly always hold. If not, one pass finds those that do."""
        with _repeatable(self.source) as source:
            scoring = replace(self, source=source)
            try:
                scoring._write_typed(output, None)
            except _Widened:
                found = set(scoring._each(lambda batch: tuple(batch.values().schema.types)))
                types = found.pop()
                for other in found:
                    types = tuple(map(wider, types, other, strict=True))
                scoring._write_typed(output, types)

    def _write_typed(self, output: str, types: tuple[pa.DataType, ...] | None) -> None:
        tables = self._each(lambda batch: self._scored(batch, _as_types(batch, types)))
        first = next(tables)
        coded = [each.name for each in first.schema if not pa.types.is_floating(each.type)]
        with replacing(output) as file, pyarrow.parquet.ParquetWriter(file, first.schema, use_dictionary=coded) as out:
            group, size = [], 0
            for table in chain([first], tables):
                if not all(map(_holds, first.schema.types, table.schema.types, strict=True)):
                    raise _Widened
                group.append(table.cast(first.schema, safe=False))
                if (size := size + table.nbytes) > _ROW_GROUP:
                    out.write_table(pa.concat_tables(group))
                    group, size = [], 0
            if group:
                out.write_table(pa.concat_tables(group))

    def _scored(self, batch: Batch, table: pa.Table) -> pa.Table:
        for name, column in _predictions(self.fit, self._means(batch)).items():
            if (name := self.prefix + name) in table.column_names:
                raise DevianceError(
                    f"The data already has a column {name!r}. Rename it, or pass --prefix to name the new ones apart."
                )
            table = table.append_column(name, column)
        return table

    def _means(self, batch: Batch) -> Array:
        def between(start: int, stop: int) -> Array:
            table = _table(batch, start, stop)
            return for_every_row(self.fit, table, self.unseen, lambda rows: self.fit.means(rows, table.size))

        empty = _table(batch, 0, 0)
        for name in self.fit.columns:
            empty.require(name)
        low, high = 0, len(batch.cells)
        if not high:
            return np.empty((len(self.fit.response.classes) or 1, 0))
        try:
            return between(low, high)
        except DevianceError as error:
            fault = error
        while high - low > 1:  # halve the batch to find the first row at fault
            middle = (low + high) // 2
            try:
                between(low, middle)
                low = middle
            except DevianceError as error:
                fault, high = error, middle
        advice = str(fault).replace('unseen="missing"', "--unseen missing")
        raise DevianceError(f"In row {batch.start + low + 1:,}: {advice}")


def _holds(kind: pa.DataType, other: pa.DataType) -> bool:
    """Text does not hold numbers, which would not be spelled as their cells were."""
    return other in (kind, UNKNOWN) or (kind, other) == (pa.float64(), pa.int64())


def _kinds(fit: BaseFit) -> dict[str, str | Levels]:
    """With the levels of each factor, so that its cells can be matched with them."""
    kinds = {name: fit.kind_of(name) for name in fit.columns}
    for node, coding in zip(fit.blueprint.terms.variables, fit.blueprint.codings, strict=True):
        if isinstance(coding, Levels) and kinds.get(name := getattr(node, "name", "")) == "text":
            kinds[name] = coding
    return kinds


def _table(batch: Batch, start: int, stop: int) -> Table:
    names = {name: at for at, name in enumerate(batch.cells.column_names)}
    chunk = Chunk(stop - start, 0, lambda name: to_column(batch.typed[name][start:stop], name))
    return Table(names, Source([chunk]), stop - start)


def _predictions(fit: BaseFit, means: Array) -> dict[str, pa.Array]:
    response, means = fit.response, np.atleast_2d(means)
    if not response.classes:
        return {"predicted": pa.array(means[-1], from_pandas=True)}
    codes, classes = class_codes(fit, means), list(response.classes)
    chances = means if len(means) == len(classes) else np.array([1 - means[-1], means[-1]])
    are_text = any(isinstance(each, str) for each in classes)
    labels = pa.array(map(label, classes), TEXT) if are_text else pa.array(classes)
    columns = {"predicted": labels.take(pa.array(codes, mask=codes < 0))}
    for each, row in zip(classes, chances[np.argsort(response.order)], strict=True):
        columns[f"p_{label(each)}"] = pa.array(row, from_pandas=True)
    return columns


def _as_types(batch: Batch, types: tuple[pa.DataType, ...] | None) -> pa.Table:
    values = batch.values()
    if batch.contents.has_types:
        return values
    columns = []
    for name, kind in zip(values.column_names, types or values.schema.types, strict=True):
        as_text = kind == TEXT and name not in batch.typed.column_names
        columns.append(without(batch.cells[name], ()) if as_text else values[name].cast(kind, safe=False))
    return pa.table(columns, values.column_names)


@contextmanager
def _repeatable(source: Any) -> Iterator[Any]:
    """A pipe can be read only once, so it is copied."""
    is_pipe = isinstance(source, str) and (source == "-" or (os.path.exists(source) and not os.path.isfile(source)))
    if not is_pipe or is_several(source):
        yield source
        return
    with tempfile.TemporaryDirectory() as folder, opened(source) as pipe:
        with replacing(path := os.path.join(folder, "input")) as copy:
            shutil.copyfileobj(pipe.stream, copy)
        yield path


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    try:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DevianceError(f"Cannot write to standard output: {error.strerror}.") from None
