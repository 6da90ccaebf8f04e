"""Whether trees are sound. Compiled code follows their links unchecked, so each must be in range and lead down."""

from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.fitting.splittable import level_counts
from deviance.store.faults import has_floats, has_positions, require


def _levels_of(fit: Any) -> Array:
    """For each predictor, how many unordered levels it has."""
    terms = fit.blueprint.terms
    require(fit.blueprint.keeps_gaps and terms.terms and all(len(term) == 1 for term in terms.terms), "terms")
    return level_counts(fit.blueprint)


def _is_tree(left: Array) -> bool:
    """Whether every node but the root is a child just once, after its parent. A leaf's `left` is 0."""
    inner = np.flatnonzero(left)
    is_paired = len(left) == 2 * len(inner) + 1 and np.array_equal(np.sort(left[inner]), np.arange(1, len(left), 2))
    return is_paired and bool((left[inner] > inner).all())


def _are_shares(values: Array) -> bool:
    return bool(((values >= -1e-9) & (values <= 1 + 1e-9)).all())


def check_tree(fit: Any) -> None:
    levels, cart, classes = _levels_of(fit), fit.cart, len(fit.response.classes)
    # Building the tree converts the arrays' types, which must have changed nothing.
    same = (array.dtype == fit.arrays[name].dtype for name, array in cart.to_arrays().items())
    require(all(same) and cart.nodes.ndim == cart.splits.ndim == 1 and _is_tree(cart.nodes["left"]), "tree")
    nodes, splits, inner = cart.nodes, cart.splits, np.flatnonzero(cart.nodes["left"])
    require(nodes["parent"][0] < 0 and nodes["depth"][0] == 0, "tree")
    for children in (nodes[nodes["left"][inner] + side] for side in (0, 1)):
        require((children["parent"] == inner).all() and (children["depth"] == nodes["depth"][inner] + 1).all(), "tree")
    require(has_floats(cart.values, len(nodes), classes or 1) and (not classes or _are_shares(cart.values)), "leaves")
    require(
        has_positions(nodes["competitors"], len(levels)) and has_positions(nodes["surrogates"], len(levels)), "tree"
    )
    counts = cart.split_counts
    require(counts.sum() == len(splits) and (nodes["split"] == np.cumsum(counts) - counts).all(), "splits")
    require(has_positions(splits["column"], len(levels)) and has_positions(splits["flipped"], 2), "splits")
    require(not np.isnan(splits["cut"]).any(), "splits")
    _check_groupings(splits, cart.levels, levels[splits["column"]])
    steps = fit.pruning["cp"].size
    require(steps and all(column.shape == (steps,) for column in fit.pruning.values()), "pruning table")


def _check_groupings(splits: Array, listed: Array, levels: Array) -> None:
    """A split on a factor has its own stretch of the list, in order of level."""
    grouped = levels > 0
    require(has_positions(listed, 2**31) and has_positions(splits["stop"], len(listed) + 1), "groups of levels")
    starts, stops = splits["start"][grouped], splits["stop"][grouped]
    require(not splits["stop"][~grouped].any() and (starts < stops).all(), "groups of levels")
    require(np.array_equal(np.append(starts, len(listed)), np.append(0, stops)), "groups of levels")
    codes, owners = listed >> 1, np.repeat(np.arange(len(starts)), stops - starts)
    in_order = (codes[1:] > codes[:-1]) | (owners[1:] > owners[:-1])
    require((codes < levels[grouped][owners]).all() and in_order.all(), "groups of levels")


def check_forest(fit: Any) -> None:
    levels, classes, count = _levels_of(fit), len(fit.response.classes), len(fit.members)
    require(count == fit.recipe.learner.trees and has_floats(fit.gains, len(levels)), "forest")
    require(has_floats(fit.errors, count, finite=False), "out-of-bag errors")
    require("lot" not in fit.oob or (has_positions(fit.oob["lot"], 1_000) and fit.oob["lot"].shape == (1,)), "forest")
    for member in fit.members:
        _check_member(member, levels, classes)


def _check_member(member: Any, levels: Array, classes: int) -> None:
    cuts, links, shares = member.cuts, member.links, member.shares
    require(cuts.dtype == shares.dtype == np.float64 and links.dtype == np.int64 and links.ndim == 1, "trees")
    require(cuts.shape == links.shape and not np.isnan(cuts).any() and _is_tree(links >> 32), "trees")
    require(((links > 0) == (links >> 32 > 0)).all() and has_positions((links & 2**32 - 1) >> 1, len(levels)), "splits")
    places = member.places
    require(has_positions(places, 2**31) and len(places) == levels.sum(), "orders of levels")
    leaves = cuts[links == 0]
    require(shares.ndim == 2 and np.isfinite(leaves).all() and (classes != 2 or _are_shares(leaves)), "leaves")
    if classes > 2:  # a leaf is then a row of the shares, or below 0 a class
        require(shares.shape[1] == classes and _are_shares(shares), "leaves")
        require(((leaves >= -classes) & (leaves < len(shares)) & (leaves % 1 == 0)).all(), "leaves")
