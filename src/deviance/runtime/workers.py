"""Spreading a map over the workers of a Dask cluster, if the user has connected to one."""

import pickle
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from deviance.runtime.threads import Computing, inline, is_inline
lazy from deviance.runtime.closures import pickled


def cluster_client() -> Any:
    """None without one, and within work that is already spread."""
    if "distributed" not in sys.modules or is_inline():
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def on_workers[T, U](client: Any, function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Results come in order. The function, with any rows that it holds, goes to each worker once."""
    most = 2 * max(sum(client.nthreads().values()), 1)
    # As a task's result rather than scattered data, so that the scheduler can restore it if its workers are lost.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        sent = client.submit(bytes, pickled(function), pure=False)
    waiting: deque[Any] = deque()
    try:
        for item in items:
            waiting.append(client.submit(_called, sent, pickle.dumps(item), pure=False))
            if len(waiting) > most:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        client.cancel([sent, *waiting])


def _called(function: bytes, item: bytes) -> Any:
    with inline(), Computing():
        return pickle.loads(function)(pickle.loads(item))
