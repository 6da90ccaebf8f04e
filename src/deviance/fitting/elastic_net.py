"""Fitting an elastic net: the path, its cross-validation, and the chosen model."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.data.folds import HashedFolds
from deviance.data.table import MOST_GATHERED, Table
from deviance.design.layout import INTERCEPT, MAX_COEFFICIENTS
from deviance.fitting.base import Recipe
from deviance.fitting.fit import Fit, Net
from deviance.fitting.folds import check_classes, fold_codes, streamed_folds
from deviance.fitting.holding import cannot_repeat_choice
from deviance.fitting.likelihood import Setup, precision_of, set_up
from deviance.fitting.penalty import Penalty
from deviance.fitting.tallies import as_cases, is_tally
from deviance.formula.nodes import quoted
from deviance.prepare.preparation import PreparedTable
from deviance.runtime.errors import DevianceError, counted, suggestion, warn
from deviance.runtime.progress import Progress
from deviance.runtime.threads import Computing, ordered_map
from deviance.solve.basis import Basis
from deviance.solve.estimate import Estimates, estimate
from deviance.solve.net import NetData
from deviance.solve.path import Solution, stopping_rule
from deviance.solve.quadratics import against_reference

# Squared steps against the null deviance; glmnet's default is 1e-7.
_FOLD_TOLERANCE, _PATH_TOLERANCE, _FINAL_TOLERANCE = 1e-7, 1e-13, 1e-22


def fit_net(recipe: Recipe, options: Penalty, table: Table) -> Fit:
    with Computing():
        setup = set_up(recipe, table)
        if options.penalty is None and isinstance(options.folds, int) and table.units is None and is_tally(setup):
            return _of_cases(setup, options)
        if options.penalty is None and cannot_repeat_choice(setup):
            raise DevianceError(
                "KeepBest saw every row before the update, so cross-validation would choose too small a penalty. "
                "Fit the new formula afresh, or give a penalty."
            )
        layout, factors = setup.blueprint.layout, _penalty_factors(setup, options)
        _check_finite_estimates(setup, factors * (options.penalty != 0))
        folds: Any = HashedFolds(1) if table.is_streamed else np.zeros(table.size, np.intp)
        if options.penalty is None:
            folds = (streamed_folds if table.is_streamed else fold_codes)(setup, options.folds, options.seed)
            if setup.family.can_separate and not (table.is_streamed and setup.rows > MOST_GATHERED):
                check_classes(setup, folds)
        data = NetData(setup.parts, layout, setup.family, folds, options.alpha, factors)
        data.prepare()
        search = _Search(data, options)
        path, errors = search.run(partial(_prepared_without, setup, options, folds) if recipe.prepare else None)
        final = search.final(path, errors)
        return _fit(setup, data, path, errors, final, search.null_deviance)


def _of_cases(setup: Setup, options: Penalty) -> Fit:
    """A table of counts has the path of its cases, and only those can be held out fairly."""
    assert setup.recipe.weights is not None
    table = setup.table.raw if setup.recipe.prepare and isinstance(setup.table, PreparedTable) else setup.table
    fit = fit_net(setup.recipe, options, as_cases(table, setup.recipe.weights))
    if setup.recipe.prepare and fit.preparation is not None:
        table = fit.preparation.apply(table)
    notes = (*fit.notes, "The weights count cases, so the folds divide those and not the rows.")
    return replace(
        fit,
        n=setup.rows,
        estimates=replace(fit.estimates, n=setup.rows),
        table=table,
        notes=notes,
        preparation=fit.preparation or setup.shared["preparation"],
    )


def _prepared_without(setup: Setup, options: Penalty, folds: Array, fold: int) -> NetData:
    """The rows after steps that have not seen this fold."""
    own = set_up(*setup.prepared_by(lambda rows: folds[rows] != fold))
    factors = _penalty_factors(own, options)
    return NetData(own.parts, own.blueprint.layout, own.family, folds, options.alpha, factors)


class _Search:
    def __init__(self, data: NetData, options: Penalty) -> None:
        self.data, self.options = data, options
        self.solver = data.solver()
        self.null_deviance = self.solver.null_deviance
        self.rule = stopping_rule(data.family.name)

    def _path(self, data: NetData, fold: int, progress: Progress) -> list[Solution]:
        """Without one fold, or for -1 on all the rows."""
        solver = self.solver if fold < 0 else data.solver(fold)
        cheap = solver.quadratics.is_exact or data.size * data.layout.width < 200_000
        tolerance = _PATH_TOLERANCE if fold < 0 or cheap else _FOLD_TOLERANCE
        rows = data.size - data.pieces.reduce(lambda piece: int((piece.folds == fold).sum()))
        path = []
        for solution in solver.path(
            1e-2 if rows < data.layout.width - data.layout.intercept else 1e-4, tolerance, self.rule
        ):
            path.append(solution)
            progress.advance()
            if self.options.penalty is not None and solution.penalty < self.options.penalty:
                break
        return path

    def run(self, own_data: Callable[[int], NetData] | None) -> tuple[list[Solution], Array | None]:
        """The path, and unless a penalty was given the mean and standard error of its cross-validated deviance.

        `own_data` gives a fold its own design.
        """
        data = self.data
        folds = range(data.count if self.options.penalty is None else 0)
        with Progress("Elastic net", "penalties") as progress:

            def without(fold: int) -> tuple[NetData, int, list[Solution]]:
                own = data if own_data is None or fold < 0 else own_data(fold)
                return own, fold, self._path(own, fold, progress)

            # Brief steps would have the threads queue for the interpreter.
            brief = data.gram_rows * data.layout.width < 5_000 and (data.has_moments or data.size < 2_000)
            paths = (map if brief else ordered_map)(without, [-1, *folds])
            path = next(paths)[2]
            penalties = np.array([solution.penalty for solution in path])
            errors = np.array([own.errors(fold, _interpolated(each, penalties)) for own, fold, each in paths])
        if not folds:
            return path, None
        mean = np.average(errors, axis=0, weights=data.fold_weights)
        spread = np.average((errors - mean) ** 2, axis=0, weights=data.fold_weights)
        return path, np.array([mean, np.sqrt(spread / (data.count - 1))])

    def final(self, path: list[Solution], errors: Array | None) -> Solution:
        penalty = self.options.penalty
        if errors is not None:
            penalty = path[chosen_step(errors, self.options.rule)].penalty
        assert penalty is not None
        nearest = min(path, key=lambda solution: abs(solution.penalty - penalty))
        self.solver.restart(nearest.coefficients)
        return self.solver.at(penalty, _FINAL_TOLERANCE)


def chosen_step(errors: Array, rule: str) -> int:
    best = int(np.nanargmin(errors[0]))
    return best if rule == "min" else int(np.argmax(errors[0] <= errors[:, best].sum()))


def _interpolated(path: list[Solution], penalties: Array) -> Array:
    """As in cv.glmnet, a fold follows its own penalties and is read off at the whole table's."""
    position = np.interp(-penalties, [-solution.penalty for solution in path], np.arange(len(path)))
    values, below = np.array([solution.coefficients for solution in path]), position.astype(int)
    share = (position - below)[:, None]
    return values[below] * (1 - share) + values[np.minimum(below + 1, len(path) - 1)] * share


