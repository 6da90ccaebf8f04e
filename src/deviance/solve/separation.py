"""Separation: which probabilities go to 0, which coefficients diverge, and the fit that is left."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from deviance.data.columns import Array
from deviance.design.block import Block
from deviance.solve.absences import Absences
from deviance.solve.cone import FLAT, Cone, margins
from deviance.solve.curvature import Curvature
from deviance.solve.family import Outcome
from deviance.solve.multinomial import Multinomial
from deviance.solve.outliers import Outliers
from deviance.solve.problem import Batch, Problem

_SUSPECT_MARGIN = 1.5
_STILL = 1e-5  # the mean square of what a suspect may move. Leaving out fainter directions would blur the flat ones


class Geometry:
    """Lengths as root mean squares of the linear predictors, which no unit or reference class changes.

    Rows that are far out are shrunk first.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.classes = 1 + (problem.family.leading or (1,))[0]
        self.pairs, self.outliers = Multinomial(self.classes), Outliers.among(problem)

    @cached_property
    def metric(self) -> Array:
        between = np.eye(self.classes - 1) - 1 / self.classes
        gram = self.problem.gram(lambda block, _: self.outliers.sizes(block) ** -2)
        blocks = (between / self.problem.size)[:, None, :, None] * gram[:, None]
        return blocks.reshape(len(between) * len(gram), -1)

    def orthonormal(self, directions: Array) -> Array:
        return directions @ Curvature(directions.T @ self.metric @ directions).whitening.T

    def suspects(self, stalled: Array | None, absences: Absences | None = None) -> Array:
        """The directions that move none of the probabilities that are known to stay positive.

        Those are the classes that occurred and, at the point where a fit stalled, all that are not yet small.
        The directions of `absences` are left out.
        """
        problem = self.problem

        def steady_pairs(block: Block, outcome: Outcome) -> Array:
            steady = observed = problem.family.observed(outcome)
            if stalled is not None:
                steady = observed | (margins(problem, block, observed, stalled) < _SUSPECT_MARGIN)
                if absences is not None:
                    steady &= margins(problem, block, observed, absences.direction) < 0.5
            products = self.pairs.pair_products(steady, steady) * self.outliers.sizes(block) ** -2
            return products if problem.family.leading else products[0]

        gram = problem.family.information(problem.gram(steady_pairs)) / problem.size
        if absences is None:
            return _flat_directions(gram, self.metric)
        free = np.delete(np.arange(len(gram)), absences.pinned)
        flat = _flat_directions(gram[np.ix_(free, free)], self.metric[np.ix_(free, free)])
        directions = np.zeros((len(gram), flat.shape[1]))
        directions[free] = flat
        return directions


def _flat_directions(gram: Array, metric: Array) -> Array:
    """Orthonormal in the metric. Cholesky's method with pivoting stops at them, long before eigenvectors are found."""
    whitening = Curvature(metric).whitening
    root, pivots, rank, _ = lapack.dpstrf(whitened := whitening @ gram @ whitening.T, _STILL)
    rank *= bool(whitened.diagonal().max(initial=0) > _STILL)  # LAPACK does not test the first pivot
    flat = np.eye(len(gram), len(gram) - rank, -rank)
    if 0 < rank < len(gram):
        flat[:rank] = -lapack.dtrtrs(root[:rank, :rank], root[:rank, rank:])[0]
    return whitening[pivots - 1].T @ flat @ Curvature(flat.T @ flat).whitening.T


