"""A likelihood's local quadratic, held in whichever form makes its penalised minimum cheap to find.

Coefficients are flat. A multinomial has a set for every class, as in glmnet, which the penalty identifies.
"""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from deviance.data.columns import Array
from deviance.design.block import Places
from deviance.solve.curvature import Bordered, BorderedCurvature, Curvature
from deviance.solve.descent import along_path, by_gram, by_rows, sparse_times
from deviance.solve.family import Family, Outcome
from deviance.solve.problem import Problem

_SWEEPS = 40  # before a direct solve on the active set is tried
_MOST_ROUNDS = 400
_MOST_SOLVED = 2_500  # active coefficients


@dataclass(slots=True)
class Local:
    coefficients: Array
    deviance: float
    gradient: Array
    curvature: Any


@dataclass(frozen=True)
class Costs:
    """Each coefficient costs lasso * |b| + ridge * b² / 2, against half the deviance."""

    lasso: Array
    ridge: Array

    def of(self, values: Array) -> float:
        active = np.flatnonzero(values)
        return float(np.abs(values[active]) @ self.lasso[active] + values[active] ** 2 @ self.ridge[active] / 2)


class Quadratics(Protocol):
    is_exact: bool  # whether the quadratic is the whole likelihood

    def at(self, coefficients: Array, older: Local | None = None) -> Local:
        """Given an older one, it may keep that one's curvature."""

    def minimum(self, local: Local, start: Array, costs: Costs, tolerance: float) -> tuple[Array, float]:
        """The penalised minimum, and the step to it squared in the curvature."""

    def exact_gradient(self, coefficients: Array) -> Array: ...


def against_reference(values: Array, classes: int) -> Array:
    """Flat values for every class, as rows of differences from the first."""
    rows = values.reshape(classes, -1)
    return rows if classes == 1 else rows[1:] - rows[0]


def for_every_class(sums: Array, axis: int = 0) -> Array:
    """Derivatives for the classes but the first, with the first's, which makes them add up to 0."""
    return np.concatenate([-sums.sum(axis=axis, keepdims=True), sums], axis=axis)


def bordered(gram: Array, places: Places) -> Bordered:
    """From what the places assembled."""
    if not places.compact:
        return Bordered.of(gram)
    return Bordered(np.ascontiguousarray(gram[:-1]), places.rest, places.many_levels, gram[-1, places.many_levels])


def _active_set_step(gram: Bordered, gradient: Array, values: Array, lasso: Array, ridge: Array) -> Array:
    """Toward the minimum with the signs as they are, dropping each coefficient that reaches 0 on the way.

    Coordinate descent finds the signs quickly, but on correlated columns it creeps to the last digits.
    """
    step, free = np.zeros(len(values)), np.arange(len(values))
    matrix, signs = gram.with_ridge(ridge, 1e-13), np.sign(values)
    pull = gradient - lasso * signs - ridge * values
    for _ in range(12):
        curvature = BorderedCurvature(matrix, free) if len(matrix.levels) else Curvature(matrix.rows, free)
        move, now = curvature.solve(pull - matrix.times(step)), values + step
        shares = np.where((lasso > 0) & (move * signs < 0), -now / move, np.inf)
        if not shares.min(initial=np.inf) < 1:
            return step + move
        step += shares.min() * move
        step[shares.argmin()] = -values[shares.argmin()]
        free = free[free != shares.argmin()]
    return step


class ByGram:
    """For more rows than columns: the information matrix, from the block engine."""

    is_exact = False

    def __init__(self, problem: Problem) -> None:
        self.problem, self.classes = problem, math.prod(problem.family.leading) + bool(problem.family.leading)

    def at(self, coefficients: Array, older: Local | None = None) -> Local:
        point = self.problem.at(against_reference(coefficients, self.classes).ravel(), None if older else "expected")
        shape, gradient, gram = self.problem.shape, point.gradient, point.information
        if self.classes > 1:
            gradient = for_every_class(gradient.reshape(shape)).ravel()
        if older:
            return Local(coefficients, point.deviance, gradient, older.curvature)
        assert gram is not None
        if self.classes > 1:
            gram = for_every_class(for_every_class(gram.reshape(shape + shape)), 2).reshape(len(gradient), -1)
        return Local(coefficients, point.deviance, gradient, bordered(gram, self.problem.places))

    def exact_gradient(self, coefficients: Array) -> Array:
        return self.at(coefficients).gradient

    def minimum(self, local: Local, start: Array, costs: Costs, tolerance: float) -> tuple[Array, float]:
        gram, values = local.curvature, start.copy()
        arrays = gram.rows, gram.rest, gram.levels, gram.diagonal
        for _ in range(_MOST_ROUNDS):
            gradient = local.gradient - gram.times(values - local.coefficients)
            if by_gram(arrays, gradient, values, costs.lasso, costs.ridge, tolerance, _SWEEPS):
                break
            active = np.flatnonzero(values)
            parts = (each[active] for each in (gradient, values, costs.lasso, costs.ridge))
            values[active] += _active_set_step(gram.among(active), *parts)
        else:
            return values, math.nan
        step = values - local.coefficients
        return values, abs(float(step @ (local.gradient - gradient)))