def _original(data: NetData, values: Array) -> Array:
    """The user's own coefficients, by step, class and column."""
    values = data.centred(values).reshape(len(values), data.classes, -1).copy()
    if data.classes > 1:
        # A shift common to the classes changes no prediction. Where the penalty leaves it open, it goes as in glmnet.
        unpenalised = data.factors == 0
        values -= np.median(values, axis=1, keepdims=True) * ((data.alpha == 1) & ~unpenalised)
        values -= values.mean(axis=1, keepdims=True) * unpenalised
    if data.layout.intercept:
        values[..., 0] -= values @ data.centres
        values[..., 0] -= values[..., 0].mean(axis=1, keepdims=True) * (data.classes > 1)
    return values


def _fit(setup: Setup, data: NetData, path: list[Solution], errors: Array | None, final: Solution, null: float) -> Fit:
    values = _original(data, np.array([each.coefficients for each in (*path, final)]))
    values = values[:, np.argsort(setup.response.order)] if data.classes > 1 else values
    flat = values.reshape(len(values), -1)
    steps, places = np.nonzero(flat[:-1])
    penalties, deviances = np.array([(each.penalty, each.deviance) for each in path]).T
    explained = 1 - deviances / (null or 1)
    net = Net(
        final.penalty,
        flat[-1],
        penalties,
        (steps, places, flat[steps, places]),
        explained,
        errors,
        data.count * (errors is not None),
    )
    coefficients = against_reference(data.centred(final.coefficients), data.classes)
    coefficients, weight = coefficients.reshape(*setup.family.leading, -1), float(data.fold_weights.sum())
    estimates = Estimates(
        Basis.plain(data.centres),
        coefficients,
        np.zeros((0, 0)),
        final.deviance,
        null,
        math.nan,
        math.nan,
        data.size,
        weight,
        len(path),
        final.converged,
    )
    if not final.converged:
        setup.notes.insert(0, "The fit did not converge, so the estimates are not the optimum. Use a larger penalty.")
        warn(setup.notes[0])
    if errors is not None and chosen_step(errors, "min") == len(path) - 1 > 98:
        setup.notes.append(
            "The cross-validated error still falls at the end of the path, so a smaller penalty may do better."
        )
    return replace(setup.fit(estimates), net=net)


