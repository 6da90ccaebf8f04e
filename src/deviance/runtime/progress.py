"""A progress bar that appears only for long work, and only on a terminal or in a notebook."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

lazy from tqdm.auto import tqdm

_PATIENCE = 2.0  # seconds


class Progress:
    def __init__(self, title: str, unit: str) -> None:
        self._options = {"desc": title, "unit": f" {unit}"}
        self._start, self._done, self._lock = time.monotonic(), 0, threading.Lock()
        self._bar: Any = None

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 1) -> None:
        if self._bar is None and time.monotonic() - self._start <= _PATIENCE:
            self._done += count  # a race here could only leave the bar's count a little short
            return
        with self._lock:
            if self._bar is not None:
                self._bar.update(count)
            else:
                self._bar = tqdm(initial=self._done + count, leave=False, disable=None, **self._options)


def run_stoppable(work: Callable[[], None], signals: Any, progress: Progress) -> None:
    """Runs compiled code, which cannot see Ctrl-C, beside this thread, which can.

    The work counts in `signals[0]`, and must return soon after `signals[1]` is set.
    """
    with ThreadPoolExecutor(1) as worker:
        try:
            future, shown = worker.submit(work), 0
            while not wait([future], 0.2).done:
                progress.advance((done := int(signals[0])) - shown)
                shown = done
            future.result()
        finally:
            signals[1] = 1
