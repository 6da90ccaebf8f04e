"""From linear predictors to means and probabilities."""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import func
lazy from scipy.special import erfcx

from deviance.fitting.fit import Fit
from deviance.store.sql.arithmetic import INFINITY, LEAST_EXPONENT, Arithmetic, size
from deviance.store.sql.dialects import Sql
from deviance.store.sql.predictors import Predictors
from deviance.store.sql.query import Query, polynomial, total, when

_MOST_EXPONENT = 709.78
_NORMAL_END = 37.0  # beyond it, the tail underflows


def mean(query: Query, fit: Fit) -> Sql:
    predictors, divergence = Predictors(query, fit), fit.estimates.divergence
    (eta,) = predictors.finite_parts()
    value = _INVERSES[fit.link_name](query, eta)
    if divergence is not None:
        (drift,), tolerance = predictors.drifts(), float(divergence.tolerance)
        with np.errstate(all="ignore"):
            low, high = fit.family.mean(np.array([-np.inf, np.inf])).tolist()
        value = when((eta.is_(None), None), (drift > tolerance, high), (drift < -tolerance, low), otherwise=value)
    return query.named(value)


def chances(query: Query, fit: Fit) -> list[Sql]:
    """Of each class of a multinomial fit, the reference first."""
    predictors, divergence, arithmetic = Predictors(query, fit), fit.estimates.divergence, Arithmetic(query)
    etas = predictors.finite_parts()
    scores = [0.0, *etas]
    if divergence is not None:
        drifts = [0.0, *predictors.drifts()]
        least = query.named(arithmetic.extreme(drifts, operator.ge)) - float(divergence.tolerance)
        scores = [
            query.named(when((etas[0].is_(None), None), (drift < least, -INFINITY), otherwise=score))
            for score, drift in zip(scores, drifts, strict=True)
        ]
    best = query.named(arithmetic.extreme(scores, operator.ge))
    weights = [query.named(_small_exp(score - best)) for score in scores]
    whole = query.named(total(weights))
    return [query.named(weight / whole) for weight in weights]


def _small_exp(x: Sql) -> Sql:
    return when((x < LEAST_EXPONENT, 0.0), otherwise=func.exp(x))


def _logistic(query: Query, eta: Sql) -> Sql:
    return when((eta < LEAST_EXPONENT, 0.0), (eta > 40.0, 1.0), otherwise=1.0 / (1.0 + func.exp(0.0 - eta)))


def _normal(query: Query, eta: Sql) -> Sql:
    """Few databases have an error function, so the tail is the density times a polynomial."""
    z = query.named(when((size(eta) > _NORMAL_END, _NORMAL_END), (size(eta) < 1e-17, 0.0), otherwise=size(eta)))
    place = query.named((z - 4.0) / (z + 4.0))
    tail = query.named(func.exp(-0.5 * z * z) * polynomial(place, _tail_coefficients()) / (z + 4.0))
    return when((eta < -_NORMAL_END, 0.0), (z == 0.0, 0.5), (eta < 0.0, tail), otherwise=1.0 - tail)


@cache
def _tail_coefficients() -> list[float]:
    """Good to a relative 1e-13 throughout."""

    def scaled_tail(place: Any) -> Any:
        z = 4 * (1 + place) / (1 - place)
        return erfcx(z / math.sqrt(2)) / 2 * (z + 4)

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_tail, 21)).tolist()


def _cauchy(query: Query, eta: Sql) -> Sql:
    return when((eta < -1.0, func.atan(-1.0 / eta) / math.pi), otherwise=0.5 + func.atan(eta) / math.pi)


def _extreme_value(query: Query, eta: Sql) -> Sql:
    rate = func.exp(eta)
    return when(
        (eta < -40.0, _small_exp(eta)),
        (eta < -11.0, rate * (1.0 - rate / 2.0)),  # where the subtraction would lose digits
        (eta > 4.0, 1.0),
        otherwise=1.0 - func.exp(0.0 - rate),
    )


_INVERSES: dict[str, Callable[[Query, Sql], Sql]] = {
    "logit": _logistic,
    "probit": _normal,
    "cauchit": _cauchy,
    "cloglog": _extreme_value,
    "log": lambda _, eta: when((eta > _MOST_EXPONENT, math.inf), otherwise=_small_exp(eta)),
    "identity": lambda _, eta: eta,
    "sqrt": lambda _, eta: when((size(eta) > 1e154, math.inf), (size(eta) < 1e-154, 0.0), otherwise=eta * eta),
    "inverse": lambda _, eta: when((size(eta) < 1e-308, math.inf), otherwise=1.0 / eta),
}
