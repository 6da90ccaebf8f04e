"""numba kernels, with their machine code kept on disk between runs."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit


def compiled(calls_siblings: bool = False, **options: Any) -> Callable[[Any], Any]:
    """`calls_siblings` says that the kernel calls code from other files in its folder."""

    def decorate(function: Any) -> Any:
        if calls_siblings:  # numba watches only the kernel's own file, but names the cache after the function
            function.__qualname__ += _checksum(Path(function.__code__.co_filename).parent)
        kernel = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # with nowhere to write, each process compiles afresh
            kernel.enable_caching()
        return kernel

    return decorate


@cache
def _checksum(folder: Path) -> str:
    return f"_{zlib.crc32(b''.join(file.read_bytes() for file in sorted(folder.glob('*.py')))):08x}"
