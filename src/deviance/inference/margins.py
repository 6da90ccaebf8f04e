"""Average marginal effects, with standard errors by the delta method."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, label
from deviance.data.source import add
from deviance.fitting.fit import Fit
from deviance.fitting.scored import Scored
from deviance.fitting.streamed import counting_fits
from deviance.fitting.training import outcome_of, scored_training
from deviance.formula import nodes
from deviance.inference import wald
from deviance.inference.changes import Mean, Predictor, Sums, gradient
from deviance.inference.effects import predictor_named
from deviance.inference.held import held_in
from deviance.inference.printing import TestTable
from deviance.runtime.errors import DevianceError
from deviance.runtime.threads import Computing


@dataclass
class _Totals:
    """What all the predictors need from a run of rows."""

    weight: float
    slope: Array
    bends: Array  # for a unit move in each linear predictor, which is all that a plain column needs
    others: tuple[Sums, ...]

    def __add__(self, other: _Totals) -> _Totals:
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
        found = {each: each.changed(sums) for each, sums in zip(rebuilt, totals.others, strict=True)}
        records = [
            record
            for each in predictors
            for record in _averages(each, found.get(each) or _plain_sums(each, totals), totals.weight)
        ]
    return _table(fit, records, critical)


def _predictors(fit: Fit, names: list[str]) -> list[Predictor]:
    coefficients = np.atleast_2d(fit.estimates.basis.original(fit.estimates.coefficients))
    found = {name: Predictor(fit, name, coefficients) for name in names}
    needy, discrete = [n for n in names if not found[n].is_plain], [n for n in names if found[n].is_discrete]
    for name, held in held_in(fit, needy, discrete, raw=False).items():
        found[name].learn(held)
    return list(found.values())


def _totals(part: Scored, rebuilt: list[Predictor]) -> _Totals:
    outcome, eta = outcome_of(part), np.atleast_2d(part.finite)
    weights = 1.0 if outcome.weights is None else outcome.weights
    mean = Mean(part.fit, eta, weights)
    bends = [gradient(part.block, mean.bend(np.broadcast_to(unit[:, None], eta.shape))) for unit in np.eye(len(eta))]
    others = tuple(each.sums(part, mean, weights) for each in rebuilt)
    return _Totals(outcome.weight, mean.slope.sum(axis=-1), np.array(bends), others)


def _plain_sums(predictor: Predictor, totals: _Totals) -> Sums:
    """Where each change moves every row's design alike."""
    coding = predictor.coding
    changes = np.ones((1, len(predictor.columns))) if coding is None else coding[1:] - coding[0]
    moves = changes @ predictor.coefficients.T * (np.nan if predictor.has_steps else 1)
    direct = totals.slope[..., None] * changes[:, None, None]
    return moves @ totals.slope.T, _applied(moves, totals.bends), direct


def _averages(predictor: Predictor, sums: Sums, weight: float) -> list[tuple[Any, ...]]:
    """For each change and class: the effect and its standard error. NaN if it depends on an aliased coefficient."""
    fit, (values, through_basis, direct) = predictor.fit, (each / weight for each in sums)
    basis = fit.estimates.basis
    gradients = through_basis + _applied(direct, fit.functions[predictor.columns, : len(basis.kept)])
    gradients = gradients.reshape(values.size, fit.rank)
    errors = np.sqrt(np.vecdot(gradients @ fit.basis_covariance, gradients)).reshape(values.shape)
    if len(basis.aliases):
        unknown = _leans_on_aliases(predictor, direct)
        values[unknown] = errors[unknown] = np.nan
    classes = fit.response.classes
    groups = list(zip(classes, np.argsort(fit.response.order), strict=True)) if len(classes) > 2 else [(None, -1)]
    return [
        (predictor.name, change, group, values[at, k], errors[at, k])
        for at, change in enumerate(predictor.changes)
        for group, k in groups
    ]


def _leans_on_aliases(predictor: Predictor, direct: Array) -> Array:
    estimates = predictor.fit.estimates
    aliases = estimates.basis.aliases[:, predictor.columns].T
    leak = np.abs(direct @ aliases)
    matters = leak * np.sqrt(estimates.n) * predictor.spread > estimates.basis.alias_tolerances
    return (matters & (leak > 1e-6 * np.abs(direct) @ np.abs(aliases))).any(axis=(1, 2, 3))


def _applied(first: Array, second: Array) -> Array:
    """As `np.tensordot(first, second, 1)`, which takes several times as long on small arrays."""
    flat = first.reshape(math.prod(first.shape[:-1]), len(second)).dot(
        second.reshape(len(second), math.prod(second.shape[1:]))
    )
    return flat.reshape(first.shape[:-1] + second.shape[1:])


def _table(fit: Fit, records: list[tuple[Any, ...]], critical: float) -> pd.DataFrame:
    """Rows are named as coefficients are."""
    names = [
        ("" if group is None else f"{label(group)}:") + nodes.quoted(name) + (change.rpartition(" - ")[0])
        for name, change, group, _, _ in records
    ]
    estimate, se = (np.array([record[at] for record in records], float) for at in (3, 4))
    tested = wald.tested(fit, estimate, se) | {"lower": estimate - critical * se, "upper": estimate + critical * se}
    described = ["column", "change", *(["class"] if len(fit.response.classes) > 2 else [])]
    return TestTable(tested | {name: [record[at] for record in records] for at, name in enumerate(described)}, names)