def _penalty_factors(setup: Setup, options: Penalty) -> Array:
    """For each column, scaled as in glmnet to add up to their number."""
    layout, given = setup.blueprint.layout, options.penalty_factor
    factors, first = np.ones(layout.width), int(layout.intercept)
    if layout.width == first:
        raise DevianceError("A penalised model needs at least one term.")
    if isinstance(given, tuple):
        if len(given) != layout.width - first:
            raise DevianceError(
                f"penalty_factor has {counted(len(given), 'value')} for {counted(layout.width - first, 'column')}. "
                'Give one for each column of model_matrix but the intercept, or by term, as in {"age": 0}.'
            )
        factors[first:] = given
    elif given:
        known = {name: range(at, at + 1) for at, name in enumerate(layout.names) if name != INTERCEPT}
        known |= dict(zip(setup.blueprint.terms.labels, layout.spans, strict=True))
        for name, factor in given.items():
            if (span := known.get(name, known.get(quoted(name)))) is None:
                raise DevianceError(f"penalty_factor names {name!r}, which is not a term. {suggestion(name, known)}")
            factors[span.start : span.stop] = factor
    factors[:first] = 0
    if not factors.any():
        raise DevianceError("Every penalty factor is 0, so nothing is penalised. Use lm, glm or multinom.")
    return factors * (layout.width - first) / factors.sum()


def _check_finite_estimates(setup: Setup, factors: Array) -> None:
    """A penalty keeps estimates finite, but not those that it spares."""
    layout = setup.blueprint.layout
    spared = (
        [term for term, span in enumerate(layout.spans) if not factors[span.start : span.stop].any()]
        if (factors[layout.intercept :] == 0).any()
        else []
    )
    if spared and setup.family.can_separate:
        layout = layout.only(spared, layout.intercept)
        if (
            layout.width > MAX_COEFFICIENTS
            or estimate(setup.parts, layout, setup.family, precision_of(setup.blueprint, layout)).divergence
        ):
            raise DevianceError(
                "The terms that have no penalty separate the response, so no estimate is finite. Penalise them."
            )
    if setup.family.name == "poisson" and not setup.parts.reduce(lambda part: setup.family.totals(part[1])):
        raise DevianceError(f"The response {setup.blueprint.terms.response.text} is always 0.")  # type: ignore[union-attr]
