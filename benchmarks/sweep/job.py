"""A job, and how each side of it is timed."""

import contextlib
import signal
import statistics
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from sweep.cases import SHAPES, TooLarge

PATIENCE = 3  # a peer is stopped when it has taken this many times as long as we did
SETUP_SECONDS = 15


@dataclass
class Job:
    """Each side takes a case, sets up untimed, and returns what is to be timed."""

    name: str
    ours: Callable
    peers: dict[str, Callable] = field(default_factory=dict)
    shapes: tuple[str, ...] = SHAPES
    most_rows: int = 10**9
    large_shapes: tuple[str, ...] | None = None  # for slow jobs, the only shapes to try past 200,000 rows

    def suits(self, shape, rows):
        shapes = self.shapes if rows <= 200_000 or self.large_shapes is None else self.large_shapes
        return shape in shapes and rows <= self.most_rows and (shape != "levels" or rows >= 2_000)


def whole(function):
    """A side that has nothing to set up."""
    return lambda case: partial(function, case)


class _OutOfTime(BaseException):
    """Not an Exception, which a peer might swallow."""


@contextlib.contextmanager
def _limit(seconds):
    def stop(*_):
        raise _OutOfTime

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    except SystemError as error:  # numba's, when the alarm goes off inside compiled code
        raise _OutOfTime from error
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def seconds_of(side, case, limit=0):
    """The median of up to 15 runs: as many as fit in a fifth of a second."""
    times, began = [], time.perf_counter()
    while not times or (len(times) < 15 and time.perf_counter() - began < 0.2):
        try:
            with _limit(limit and SETUP_SECONDS):
                call = side(case)
        except _OutOfTime:  # which says nothing of the job itself
            raise TooLarge from None
        with _limit(limit):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def peak_of(side, case):
    call = side(case)
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def fastest_peer(job, case, ours):
    """Its name, its time, and whether it was stopped. None if no peer can do the job."""
    results, limit = [], max(PATIENCE * ours, 0.5)
    for name, side in job.peers.items():
        try:
            results.append((seconds_of(side, case, limit), name, False))
        except _OutOfTime:
            results.append((limit, name, True))
        except TooLarge, MemoryError:
            continue
        except Exception as error:
            print(f"  ({name} failed at {job.name}: {type(error).__name__}: {str(error)[:80]})")
        # Lets the peer's idle threads stop spinning before the next clock starts.
        time.sleep(0.05)
    return min(results, default=None)
