"""Profile-likelihood intervals, and the penalised likelihood-ratio tests of a Firth fit."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from deviance.data.columns import Array
from deviance.fitting.fit import Fit
from deviance.fitting.training import problem_of
from deviance.inference import wald
from deviance.runtime.errors import DevianceError, check_choice, check_level, listing, warn
from deviance.runtime.threads import Computing, ordered_map
from deviance.solve.cone import MOST_SEARCHED
from deviance.solve.curvature import Curvature
from deviance.solve.maximise import Supremum, maximise
from deviance.solve.newton import Optimum
from deviance.solve.profile import ProfileFailure, Profiler


def intervals(fit: Fit, level: float, method: str | None) -> pd.DataFrame:
    if method is None:
        method = "wald" if fit.recipe.fitter == "lm" or fit.robust is not None else "profile"
    check_choice("method", method, ("profile", "wald"))
    check_level(level)
    if method == "profile" and fit.robust is not None:
        raise DevianceError('A profile ignores robust standard errors. Use method="wald", or the model without them.')
    if method == "wald" or fit.family.is_least_squares:  # whose profile is exactly a parabola
        return wald.intervals(fit, level)
    limits = fit.remembered(f"limits {float(level)}", lambda fit: _limits(fit, level))
    if failed := list(compress(fit.names, np.isnan(limits).any(axis=1) & ~fit.aliased)):
        warn(f"The profile likelihood gives no limit for {listing(failed)}, so it is left missing. {_why(fit)}")
    return pd.DataFrame(limits, fit.index, ["lower", "upper"], copy=True)


def _perhaps_unexamined(fit: Fit) -> Array:
    """So many undetermined coefficients may have signs that were not worked out, and so a finite end."""
    undetermined = fit.separated & np.isnan(fit.coefficients)
    return undetermined & (np.count_nonzero(undetermined) > MOST_SEARCHED)


def _why(fit: Fit) -> str:
    if _perhaps_unexamined(fit).any():
        return "Too many coefficients are separated to work out their signs. Pool sparse levels, or use firth()."
    if not np.isfinite(fit.basis_covariance).all():
        return "See the model's notes."
    return 'A fit along it did not converge, or it never fell far enough. method="wald" gives a rougher interval.'


def profiler_of(fit: Fit) -> Profiler:
    problem, estimates = problem_of(fit), fit.estimates
    if estimates.divergence is not None:
        return Profiler(maximise(problem), False)
    optimum = Optimum(estimates.coefficients.ravel(), estimates.deviance, Curvature(np.eye(0)), True, 0)
    return Profiler(Supremum(problem, optimum), fit.is_penalised)


def _limits(fit: Fit, level: float) -> Array:
    if not fit.rank or not np.isfinite(fit.basis_covariance).all():
        return np.full((len(fit.names), 2), np.nan)
    rise = wald.critical_value(fit, level) ** 2 * fit.dispersion
    unexamined = _perhaps_unexamined(fit)

    def limit(job: tuple[int, float]) -> float:
        index, side = job
        if fit.aliased[index] or unexamined[index]:
            return math.nan
        if fit.separated[index] and fit.coefficients[index] != -side * math.inf:
            return side * math.inf
        try:
            if fit.separated[index]:
                return profiler.separated_limit(fit.functions[index], rise)
            return profiler.limit(fit.functions[index], side, rise)
        except ProfileFailure:
            return math.nan

    with Computing():
        profiler = profiler_of(fit)
        jobs = [(index, side) for index in range(len(fit.names)) for side in (-1.0, 1.0)]
        return np.array(list(_each(fit, limit, jobs))).reshape(-1, 2)


def _each(fit: Fit, function: Callable[[Any], float], jobs: Sequence[Any]) -> Iterable[float]:
    """On threads where the rows are many enough for that to pay."""
    return (ordered_map if fit.estimates.n * fit.rank > 100_000 else map)(function, jobs)


def penalised_rises(fit: Fit, groups: Sequence[Sequence[int]]) -> Array:
    """For each group of coefficients, the rise in penalised deviance when all are 0. NaN if that fit fails.

    As in logistf, the penalty stays that of the full design, which makes the test independent of units.
    """

    def rise(group: Sequence[int]) -> float:
        estimable = [index for index in group if not fit.aliased[index]]
        try:
            return profiler.rise_at_zero(fit.functions[estimable]) if estimable else math.nan
        except ProfileFailure:
            warn(f"The fit without {listing(fit.names[index] for index in group)} did not converge, so it has no test.")
            return math.nan

    with Computing():
        profiler = profiler_of(fit)
        return np.array(list(_each(fit, rise, groups)))


def coefficient_table(fit: Fit) -> pd.DataFrame:
    """For a Firth fit, the statistic is the penalised likelihood-ratio chi-square; otherwise it is Wald's."""
    table = wald.coefficient_table(fit)
    if not fit.is_penalised or fit.robust is not None:
        return table
    rises = fit.remembered("rises", lambda fit: penalised_rises(fit, [[index] for index in range(len(fit.names))]))
    return table.assign(statistic=rises.copy(), p=special.chdtrc(1, rises))
