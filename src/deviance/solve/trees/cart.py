"""A single tree: grown, descended with its surrogates, pruned, and scored on rows that it has not seen."""

import math
from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Array
from deviance.solve.trees.groupings import side_of_level
from deviance.solve.trees.grower import Grown, grow
from deviance.solve.trees.ranks import gap_rank
from deviance.solve.trees.records import (
    CASE,
    CLEARLY,
    NEITHER,
    NODE,
    RANK_SHIFT,
    ROW_MASK,
    SPLIT,
    SQUARES,
    Rules,
    Sample,
    kernel,
)


@dataclass(frozen=True, eq=False)
class Cart:
    nodes: Array  # a parent comes before its children, and has no less complexity
    values: Array  # for each node, its mean or the share of each class
    splits: Array
    levels: Array

    @property
    def split_counts(self) -> Array:
        """For each node: the primary split, its competitors and its surrogates."""
        return (self.nodes["left"] > 0) * (1 + self.nodes["competitors"] + self.nodes["surrogates"])

    def to_arrays(self) -> dict[str, Array]:
        """Arrays of plain numbers, which is all that a saved model may hold."""
        nodes = {f"node {name}": self.nodes[name].copy() for name in NODE.names or ()}
        splits = {f"split {name}": self.splits[name].copy() for name in SPLIT.names or ()}
        return {"values": self.values, "levels": self.levels, **nodes, **splits}

    @staticmethod
    def from_arrays(arrays: dict[str, Array]) -> Cart:
        nodes, splits = (
            np.asarray(np.rec.fromarrays([arrays[f"{prefix} {name}"] for name in kind.names or ()], kind)).view(kind)
            for prefix, kind in (("node", NODE), ("split", SPLIT))
        )
        return Cart(nodes, arrays["values"], splits, arrays["levels"])


def cases_of(y: Array, weights: Array) -> Array:
    cases = np.empty(len(y), CASE)
    cases["y"], cases["weight"] = y, weights
    return cases


def _values_of(grown: Grown, rules: Rules) -> Array:
    if not rules.classes:
        return grown.nodes["mean"][:, None].copy()
    weight, parts = grown.tallies[:, :1], grown.tallies[:, 1:]
    return (np.hstack([weight - parts, parts]) if rules.impurity == SQUARES else parts) / weight


def _halfway(below: Array, above: Array) -> Array:
    """A cut that only `below` is under, even where no number lies between the two."""
    middle = (below + above) / 2
    return np.where(middle > below, middle, above)


def grow_cart(x: Array, entries: Array, levels: Array, cases: Array, wanted: Array, rules: Rules) -> Cart:
    """Of the rows of a mask. `entries` are those of `x`, in order."""
    grown = grow(Sample(entries, gap_rank(x, levels) << RANK_SHIFT, levels, cases), wanted, rules)
    splits = grown.splits
    splits["cut"] = _halfway(*(x[splits["column"], splits[end] & ROW_MASK] for end in ("below", "above")))
    splits["cut"][splits["stop"] > 0] = splits["below"] = splits["above"] = 0
    _cap_complexity(grown.nodes)
    return pruned(Cart(grown.nodes, _values_of(grown, rules), splits, grown.levels), -np.inf)


