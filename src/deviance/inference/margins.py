"""Average marginal effects, with standard errors by the delta method.

Changing a column changes only the terms that use it, so only those are rebuilt.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Column, Factor, Levels, Numbers, label, taken
from deviance.data.source import add
from deviance.design.block import Block
from deviance.design.blueprint import conformed
from deviance.design.builder import builder_for
from deviance.design.expressions import Scope
from deviance.design.factors import Tally, recoded
from deviance.design.operators import COMPARISONS
from deviance.design.rows import Rows
from deviance.fitting.fit import Fit
from deviance.fitting.scored import Scored
from deviance.fitting.streamed import counting_fits
from deviance.fitting.training import outcome_of, scored_training
from deviance.formula import nodes
from deviance.inference import wald
from deviance.inference.effects import is_discrete, levels_of, predictor_named
from deviance.inference.held import Spread, held_in
from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import Computing
from deviance.solve.multinomial import Multinomial, with_reference

# Sums over rows, by change and class: the effect, and its gradient through the fit's basis and through the user's columns.
Sums = tuple[Array, Array, Array]
_JUMPING = {
    *COMPARISONS,
    *("!", "&", "&&", "|", "||", "%%", "%/%", "%in%"),
    *("round", "floor", "ceiling", "as.integer", "cut", "ifelse", "factor", "ordered"),
}


class _Mean:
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


def _gradient(block: Block, by_row: Array) -> Array:
    return block.transposed_times(by_row.reshape(-1, len(block))).reshape(*by_row.shape[:2], -1)


def _jumps(variable: nodes.Node, name: str) -> bool:
    """Whether the variable can jump as the column changes, so that a slope would miss the effect."""
    calls = (node for node in nodes.walk(variable) if isinstance(node, nodes.Call))
    tests = (call.arguments[0] if call.function == "ifelse" else call for call in calls if call.function in _JUMPING)
    return any(name in nodes.names_in(test) for test in tests)


class _Predictor:
    """One column of the table, and the part of the design that depends on it."""

    def __init__(self, fit: Fit, name: str) -> None:
        self.fit, self.name, blueprint = fit, name, fit.blueprint
        self.variables = [at for at, node in enumerate(blueprint.terms.variables) if name in nodes.names_in(node)]
        self.offsets = [node for node in blueprint.terms.offsets if name in nodes.names_in(node)]
        terms = [
            at for at, parts in enumerate(blueprint.layout.terms) if any(p.variable in self.variables for p in parts)
        ]
        self.columns = blueprint.layout.columns_of(terms)
        self.builder = builder_for(blueprint.layout.only(terms, False), fit.estimates.n)
        self.coefficients = np.atleast_2d(fit.estimates.basis.original(fit.estimates.coefficients))[:, self.columns]
        self.is_discrete = is_discrete(fit, name)
        self.is_plain = (
            not self.is_discrete
            and not self.offsets
            and [blueprint.terms.terms[t] for t in terms] == [(nodes.name(name),)]
        )
        changed = [*(blueprint.terms.variables[at] for at in self.variables), *self.offsets]
        factors = any(isinstance(blueprint.codings[at], Levels) for at in self.variables)
        self.has_steps = not self.is_discrete and (factors or any(_jumps(node, name) for node in changed))
        used = (node for t in terms for node in blueprint.terms.terms[t])
        self.is_alone = not self.offsets and all(set(nodes.names_in(node)) == {name} for node in used)
        self.spread, self.positive = 1.0, False
        self.levels: tuple[Any, ...] = ()
        self.coding: Array | None = None  # the design's row for each level, where no other column has a say

    def learn(self, held: Tally | Spread) -> None:
        if isinstance(held, Tally):
            self.levels = levels_of(self.fit, self.name, held)
            if self.is_alone:
                each = np.arange(len(self.levels))
                blank: list[Any] = [None] * len(self.fit.blueprint.terms.variables)
                self.coding = self._design(Rows(each, blank), Factor(each, self.levels))[0].rows(each)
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

    def sums(self, part: Scored, mean: _Mean, weights: Array | float) -> Sums:
        table = part.fit.training_table
        actual = taken(table.column(self.name), part.rows.numbers)
        if not self.levels:
            assert isinstance(actual, Numbers)
            values, through_basis, direct = self._slope(part, mean, actual)
            return values[None], through_basis[None], direct[None]
        own_block, own = self._design(part.rows, actual, table)
        rest, totals = mean.eta - own, []
        for at, level in enumerate(self.levels):
            if self.coding is None:
                block, other = self._design(part.rows, Factor(np.zeros(len(part.block), np.int8), (level,)), table)
                moved = _Mean(self.fit, rest + other, weights)
                direct = _gradient(block, moved.slope)
            else:
                moved = _Mean(self.fit, rest + (self.coefficients @ self.coding[at])[:, None], weights)
                direct = moved.slope.sum(axis=-1, keepdims=True) * self.coding[at]
            direct -= _gradient(own_block, moved.slope)
            totals.append((moved.value.sum(axis=1), _gradient(part.block, moved.slope), direct))
        values, through_basis, direct = map(np.array, zip(*totals, strict=True))
        return values[1:] - values[0], through_basis[1:] - through_basis[0], direct[1:] - direct[0]

    def _slope(self, part: Scored, mean: _Mean, actual: Numbers) -> Sums:
        x = actual.floats()
        step = 1e-5 * np.clip(np.nan_to_num(np.abs(x)), 1e-2 * self.spread, self.spread)
        step = np.fmin(step, 1e-4 * x) if self.positive else step  # to stay where a log is defined
        (up_block, up), (down_block, down) = (
            self._design(part.rows, Numbers(x + s, actual.kind), part.fit.training_table) for s in (step, -step)
        )
        width = np.nan_to_num((x + step) - (x - step), nan=1.0)
        move = (up - down) / width
        direct = _gradient(up_block, mean.slope / width) - _gradient(down_block, mean.slope / width)
        return np.einsum("ckn,kn->c", mean.slope, move), _gradient(part.block, mean.bend(move)), direct


@dataclass
class _Totals:
    """What all the predictors need from a run of rows."""

    weight: float
    slope: Array
    bends: Array  # for a unit move in each linear predictor, which is all that a plain column needs
    others: tuple[Sums, ...]

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals(*add(tuple(vars(self).values()), tuple(vars(other).values())))


def margins(fit: Fit, columns: Any, level: float) -> pd.DataFrame:
    critical = wald.critical_value(fit, level)
    if fit.estimates.divergence is not None:
        raise DevianceError("Marginal effects have no standard errors under separation. Fit the model with firth().")
    used = [
        name for node in fit.blueprint.terms.variables for name in nodes.names_in(node) if name in fit.blueprint.kinds
    ]
    wanted = (
        used if columns is None else [predictor_named(name, fit.blueprint.columns) for name in np.atleast_1d(columns)]
    )
    with Computing():
        predictors = _predictors(fit, list(dict.fromkeys(wanted)))
        rebuilt = [each for each in predictors if each.needs_rows]
        scored = partial(scored_training, working=4 * len(fit.response.classes) ** 2, pack=not rebuilt)
        totals = counting_fits(fit).reduce(lambda own: scored(own).reduce(lambda part: _totals(part, rebuilt)))
        found = dict(zip(rebuilt, totals.others, strict=True))
        records = [
            record
            for each in predictors
            for record in _averages(each, found.get(each) or _plain_sums(each, totals), totals.weight)
        ]
    return _table(fit, records, critical)


def _predictors(fit: Fit, names: list[str]) -> list[_Predictor]:
    found = {name: _Predictor(fit, name) for name in names}
    needy, discrete = [n for n in names if not found[n].is_plain], [n for n in names if found[n].is_discrete]
    for name, held in held_in(fit, needy, discrete, raw=False).items():
        found[name].learn(held)
    return list(found.values())


def _totals(part: Scored, rebuilt: list[_Predictor]) -> _Totals:
    outcome, eta = outcome_of(part), np.atleast_2d(part.finite)
    weights = 1.0 if outcome.weights is None else outcome.weights
    mean = _Mean(part.fit, eta, weights)
    bends = [_gradient(part.block, mean.bend(np.broadcast_to(unit[:, None], eta.shape))) for unit in np.eye(len(eta))]
    others = tuple(each.sums(part, mean, weights) for each in rebuilt)
    return _Totals(outcome.weight, mean.slope.sum(axis=-1), np.array(bends), others)


def _plain_sums(predictor: _Predictor, totals: _Totals) -> Sums:
    """Where each change moves every row's design alike."""
    coding = predictor.coding
    changes = np.ones((1, len(predictor.columns))) if coding is None else coding[1:] - coding[0]
    moves = changes @ predictor.coefficients.T * (np.nan if predictor.has_steps else 1)
    direct = totals.slope[..., None] * changes[:, None, None]
    return moves @ totals.slope.T, np.tensordot(moves, totals.bends, 1), direct


