"""Newton's method with step-halving: the one loop behind every likelihood fit."""

import math
from dataclasses import dataclass
from typing import Protocol

from deviance.data.columns import Array
from deviance.solve.curvature import Curvature
from deviance.solve.family import Information
from deviance.solve.problem import Point

TOLERANCE = 1e-6  # on the next step's shift, so that the information is that of the optimum too
_MOST_STEPS = 200
_MOST_HALVINGS = 60
_LONG_SHIFT = 20
_TRUSTED_INFLATION = 1e11
_COSTLY = 2e7  # multiplications for one information matrix, above which steps reuse it


class Objective(Protocol):
    @property
    def size(self) -> int: ...
    @property
    def unit(self) -> float: ...
    @property
    def free(self) -> Array | None: ...
    def at(self, coefficients: Array, information: Information) -> Point: ...
    def factorised(self, information: Array) -> Curvature: ...
    def shift(self, coefficients: Array, step: Array, roughly: bool = False) -> float: ...


@dataclass(slots=True)
class Optimum:
    coefficients: Array
    deviance: float
    curvature: Curvature
    converged: bool
    steps: int


def newton(
    objective: Objective,
    start: Array | Point,
    guess: Array | None = None,
    patient: bool = True,
    tolerance: float = TOLERANCE,
    enough: float = 0.0,
) -> Optimum:
    """Minimise the deviance. `guess` is a rough information matrix for the first step.

    Unless `patient`, it gives up at the first sign that the optimum is not an ordinary one. It converges
    only on a step that moves no row, which for the logit also proves that the estimate is finite. Where just the
    deviance is wanted, it may stop once a step would lower that by less than `enough`.
    """
    point = start if isinstance(start, Point) else objective.at(start, "observed" if guess is None else None)
    curvature = objective.factorised(guess) if guess is not None and point.information is None else None
    reuse = _Reuse(objective, len(point.gradient), tolerance)
    if tolerance <= TOLERANCE and not reuse.costly:  # another digit costs little here
        tolerance /= 10
    floor = 1e-6 * objective.unit * objective.size
    previous, blocked, secants = math.inf, 0, _Secants()
    for steps in range(_MOST_STEPS):
        fresh = point.information is not None
        curvature = _curvature_at(objective, point) if fresh or curvature is None else curvature
        step = curvature.solve(point.gradient) if point.penalty is None else secants.step(point, curvature)
        decrement = float(step.dot(point.gradient))  # the fall in deviance that a full step promises
        gain = decrement / (point.unpenalised + floor)
        if not math.isfinite(decrement):
            break
        if (
            fresh
            and not point.rough
            and gain < tolerance**2 / 4
            and objective.shift(point.coefficients, step) < tolerance
        ):
            trusted = patient or curvature.inflation < _TRUSTED_INFLATION
            return Optimum(
                point.coefficients + step, point.deviance - min(decrement, point.unpenalised), curvature, trusted, steps
            )
        if curvature.is_definite and decrement < (enough if fresh else enough / 100):
            return Optimum(point.coefficients, point.deviance - decrement, curvature, True, steps)
        crawling = 0.1 * previous < decrement < 0.05 * objective.unit
        if not patient and fresh and (crawling or blocked > 5):
            break
        information = reuse.next_information(point, step, gain)
        reached, left_bounds = _line_search(objective, point, step, decrement, information, floor)
        if reached is None and fresh and not point.rough:
            break
        point = reached or objective.at(point.coefficients, "observed")
        previous, blocked = decrement if fresh else math.inf, blocked + left_bounds
    return Optimum(point.coefficients, point.deviance, _curvature_at(objective, point), False, steps)


def _curvature_at(objective: Objective, point: Point) -> Curvature:
    """Observed information converges fastest, but far from the optimum it may not be positive."""
    if point.information is not None and (observed := objective.factorised(point.information)).is_definite:
        return observed
    expected = objective.at(point.coefficients, "expected").information
    assert expected is not None
    return objective.factorised(expected)