def _stretches(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """The positions in these stretches, and where each begins among them."""
    begins = np.cumsum(sizes) - sizes
    return np.repeat(starts - begins, sizes) + np.arange(sizes.sum()), begins


def pruned(cart: Cart, complexity: float) -> Cart:
    """A compact copy without the splits of this complexity or less."""
    is_split = (cart.nodes["left"] > 0) & (cart.nodes["complexity"] > complexity * CLEARLY)
    kept = np.append(True, is_split[cart.nodes["parent"][1:]])
    nodes, places, is_split = cart.nodes[kept], np.cumsum(kept) - 1, is_split[kept]
    nodes["left"], nodes["parent"][1:] = places[nodes["left"]] * is_split, places[nodes["parent"][1:]]
    nodes["competitors"][~is_split] = nodes["surrogates"][~is_split] = 0
    chosen, nodes["split"] = _stretches(nodes["split"], cart.split_counts[kept] * is_split)
    splits = cart.splits[chosen]
    sizes = splits["stop"] - splits["start"]
    listed, splits["start"] = _stretches(splits["start"], sizes)
    splits["stop"] = (splits["start"] + sizes) * (sizes > 0)
    splits["start"] *= sizes > 0
    return Cart(nodes, cart.values[kept], splits, cart.levels[listed])


def sequence(cart: Cart, least: float) -> tuple[Array, Array, Array]:
    """For each of the nested subtrees, from the root alone: the least complexity that gives it, its splits and risk."""
    nodes = cart.nodes
    inner = nodes[nodes["left"] > 0]
    if not len(inner):
        return nodes["complexity"].copy(), np.zeros(1, np.intp), nodes["risk"].copy()
    inner = inner[np.argsort(-inner["complexity"], kind="stable")]
    falls = inner["risk"] - nodes["risk"][inner["left"]] - nodes["risk"][inner["left"] + 1]
    complexities = np.append(inner["complexity"], least)
    counts = np.flatnonzero(np.r_[True, complexities[:-2] > complexities[1:-1] * CLEARLY, True])
    risks = nodes["risk"][nodes["left"] == 0].sum() + np.append(np.cumsum(falls[::-1])[::-1], 0)
    return complexities[counts], counts, risks[counts]


def descend(cart: Cart, x: Array, defaults: Array) -> Array:
    """The node at which each row stops. `defaults` gives each node's side for a row that no split can judge."""
    ends = np.empty(x.shape[1], np.int64)
    _descend(cart.nodes, cart.splits, cart.levels, defaults.astype(np.int64), x, ends)
    return ends


def held_out_losses(cart: Cart, ends: Array, cases: Array, complexities: Array, unit: float) -> Array:
    """The weighted sums of the rows' losses and of their squares, with the tree pruned to each falling complexity."""
    nodes, is_class = cart.nodes, cart.values.shape[1] > 1
    guesses = (cart.values * CLEARLY >= cart.values.max(axis=1, keepdims=True)).argmax(axis=1)
    # A node predicts from the step at which its parent is split until that at which it is split itself.
    opens = np.searchsorted(-complexities, -nodes["complexity"], "right")
    changes, until = np.zeros((2, len(complexities) + 1)), np.full(len(ends), len(complexities))
    y, weights = cases["y"], cases["weight"]
    while len(ends):
        losses = (guesses[ends] != y if is_class else (cart.values[ends, 0] - y) ** 2) / unit
        parents = nodes["parent"][ends]
        since, rising = np.where(parents < 0, 0, opens[parents]), parents >= 0
        for change, amounts in zip(changes, (weights * losses, weights * losses**2), strict=True):
            amounts *= since < until
            change += np.bincount(since, amounts, len(change)) - np.bincount(until, amounts, len(change))
        ends, until, y, weights = parents[rising], since[rising], y[rising], weights[rising]
    return np.cumsum(changes, axis=1)[:, :-1]


@kernel
def _cap_complexity(nodes: Array) -> None:
    for at in range(1, len(nodes)):
        nodes[at].complexity = min(nodes[at].complexity, nodes[nodes[at].parent].complexity)


@kernel
def _descend(nodes: Array, splits: Array, levels: Array, defaults: Array, x: Array, ends: Array) -> None:
    for row in range(len(ends)):
        at = 0
        while nodes[at].left:
            node, side = nodes[at], NEITHER
            for choice in range(1 + node.surrogates):
                split = splits[node.split + choice + (node.competitors if choice else 0)]
                value = x[split.column, row]
                if not math.isnan(value):
                    side = (
                        side_of_level(levels, split.start, split.stop, int(value)) if split.stop else value >= split.cut
                    )
                if side != NEITHER:
                    side ^= split.flipped
                    break
            side = defaults[at] if side == NEITHER else side
            if side == NEITHER:
                break
            at = node.left + side
        ends[row] = at
