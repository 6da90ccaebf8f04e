"""Profile likelihood: the least deviance while linear functions of the coefficients are held."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg
lazy from scipy.optimize import brentq

from deviance.data.columns import Array
from deviance.solve.curvature import Curvature
from deviance.solve.family import Information
from deviance.solve.firth import Firth
from deviance.solve.maximise import Supremum, along_barrier
from deviance.solve.newton import Objective, Optimum, newton
from deviance.solve.problem import Point, Problem
from deviance.solve.start import outside_bounds

_MOST_DOUBLINGS = 14


class ProfileFailure(ArithmeticError):
    """A fit along the profile did not converge, or the profile never rose far enough."""


@dataclass(frozen=True)
class Held:
    """An objective on the plane through `origin` along `directions`."""

    whole: Objective
    origin: Array
    directions: Array
    free = None

    @property
    def size(self) -> int:
        return self.whole.size

    @property
    def unit(self) -> float:
        return self.whole.unit

    def full(self, coefficients: Array) -> Array:
        return self.origin + self.directions @ coefficients

    def at(self, coefficients: Array, information: Information) -> Point:
        point, along = self.whole.at(self.full(coefficients), information), self.directions
        matrix = None if point.information is None else along.T @ point.information @ along
        return Point(coefficients, point.deviance, point.gradient @ along, matrix, point.rough, point.penalty)

    def factorised(self, information: Array) -> Curvature:
        return Curvature(information)

    def shift(self, coefficients: Array, step: Array, roughly: bool = False) -> float:
        return self.whole.shift(self.full(coefficients), self.directions @ step, roughly)


def _directions(functions: Array, scales: Array, free: Array | None) -> Array:
    """A basis for the moves that change none of the functions: one coefficient each, and the pivots."""
    movable = np.arange(len(scales)) if free is None else free
    order = movable[scipy.linalg.qr((functions * scales)[:, movable], mode="r", pivoting=True)[1]]
    pivots, others = order[: len(functions)], order[len(functions) :]
    directions = np.eye(len(scales))[:, others]
    directions[pivots] = -np.linalg.solve(functions[:, pivots], functions[:, others])
    return directions


class Profiler:
    def __init__(self, found: Supremum, penalised: bool) -> None:
        self.found = found
        self.objective: Objective = Firth(found.problem) if penalised else found.problem
        self.summit = self.objective.at(found.optimum.coefficients, "observed")
        assert self.summit.information is not None
        self.curvature = self.objective.factorised(self.summit.information)

    @cached_property
    def scales(self) -> Array:
        separation = self.found.separation
        return (self.curvature.information if separation is None else separation.geometry.metric).diagonal() ** -0.5

    def limit(self, function: Array, side: float, rise: float) -> float:
        """The function's value, above or below its estimate, at which the deviance has risen this much."""
        target = self.summit.deviance + rise

        def to_target(point: Point, curvature: Curvature) -> Array:
            toward, along = curvature.solve(point.gradient), curvature.solve(function)
            room = target - point.deviance + toward.dot(point.gradient)
            return toward + side * np.sqrt(room / along.dot(function)) * along

        if (found := self._directly(to_target, 1e-7)) is not None:
            return float(function.dot(found[0]))
        along = self.curvature.solve(function)
        stride = side * math.sqrt(rise / along.dot(function)) * along
        return self._by_search(self.objective, function, self.summit.coefficients, stride, target)

    def separated_limit(self, function: Array, rise: float) -> float:
        """The finite end of the interval of a function that goes to infinity."""
        separation = self.found.separation
        assert separation is not None
        left = separation.holding(function)
        problem = separation.geometry.problem if left is None else left.limit()
        inside, target = self.found.coefficients + separation.direction, self.summit.deviance + rise
        for _ in range(_MOST_DOUBLINGS):
            deviance, inside = self._least(problem, function[None], inside)
            if deviance < target:
                return self._by_search(problem, function, inside, -separation.direction / 8, target)
            inside = inside + separation.direction
        raise ProfileFailure

    def rise_at_zero(self, functions: Array) -> float:
        """How much the deviance rises when all these functions are 0."""

        def to_zero(point: Point, curvature: Curvature) -> Array:
            toward, along = curvature.solve(point.gradient), np.array(list(map(curvature.solve, functions)))
            return toward - np.linalg.solve(along @ functions.T, functions @ (point.coefficients + toward)) @ along

        move = to_zero(self.summit, self.curvature)
        if (found := self._directly(to_zero, 1e-7 * max(move @ self.curvature.information @ move, 1e-3))) is not None:
            return max(found[1] - self.summit.deviance, 0.0)
        least = self._walked(self.objective, functions, self.summit.coefficients, move)[0]
        return max(least - self.summit.deviance, 0.0)

    def _directly(self, step_from: Callable[[Point, Curvature], Array], tolerance: float) -> tuple[Array, float] | None:
        """Newton's method on the constraint and the optimum at once (Venzon and Moolgavkar, 1988).

        It takes a few passes where the likelihood is nearly quadratic, and gives None where it is not.
        """
        point = exact = self.summit
        curvature, previous = self.curvature, math.inf
        for _ in range(15):
            step = step_from(point, curvature)
            size = abs(float(step @ curvature.information @ step))
            # The error left is the step's size times the error in the information, which the last two steps show.
            if point is exact and previous < math.inf and size * math.sqrt(size / (previous or 1)) < tolerance:
                return point.coefficients + step, point.deviance - 2 * step.dot(point.gradient) + size
            if not size < previous and (point is not exact or size > 0.1 or not math.isfinite(size)):
                return None
            slow = size > 30 or size > 0.03 * previous
            if isinstance(self.objective, Firth) and size > 3e-2 and (previous == math.inf or size > 1 or not slow):
                point = self.objective.near(exact, point.coefficients + step, "observed" if slow else None)
            else:
                point = exact = self.objective.at(point.coefficients + step, "observed" if slow else None)
            if point.information is not None:
                curvature = self.objective.factorised(point.information)
            if not curvature.is_definite or point.deviance == math.inf:
                return None
            previous = size
        return None

    def _by_search(self, objective: Objective, function: Array, inside: Array, stride: Array, target: float) -> float:
        """Strides outward until the profile passes the target, then closes in on the crossing."""
        solved = {0.0: inside}
        deviances: dict[float, float] = {}

        def excess(distance: float) -> float:
            if distance not in deviances:
                nearest = min(solved, key=lambda known: abs(known - distance))
                found = self._walked(objective, function[None], solved[nearest], (distance - nearest) * stride)
                deviances[distance], solved[distance] = found
            # The signed root is nearly straight, so the search closes quickly.
            return math.sqrt(max(deviances[distance] - self.summit.deviance, 0)) - math.sqrt(
                target - self.summit.deviance
            )

        near, far = 0.0, 1.0
        for _ in range(_MOST_DOUBLINGS):
            if excess(far) >= 0:
                return float(function.dot(inside + brentq(excess, near, far, xtol=1e-9) * stride))
            near, far = far, 2 * far
        raise ProfileFailure

    def _walked(
        self, objective: Objective, functions: Array, start: Array, move: Array, depth: int = 0
    ) -> tuple[float, Array]:
        """The optimum after the move, taken in halves if it is too far for one fit."""
        try:
            return self._least(objective, functions, start + move)
        except ProfileFailure:
            if depth == 3:
                raise
        halfway = self._walked(objective, functions, start, move / 2, depth + 1)[1]
        return self._walked(objective, functions, halfway, move / 2, depth + 1)

    def _least(self, objective: Objective, functions: Array, start: Array) -> tuple[float, Array]:
        """The least deviance with the functions as they are at `start`, and where it lies."""
        directions = _directions(functions, self.scales, objective.free)
        bounded = isinstance(objective, Problem) and objective.family.is_bounded

        def solved(whole: Objective, origin: Array, patient: bool = True) -> Optimum:
            held = Held(whole, origin, directions)
            optimum = newton(
                held, np.zeros(directions.shape[1]), patient=patient, tolerance=1e-4, enough=1e-11 * min(whole.unit, 1)
            )
            optimum.coefficients = held.full(optimum.coefficients)
            return optimum

        if bounded and objective.at(start, None).deviance == math.inf:
            assert isinstance(objective, Problem)
            start = solved(outside_bounds(objective, 1e-3), start).coefficients
        if objective.at(start, None).deviance == math.inf:
            raise ProfileFailure
        reaches_bound = self.found.problem.family.reaches_bound
        optimum = solved(objective, start, patient=not reaches_bound)
        if not optimum.converged and reaches_bound:
            assert isinstance(objective, Problem)
            optimum = along_barrier(objective, start, solved)
        if not optimum.converged:
            raise ProfileFailure
        return optimum.deviance, optimum.coefficients