def _line_search(
    objective: Objective, point: Point, step: Array, decrement: float, information: Information, floor: float
) -> tuple[Point | None, bool]:
    """The first of the step, its half, and so on, that gains enough; and whether any was invalid."""
    rounding = 1e-13 * (point.unpenalised + abs(point.deviance)) + 1e-7 * floor
    share, left_bounds = 1.0, False
    for halvings in range(_MOST_HALVINGS):
        trial = objective.at(point.coefficients + step, None if halvings else information)
        if trial.deviance <= point.deviance - 0.5 * share * decrement + rounding:
            return (objective.at(trial.coefficients, "observed") if halvings else trial), left_bounds
        left_bounds |= trial.deviance == math.inf
        # Where weights have all but vanished, a step can be too long for any number of halvings.
        cut = 2.0 if halvings != 1 else max(2.0, objective.shift(point.coefficients, step) / _LONG_SHIFT)
        share, step = share / cut, step / cut
    return None, left_bounds


class _Secants:
    """Limited-memory BFGS, for a penalised objective whose information only approximates its curvature."""

    def __init__(self) -> None:
        self.last: Point | None = None
        self.pairs: list[tuple[Array, Array]] = []

    def step(self, point: Point, curvature: Curvature) -> Array:
        if self.last is not None:
            moved, turned = point.coefficients - self.last.coefficients, self.last.gradient - point.gradient
            # Only near the optimum does the curvature hold still enough to be learned.
            if 0 < moved.dot(turned) < 1:
                self.pairs = [*self.pairs[-20:], (moved, turned)]
        self.last, gradient, shares = point, point.gradient, []
        for moved, turned in reversed(self.pairs):
            shares.append(moved.dot(gradient) / moved.dot(turned))
            gradient = gradient - shares[-1] * turned
        step = curvature.solve(gradient)
        for (moved, turned), share in zip(self.pairs, reversed(shares), strict=True):
            step += (share - turned.dot(step) / moved.dot(turned)) * moved
        return step


class _Reuse:
    """Decides when a costly information matrix can serve another step."""

    def __init__(self, objective: Objective, coefficients: int, tolerance: float) -> None:
        self.objective, self.tolerance = objective, tolerance
        self.costly = objective.size * coefficients**2 > _COSTLY and tolerance < 1e-4
        self.shift = 0.0

    def next_information(self, point: Point, step: Array, gain: float) -> Information:
        if point.penalty is not None:  # whose gradient needs the information anyway
            return "observed"
        if not self.costly:  # only where exactly two steps are left is it sure to pay
            return None if 5e-8 < gain < 3e-6 and point.information is not None else "observed"
        shift = self.objective.shift(point.coefficients, step, roughly=True)
        # A fresh matrix squares the error. An older one shrinks it as the last step did, or a little less.
        rate = shift / 3 if point.information is not None else 2 * shift / self.shift if self.shift else 1.0
        self.shift = shift
        if shift * rate < self.tolerance:
            return "observed"
        if rate < 0.05 or shift * rate * rate < self.tolerance:
            return None
        return "rough" if shift > 5e-3 else "observed"


def least_squares(objective: Objective, start: Array, information: Array | None) -> Optimum:
    """One step is exact. It is repeated while most of the deviance would have to cancel."""
    point = objective.at(start, "observed" if information is None else None)
    information = point.information if information is None else information
    assert information is not None
    curvature = objective.factorised(information)
    for steps in range(1, 5):
        step = curvature.solve(point.gradient)
        decrement = float(step.dot(point.gradient))
        if decrement <= 0.5 * point.deviance or steps == 4:
            break
        point = objective.at(point.coefficients + step, None)
    return Optimum(point.coefficients + step, max(point.deviance - decrement, 0.0), curvature, True, steps)
