"""Passes over partitions as Dask tasks. Dask does all the scheduling, and recomputes what a lost worker held."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast
from uuid import uuid4

import pandas as pd
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from dask.task_spec import Alias, DataNode, Task, TaskRef
lazy import dask.dataframe

from deviance.data.convert import labels_of
from deviance.data.snapshots import column_reader
from deviance.data.stream import HEAD_ROWS, Dataset, Found, Job, NeedsColumn, Run
from deviance.data.table import positions_by_name
from deviance.runtime.closures import pickled
from deviance.runtime.errors import DevianceError, listing
from deviance.runtime.scratch import reuse_memory
from deviance.runtime.threads import inline

_FAN_IN = 8  # results merged by one task
_SMALL_JOB = 1 << 16  # bytes

Graph = dict[Any, Any]  # built by hand, since `delayed` costs more for each task than a light pass's work


class ClusterDataset(Dataset):
    """Partitions that every worker can read for itself."""

    is_local = False

    def _inputs(self, columns: Sequence[str]) -> tuple[Graph, Sequence[Any]]:
        """What makes the partitions, and how a task refers to each."""
        return {}, self.partitions

    def _tasks(self, function: Callable[..., Any], job: Job, which: Sequence[int]) -> tuple[Graph, Any, list[Any]]:
        """A graph, how its tasks refer to the job, and the keys of their results."""
        graph, inputs = self._inputs(list(job.kinds))
        graph, sent = dict(graph), cast(Any, pickled(job))
        if len(sent) > _SMALL_JOB:  # it goes once, though each worker must then wait to fetch it
            key = f"job-{uuid4().hex}"
            graph[key], sent = DataNode(key, sent), TaskRef(key)
        arguments = ((sent, inputs[at], at, self.starts[at], self.partitions[at].size) for at in which)
        return graph, sent, _added(graph, "pass", function, arguments)

    def run(self, job: Job, which: Sequence[int]) -> Any:
        graph, sent, keys = self._tasks(_worked, job, which)
        while len(keys) > _FAN_IN:
            groups = (keys[at : at + _FAN_IN] for at in range(0, len(keys), _FAN_IN))
            keys = _added(graph, "merge", _merged, [(sent, *map(TaskRef, group)) for group in groups])
        return job.merged(map(_unpacked, _computed(graph, keys)))


def _added(graph: Graph, name: str, function: Callable[..., Any], arguments: Iterable[Sequence[Any]]) -> list[Any]:
    """The keys of new tasks."""
    name = f"{name}-{uuid4().hex}"
    tasks = {(name, at): Task((name, at), function, *each) for at, each in enumerate(arguments)}
    graph.update(tasks)
    return list(tasks)


def _computed(graph: Graph, keys: list[Any]) -> Sequence[Any]:
    return get_scheduler(cls=Delayed)(cull(graph, keys)[0], keys)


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
        self._frame, self._whole = frame, _graph_of(frame)
        self._projected = dict[frozenset[str], tuple[Graph, list[Any]]]()
        graph, parts = dict(self._whole[0]), self._whole[1]
        heads = ((part, HEAD_ROWS * (at == 0)) for at, part in enumerate(parts))
        found = _computed(graph, _added(graph, "shape", _shape, heads))
        for at, (_, columns, _) in enumerate(found):
            if differing := set(columns) ^ set(frame.columns):
                raise DevianceError(f"Partition {at} has other columns than the frame: {listing(differing)}.")
        self._filled, self._head = [at for at, (size, _, _) in enumerate(found) if size], found[0][2]
        if self._filled and self._filled[0]:
            self._head = _computed(graph, _added(graph, "head", _shape, [(parts[self._filled[0]], HEAD_ROWS)]))[0][2]
        pieces = [_Piece(f"partition {at}", found[at][0]) for at in self._filled]
        super().__init__(list(map(str, frame.columns)), pieces)

    def head(self, name: str) -> Any:
        return self._head[self._frame.columns[self.names.index(name)]]

    def _inputs(self, columns: Sequence[str]) -> tuple[Graph, Sequence[Any]]:
        if (wanted := frozenset(columns)) not in self._projected:
            labels = [own for own, name in zip(self._frame.columns, self.names, strict=True) if name in wanted]
            labels = labels or list(self._frame.columns[:1])
            graph, parts = self._whole
            if len(labels) < len(self.names) and any(isinstance(part, Task) for part in parts):  # so not persisted
                graph, parts = _graph_of(self._frame[labels])
            if len(parts) != len(self._whole[1]):  # Dask joins partitions that a projection has made small
                graph, parts = self._whole
            self._projected[wanted] = graph, [parts[at] for at in self._filled]
        return self._projected[wanted]

    def by_row(self, job: Job, example: Any) -> Any:
        graph, _, keys = self._tasks(partial(_joined, example.iloc[:0]), job, range(len(self.partitions)))
        layers = HighLevelGraph.from_collections(name := keys[0][0], graph)
        parts = [Delayed(key, layers, layer=name) for key in keys]
        return dask.dataframe.from_delayed(parts, example.iloc[:0], verify_meta=False)


def _graph_of(frame: Any) -> tuple[Graph, list[Any]]:
    parts = frame.to_delayed()
    graph = dict(parts[0].dask)
    return graph, [_argument(graph, part.key) for part in parts]


def _argument(graph: Graph, key: Any) -> Any:
    """A partition's last step runs within our task, and a new name for it is skipped, or the tasks would double."""
    while isinstance(node := graph.get(key), Alias) and node.target != key:
        key = node.target
    return node if isinstance(node, Task) else TaskRef(key)


def _shape(frame: pd.DataFrame, rows: int) -> tuple[int, list[Any], pd.DataFrame | None]:
    return len(frame), list(frame.columns), frame.head(rows).copy() if rows else None


def _joined(nothing: Any, sent: bytes, partition: Any, at: int, start: int, size: int) -> Any:
    found = _unpacked(_worked(sent, partition, at, start, size))
    return nothing if found is None else pd.concat(found.value)