@dataclass(frozen=True)
class Separation:
    """The cone is the product of a part that was searched and one that was counted, which move different rows."""

    geometry: Geometry
    cone: Cone
    direction: Array
    absences: Absences | None = None

    @cached_property
    def tolerance(self) -> float:
        """Margins along the direction are 1 or more, or else 0 to within this."""
        length = float(np.sqrt(self.direction @ self.geometry.metric @ self.direction))
        return min(10 * FLAT * max(length, 100) * max(self.geometry.outliers.farthest / 1e4, 1), 0.25)

    @cached_property
    def span(self) -> Array:
        """Orthonormal columns."""
        if self.absences is None:
            return self.cone.subspace
        return np.hstack([self.cone.subspace, self.geometry.orthonormal(self.absences.directions.toarray())])

    def limit(self) -> Problem:
        """The problem with the separated probabilities at 0, and coefficients pinned so that it has one optimum."""
        problem = self.geometry.problem

        def closed(batch: Batch) -> Outcome:
            observed = problem.family.observed(batch.outcome)
            mask = margins(problem, batch.block(), observed, self.direction) > self.tolerance
            if problem.family.leading:
                return replace(batch.outcome, closed=mask)
            return replace(
                batch.outcome, closed=mask, weights=batch.outcome.weighted(np.where(mask.any(axis=0), 0.0, 1.0))
            )

        span = self.cone.subspace if self.absences is None else self.absences.unpinned(self.cone.subspace)
        scaled = span.T * np.sqrt(self.geometry.metric.diagonal())
        free = np.sort(lapack.dgeqp3(scaled)[1][span.shape[1] :] - 1) if span.size else np.arange(len(span))
        free = free if self.absences is None else np.setdiff1d(free, self.absences.pinned)
        return replace(problem.with_outcomes(closed), free=free)

    def holding(self, function: Array) -> Separation | None:
        """What separation remains when this linear function of the coefficients is held."""
        return separation_within(self.geometry, self.span @ scipy.linalg.null_space((function @ self.span)[None]))

    def finite_part(self, coefficients: Array) -> Array:
        span, metric = self.cone.subspace, self.geometry.metric
        finite = coefficients - span @ (span.T @ (metric @ coefficients))
        return finite if self.absences is None else self.absences.orthogonal(finite, metric)

    def limits(self, functions: Array, signs: bool = True) -> Array:
        """For each linear function of the coefficients, a row: 0 if it stays finite, else inf, -inf or NaN."""
        metric = self.geometry.metric
        still = FLAT * np.sqrt(self.geometry.problem.factorised(metric).variances(functions))
        moving = np.linalg.norm(functions @ self.cone.subspace, axis=1) > still
        limits = np.zeros(len(functions))
        limits[moving] = self.cone.signs(functions[moving], self.direction) * np.inf if signs else np.nan
        if self.absences is not None:  # opposite infinities add up to NaN, as they should
            directions = self.absences.directions
            slopes = functions @ directions / np.sqrt((directions.T @ metric @ directions).diagonal())
            limits[slopes.max(axis=1) > still] += np.inf
            limits[slopes.min(axis=1) < -still] -= np.inf
        return limits


def separation_within(
    geometry: Geometry, subspace: Array, heading: Array | None = None, absences: Absences | None = None
) -> Separation | None:
    """`heading` is where a fit was going. The subspace leaves out the directions of `absences`."""
    counted = absences
    if absences is not None and subspace.shape[1]:
        subspace = geometry.orthonormal(absences.orthogonal(subspace, geometry.metric))
        absences, entangled = absences.divided_by(subspace)
        subspace = geometry.orthonormal(np.hstack([subspace, entangled]))
    cone = Cone(geometry.problem, subspace, geometry.outliers)
    direction = _direction_in(cone, None if heading is None else subspace.T @ (geometry.metric @ heading))
    if counted is not None and cone.is_vast and cone.subspace.shape[1] < subspace.shape[1]:
        # What is left of the subspace may no longer move the levels that it was entangled with.
        left = counted.orthogonal(cone.subspace, geometry.metric)
        sizes, directions = np.linalg.eigh(left.T @ geometry.metric @ left)
        return separation_within(geometry, left @ directions[:, sizes > 0.5], heading, counted)
    if absences is None:
        return None if direction is None else Separation(geometry, cone, direction)
    if direction is None:
        return Separation(
            geometry, Cone(geometry.problem, subspace[:, :0], geometry.outliers), absences.direction, absences
        )
    return Separation(geometry, cone, direction + absences.direction, absences)


def _direction_in(cone: Cone, heading: Array | None) -> Array | None:
    if heading is not None and len(heading):
        if cone.is_vast and (direction := cone.stretched(heading)) is not None:
            return direction
        cone.add_broken(heading, np.inf)  # the constraints that are tightest along it are likely to bind
    return cone.widest_direction()
