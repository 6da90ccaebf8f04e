"""Files that appear whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from deviance.runtime.errors import DevianceError

_REMEDIES = {
    errno.ENOSPC: "The disk is full. Free some space, or write elsewhere.",
    errno.EDQUOT: "The disk quota is used up. Free some space, or write elsewhere.",
    errno.ENOENT: "Its folder does not exist. Create it first.",
    errno.EISDIR: "It is a folder. Give the name of a file.",
}
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")  # streams, even if redirected to a file


def checked_path(path: object) -> str:
    if not isinstance(path, str | os.PathLike) or not (name := os.fsdecode(path)) or "\0" in name:
        raise DevianceError(f"Expected the path of a file, not {path!r:.80}.")
    return os.path.expanduser(name)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the path's place only if the block ends without an error.

    A link is followed and stays a link. A device or pipe cannot be replaced, and is written directly.
    """
    name = checked_path(path)
    try:
        if name.endswith(os.sep):
            raise IsADirectoryError(errno.EISDIR, name)
        is_stream = name.startswith(_DESCRIPTORS) or (os.path.exists(name) and not os.path.isfile(name))
        with open(name, "ab") if is_stream else _draft_of(Path(os.path.realpath(name))) as file:
            yield file
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, f"{error.strerror or error}.")
        raise DevianceError(f"Cannot write {name}. {remedy}") from error


@contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "It is read-only")
    # The folder keeps the draft private, while the file itself gets the permissions of any new one.
    with tempfile.TemporaryDirectory(prefix=".deviance-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        with open(draft, "wb") as file:
            yield file
        with open(draft, "ab") as file:  # afresh, since some writers close what they are given
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
