"""The elastic net along a path of penalties, with glmnet's objective, sequence and stopping rules."""

import math
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from deviance.data.columns import Array
from deviance.solve.quadratics import ByMoments, Costs, Local, Quadratics
from deviance.solve.ridge import has_closed_form, ridge_steps

PATH_LENGTH = 100
_MOST_STEPS = 300
_NARROW = 150  # coefficients, up to which a penalty costs less to solve than to ask for


class Solution(NamedTuple):
    penalty: float
    coefficients: Array
    deviance: float
    converged: bool


class PathSolver:
    """Proximal Newton steps, each solution starting the next."""

    def __init__(
        self, quadratics: Quadratics, per_penalty: Costs, start: Array, intercepts: Array, leading: Array
    ) -> None:
        """`leading` has each coefficient's gradient per unit of penalty at which it enters."""
        self.quadratics, self.per_penalty, self.leading = quadratics, per_penalty, leading
        self.restart(start)
        self.scale = self.local.deviance or 1.0
        self.null_deviance = self._solve(self._only(intercepts), 1e-20)[0]
        self.scale = self.null_deviance or 1.0

    def restart(self, values: Array) -> None:
        self.local, self.values = self.quadratics.at(values), values

    def _only(self, free: Array) -> Costs:
        return Costs(np.where(free, 0, np.inf), np.zeros(len(free)))

    def largest_penalty(self) -> float:
        """The least at which every penalised coefficient is 0."""
        self._solve(self._only(self.leading == 0), 1e-20)
        gradient = self.quadratics.exact_gradient(self.values)
        return float((np.abs(gradient) / np.where(self.leading > 0, self.leading, np.inf)).max(initial=0))

    def at(self, penalty: float, tolerance: float) -> Solution:
        """`tolerance` is glmnet's `thresh`: a squared step, against the null deviance."""
        lasso = np.where(np.isinf(self.per_penalty.lasso), np.inf, penalty * self.per_penalty.lasso)
        deviance, converged = self._solve(Costs(lasso, penalty * self.per_penalty.ridge), tolerance)
        return Solution(penalty, self.values, deviance, converged)

    def _solve(self, costs: Costs, tolerance: float) -> tuple[float, bool]:
        quadratics, tolerance, previous = self.quadratics, tolerance * self.scale, 0.0
        for steps in range(_MOST_STEPS):
            local = self.local
            self.values, size = quadratics.minimum(local, self.values, costs, tolerance)
            if math.isnan(size):
                break
            rate = size / previous if previous else 1.0
            if quadratics.is_exact or (steps > 0 and size * min(10 * rate, 1) <= 10 * tolerance):
                return max(local.deviance - 2 * local.gradient @ (self.values - local.coefficients) + size, 0.0), True
            slow = (steps > 0 and rate > 1e-2) or size > 0.05 * local.deviance
            self.local = self._descended(local, costs, None if slow else local)
            self.values, previous = self.local.coefficients, size
        return self.local.deviance, False

    def _descended(self, local: Local, costs: Costs, older: Local | None) -> Local:
        """At the proposed values, or as far toward them as lowers the objective."""
        values, before = self.values, local.deviance / 2 + costs.of(local.coefficients)
        for _ in range(50):
            trial = self.quadratics.at(values, older)
            if not trial.deviance / 2 + costs.of(values) > before + 1e-12 * (before + self.scale):
                break
            values, older = (values + local.coefficients) / 2, None
        return trial

    def path(self, ratio: float, tolerance: float, levelled: Callable[[list[float]], bool]) -> Iterator[Solution]:
        """From the largest penalty down to that share of it, or until the explained deviance has levelled off."""
        explained: list[float] = []
        penalties = self.largest_penalty() * (1 + 1e-10) * ratio ** np.linspace(0, 1, PATH_LENGTH)
        for solution in self._solutions(penalties, tolerance):
            yield solution
            explained.append(1 - solution.deviance / self.scale)
            if not solution.penalty or (len(explained) >= 5 and (explained[-1] > 0.999 or levelled(explained))):
                return

    def _solutions(self, penalties: Array, tolerance: float) -> Iterator[Solution]:
        quadratics = self.quadratics
        if penalties[0] > 0:
            if has_closed_form(quadratics, self.per_penalty):
                return self._ridge(penalties)
            if isinstance(quadratics, ByMoments) and len(self.values) <= _NARROW and not len(quadratics.gram.levels):
                return self._in_runs(quadratics, penalties, tolerance)
        return (self.at(each, tolerance) for each in penalties.tolist())

    def _in_runs(self, moments: ByMoments, penalties: Array, tolerance: float) -> Iterator[Solution]:
        """Many penalties in one compiled call. One that needs a direct solve ends the run."""
        tolerance /= 1e4  # or a start that is nearly right would be left further off than a poor one
        solutions, each, step = np.empty((len(penalties), len(self.values))), penalties.tolist(), 0
        while step < len(each):
            yield (solution := self.at(each[step], tolerance))
            solutions[step], step = solution.coefficients, step + 1
            if step >= 2:
                deviances = moments.extend(solutions, step, self.per_penalty, penalties, tolerance * self.scale)
                for deviance in deviances.tolist():
                    yield Solution(each[step], solutions[step], deviance, True)
                    step += 1
                self.values = solutions[min(step, len(each) - 1)]

    def _ridge(self, penalties: Array) -> Iterator[Solution]:
        """From the fit of the unpenalised columns, where `largest_penalty` left the values."""
        deviance, gradient = self.quadratics.at(self.values).deviance, self.quadratics.exact_gradient(self.values)
        steps = ridge_steps(self.quadratics, self.per_penalty, gradient, penalties)
        deviances = np.maximum(deviance - steps @ gradient - penalties * (steps**2 @ self.per_penalty.ridge), 0)
        return map(Solution, penalties.tolist(), self.values + steps, deviances.tolist(), repeat(True))


def stopping_rule(family: str) -> Callable[[list[float]], bool]:
    if family == "gaussian":
        return lambda explained: explained[-1] - explained[-2] < 1e-5 * explained[-1]
    if family == "poisson":
        return lambda explained: explained[-1] - explained[-5] < 1e-4 * explained[-1]
    return lambda explained: explained[-1] - explained[-2] < 1e-5
