"""How the mean changes with one column. Only the terms that use the column are rebuilt."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from deviance.data.columns import Array, Column, Factor, Levels, Numbers, label, taken
from deviance.design.block import Block
from deviance.design.blueprint import conformed
from deviance.design.builder import Builder, builder_for
from deviance.design.expressions import Scope
from deviance.design.factors import Tally, recoded
from deviance.design.operators import COMPARISONS
from deviance.design.rows import Rows
from deviance.fitting.fit import Fit
from deviance.fitting.scored import Scored
from deviance.formula import nodes
from deviance.inference.effects import is_discrete, levels_of
from deviance.inference.held import Spread
from deviance.solve.links import Link
from deviance.solve.multinomial import Multinomial, with_reference

# Sums over rows, by change and class: the effect, and its gradient through the fit's basis and the user's columns.
Sums = tuple[Array, Array, Array]
_NODES = 20
_JUMPING = {
    *COMPARISONS,
    *("!", "&", "&&", "|", "||", "%%", "%/%", "%in%"),
    *("round", "floor", "ceiling", "as.integer", "cut", "ifelse", "factor", "ordered"),
}


class Mean:
    """The mean by class, and its derivatives against the linear predictors, weighted and by row."""

    def __init__(self, fit: Fit, eta: Array, weights: Array | float) -> None:
        self.fit, self.eta = fit, eta
        if isinstance(fit.family, Multinomial):
            self.chances = np.exp(fit.family.log_mean(eta))
            self.value = self.chances * weights
            self.slope = self.value[:, None] * (np.eye(len(self.value))[:, 1:, None] - self.chances[1:])
        else:
            self.value = fit.family.mean(eta) * weights
            self.slope = (fit.family.link.slope(eta) * weights)[None]

    def bend(self, move: Array) -> Array:
        """How the slope changes as the linear predictors move."""
        if not self.fit.family.leading:
            return self.slope * self.fit.family.link.bend(self.eta) * move
        centred = with_reference(move) - (self.chances[1:] * move).sum(axis=0)
        return self.slope * centred[:, None] - self.value[:, None] * (self.chances * centred)[1:]


def gradient(block: Block, by_row: Array) -> Array:
    return block.transposed_times(by_row.reshape(-1, len(block))).reshape(*by_row.shape[:2], -1)


def _jumps(variable: nodes.Node, name: str) -> bool:
    """Whether the variable can jump as the column changes, so that a slope would miss the effect."""
    calls = (node for node in nodes.walk(variable) if isinstance(node, nodes.Call))
    tests = (call.arguments[0] if call.function == "ifelse" else call for call in calls if call.function in _JUMPING)
    return any(name in nodes.names_in(test) for test in tests)


def _few_moves(moves: Array, link: Link) -> tuple[Array, Array | None]:
    """Moves at which to sum over the rows, and the blend of those sums that gives the sums at each of these moves.

    A link without units is so smooth that a polynomial matches it to rounding within any one unit of its scale.
    """
    if moves.shape[1] > 1 or link.has_units or len(moves) <= 2 * _NODES:
        return moves, None
    nodes, units = chebyshev.chebpts1(_NODES), np.floor(moves[:, 0])
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, _NODES - 1))
    points, blends = [], []
    for unit in np.unique(units):
        inside = moves[own := units == unit, 0]
        points.append(inside if len(inside) <= _NODES else unit + (nodes + 1) / 2)
        blends.append(blend := np.zeros((len(moves), len(points[-1]))))
        series = chebyshev.chebvander(2 * (inside - unit) - 1, _NODES - 1)
        blend[own] = np.eye(len(inside)) if len(inside) <= _NODES else series @ to_series
    return np.concatenate(points)[:, None], np.hstack(blends)


class Predictor:
    """One column of the table, and the part of the design that depends on it."""

    def __init__(self, fit: Fit, name: str, coefficients: Array) -> None:
        """`coefficients` are of all the user's columns, with a row for each linear predictor."""
        self.fit, self.name, blueprint = fit, name, fit.blueprint
        terms, own = blueprint.terms.terms_using.get(name, []), blueprint.terms.variables_using(name)
        near = {part.variable for at in terms for part in blueprint.layout.terms[at]}
        self.variables = sorted(at for at in near if blueprint.terms.variables[at] in own)
        self.offsets = [node for node in blueprint.terms.offsets if name in nodes.names_in(node)]
        self.columns = blueprint.layout.columns_of(terms)
        self._terms, self.coefficients = terms, coefficients.take(self.columns, axis=1)
        self.is_discrete = is_discrete(fit, name)
        self.is_plain = (
            not self.is_discrete
            and not self.offsets
            and [blueprint.terms.terms[t] for t in terms] == [(nodes.name(name),)]
        )
        changed = [*own, *self.offsets]
        factors = any(isinstance(blueprint.codings[at], Levels) for at in self.variables)
        self.has_steps = not self.is_discrete and (factors or any(_jumps(node, name) for node in changed))
        used = (node for t in terms for node in blueprint.terms.terms[t])
        self.is_alone = not self.offsets and all(set(nodes.names_in(node)) == {name} for node in used)
        self.spread, self.positive = 1.0, False
        self.levels: tuple[Any, ...] = ()
        self.coding: Array | None = None  # the design's row for each level, where no other column has a say
        self.moves: Array  # then, of the linear predictors, those at which sums are taken;
        self.blend: Array | None = None  # and unless these are the levels' own, how each level's sums follow from them

    @cached_property
    def builder(self) -> Builder:
        return builder_for(self.fit.blueprint.layout.only(self._terms, False), self.fit.estimates.n)

    def learn(self, held: Tally | Spread) -> None:
        if isinstance(held, Tally):
            self.levels = levels_of(self.fit, self.name, held)
            if self.is_alone:
                each = np.arange(len(self.levels))
                blank: list[Any] = [None] * len(self.fit.blueprint.terms.variables)
                self.coding = self._design(Rows(each, blank), Factor(each, self.levels))[0].rows(each)
                self.moves, self.blend = _few_moves(self.coding @ self.coefficients.T, self.fit.family.link)
        else:
            self.spread, self.positive = math.sqrt(held.moments.squares / held.moments.count) or 1, held.moments.low > 0

    @property
    def needs_rows(self) -> bool:
        """Whether the effect takes more than the totals that all plain columns share."""
        return not (self.is_plain or self.has_steps or (self.coding is not None and self.fit.link_name == "identity"))

    @property
    def changes(self) -> list[str]:
        if self.levels:
            return [f"{label(level)} - {label(self.levels[0])}" for level in self.levels[1:]]
        return ["in steps: see effects()" if self.has_steps else "slope"]

    def _design(self, rows: Rows, column: Column, table: Any = None) -> tuple[Block, Array]:
        """With this column in place of the real one: the part of the design, and of the linear predictors."""
        blueprint = self.fit.blueprint

        def fetch(name: str) -> Column:
            found = column if name == self.name else taken(table.column(name), rows.numbers)
            return conformed(found, blueprint.kinds[name], name, "error")

        scope, variables = Scope(fetch, blueprint.kinds, blueprint.states), list(rows.variables)
        for at in self.variables:
            node, coding = blueprint.terms.variables[at], blueprint.codings[at]
            value = scope.variable(node)
            variables[at] = recoded(value, coding, node.text, "error") if isinstance(coding, Levels) else value
        block = self.builder.build(Rows(rows.positions, variables))
        offsets: list[Any] = [scope.variable(node) for node in self.offsets]
        return block, block.times(self.coefficients) + sum(offset.values for offset in offsets)

    def sums(self, part: Scored, mean: Mean, weights: Array | float) -> Sums:
        table = part.fit.training_table
        actual = taken(table.column(self.name), part.rows.numbers)
        if not self.levels:
            assert isinstance(actual, Numbers)
            values, through_basis, direct = self._slope(part, mean, actual)
            return values[None], through_basis[None], direct[None]
        own_block, own = self._design(part.rows, actual, table)
        rest, totals = mean.eta - own, []
        for each in self.levels if self.coding is None else self.moves:
            if self.coding is None:
                block, other = self._design(part.rows, Factor(np.zeros(len(part.block), np.int8), (each,)), table)
                moved = Mean(self.fit, rest + other, weights)
                direct = gradient(block, moved.slope) - gradient(own_block, moved.slope)
            else:  # the level's own share follows in `changed`, from one more sum
                moved = Mean(self.fit, rest + each[:, None], weights)
                direct = np.concatenate([-gradient(own_block, moved.slope), moved.slope.sum(-1, keepdims=True)], -1)
            totals.append((moved.value.sum(axis=1), gradient(part.block, moved.slope), direct))
        values, through_basis, direct = map(np.array, zip(*totals, strict=True))
        return values, through_basis, direct

    def changed(self, sums: Sums) -> Sums:
        """From the totals of `sums` over all the rows: for a factor, each level's less those of the first."""
        if not self.levels:
            return sums
        values, through_basis, direct = sums if self.blend is None else (np.tensordot(self.blend, s, 1) for s in sums)
        if self.coding is not None:
            direct = direct[..., :-1] + direct[..., -1:] * self.coding[:, None, None]
        return values[1:] - values[0], through_basis[1:] - through_basis[0], direct[1:] - direct[0]

    def _slope(self, part: Scored, mean: Mean, actual: Numbers) -> Sums:
        x = actual.floats()
        step = 1e-5 * np.clip(np.nan_to_num(np.abs(x)), 1e-2 * self.spread, self.spread)
        step = np.fmin(step, 1e-4 * x) if self.positive else step  # to stay where a log is defined
        sides = (self._design(part.rows, Numbers(x + s, actual.kind), part.fit.training_table) for s in (step, -step))
        (up_block, up), (down_block, down) = sides
        width = np.nan_to_num((x + step) - (x - step), nan=1.0)
        move = (up - down) / width
        direct = gradient(up_block, mean.slope / width) - gradient(down_block, mean.slope / width)
        return np.einsum("ckn,kn->c", mean.slope, move), gradient(part.block, mean.bend(move)), direct
