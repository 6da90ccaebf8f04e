"""A path, an open file or standard input as unpacked bytes, and the format that they announce."""

import bz2
import gzip
import io
import lzma
import mmap
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import pyarrow as pa

from deviance.runtime.errors import DevianceError
from deviance.runtime.files import checked_path

type Bytes = bytes | mmap.mmap

_WORTH_MAPPING = 1 << 18  # bytes
_PACKINGS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_FORMATS = {
    rb"PAR1[\0-\x08\x0e-\x1f]": "Parquet",
    rb"ARROW1\0|FEA1\0": "Feather",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "Excel",
    rb"\$FL[23]@": "SPSS",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "Stata",
    rb"\0{12}\xc2\xea\x81\x60": "SAS",
    rb"HEADER RECORD\*{7}LIB": "SAS transport",
    rb"RD[XA][23]\r?\n|X\n\0\0\0[\x02\x03]|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n": "R",
}
_NOT_TABLES = {
    rb"SQLite format 3\0": "an SQLite database, which needs its own path and query=",
    rb"%PDF": "a PDF",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table|\?xml)": "a web page or XML, whatever its name says",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
}


@dataclass(frozen=True)
class Input:
    name: str
    format: str  # "text", or one of `_FORMATS`
    stream: io.BufferedReader
    file: Any  # the same bytes, if they lie unpacked on disk; otherwise None

    def whole(self) -> Bytes:
        if self.file is not None and os.fstat(self.file.fileno()).st_size > _WORTH_MAPPING:
            return mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)
        return self.stream.read()

    def seekable(self) -> Any:
        if self.file is None:
            return io.BytesIO(self.stream.read())
        self.file.seek(0)
        return self.file

    def for_arrow(self) -> Any:
        """Arrow's threads read a file of its own without queueing for the interpreter."""
        return pa.BufferReader(self.stream.read()) if self.file is None else pa.OSFile(os.fsencode(self.name))

    def needs(self, module: str, extra: str) -> Any:
        try:
            return import_module(module)
        except ImportError:
            package = module.split(".")[0].replace("_", "-")
            raise DevianceError(
                f"{self.format} files such as {self.name} need the {package} package, from the {extra} extra. "
                f"Install it: pip install {package}"
            ) from None

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """Around a library's reader, which may fail in any way on a damaged file."""
        try:
            yield
        except DevianceError, MemoryError:
            raise
        except Exception as error:
            cause = " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
            raise DevianceError(
                f"{self.name} is a damaged {self.format} file, or of a kind that cannot be read: {cause}. "
                "Save it again, or save the table as CSV."
            ) from None


class _Peeked(io.RawIOBase):
    """A file whose first bytes are known, though it may be a pipe."""

    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name = file, name
        self.head = self._waiting = self._next(512)

    def _next(self, *size: int) -> bytes:
        with _reading(self._name):
            data = self._file.read(*size)
            return data.encode() if isinstance(data, str) else data

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        waiting, self._waiting = self._waiting, b""
        return waiting + self._next()

    def readinto(self, buffer: Any) -> int:
        data = self._waiting or self._next(len(buffer))
        size = min(len(data), len(buffer))
        buffer[:size], self._waiting = data[:size], data[size:]
        return size

    def match(self, choices: dict[bytes, Any]) -> Any:
        return next((choice for start, choice in choices.items() if re.match(start, self.head)), None)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except DevianceError:
        raise
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise DevianceError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def local_path(path: Any) -> str:
    """A URL is refused without being quoted, since it may hold a password."""
    name = checked_path(path)
    if re.match(r"\s*[\w+:-]{2,}://", name):
        raise DevianceError("Expected the path of a file, not a URL. If it is a file on the web, download it first.")
    return name


@contextmanager
def opened(source: Any) -> Iterator[Input]:
    with ExitStack() as stack:
        name, on_disk = "The input", False
        if isinstance(source, str) and source == "-":
            source = getattr(sys.stdin, "buffer", sys.stdin)
        elif isinstance(source, str | os.PathLike):
            if os.path.isdir(name := local_path(source)):
                raise DevianceError(f"{name} is a folder. Name one of its files, or scan() it to stream them all.")
            with _reading(name):
                source, on_disk = stack.enter_context(open(name, "rb")), os.path.isfile(name)
        if not hasattr(source, "read"):
            raise DevianceError(f"read needs a path, an open file or a database, not a {type(source).__name__}.")
        stream = _Peeked(source, name)
        if unpack := stream.match(_PACKINGS):
            stream, on_disk = _Peeked(stack.enter_context(unpack(io.BufferedReader(stream))), name), False
        if kind := stream.match(_NOT_TABLES):
            raise DevianceError(f"{name} is {kind}. Save the table as CSV, Excel or Parquet.")
        yield Input(name, stream.match(_FORMATS) or "text", io.BufferedReader(stream), source if on_disk else None)
