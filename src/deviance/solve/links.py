"""Links between a mean and its linear predictor."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy import scipy.special

from deviance.data.columns import Array

Curve = Callable[[Array], Array]
Tails = tuple[Array, Array, Array, Array]  # log p, log q, p'/p and p'/q, where q = 1 - p


@dataclass(frozen=True)
class Link:
    name: str
    forward: Curve
    inverse: Curve
    slope: Curve  # of the mean, against the linear predictor
    bend: Curve  # the mean's second derivative over its first
    tails: Callable[[Array], Tails] | None = None  # for probabilities, accurate where p or q underflows
    has_units: bool = False  # whether the linear predictor changes scale with the response


def _logistic(eta: Array) -> Array:
    return 1 / (1 + np.exp(-eta))


def _logit_tails(eta: Array) -> Tails:
    log_p, log_q = -np.logaddexp(0, -eta), -np.logaddexp(0, eta)
    return log_p, log_q, np.exp(log_q), np.exp(log_p)


def _special(name: str) -> Curve:
    def curve(values: Array) -> Array:
        return getattr(scipy.special, name)(values)

    return curve


def _probit_tails(eta: Array) -> Tails:
    log_cdf, scaled_tail = _special("log_ndtr"), _special("erfcx")
    ratio, z = math.sqrt(2 / math.pi), eta / math.sqrt(2)
    return log_cdf(eta), log_cdf(-eta), ratio / scaled_tail(-z), ratio / scaled_tail(z)


def _cauchy(eta: Array) -> Array:
    return np.arctan2(1, -eta) / math.pi


def _cauchit_tails(eta: Array) -> Tails:
    p, q, slope = _cauchy(eta), _cauchy(-eta), 1 / (math.pi * (1 + eta**2))
    return np.log(p), np.log(q), slope / p, slope / q


def _cloglog_tails(eta: Array) -> Tails:
    rate = np.exp(np.clip(eta, -700, 700))
    return np.where(eta < -40, eta, np.log(-np.expm1(-rate))), -rate, rate / np.expm1(rate), rate


def _log_tails(eta: Array) -> Tails:
    q = -np.expm1(eta)
    return eta, np.log(q), np.ones_like(eta), np.exp(eta) / q


LINKS = {
    link.name: link
    for link in (
        Link(
            "logit",
            lambda p: np.log(p / (1 - p)),
            _logistic,
            lambda eta: _logistic(eta) * _logistic(-eta),
            lambda eta: -np.tanh(eta / 2),
            _logit_tails,
        ),
        Link(
            "probit",
            _special("ndtri"),
            _special("ndtr"),
            lambda eta: np.exp(-(eta**2) / 2) / math.sqrt(2 * math.pi),
            np.negative,
            _probit_tails,
        ),
        Link(
            "cauchit",
            lambda p: np.tan(math.pi * (p - 0.5)),
            _cauchy,
            lambda eta: 1 / (math.pi * (1 + eta**2)),
            lambda eta: -2 * eta / (1 + eta**2),
            _cauchit_tails,
        ),
        Link(
            "cloglog",
            lambda p: np.log(-np.log1p(-p)),
            lambda eta: -np.expm1(-np.exp(eta)),
            lambda eta: np.exp(eta - np.exp(eta)),
            lambda eta: -np.expm1(np.minimum(eta, 700)),
            _cloglog_tails,
        ),
        Link("log", np.log, np.exp, np.exp, np.ones_like, _log_tails),
        Link(
            "identity",
            np.asarray,
            np.asarray,
            np.ones_like,
            np.zeros_like,
            lambda p: (np.log(p), np.log1p(-p), 1 / p, 1 / (1 - p)),
            has_units=True,
        ),
        Link("sqrt", np.sqrt, np.square, lambda eta: 2 * eta, np.reciprocal, has_units=True),
        Link(
            "inverse",
            np.reciprocal,
            np.reciprocal,
            lambda eta: -(eta**-2),
            lambda eta: -2 / eta,
            has_units=True,
        ),
    )
}
