"""Files or a query as a table that is read in passes and never held whole."""

import glob
import inspect
import os
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from deviance.data.database import is_database
from deviance.data.opening import opened
from deviance.data.options import Options
from deviance.data.read import read
from deviance.data.stream import Dataset, gathered_table, streamed_table
from deviance.data.table import Table
from deviance.runtime.errors import DevianceError, listing
lazy from deviance.data.cluster import ClusterDataset
lazy from deviance.data.parquet import row_groups, size_in_memory
lazy from deviance.data.spool import spooled

LARGE = 200 << 20  # bytes, past which a file streams by itself
_PACKED_RATIO = 4  # about how much a compressed file grows when read
_MOST_SHRUNK = 1_000  # and at most a Parquet file, whose small ones are not worth opening twice


def scan(source: Any, **options: Any) -> Scan:
    """As `read`, but the table stays on disk, so it may be larger than memory.

    `source` is a file, a glob, a folder, a list of files, or a database with `query=`. It is read when used.
    """
    if unknown := set(options) - set(inspect.signature(read).parameters):
        raise DevianceError(f"scan has no option {min(unknown)}=. Its options are those of read.")
    return Scan(source, Options.checked(**options))


class Scan:
    """Pass it wherever a table goes. Text is parsed, or the query run, once, when it is first needed."""

    def __init__(self, source: Any, options: Options, on_cluster: bool = False, asked: bool = True) -> None:
        self._source, self._options, self._on_cluster = source, options, on_cluster
        self._orders: dict[str, str] = {}
        # Text is long for what it holds, so a file that was too large to parse at once may well fit afterwards.
        self._may_gather = not asked and not options.levels and "factor" not in options.types.values()

    def __repr__(self) -> str:
        return f"scan({'a query' if self._options.query else repr(self._source)})"  # a URL may hold a password

    @property
    def columns(self) -> list[str]:
        """The names of its columns."""
        return list(self._dataset.names)

    def __len__(self) -> int:
        return self._dataset.starts[-1]

    def _table(self) -> Table:
        gathers = (
            self._may_gather and os.path.isfile(os.path.expanduser(self._source)) and format_of(self._source) == "text"
        )
        table = (gathered_table(self._dataset) if gathers else None) or streamed_table(self._dataset)
        return replace(table, date_formats=self._orders | self._options.given_formats)

    @cached_property
    def _dataset(self) -> Dataset:
        if not isinstance(self._source, list | tuple) and is_database(self._source):
            return self._spooled([self._source])
        root, paths = files_of(self._source)
        if not any(format_of(path) == "Parquet" for path in paths):
            return self._spooled(with_content(paths))
        names, partitions = row_groups(paths, root, self._options)
        self._options.check_named(shared := shared_names(names))
        if self._on_cluster:
            return ClusterDataset(shared, partitions)
        return Dataset(shared, partitions)

    def _spooled(self, sources: list[Any]) -> Dataset:
        names, partitions = spooled(sources, self._options, self._orders)
        return Dataset(shared_names(names), partitions)


def format_of(path: str) -> str:
    with opened(path) as file:
        return file.format


def shared_names(names: dict[str, list[str]]) -> list[str]:
    (first, expected), *others = names.items()
    for place, found in others:
        if differing := set(found) ^ set(expected):
            raise DevianceError(
                f"{place} has other columns than {first}: they differ in {listing(sorted(differing))}. "
                "Give every file the same columns, or move it away."
            )
    return expected


def files_of(source: Any) -> tuple[str, list[str]]:
    """The folder that holds them all, and the files in natural order. Hidden ones and such as _SUCCESS are skipped."""
    given = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(given, list | tuple) or not all(isinstance(each, str | os.PathLike) for each in given):
        raise DevianceError(f"scan takes files, a glob, a folder or a database, not a {type(source).__name__}.")
    paths: list[str] = []
    roots = []
    for path in (os.path.abspath(os.path.expanduser(each)) for each in given):
        for match in [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True), key=_natural):
            if os.path.isdir(match):
                paths += _files_in(Path(match))
            elif match == path or _is_data(Path(match).name):
                paths.append(match)
        while not os.path.isdir(path):
            path = os.path.dirname(path)
        roots.append(path)
    if not paths:
        raise DevianceError(f"No file is at {listing(given) or 'an empty list'}. Check the path.")
    return os.path.commonpath(roots), list(dict.fromkeys(paths))


def with_content(paths: list[str]) -> list[str]:
    """Spark writes an empty partition of text as a file of no bytes."""
    return [path for path in paths if os.path.getsize(path)] or paths


def _is_data(name: str) -> bool:
    return not name.startswith((".", "_"))


def _files_in(folder: Path) -> list[str]:
    found = (
        path for path in folder.rglob("*") if path.is_file() and all(map(_is_data, path.relative_to(folder).parts))
    )
    return sorted(map(str, found), key=_natural)


def _natural(path: str) -> list[Any]:
    """So that part.2 comes before part.10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"([0-9]+)", path))]


def is_several(source: Any) -> bool:
    """Whether it names a folder, or is a glob that matches something."""
    if not isinstance(source, str | os.PathLike):
        return False
    return os.path.isdir(path := os.path.expanduser(source)) or (
        not is_database(source) and not os.path.exists(path) and bool(glob.glob(path, recursive=True))
    )


def should_stream(source: Any) -> bool:
    """Whether a path is to several files, or to one too large to read at once."""
    path = os.path.expanduser(source)
    if not os.path.isfile(path):
        return is_several(source)
    if (size := os.path.getsize(path)) * _MOST_SHRUNK <= LARGE or is_database(source):
        return False
    if (kind := format_of(path)) == "Parquet":
        return size_in_memory(path) > LARGE
    return kind == "text" and size * (_PACKED_RATIO if path.endswith((".gz", ".bz2", ".xz")) else 1) > LARGE
