"""Passes over partitions as Dask tasks. Dask does all the scheduling, and recomputes what a lost worker held."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import cloudpickle
import dask
import pandas as pd

from deviance.data.convert import labels_of
from deviance.data.stream import HEAD_ROWS, Dataset, Found, Job, NeedsColumn, Run
from deviance.data.table import column_reader, positions_by_name
from deviance.runtime.errors import DevianceError, listing
from deviance.runtime.scratch import reuse_memory
from deviance.runtime.threads import inline

_FAN_IN = 8  # results merged by one task


class ClusterDataset(Dataset):
    """Partitions that every worker can read for itself."""

    def _inputs(self, columns: Sequence[str]) -> Sequence[Any]:
        return [dask.delayed(each, traverse=False) for each in self.partitions]

    def _tasks(self, function: Callable[..., Any], job: Job, which: Sequence[int], *more: Any) -> tuple[Any, list[Any]]:
        """The job goes once, as bytes, however many tasks share it."""
        sent, inputs = dask.delayed(cloudpickle.dumps(job), traverse=False), self._inputs(list(job.kinds))
        task = dask.delayed(function)
        return sent, [task(sent, inputs[at], at, self.starts[at], self.partitions[at].size, *more) for at in which]

    def run(self, job: Job, which: Sequence[int]) -> Any:
        sent, tasks = self._tasks(_worked, job, which)
        while len(tasks) > _FAN_IN:
            tasks = [dask.delayed(_merged)(sent, *tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
        return job.merged(map(_unpacked, dask.compute(*tasks, optimize_graph=False)))


def _worked(sent: bytes, partition: Any, at: int, start: int, size: int) -> Any:
    reuse_memory()
    try:
        with inline():
            return pickle.loads(sent)(_as_partition(partition, at, size), start)
    except (DevianceError, NeedsColumn) as error:
        return error  # as a value, so that the worker does not log a user's mistake as its own failure


def _merged(sent: bytes, *results: Any) -> Any:
    try:
        return pickle.loads(sent).merged(map(_unpacked, results))
    except (DevianceError, NeedsColumn) as error:
        return error


def _unpacked(result: Any) -> Found | None:
    if isinstance(result, Exception):
        raise result
    return result


def _as_partition(given: Any, at: int, size: int) -> Any:
    if not isinstance(given, pd.DataFrame):
        return given
    if len(given) != size:
        raise DevianceError(
            f"Partition {at} had {size:,} rows and now has {len(given):,}, so the data change between passes. "
            "Call persist() on the frame, or wait until nothing is writing to its files."
        )
    return _Piece(f"partition {at}", size, given)


@dataclass(frozen=True)
class _Piece:
    """A partition of a Dask frame: on a worker with its rows, and elsewhere without."""

    name: str
    size: int
    frame: Any = None

    def runs(self, columns: Sequence[str], rows: int) -> Iterator[Run]:
        names, whole = positions_by_name(tuple(map(str, labels_of(self.frame.columns)))), column_reader(self.frame)

        def values(run: slice, name: str) -> Any:
            return whole(names[name])[run]

        for start in range(0, self.size, rows):
            run = slice(start, min(start + rows, self.size))
            yield Run(run.stop - start, partial(values, run), self.frame.index[run])


class FrameDataset(ClusterDataset):
    def __init__(self, frame: Any) -> None:
        self._frame, self._projected = frame, dict[frozenset[str], Sequence[Any]]()
        shapes = dask.compute(*map(dask.delayed(_shape), frame.to_delayed()))
        for at, (_, columns) in enumerate(shapes):
            if set(columns) != set(frame.columns):
                raise DevianceError(
                    f"Partition {at} has other columns than the frame: {listing(set(columns) ^ set(frame.columns))}."
                )
        self._filled = [at for at, (size, _) in enumerate(shapes) if size]
        super().__init__(
            list(map(str, frame.columns)), [_Piece(f"partition {at}", shapes[at][0]) for at in self._filled]
        )

    @cached_property
    def _head(self) -> pd.DataFrame:
        return self._frame.partitions[self._filled[0]].head(
            self.partitions[0].size if self.partitions[0].size < HEAD_ROWS else HEAD_ROWS
        )

    def head(self, name: str) -> Any:
        return self._head[self._frame.columns[self.names.index(name)]]

    def _inputs(self, columns: Sequence[str]) -> Sequence[Any]:
        if (wanted := frozenset(columns)) not in self._projected:
            labels = [own for own, name in zip(self._frame.columns, self.names, strict=True) if name in wanted]
            labels = labels or list(self._frame.columns[:1])
            parts = (self._frame if len(labels) == len(self.names) else self._frame[labels]).to_delayed()
            if len(parts) != self._frame.npartitions:  # Dask joins partitions that a projection has made small
                parts = self._frame.to_delayed()
            self._projected[wanted] = [parts[at] for at in self._filled]
        return self._projected[wanted]

    def by_row(self, job: Job, example: Any) -> Any:
        import dask.dataframe

        tasks = self._tasks(_joined, job, range(len(self.partitions)), example.iloc[:0])[1]
        return dask.dataframe.from_delayed(tasks, example.iloc[:0], verify_meta=False)


def _shape(frame: pd.DataFrame) -> tuple[int, list[Any]]:
    return len(frame), list(frame.columns)


def _joined(sent: bytes, partition: Any, at: int, start: int, size: int, nothing: Any) -> Any:
    found = _unpacked(_worked(sent, partition, at, start, size))
    return nothing if found is None else pd.concat(found.value)
