"""Delimited text cut between rows, so that blocks can be read on several threads or one after another."""

import re
from collections.abc import Iterator
from functools import cache, partial

from deviance.data.decoding import line_count
from deviance.data.delimited import Block, Layout, cells_in
from deviance.data.header import TAIL_LINES, count_notes
from deviance.data.opening import Bytes
from deviance.runtime.errors import DevianceError

BLOCK = 1 << 21  # bytes
_BYTES_PER_COLUMN = 1 << 14  # so that a wide table's blocks still have many rows
_TAIL = 1 << 12  # what the last block is sure to hold, since notes may stand there
_LONGEST_ROW = 1 << 26


def _size(layout: Layout) -> int:
    return min(max(BLOCK, _BYTES_PER_COLUMN * len(layout.names)), 8 * BLOCK)


def blocks_of(data: Bytes, layout: Layout) -> list[Block]:
    """At least one. The first is short, since the threads wait for the types that it shows."""
    view, start, blocks = memoryview(data), layout.start, []
    size = min(_size(layout), max(len(data) // 4, _size(layout) // 8))
    reach = size if len(data) < size else _size(layout) // 32
    while start + reach + _TAIL < len(data):
        lines_before = partial(line_count, view[:start])
        end = _last_row_end(data, start, start + reach, layout.separator)
        if end > start:
            blocks.append(Block(view[start:end], lines_before))
        elif reach > _LONGEST_ROW:
            raise _unclosed(layout, lines_before())
        start, reach = end, size if end > start else 2 * reach
    return [*blocks, _last_block(data[start:], layout, partial(line_count, view[:start]))]


def streamed_blocks(first: bytes, others: Iterator[bytes], layout: Layout) -> Iterator[Block]:
    """The same from the parts of a stream."""
    lines, waiting = line_count(first[: layout.start]), first[layout.start :]
    for part in others:
        end = _last_row_end(waiting, 0, max(len(waiting) - _TAIL, 0), layout.separator)
        if len(waiting) >= _size(layout) // 2 and end:
            yield Block(data := memoryview(waiting)[:end], partial(int, lines))
            lines, waiting = lines + line_count(data), waiting[end:]
        elif len(waiting) > _LONGEST_ROW:
            raise _unclosed(layout, lines)
        waiting += part
    yield _last_block(waiting, layout, partial(int, lines))


def _last_block(data: bytes, layout: Layout, lines_before: partial[int]) -> Block:
    data = data.removesuffix(b"\x1a")
    data += b"" if data.endswith((b"\n", b"\r")) else b"\n"
    lines = data[-_TAIL:].splitlines(keepends=True)[len(data) > _TAIL :][-TAIL_LINES:]
    last = [cells_in(line.decode(errors="replace"), layout.separator) for line in lines]
    end = len(data) - sum(map(len, lines[len(lines) - count_notes(last, len(layout.names)) :]))
    if _last_row_end(data, 0, end, layout.separator) == end:
        return Block(data[:end], lines_before)
    if (end := _last_row_end(data, 0, len(data), layout.separator)) < len(data):
        raise _unclosed(layout, lines_before() + line_count(data[:end]))
    return Block(data, lines_before)


def _unclosed(layout: Layout, lines_before: int) -> DevianceError:
    return DevianceError(
        f"{layout.name} has a quote that is never closed, or a row of over {_LONGEST_ROW >> 20} MB, "
        f"on line {lines_before + 1:,}. Look there for a stray quote or a file cut short."
    )


def _last_row_end(data: Bytes, start: int, stop: int, separator: str) -> int:
    """A row begins at `start`, which is the answer if none ends by `stop`."""
    end = max(data.rfind(b"\n", start, stop), data.rfind(b"\r", max(start, stop - _TAIL), stop), start - 1) + 1
    end = end if end > start else max(data.rfind(b"\r", start, stop) + 1, start)
    quote = data.rfind(b'"', start, end)
    # A quote after an ordinary character cannot open a cell, so the line break is not inside one.
    if quote < 0 or (quote > start and data[quote - 1] not in f'{separator}\r\n "'.encode()):
        return end
    rows = _rows_pattern(separator).match(data, start, end)
    return rows.end() if rows else start


@cache
def _rows_pattern(separator: str) -> re.Pattern[bytes]:
    mark = re.escape(separator)
    cell = rf'(?: *+"[^"]*+(?:""[^"]*+)*+"|(?! *"))[^{mark}\r\n]*+'
    return re.compile(rf"(?:{cell}(?:{mark}{cell})*+[\r\n])*+".encode())
