"""What every command does around its work."""

import gc
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from deviance.runtime.errors import DevianceError, collecting_warnings
lazy from deviance.data.scan import files_of, is_several


@contextmanager
def running(module: str = "deviance.solve.curvature") -> Iterator[None]:
    """Loads the libraries that the module needs, and prints any warnings after the results."""
    if "pandas" not in sys.modules:
        _load_libraries(module)
    with collecting_warnings() as messages:
        yield
    for message in dict.fromkeys(messages):
        click.echo(f"Warning: {message}", err=True)


def _load_libraries(module: str) -> None:
    """Most of a small job. Searching the modules for garbage, as they load and again at exit, would find none."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we bring our own threads, and idle ones spin at first
    gc.disable()
    try:
        import_module("deviance.data.read")
        import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def check_apart(output: Any, noun: str, source: str) -> None:
    """That a path or stream to be written is not a file to be read."""
    if (target := _file_at(output)) is None:
        return
    file = sys.stdin if source == "-" else re.sub(r"^sqlite[\w+]*:///([^?]*).*", r"\1", source)
    if target in map(_file_at, files_of(source)[1] if is_several(source) else [file]):
        raise DevianceError(f"The output would replace the {noun}. Write it to another file.")


def _file_at(place: Any) -> tuple[int, int] | None:
    """What identifies the ordinary file behind a path or a stream, if there is one."""
    try:
        found = os.stat(os.path.expanduser(place) if isinstance(place, str) else place.fileno())
    except OSError, ValueError:
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
