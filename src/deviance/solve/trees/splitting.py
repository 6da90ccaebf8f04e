"""Choosing a node's splits, and sending its rows to their sides."""

from typing import Any, NamedTuple

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees.cuts import best_cut, tally_up
from deviance.solve.trees.groupings import Groups, best_grouping, side_of_level
from deviance.solve.trees.records import (
    CLEARLY,
    LEFT,
    NEGLIGIBLE,
    NEITHER,
    RANK_SHIFT,
    RIGHT,
    Rules,
    Sample,
    case_at,
    inlined,
    inner,
    integer,
    keep_small,
    merged,
)
from deviance.solve.trees.surrogates import imitating_cut, imitating_grouping, weigh_sides


class Room(NamedTuple):
    """What one tree works in."""

    rows: Array  # each node's are a stretch of these
    sides: Array  # by row
    spare: Array
    tallies: Array  # as `best_cut` wants them
    groups: Groups
    listed: Array  # the levels of every grouping so far, after the position at which they end


@inlined
def _known(entries: Array, node: Any, gap: int) -> tuple[Array]:
    """Those of a column's entries that are in a node and are not gaps. numba returns a view only in a tuple."""
    keep_small()
    start, stop = integer(node.start), node.start + node.size
    while stop > start and entries[stop - 1] >= gap:
        stop -= 1
    return (entries[start:stop],)


@inner
def _blank(split: Array, column: int, count: int) -> None:
    split["score"] = split["cut"] = 0.0
    split["below"] = split["above"] = split["start"] = split["stop"] = split["flipped"] = 0
    split["column"], split["count"], split["gap_side"] = column, count, NEITHER


@inner
def _list_levels(split: Array, levels: Array, listed: Array) -> None:
    keep_small()
    start = listed[0]
    for i in range(len(levels)):
        listed[start + i] = 2 * levels[i].code + levels[i].side
    split["start"] = start
    split["stop"] = listed[0] = start + len(levels)


@inner
def _promote(splits: Array, at: int) -> None:
    """Moves a split ahead of those that are clearly worse. The slot after it is spare."""
    keep_small()
    splits[at + 1] = splits[at]
    place = at
    while place and splits[at + 1].score > splits[place - 1].score * CLEARLY:
        splits[place] = splits[place - 1]
        place -= 1
    splits[place] = splits[at + 1]


@inlined
def _send(entries: Array, split: Array, listed: Array, sides: Array, only_unsent: int) -> int:
    """Notes each row's side, and returns how many the split could judge."""
    keep_small()
    sent, below, start, stop, flipped = 0, split["below"], split["start"], split["stop"], split["flipped"]
    for i in range(len(entries)):
        row = np.uint32(entries[i])
        if only_unsent and sides[row] != NEITHER:
            continue
        if stop:
            side = side_of_level(listed, start, stop, entries[i] >> RANK_SHIFT)
        else:
            side = LEFT if entries[i] >> RANK_SHIFT <= below >> RANK_SHIFT else RIGHT
        sides[row] = side if side == NEITHER else side ^ flipped
        sent += side != NEITHER
    return sent


@inner
def _is_higher_on_left(entries: Array, cases: Array, sides: Array, centre: float) -> bool:
    """Whether the left has a mean response, or mean class number, that is no less than the right's."""
    keep_small()
    left = left_weight = right = right_weight = 0.0
    for i in range(len(entries)):
        case, side = case_at(cases, entries, i), sides[np.uint32(entries[i])]
        if side == LEFT:
            left, left_weight = left + case.weight * (case.y - centre), left_weight + case.weight
        elif side == RIGHT:
            right, right_weight = right + case.weight * (case.y - centre), right_weight + case.weight
    return left / left_weight >= right / right_weight - abs(right / right_weight) * (CLEARLY - 1)


@merged
def find_splits(node: Any, total: Array, sample: Sample, rules: Rules, room: Room, splits: Array) -> int:
    """The node's best split and its competitors, in order of merit. Returns how many there are."""
    count, cases, tallies = integer(0), sample.cases, room.tallies
    for column in range(len(sample.entries)):
        split, entries = splits[count], _known(sample.entries[column], node, sample.gap)[0]
        if not len(entries) or (entries[0] ^ entries[len(entries) - 1]) >> RANK_SHIFT == 0:
            continue
        _blank(split, column, len(entries))
        gaps = sample.entries[column][node.start + len(entries) : node.start + node.size]
        tally_up(tallies[1], gaps, cases, node.mean, rules.impurity)
        for k in range(len(total)):
            tallies[0, k] = total[k] - tallies[1, k]
        bar = splits[count - 1].score * CLEARLY if count > rules.competitors else NEGLIGIBLE * node.risk
        if sample.levels[column]:
            gain, present = best_grouping(entries, cases, node.mean, tallies, room.groups, rules)
            if gain > bar:
                split.score = gain
                _list_levels(split, room.groups.levels[:present], room.listed)
        else:
            best_cut(entries, cases, node.mean, tallies, bar, rules, split)
        if split.score:
            _promote(splits, count)
            count = min(count + 1, rules.competitors + 1)
    return count


@merged
def take_sides(node: Any, sample: Sample, room: Room, splits: Array) -> None:
    """Notes each row's side under the first split. All the splits put the lower mean on the left."""
    split, entries = splits[0], room.rows
    for at in range(len(splits) - 1, -1, -1):
        split = splits[at]
        entries = _known(sample.entries[split.column], node, sample.gap)[0]
        for _ in range(2):
            _send(entries, split, room.listed, room.sides, integer(0))
            if split.flipped or not _is_higher_on_left(entries, sample.cases, room.sides, node.mean):
                break
            split.flipped = 1
    for i in range(node.start + len(entries), node.start + node.size):
        room.sides[np.uint32(sample.entries[split.column, i])] = NEITHER


@merged
def settle_gaps(node: Any, primary: int, sample: Sample, rules: Rules, room: Room, splits: Array) -> None:
    """Finds the surrogates. They, or else the majority, send on the rows that the primary column cannot judge."""
    rows, count = room.rows[node.start : node.start + node.size], integer(0)
    left, right, left_rows, right_rows = weigh_sides(rows, sample.cases, room.sides)
    node.judged, node.majority = left + right, max(left, right)
    node.default = LEFT if left > right * CLEARLY else RIGHT if right > left * CLEARLY else NEITHER
    for column in range(len(sample.entries) if rules.surrogates else 0):
        if column == primary:
            continue
        split, bar = splits[count], CLEARLY * (splits[count - 1].score if count == rules.surrogates else node.majority)
        entries = _known(sample.entries[column], node, sample.gap)[0]
        _blank(split, column, integer(0))
        if sample.levels[column]:
            agreed, present = imitating_grouping(entries, sample.cases, room.sides, room.groups.levels)
            if agreed > bar:
                split.score = agreed
                _list_levels(split, room.groups.levels[:present], room.listed)
        else:
            imitating_cut(entries, sample.cases, room.sides, bar, split)
        if split.score:
            _promote(splits, count)
            count = min(count + 1, rules.surrogates)
    node.surrogates = count
    if left_rows + right_rows < len(rows):
        for at in range(count):
            entries = _known(sample.entries[splits[at].column], node, sample.gap)[0]
            splits[at].count = _send(entries, splits[at], room.listed, room.sides, integer(1))
        for i in range(len(rows)):
            if room.sides[rows[i]] == NEITHER:
                room.sides[rows[i]] = node.default
