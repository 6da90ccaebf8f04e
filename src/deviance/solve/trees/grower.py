"""The grower of a single tree. It goes depth first, without recursion."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees import records
from deviance.solve.trees.cuts import tally_up
from deviance.solve.trees.groupings import LEVEL, Groups
from deviance.solve.trees.ranks import bring_forward, copy_marked
from deviance.solve.trees.records import (
    LEFT,
    NEITHER,
    SQUARES,
    Rules,
    Sample,
    inner,
    integer,
    keep_small,
    kernel,
    merged,
    run,
)
from deviance.solve.trees.splitting import Room, find_splits, settle_gaps, take_sides


class Grown(NamedTuple):
    nodes: Array
    tallies: Array  # for each node
    splits: Array  # without their cuts, which need the values
    levels: Array


def grow(whole: Sample, wanted: Array, rules: Rules) -> Grown:
    """A tree of the rows of a mask."""
    rows, most_levels, level_count = np.flatnonzero(wanted), int(whole.levels.max()), int(whole.levels.sum())
    most_splits = min(len(rows) // rules.min_bucket, 2 ** min(rules.max_depth, 32))
    width = 2 if rules.impurity == SQUARES else rules.classes + 1
    nodes, tallies = np.empty(2 * most_splits + 1, records.NODE), np.empty((2 * most_splits + 1, width))
    splits = np.empty((most_splits + 1) * (1 + rules.competitors + rules.surrogates) + 2, records.SPLIT)
    sample = whole._replace(entries=np.empty((len(whole.entries), len(rows) + 1), np.int64))
    groups = Groups(np.empty(most_levels, LEVEL), np.empty((most_levels, width)))
    for attempt in itertools.count():
        listed = np.empty((1 + 2 * level_count + 8 * len(rows)) * 8**attempt, np.int64)
        listed[0] = 1
        room = Room(rows.copy(), wanted.astype(np.uint8), np.empty_like(rows), np.empty((2, width)), groups, listed)
        node_count, split_count = run(_grow, whole.entries, sample, rules, room, nodes, tallies, splits, level_count)
        if node_count:
            break
    return Grown(nodes[:node_count], tallies[:node_count], splits[:split_count], listed[: listed[0]])


@inner
def _describe(node: Array, tally: Array, rows: Array, cases: Array, rules: Rules) -> None:
    """Fills in a new node. Numbers are tallied about their mean."""
    keep_small()
    origin = 0.0 if rules.classes else cases[np.uint32(rows[0])].y  # so that equal values have exactly no risk
    tally_up(tally, rows, cases, origin, rules.impurity)
    mean = risk = commonest = 0.0
    if rules.classes == 0:
        mean, tally[1] = origin + tally[1] / tally[0], 0.0
        for i in range(len(rows)):
            case = cases[np.uint32(rows[i])]
            tally[1] += case.weight * (case.y - mean)
            risk += case.weight * (case.y - mean) * (case.y - mean)
    elif rules.impurity == SQUARES:
        risk = min(tally[1], tally[0] - tally[1])
    else:
        for k in range(1, len(tally)):
            commonest = max(commonest, tally[k])
        risk = tally[0] - commonest
    node["weight"], node["mean"], node["risk"], node["size"] = tally[0], mean, risk, len(rows)
    node["branch_risk"], node["complexity"] = risk, risk
    node["branch_splits"] = node["left"] = node["split"] = node["competitors"] = node["surrogates"] = 0
    node["judged"] = node["majority"] = node["default"] = 0


@inner
def _may_split(node: Any, rules: Rules) -> bool:
    is_large = node["size"] >= rules.min_split
    return is_large and node["depth"] < rules.max_depth and node["risk"] > max(rules.price, 0.0)


@inner
def _price_branch(node: Array, left: Array, right: Array) -> None:
    """The complexity of a node whose children are done. A child that would go at a lower price counts as a leaf."""
    first, second = (left, right) if left["complexity"] < right["complexity"] else (right, left)
    for child in (first, second, node):
        node["branch_risk"] = left["branch_risk"] + right["branch_risk"]
        node["branch_splits"] = left["branch_splits"] + right["branch_splits"] + 1
        node["complexity"] = (node["risk"] - node["branch_risk"]) / node["branch_splits"]
        if node["complexity"] <= child["complexity"]:
            break
        child["branch_risk"], child["branch_splits"] = child["risk"], 0


@merged
def _divide(nodes: Array, tallies: Array, at: int, sample: Sample, rules: Rules, room: Room) -> None:
    """Makes a node's children. Rows that have no side stay behind, at the end of its stretch."""
    node = nodes[at]
    start, stop = integer(node.start), node.start + node.size
    for side in range(2):
        child = nodes[node.left + side]
        size = stop - start
        if side == LEFT or node.default == NEITHER:
            size = bring_forward(room.rows[start:stop], room.sides, side, room.spare)
        child.start, child.depth, child.parent = start, node.depth + 1, at
        _describe(child, tallies[node.left + side], room.rows[start : start + size], sample.cases, rules)
        start += size
    if _may_split(nodes[node.left], rules) or _may_split(nodes[node.left + 1], rules):
        for side in range(1 + (start < stop)):
            for column in range(len(sample.entries)):
                stretch = sample.entries[column][nodes[node.left + side].start : stop]
                bring_forward(stretch, room.sides, side, room.spare)


@kernel
def _grow(
    entries: Array, sample: Sample, rules: Rules, room: Room, nodes: Array, tallies: Array, splits: Array, levels: int
) -> tuple[int, int]:
    """Returns how many nodes and splits there are; no nodes if the list of levels ran out of room.

    The entries of the rows that `room.sides` marks with 1 are first copied into the sample. Until a node is done,
    its complexity is the most that it is taken to be able to reach.
    """
    keep_small()
    for column in range(len(entries)):
        copy_marked(entries[column], room.sides, integer(1), sample.entries[column])
    nodes[0].start, nodes[0].depth, nodes[0].parent = 0, 0, -1
    _describe(nodes[0], tallies[0], room.rows, sample.cases, rules)
    at, done, node_count, split_count = integer(0), -1, 1, 0
    while at >= 0:
        node, after = nodes[at], integer(nodes[at].parent)
        if node.left == 0:
            count = 0
            if node.complexity > rules.price and _may_split(node, rules):
                if room.listed[0] + 2 * min(levels, node.size * len(entries)) > len(room.listed):
                    return 0, 0
                count = find_splits(node, tallies[at], sample, rules, room, splits[split_count:])
            if count == 0:
                node.complexity = rules.price
            else:
                node.left, node.split, node.competitors = node_count, split_count, count - 1
                take_sides(node, sample, room, splits[split_count : split_count + count])
                primary = integer(splits[split_count].column)
                settle_gaps(node, primary, sample, rules, room, splits[split_count + count :])
                _divide(nodes, tallies, at, sample, rules, room)
                after, node_count, split_count = node_count, node_count + 2, split_count + count + node.surrogates
                nodes[after].complexity = min(node.risk, node.complexity) - rules.price
        elif done == node.left:
            left, after = nodes[done], done + 1
            reach = max((node.risk - left.branch_risk) / (left.branch_splits + 1), node.risk - left.risk)
            nodes[after].complexity = min(reach, node.complexity) - rules.price
        else:
            _price_branch(node, nodes[node.left], nodes[done])
            if node.complexity <= rules.price:
                node_count, split_count = integer(node.left), integer(node.split)
                node.left, node.branch_risk, node.branch_splits = 0, node.risk, 0
        at, done = after, at
    return node_count, split_count
