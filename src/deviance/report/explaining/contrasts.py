"""Every effect in a linear predictor is a contrast: the difference in the design between two rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np

from deviance.data.columns import Array, Levels
from deviance.design.blueprint import conformed
from deviance.design.builder import Builder
from deviance.design.expressions import Scope
from deviance.design.factors import recoded
from deviance.design.rows import Rows
from deviance.fitting.fit import Fit
from deviance.formula import nodes
from deviance.report.explaining.outcome import LOGS
from deviance.report.explaining.quantities import Change, Quantities, Quantity, between

_MOST_SETTINGS = 6  # of the columns that one interacts with
_MOST_LEVELS, _MOST_CELLS = 200, 2_000_000


@dataclass(frozen=True, eq=False)
class Contrast:
    name: str
    change: Change
    at: dict[str, Any]  # the columns that it interacts with
    group: int  # which linear predictor
    places: Array  # the coefficients that it takes,
    weights: Array  # so many times each,
    shift: float  # and the change in the offset
    estimate: float
    se: float = math.nan
    state: str = "finite"  # or "aliased", "separated"
    tied: list[str] = field(default_factory=list)  # aliased columns that must change with it


class Contrasts:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.quantities, terms = fit, Quantities(fit), fit.blueprint.terms
        self.coefficients = np.atleast_2d(fit.estimates.basis.original(fit.estimates.coefficients))
        self.terms_with: dict[str, list[int]] = defaultdict(list)
        chosen = set(fit.chosen_terms)
        for at, (text, term) in enumerate(zip(terms.labels, terms.terms, strict=True)):
            for name in self.columns_in(*term) if text in chosen else ():
                self.terms_with[name].append(at)

    def columns_in(self, *variables: nodes.Node) -> list[str]:
        names = (name for node in variables for name in nodes.names_in(node))
        return [name for name in dict.fromkeys(names) if name in self.fit.blueprint.kinds]

    @cached_property
    def medians(self) -> dict[str, float]:
        """About the middle of each plain column, which the fit keeps even without its rows."""
        layout, centres = self.fit.blueprint.layout, self.fit.estimates.basis.centres
        return dict(zip(layout.names, centres.tolist(), strict=True)) if layout.intercept else {}

    def of(self, name: str) -> tuple[list[Contrast], bool]:
        """A column's contrasts, and whether they cover all its levels and those that it interacts with."""
        column = _Column(self, name)
        changes, (settings, whole) = column.changes(), column.settings()
        found = column.contrasts(changes, settings)
        if not found and column.quantity.kind != "levels":  # a jump may lie in a tail
            found = column.contrasts(between(column.quantity.ends), settings)
        return found, whole and len(changes) >= len(column.quantity.levels) - 1


