"""The one owner of threads: a pool, and a limit that holds BLAS to one thread while we work."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from operator import length_hint
from typing import Any, ClassVar

lazy import numpy as np
lazy from threadpoolctl import ThreadpoolController

from deviance.runtime.errors import whole_number

_chosen: int | None = None
_this_thread = threading.local()


def set_threads(count: int | None) -> None:
    """Use `count` threads; None means one for each core. Results do not depend on it."""
    global _chosen
    _chosen = None if count is None else whole_number("The number of threads", count, 1)


def thread_count() -> int:
    if _chosen is not None:
        return _chosen
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map[T, U](function: Callable[[T], U], items: Iterable[T], ahead: int = sys.maxsize) -> Iterator[U]:
    """`map` on the pool. Results come in order, and only a few wait at a time: never more than `ahead`."""
    if length_hint(items, 2) < 2 or is_inline() or (threads := thread_count()) == 1:
        return map(function, items)
    return _pooled(function, items, threads, min(2 * threads, ahead))


def is_inline() -> bool:
    return getattr(_this_thread, "in_pool", False)


@contextmanager
def inline() -> Iterator[None]:
    """For work on a thread that another scheduler owns, which must not start ours."""
    before, _this_thread.in_pool = is_inline(), True
    try:
        yield
    finally:
        _this_thread.in_pool = before


def _pooled[T, U](function: Callable[[T], U], items: Iterable[T], threads: int, ahead: int) -> Iterator[U]:
    pool = _pool(threads, os.getpid())
    waiting: deque[Future[U]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process too, since a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, "deviance", initializer=_start_worker)


def _start_worker() -> None:
    _this_thread.in_pool = True
    np.seterr(all="ignore")


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """SciPy brings its own BLAS, which is found only once it is loaded, so the answer is kept for before and after."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


class Computing:
    """A stretch of numerical work: BLAS on one thread, and NumPy silent about overflow.

    We parallelise over blocks instead, which keeps the order of every sum fixed. Holders are
    counted, so that overlapping fits restore the user's own setting.
    """

    _lock = threading.Lock()
    _holders = 0
    _before: ClassVar[dict[str, tuple[Any, int]]] = {}

    def __enter__(self) -> None:
        self._silence = np.errstate(all="ignore")  # first, since this loads NumPy and so its BLAS
        with self._lock:
            for library in _blas_libraries("scipy.linalg" in sys.modules):
                if library.filepath not in self._before:
                    self._before[library.filepath] = library, library.get_num_threads()
                    library.set_num_threads(1)
            Computing._holders += 1
        self._silence.__enter__()

    def __exit__(self, *_: object) -> None:
        self._silence.__exit__(None, None, None)
        with self._lock:
            Computing._holders -= 1
            while Computing._holders == 0 and self._before:
                library, count = self._before.popitem()[1]
                library.set_num_threads(count)
