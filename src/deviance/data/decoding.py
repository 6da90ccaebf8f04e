"""Bytes in any of the usual encodings to UTF-8."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
lazy import chardet

from deviance.data.opening import Bytes
from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import ordered_map

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp949", "cp1252"]
_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]{0,30}[\x80-\xff][A-Za-z\x80-\xff]*")
_STRETCH = 1 << 22  # bytes


def utf8(data: Bytes, name: str, encoding: str | None) -> Bytes:
    """What is UTF-8 already is not copied, and is checked when it is split into cells."""
    encoding = encoding or _detected(data, name)
    if encoding is None or _codec(encoding).name in ("utf-8", "utf-8-sig"):
        return data
    with strictly(name, encoding):
        return str(data, encoding).encode()


def utf8_parts(stream: io.BufferedReader, size: int, name: str, encoding: str | None) -> Iterator[bytes]:
    """The same for a stream, whose encoding shows only when it first leaves ASCII."""
    decoder, lines = None, 0
    while part := stream.read(size) + stream.readline(_STRETCH):
        if decoder is None and (encoding := encoding or _detected(part, name)):
            decoder = _codec(encoding).incrementaldecoder()
        if decoder is not None:
            with strictly(name, str(encoding), lines):
                part = decoder.decode(part, not stream.peek(1)).encode()
        lines += line_count(part)
        yield part


def line_count(data: Bytes | memoryview) -> int:
    codes = np.frombuffer(data, np.uint8)
    return int(np.count_nonzero(codes == 10) or np.count_nonzero(codes == 13))


@contextmanager
def strictly(name: str, encoding: str, lines_before: int = 0) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        line = lines_before + getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise DevianceError(f"{name} is not valid {encoding} at line {line:,}. Pass the right encoding=.") from None


def _codec(encoding: str) -> codecs.CodecInfo:
    try:
        "".encode(encoding)  # refuses codecs that are not for text
        return codecs.lookup(encoding)
    except LookupError, ValueError:
        raise DevianceError(f"There is no encoding {encoding!r}. Try utf-8, cp949 or cp1252.") from None


def _detected(data: Bytes, name: str) -> str | None:
    """None for plain ASCII."""
    telling = data[:4096] if b"\0" in data[:4096] else _words(_lines_beyond_ascii(data))
    if not telling:
        return None
    encoding = chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DevianceError(f"{name} is not text in a known encoding. Save it as CSV, or pass encoding=.")
    return encoding


def _words(lines: Iterable[bytes]) -> bytes:
    """The distinct words that are not ASCII, since a mostly numeric file would drown them."""
    return b" ".join(dict.fromkeys(islice((word[0] for line in lines for word in _WORD.finditer(line)), 20_000)))


def _lines_beyond_ascii(data: Bytes) -> Iterator[bytes]:
    """Those in the first few stretches that have any."""
    codes, starts = np.frombuffer(data, np.uint8), range(0, len(data), _STRETCH)
    highest = ordered_map(lambda start: codes[start : start + _STRETCH].max(), starts)
    for start in islice((start for start, code in zip(starts, highest, strict=True) if code > 127), 8):
        whole_lines = data[data.rfind(b"\n", 0, start) + 1 : data.find(b"\n", start + _STRETCH) + 1 or len(data)]
        yield from (line for line in whole_lines.splitlines() if not line.isascii())
