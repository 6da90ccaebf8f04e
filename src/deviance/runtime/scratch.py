"""Working arrays that reuse their memory.

Dask's workers have the allocator hand back large arrays at once, so each new one costs a page fault for every 4 kB.
"""

import math
import threading
import weakref
from typing import Any

import numpy as np

_SMALLEST, _LARGEST = 1 << 17, 1 << 23  # bytes
_MOST_KEPT = 3  # buffers, for each thread

_this_thread = threading.local()


def scratch(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """As `np.empty`. Its memory is offered again once it and all its views are gone."""
    count = math.prod(shape)
    if not _SMALLEST < count * np.dtype(dtype).itemsize <= _LARGEST or not hasattr(_this_thread, "free"):
        return np.empty(shape, dtype)
    free = _this_thread.free
    memory = free.pop() if free else np.empty(_LARGEST, np.uint8).data
    flat = np.frombuffer(memory, dtype, count)  # views refer to this, since what lies under it is no array
    weakref.finalize(flat, lambda: len(free) < _MOST_KEPT and free.append(memory))
    return flat.reshape(shape)


def reuse_memory() -> None:
    """From now on, on this thread."""
    if not hasattr(_this_thread, "free"):
        _this_thread.free = []
