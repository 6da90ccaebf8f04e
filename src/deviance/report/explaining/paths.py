"""The way down a tree to one of its nodes, in the data's own units."""

import math
from collections.abc import Sequence

import numpy as np

from deviance.data.columns import Array
from deviance.formula import nodes
from deviance.report.conditions import Condition, condition_of
from deviance.report.explaining.quantities import Quantities, Quantity
lazy from deviance.fitting.tree import TreeFit

_MOST_LEVELS = 8


def path_to(fit: TreeFit, node: int) -> list[int]:
    """From the root."""
    path = [int(node)]
    while path[-1]:
        path.append(int(fit.cart.nodes["parent"][path[-1]]))
    return path[::-1]


def means_at(fit: TreeFit, found: Sequence[int]) -> Array:
    """A row for each node."""
    return np.atleast_2d(fit.as_means(fit.cart.values[list(found)])).T


def condition_at(fit: TreeFit, node: int) -> Condition:
    parent = fit.cart.nodes[fit.cart.nodes["parent"][node]]
    return condition_of(fit, parent["split"], int(node - parent["left"]))


def conditions_to(fit: TreeFit, node: int, quantities: Quantities) -> list[str]:
    merged: dict[str, Condition] = {}
    for condition in (condition_at(fit, at) for at in path_to(fit, node)[1:]):
        merged[condition.name] = merged.get(condition.name, condition) & condition
    return [spelled(condition, quantities) for condition in merged.values()]


def quantity_of(condition: Condition, quantities: Quantities) -> Quantity | None:
    """The column that is split, unless a function of it is."""
    variable = next((node for node in quantities.codings if node.text == condition.name), None)
    if isinstance(variable, nodes.Call) and variable.function == "as.numeric":
        inner = variable.arguments[0]
        if isinstance(inner, nodes.Name) and quantities[inner.name].kind in ("date", "duration"):
            variable = inner
    return quantities[variable.name] if isinstance(variable, nodes.Name) else None


def spelled(condition: Condition, quantities: Quantities) -> str:
    quantity = quantity_of(condition, quantities)
    name = condition.name if quantity is None else quantity.name
    if condition.levels is not None:
        levels = ", ".join(condition.levels[:_MOST_LEVELS]) + ", …" * (len(condition.levels) > _MOST_LEVELS)
        return f"{name} = {levels}" if len(condition.levels) == 1 else f"{name} ∈ {{{levels}}}"
    if quantity is None:
        return condition.text(True)
    low, high = (
        quantity.brief(quantity.unscaled(end)) if math.isfinite(end) else "" for end in (condition.low, condition.high)
    )
    if low and high:
        return f"{low} ≤ {name} < {high}"
    return f"{name} ≥ {low}" if low else f"{name} < {high}"