def _averages(predictor: _Predictor, sums: Sums, weight: float) -> list[tuple[Any, ...]]:
    """For each change and class: the effect and its standard error. NaN if it depends on an aliased coefficient."""
    fit, (values, through_basis, direct) = predictor.fit, (each / weight for each in sums)
    basis = fit.estimates.basis
    gradients = through_basis + np.tensordot(direct, fit.functions[predictor.columns, : len(basis.kept)], 1)
    gradients = gradients.reshape(values.size, fit.rank)
    errors = np.sqrt(np.einsum("cj,cj->c", gradients @ fit.basis_covariance, gradients)).reshape(values.shape)
    aliases = basis.aliases[:, predictor.columns].T
    leak = np.abs(direct @ aliases)
    matters = leak * np.sqrt(fit.estimates.n) * predictor.spread > basis.alias_tolerances
    unknown = (matters & (leak > 1e-6 * np.abs(direct) @ np.abs(aliases))).any(axis=(1, 2, 3))
    values[unknown] = errors[unknown] = np.nan
    classes = fit.response.classes
    groups = list(zip(classes, np.argsort(fit.response.order), strict=True)) if len(classes) > 2 else [(None, -1)]
    return [
        (predictor.name, change, group, values[at, k], errors[at, k])
        for at, change in enumerate(predictor.changes)
        for group, k in groups
    ]


def _table(fit: Fit, records: list[tuple[Any, ...]], critical: float) -> pd.DataFrame:
    """Rows are named as coefficients are."""
    names = [
        ("" if group is None else f"{label(group)}:") + nodes.quoted(name) + (change.rpartition(" - ")[0])
        for name, change, group, _, _ in records
    ]
    estimate, se = (np.array([record[at] for record in records], float) for at in (3, 4))
    tested = wald.tested(fit, estimate, se) | {"lower": estimate - critical * se, "upper": estimate + critical * se}
    described = ["column", "change", *(["class"] if len(fit.response.classes) > 2 else [])]
    return pd.DataFrame(tested | {name: [record[at] for record in records] for at, name in enumerate(described)}, names)
