"""Valid starting values, so that the user never has to give any."""

import math
from dataclasses import replace

import numpy as np

from deviance.data.columns import Array
from deviance.runtime.errors import DevianceError
from deviance.solve.families import Binomial, family_named
from deviance.solve.family import Derivatives, Family, Information, Outcome
from deviance.solve.newton import least_squares, newton
from deviance.solve.problem import Batch, Point, Problem


class NoValidStart(DevianceError):
    """The link allows no fit of this design at all."""


def starting_point(problem: Problem, gram: Array | None = None) -> Point:
    """`gram` is the weighted cross-product of the design, if it is at hand."""
    family, has_offset = problem.family, problem.has_offset
    plain_binomial = isinstance(family, Binomial) and problem.intercept and not has_offset
    if plain_binomial and family.is_canonical and gram is not None and (point := _discriminant(problem, gram)):
        return point
    constant = _constant(problem)
    if family.leading or plain_binomial:
        return problem.at(constant, "observed")
    candidates = [problem.at(each, "observed") for each in (constant, _near_the_data(problem))]
    best = min(candidates, key=lambda point: point.deviance)
    for margin in (0.1, 1e-3, 1e-6):
        if best.deviance == math.inf and family.is_bounded:
            best = problem.at(newton(outside_bounds(problem, margin), best.coefficients).coefficients, "observed")
    if best.deviance == math.inf:
        raise NoValidStart(
            f"No coefficients give every row a valid mean under the {family.name} family with the "
            f"{family.link.name} link. Add an intercept, check any offset, or choose another link."
        )
    return best


def _discriminant(problem: Problem, gram: Array) -> Point | None:
    """Fisher's linear discriminant, which is about two Newton steps from the logistic fit's usual start."""
    p = float(problem.mean)
    if not 0.1 < p < 0.9:
        return None
    moments = problem.batches.reduce(lambda b: b.block().transposed_times(b.outcome.weighted(b.outcome.values - p)))
    slopes = problem.factorised(gram).solve(moments)
    explained = min(float(slopes.dot(moments)) / (problem.weight * p * (1 - p)), 0.6)
    coefficients = slopes / (p * (1 - p) * (1 - explained))
    coefficients[0] += math.log(p / (1 - p)) - explained * (1 - 2 * p) / (2 * p * (1 - p) * (1 - explained))
    point = problem.at(coefficients, "observed")
    return point if point.deviance <= problem.constant_deviance else None


def _typical_predictor(problem: Problem) -> Array:
    eta = problem.family.constant_predictor(problem.mean)
    return np.where(np.isfinite(eta) & (problem.room(eta) > 0), eta, 0.5 if problem.family.link.has_units else -0.5)


def _constant(problem: Problem) -> Array:
    coefficients = np.zeros(problem.shape)
    if problem.intercept:
        coefficients[..., 0] = _typical_predictor(problem)
    return coefficients.ravel()


def _near_the_data(problem: Problem) -> Array:
    """Least squares on the link of the response, weighted as the first step of R's `glm` would be."""
    family, typical = problem.family, _typical_predictor(problem)

    def linearised(batch: Batch) -> Outcome:
        outcome = batch.outcome
        eta = family.link.forward(family.moderated(outcome.values, problem.mean, 0.5 if family.can_separate else 0.1))
        eta = np.where(np.isfinite(eta), eta, typical)
        weights = family.link.slope(eta) ** 2 / family.variance(family.mean(eta))
        return Outcome(eta, outcome.weighted(weights), outcome.offset)

    linear = replace(problem.with_outcomes(linearised), family=family_named("gaussian"))
    return least_squares(linear, np.zeros(problem.shape), None).coefficients


class _Outside(Family):
    """The squared distance of the linear predictor from an interval."""

    def __init__(self, low: float, high: float) -> None:
        super().__init__("outside", family_named("poisson").link)
        self.interval = low, high

    def derivatives(self, outcome: Outcome, eta: Array, information: Information) -> Derivatives:
        gaps = np.clip(eta, *self.interval) - eta
        return float(gaps.dot(gaps)), gaps, (gaps != 0) + 1e-9

    def unit(self, mean: Array) -> float:
        return 1e-12


def outside_bounds(problem: Problem, margin: float) -> Problem:
    """A problem whose optimum, if it can, puts every row this far inside the bounds."""
    low, high = problem.family.bounds
    margin *= float(problem.room(_typical_predictor(problem)))
    return replace(problem, family=_Outside(low + margin, high - margin))