class _Column:
    """One column, and the part of the design that changes with it."""

    def __init__(self, owner: Contrasts, name: str) -> None:
        self.owner, self.fit, self.name, self.quantity = owner, owner.fit, name, owner.quantities[name]
        blueprint, terms = owner.fit.blueprint, owner.terms_with[name]
        self.offsets = [node for node in blueprint.terms.offsets if name in nodes.names_in(node)]
        self.terms = [*(blueprint.terms.terms[at] for at in terms), *((node,) for node in self.offsets)]
        self.others = [other for other in owner.columns_in(*(n for term in self.terms for n in term)) if other != name]
        self.layout, self.places = blueprint.layout.only(terms, False), np.array(blueprint.layout.columns_of(terms))

    def changes(self) -> list[Change]:
        quantity, plain = self.quantity, nodes.name(self.name)
        if quantity.kind == "levels":
            levels = quantity.commonest(min(max(_MOST_CELLS // self.layout.width, 3), _MOST_LEVELS))
            return [Change("values", levels[0], level) for level in levels[1:]]
        if quantity.is_two_valued:
            return between(quantity.ends)
        if self._is_linear_in(lambda node: node == plain):
            return [quantity.step()]
        if self._is_linear_in(lambda n: isinstance(n, nodes.Call) and n.function in LOGS and _is_of(n, self.name)):
            return [quantity.multiple()]
        return between(quantity.landmarks)

    def _is_linear_in(self, is_base: Callable[[nodes.Node], bool]) -> bool:
        return all(sum(_degree(node, self.name, is_base) for node in term) == 1 for term in self.terms)

    def settings(self) -> tuple[list[dict[str, Any]], bool]:
        """Values of the other columns in its terms: every combination, or if those are many, one column at a time."""
        others = [self.owner.quantities[name] for name in self.others]
        choices = [self._choices(other) for other in others]
        whole = all(len(values) >= len(other.levels) for values, other in zip(choices, others, strict=True))
        combinations: Iterator[tuple[Any, ...]] = product(*choices)
        if math.prod(map(len, choices)) > _MOST_SETTINGS:
            usual = [values[len(values) // 2 * (not o.levels)] for values, o in zip(choices, others, strict=True)]
            varied = ((*usual[:k], v, *usual[k + 1 :]) for k, values in enumerate(choices) for v in values)
            combinations, whole = iter(dict.fromkeys(varied)), False
        return [dict(zip(self.others, each, strict=True)) for each in islice(combinations, _MOST_SETTINGS)], whole

    def _choices(self, other: Quantity) -> list[Any]:
        if other.kind == "levels":
            return other.commonest(_MOST_SETTINGS)
        median = self.owner.medians.get(nodes.quoted(other.name))
        return other.landmarks or ([] if median is None else [float(f"{other.unscaled(median):.10g}")])

    def contrasts(self, changes: list[Change], settings: list[dict[str, Any]]) -> list[Contrast]:
        if not (cases := list(product(changes, settings))):
            return []
        held = {name: [at[name] for _, at in cases] for name in self.others}
        before, after = (
            self._design(held | {self.name: [getattr(change, end) for change, _ in cases]}, len(cases))
            for end in ("before", "after")
        )
        moves = after - before
        moves[np.abs(moves) <= 1e-14 * np.abs(after)] = 0
        by_change = moves.reshape(len(changes), len(settings), -1)
        if len(settings) > 1 and np.allclose(by_change, by_change[:, :1], 1e-9, 0):  # as in I(a + b)
            cases, moves = [(change, {}) for change in changes], by_change[:, 0]
        return [
            self._contrast(change, at, group, move)
            for (change, at), move in zip(cases, moves, strict=True)
            if move.any() and np.isfinite(move).all()
            for group in range(len(self.owner.coefficients))
        ]

    def _design(self, values: dict[str, list[Any]], size: int) -> Array:
        """A row for each case: its columns of the design, then the offset. NaN if it has no level."""
        blueprint, quantities = self.fit.blueprint, self.owner.quantities
        columns = {
            name: conformed(quantities[name].column(each), blueprint.kinds[name], name, "missing")
            for name, each in values.items()
        }
        scope = Scope(columns.__getitem__, blueprint.kinds, blueprint.states, "missing")
        variables: Any = {}
        offsets: list[Any] = list(map(scope.variable, self.offsets))
        offset = sum((each.values for each in offsets), np.zeros(size))
        for at in {part.variable for parts in self.layout.terms for part in parts}:
            node, coding = blueprint.terms.variables[at], blueprint.codings[at]
            variables[at] = scope.variable(node)
            if isinstance(coding, Levels):
                variables[at] = recoded(variables[at], coding, node.text, "missing")
                offset[variables[at].codes < 0] = np.nan
        return np.vstack([Builder(self.layout, all_dense=True).build(Rows(range(size), variables)).dense, offset]).T

    def _contrast(self, change: Change, at: dict[str, Any], group: int, move: Array) -> Contrast:
        fit, taken = self.fit, np.flatnonzero(move[:-1])
        columns, weights, shift = self.places[taken], move[taken], float(move[-1])
        places = group * fit.blueprint.layout.width + columns
        estimate = float(weights @ self.owner.coefficients[group, columns]) + shift
        found = Contrast(self.name, change, at, group, places, weights, shift, estimate)
        if fit.net is not None:
            return found
        basis = fit.estimates.basis
        broken = np.flatnonzero(np.abs(basis.aliases[:, columns] @ weights) > 2 * basis.alias_tolerances)
        tied = _aliased_among(fit, broken) if len(broken) else []
        if tied and np.isin(tied, self.places).any():
            return replace(found, estimate=math.nan, state="aliased")
        if fit.separated[places].any():
            limit = float(weights[0] * fit.coefficients[places[0]]) if len(places) == 1 else math.nan
            return replace(found, estimate=limit, state="separated")
        function = weights @ fit.functions[places]
        used = np.flatnonzero(function)
        variance = function[used] @ fit.basis_covariance[np.ix_(used, used)] @ function[used]
        names = [fit.blueprint.layout.names[column] for column in tied]
        return replace(found, se=float(np.sqrt(np.maximum(variance, 0))), tied=names)


def _aliased_among(fit: Fit, aliases: Array) -> list[int]:
    """The column that each of these aliases stands for."""
    columns = np.flatnonzero(fit.aliased[: fit.blueprint.layout.width])
    return columns[np.abs(fit.estimates.basis.aliases[np.ix_(aliases, columns)]).argmax(axis=1)].tolist()


def _is_of(call: nodes.Call, name: str) -> bool:
    """Whether the column is the call's first argument, and any others are constants."""
    first, *rest = call.arguments
    return first == nodes.name(name) and not call.keywords[0] and not any(map(nodes.names_in, rest))


def _degree(node: nodes.Node, name: str, is_base: Callable[[nodes.Node], bool]) -> float:
    """0 if the node is free of the column, 1 if it is a straight line in the base, and otherwise more."""
    if is_base(node):
        return 1
    if name not in nodes.names_in(node):
        return 0
    if not isinstance(node, nodes.Call | nodes.Sum):
        return math.inf
    degrees = [_degree(part, name, is_base) for part in node.arguments]
    if isinstance(node, nodes.Sum) or node.function in ("I", "(", "+", "-", "scale", "offset", "as.numeric"):
        return max(degrees)
    return sum(degrees) if node.function == "*" or (node.function == "/" and not degrees[1]) else math.inf
