"""Rows in parts that can be read again and again, with an ordered map-reduce.

Everything that learns from rows goes through `reduce`, so it works however the rows are split.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

lazy import pandas as pd

from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import ordered_map


def add(first: Any, second: Any) -> Any:
    """The sum of two partial results: numbers, arrays, or tuples of them. Lists are joined."""
    if isinstance(first, tuple):
        return tuple(map(add, first, second, strict=True))
    return None if first is None else first + second


def not_in_memory(what: str) -> DevianceError:
    return DevianceError(
        f"{what} needs the whole table in memory, and this one is streamed. A large file, a folder or a Dask frame "
        "always is. If it fits, pass read(file) or frame.compute() in its place. If not, use a sample of its rows, "
        "such as dask.dataframe.read_parquet(path).sample(frac=0.01).compute()."
    )


class Source[T]:
    """Parts held in memory, or built from what is held on each pass."""

    is_streamed = False

    def __init__(self, held: Sequence[Any], build: Callable[[Any], T] | None = None) -> None:
        self._held = held
        self._build = build

    def map[U](self, function: Callable[[T], U]) -> Source[U]:
        """The function of each part, computed once and kept."""
        return Source([function(self.first())] if len(self._held) == 1 else list(self._apply(function)))

    def view[U](self, function: Callable[[T], U]) -> Source[U]:
        """The function of each part, computed afresh on every pass."""
        return Source(self._held, self._after_building(function))

    def split[U](self, cut: Callable[[T], Iterable[U]]) -> Source[U]:
        return Source([piece for pieces in self._apply(cut) for piece in pieces])

    def reduce[V](self, function: Callable[[T], V], merge: Callable[[V, V], V] = add) -> V:
        """Merges in the order of the parts, so the result is the same on any number of threads."""
        if len(self._held) == 1:
            return function(self.first())
        return functools.reduce(merge, self._apply(function))

    def collect(self) -> list[T]:
        """All the parts at once, for work that needs them in memory."""
        return list(self._apply(lambda part: part))

    def kept(self) -> Source[T]:
        """These parts, which are few, held in memory from now on."""
        return self

    def by_row(self, function: Callable[[T], Any]) -> Any:
        """Each part's pandas result in one."""
        return pd.concat(self.reduce(lambda part: [function(part)]))

    @property
    def is_empty(self) -> bool:
        return not self._held

    def first(self) -> T:
        return self._held[0] if self._build is None else self._build(self._held[0])

    def _apply[U](self, function: Callable[[T], U]) -> Iterable[U]:
        return ordered_map(self._after_building(function), self._held)

    def _after_building[U](self, function: Callable[[T], U]) -> Callable[[Any], U]:
        build = self._build
        return function if build is None else lambda held: function(build(held))