class ByMoments(ByGram):
    """For least squares: cross-products that were summed once, and so no passes at all."""

    is_exact = True

    def __init__(self, gram: Bordered, moments: Array, squares: float) -> None:
        self.gram, self.moments, self.squares = gram, moments, squares

    def at(self, coefficients: Array, older: Local | None = None) -> Local:
        gradient = self.moments - self.gram.times(coefficients)
        return Local(coefficients, self.squares - coefficients @ (self.moments + gradient), gradient, self.gram)

    def extend(self, solutions: Array, first: int, costs: Costs, penalties: Array, tolerance: float) -> Array:
        """Solves from `first` on, for as long as coordinate descent is enough. Returns those rows' deviances."""
        gram, moments = self.gram.rows, self.moments
        sweeps = max(_SWEEPS, 500_000 // gram.size)  # which cost about what a direct solve would
        end = along_path(gram, moments, costs.lasso, costs.ridge, penalties, tolerance, sweeps, solutions, first)
        found = solutions[first:end]
        return np.maximum(self.squares - np.vecdot(found, 2 * moments - found @ gram), 0)


class ByRows:
    """For more columns than rows: the columns themselves, and a score and weight for each row."""

    is_exact = False

    def __init__(self, family: Family, columns: Array, rough: tuple[Array, Array], outcome: Outcome) -> None:
        """`rough` is the columns in single precision, over their sizes, and those: enough to see which may enter."""
        self.family, self.columns, self.rough, self.outcome = family, columns, rough, outcome
        self.classes = math.prod(family.leading) + bool(family.leading)

    def at(self, coefficients: Array, older: Local | None = None) -> Local:
        eta = sparse_times(self.columns, against_reference(coefficients, self.classes))
        eta = eta if self.classes > 1 else eta[0] + (0 if self.outcome.offset is None else self.outcome.offset)
        deviance, scores, weights = self.family.derivatives(self.outcome, eta, "expected")
        assert weights is not None
        scores, weights = np.atleast_2d(scores), self.family.weight_matrices(weights)
        if self.classes > 1:
            scores, weights = for_every_class(scores), for_every_class(for_every_class(weights), 1)
        size = float(np.abs(scores).max()) or 1.0
        gradient = ((scores / size).astype(np.float32) @ self.rough[0].T * (size * self.rough[1])).ravel()
        return Local(
            coefficients,
            deviance if deviance == deviance else math.inf,
            gradient,
            (scores, np.ascontiguousarray(weights)),
        )

    def exact_gradient(self, coefficients: Array) -> Array:
        return (self.at(coefficients).curvature[0] @ self.columns.T).ravel()

    def _moves(self, step: Array) -> Array:
        return sparse_times(self.columns, step.reshape(self.classes, -1))

    def minimum(self, local: Local, start: Array, costs: Costs, tolerance: float) -> tuple[Array, float]:
        # The strong rule. What it wrongly leaves out shows in the next gradient, and joins then.
        chosen = np.flatnonzero((start != 0) | (np.abs(local.gradient) >= 0.95 * costs.lasso))
        (first, weights), values = local.curvature, start.copy()
        for _ in range(_MOST_ROUNDS):
            scores = first - np.einsum("kln,ln->kn", weights, self._moves(values - local.coefficients))
            if by_rows(self.columns, weights, scores, chosen, values, costs.lasso, costs.ridge, tolerance, _SWEEPS):
                break
            if len(active := np.flatnonzero(values)) <= _MOST_SOLVED:
                groups, x = active // len(self.columns), self.columns[active % len(self.columns)]
                own = [slice(*np.searchsorted(groups, (k, k + 1))) for k in range(self.classes)]
                gram = np.block(
                    [[(x[a] * weights[k, m]) @ x[b].T for m, b in enumerate(own)] for k, a in enumerate(own)]
                )
                gradient = np.einsum("jn,jn->j", x, scores[groups])
                values[active] += _active_set_step(
                    Bordered.of(gram), gradient, values[active], costs.lasso[active], costs.ridge[active]
                )
        else:
            return values, math.nan
        return values, abs(float((self._moves(values - local.coefficients) * (first - scores)).sum()))
