"""A progress bar that appears only for long work, and only on a terminal or in a notebook."""

import threading
import time
from typing import Any

_PATIENCE = 2.0  # seconds


class Progress:
    def __init__(self, title: str, unit: str, total: int | None = None) -> None:
        self._options = {"desc": title, "unit": f" {unit}", "total": total}
        self._start, self._done, self._lock = time.monotonic(), 0, threading.Lock()
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 1) -> None:
        with self._lock:
            self._done += count
            if self._bar is not None:
                self._bar.update(count)
            elif time.monotonic() - self._start > _PATIENCE:
                from tqdm.auto import tqdm

                self._bar = tqdm(initial=self._done, leave=False, disable=None, **self._options)
