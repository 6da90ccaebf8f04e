"""Columns as entries: ranked once, then kept in order as nodes divide, or sorted when a node asks for one."""

from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.runtime.threads import ordered_map
from deviance.solve.trees.records import RANK_SHIFT, Sample, inlined, inner, integer, keep_small, kernel

_FEW = 40  # entries, which insertion sorts faster than counting
_DIGIT = 8  # bits
BUCKETS = 2**_DIGIT
_CELLS_A_TASK = 100_000


def gap_rank(x: Array, levels: Array) -> int:
    return max(x.shape[1], int(levels.max()))


def ranked(x: Array, levels: Array, in_order: bool) -> Array:
    """The entries of each column of `x`, in order or else by row. A factor's ranks are its codes."""
    entries = np.empty(x.shape, np.int64)
    step = -(-_CELLS_A_TASK // x.shape[1])

    def fill(first: int) -> None:
        some = slice(first, first + step)
        gaps = np.isnan(x[some])
        rows = np.argsort(np.where(gaps, np.inf, x[some]), axis=1)
        values = np.take_along_axis(x[some], rows, axis=1)
        ranks = np.zeros(rows.shape, np.int64)
        np.cumsum(values[:, 1:] != values[:, :-1], axis=1, out=ranks[:, 1:])
        ranks = np.where(np.isnan(values), gap_rank(x, levels), np.where(levels[some, None] > 0, values, ranks))
        made = ranks.astype(np.int64) << RANK_SHIFT | rows
        if in_order:
            entries[some] = np.sort(made, axis=1)  # ties by row, so that sums are the same on any machine
        else:
            np.put_along_axis(entries[some], rows, made, axis=1)

    list(ordered_map(fill, range(0, len(x), step)))
    return entries


def of_rows(entries: Array, wanted: Array) -> Array:
    """A copy of sorted entries with only the rows of a mask. Each column has a slot to spare at its end."""
    kept = np.empty((len(entries), np.count_nonzero(wanted) + 1), np.int64)
    _keep(entries, wanted.view(np.uint8), kept)
    return kept


@kernel
def _keep(entries: Array, wanted: Array, kept: Array) -> None:
    for column in range(len(entries)):
        source, target, count = entries[column], kept[column], 0
        for i in range(len(source)):
            entry = source[i]
            target[np.uint64(count)] = entry
            count += wanted[np.uint32(entry)]


@inner
def bring_forward(entries: Array, sides: Array, side: int, spare: Array) -> int:
    """Moves the rows of one side to the front, keeping both parts in order and without a branch. Returns how many."""
    count = 0
    for i in range(len(entries)):
        entry = entries[i]
        entries[np.uint64(count)] = entry
        spare[np.uint64(i - count)] = entry
        count += sides[np.uint32(entry)] == side
    for i in range(len(entries) - count):
        entries[np.uint64(count + i)] = spare[i]
    return count


@inner
def _gather(by_row: Array, rows: Array, limit: int, room: Array) -> None:
    """Puts the rows' entries at the start of `room`, sorted by rank a digit at a time. None is past `limit`'s."""
    keep_small()
    entries, spare, counts = room[: len(rows)], room[len(rows) :], room[2 * len(rows) :]
    for i in range(len(rows)):
        entries[i] = by_row[np.uint32(rows[i])]
    if len(entries) <= _FEW:
        for i in range(1, len(entries)):
            entry, at = entries[i], i
            while at and entries[at - 1] > entry:
                entries[at] = entries[at - 1]
                at -= 1
            entries[at] = entry
        return
    shift = RANK_SHIFT
    while shift < 64 and limit >> shift:
        for digit in range(BUCKETS):
            counts[digit] = 0
        for i in range(len(entries)):
            counts[entries[i] >> shift & BUCKETS - 1] += 1
        before = 0
        for digit in range(BUCKETS):
            counts[digit], before = before, before + counts[digit]
        for i in range(len(entries)):
            digit = entries[i] >> shift & BUCKETS - 1
            spare[np.uint64(counts[digit])] = entries[i]
            counts[digit] += 1
        for i in range(len(entries)):
            entries[i] = spare[i]
        shift += _DIGIT


@inlined
def in_node(sample: Sample, column: int, node: Any, rows: Array, spare: Array) -> tuple[Array, int]:
    """A column's entries for a node's rows, in order, and how many are not gaps."""
    keep_small()
    start, size = integer(node.start), integer(node.size)
    if sample.is_sorted:
        entries = sample.entries[column][start : start + size]
    else:
        entries = spare[:size]
        _gather(sample.entries[column], rows[start : start + size], sample.gap, spare)
    while size and entries[size - 1] >= sample.gap:
        size -= 1
    return entries, size
