"""The supremum of a likelihood, wherever it lies: inside, at infinity, or on a link's bound."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from deviance.data.columns import Array
from deviance.solve.absences import Absences, absences_in
from deviance.solve.cone import MOST_SEARCHED
from deviance.solve.newton import TOLERANCE, Optimum, newton
from deviance.solve.problem import Point, Problem
from deviance.solve.separation import Geometry, Separation, separation_within
from deviance.solve.start import starting_point

# The usual margin of a suspect, times this, leaves a probability near 1e-4. The logit needs 6.
_THIN_TAILS = {"probit": 2.4, "cloglog": 1.4}


@dataclass(frozen=True)
class Supremum:
    problem: Problem  # in the limit, if there is separation
    optimum: Optimum
    separation: Separation | None = None
    on_boundary: bool = False

    @property
    def coefficients(self) -> Array:
        found = self.optimum.coefficients
        return found if self.separation is None else self.separation.finite_part(found)


def maximise(
    problem: Problem, gram: Array | None = None, pilot: Supremum | None = None, tolerance: float = TOLERANCE
) -> Supremum:
    """The design's cross-product, or the answer on a sample of the rows, gives a better start."""
    family = problem.family
    problem = problem if pilot is None else replace(problem, sample=pilot.problem.batches)
    sampled = None if pilot is None else pilot.separation
    absences = absences_in(problem) if pilot is None or sampled is not None else None
    if absences is not None or sampled is not None:
        found = _in_the_limit(problem, _foreseen(problem, absences, sampled), pilot, tolerance)
    else:
        start, guess = _start(problem, gram, pilot)
        patient = not (family.can_separate or family.reaches_bound)
        found = Supremum(problem, newton(problem, start, guess, patient, tolerance))
    if not found.optimum.converged and family.can_separate:
        found = _beyond_stall(problem, found, tolerance, absences)
    if not found.optimum.converged and family.reaches_bound:
        found = _near_bound(found, starting_point(problem).coefficients)
    return found


def _start(problem: Problem, gram: Array | None, pilot: Supremum | None) -> tuple[Point, Array | None]:
    """The pilot's answer and information, unless it is worse than no predictors at all."""
    if pilot is not None and pilot.optimum.converged and not pilot.on_boundary:
        point = problem.at(pilot.coefficients, None)
        if point.deviance <= 1.05 * _plain_deviance(problem):
            return point, pilot.optimum.curvature.information
    return starting_point(problem, gram), None


def _plain_deviance(problem: Problem) -> float:
    if problem.intercept and not problem.has_offset:
        return problem.constant_deviance
    return starting_point(problem).deviance


def _foreseen(problem: Problem, absences: Absences | None, sampled: Separation | None) -> Separation | None:
    """What counting found, or else what the sample did. More rows only add constraints to the sample's."""
    geometry = Geometry(problem)
    if absences is None and sampled is not None:
        return separation_within(geometry, geometry.orthonormal(sampled.span))
    return separation_within(geometry, np.zeros((math.prod(problem.shape), 0)), None, absences)


def _in_the_limit(
    problem: Problem, separation: Separation | None, pilot: Supremum | None, tolerance: float
) -> Supremum:
    limit = problem if separation is None else separation.limit()
    start = None if pilot is None else limit.at(pilot.coefficients, "observed")
    if start is None or not start.deviance <= 1.05 * _plain_deviance(problem):
        start = limit.at(starting_point(problem).coefficients, "observed")
    return Supremum(limit, newton(limit, start, patient=False, tolerance=tolerance), separation)


def _beyond_stall(problem: Problem, stalled: Supremum, tolerance: float, absences: Absences | None) -> Supremum:
    """Look first where the stalled fit was heading. If what is left still does not converge, look everywhere."""
    geometry = Geometry(problem) if stalled.separation is None else stalled.separation.geometry
    found = stalled
    # A row that is far out can stall a fit for dozens of steps, and blurs a search of every direction.
    for attempt in range(2 if geometry.outliers.typical is None else 3):
        hint = None if attempt == 1 else found.optimum.coefficients
        suspects = geometry.suspects(hint, absences)
        if hint is not None and len(hint) > MOST_SEARCHED and suspects.shape[1] > MOST_SEARCHED / 10:
            hint, suspects = _further_on(found, geometry, absences)
        separation = separation_within(geometry, suspects, hint, absences)
        if separation is None and hint is not None:
            continue
        limit = problem if separation is None else separation.limit()
        start = starting_point(problem).coefficients if hint is None else hint
        optimum = newton(limit, start, patient=attempt > 0 and not problem.family.reaches_bound, tolerance=tolerance)
        optimum.steps += found.optimum.steps
        if optimum.converged:
            return Supremum(limit, optimum, separation)
        found = Supremum(limit, optimum, separation) if attempt < 2 else found
    return found


def _further_on(stalled: Supremum, geometry: Geometry, absences: Absences | None) -> tuple[Array, Array]:
    """Each step cuts the separated probabilities by 2 or more. After a dozen, the fit shows what a search would."""
    heading = stalled.optimum.coefficients
    for _ in range(6):
        heading = newton(stalled.problem, heading, patient=False).coefficients
    return heading, geometry.suspects(heading / _THIN_TAILS.get(stalled.problem.family.link.name, 6), absences)


def _near_bound(found: Supremum, start: Array) -> Supremum:
    best = along_barrier(found.problem, start, partial(newton, tolerance=1e-3))
    if (inside := newton(found.problem, best.coefficients, patient=False)).converged:
        return replace(found, optimum=inside)
    best.steps += found.optimum.steps
    return replace(found, optimum=best, on_boundary=best.converged)


def along_barrier(problem: Problem, start: Array, solved: Callable[[Problem, Array], Optimum]) -> Optimum:
    """Responses moved a little off their bounds keep the optimum inside. Let that little go to 0."""
    best, reached, steps = None, 1.0, 0
    for share in 10.0 ** np.arange(-1, -11, -1):
        optimum = solved(_moderated(problem, share), start)
        steps += optimum.steps
        if not optimum.converged and reached <= 1e-6:  # rounding has taken over
            break
        start, best, reached = optimum.coefficients, optimum, share if optimum.converged else 1.0
    assert best is not None
    return replace(best, deviance=problem.at(start, None).deviance, steps=steps)


def _moderated(problem: Problem, share: float) -> Problem:
    """The problem with its responses moved this share of the way off their bounds."""
    typical = np.asarray(problem.mean or 1.0)
    return problem.with_outcomes(
        lambda batch: replace(batch.outcome, values=problem.family.moderated(batch.outcome.values, typical, share))
    )
