"""What every family offers: pointwise mathematics from a response and a linear predictor."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.solve.links import Link

Information = Literal["observed", "expected", "rough"] | None  # rough: observed, in single precision
Derivatives = tuple[float, Array, Array | None]  # deviance; score and information weight for each row


@dataclass
class Outcome:
    """The response of a run of rows."""

    values: Array  # for several classes: a code for each row, or a row of shares for each class
    weights: Array | None = None  # times the trials, for counts of classes
    offset: Array | None = None
    trials: Array | None = None
    closed: Array | None = None  # by class and row: where separation has driven the probability to 0

    @cached_property
    def signs(self) -> Array:
        """A two-class response as -1 and 1."""
        return self.values * 2.0 - 1.0

    def taken(self, which: Array | slice) -> Outcome:
        parts = (self.values, self.weights, self.offset, self.trials, self.closed)
        return Outcome(*(None if part is None else part[..., which] for part in parts))  # type: ignore[arg-type]

    def weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def total(self, values: Array) -> float:
        return float(np.add.reduce(values) if self.weights is None else values.dot(self.weights))

    @property
    def weight(self) -> float:
        return float(self.values.shape[-1] if self.weights is None else self.weights.sum())


class Family:
    """A response whose variance is a power of its mean, unless a subclass says otherwise."""

    power = 0
    canonical_link = ""
    leading: tuple[int, ...] = ()  # the shape of a row's linear predictors
    working_rows = 4  # arrays as long as a block that `derivatives` holds at once
    bounds = (-math.inf, math.inf)  # of the linear predictor
    can_separate = False
    reaches_bound = False  # whether the maximum can lie on one of the bounds
    has_dispersion = True  # as a parameter of the likelihood

    def __init__(self, name: str, link: Link) -> None:
        self.name = name
        self.link = link
        self.is_quasi = name.startswith("quasi")
        self.is_canonical = link.name == self.canonical_link
        self.is_least_squares = name == "gaussian" and link.name == "identity"

    @cached_property
    def is_bounded(self) -> bool:
        return self.bounds != Family.bounds

    @property
    def estimates_dispersion(self) -> bool:
        return self.has_dispersion or self.is_quasi

    def mean(self, eta: Array) -> Array:
        return self.link.inverse(eta)

    def variance(self, mean: Array) -> Array:
        return mean**self.power

    def deviances(self, y: Array, eta: Array) -> Array:
        """Each row's deviance, before weighting."""
        raise NotImplementedError

    def derivatives(self, outcome: Outcome, eta: Array, information: Information) -> Derivatives:
        y, mean, slope = outcome.values, self.mean(eta), self.link.slope(eta)
        gain = slope / self.variance(mean)
        score = (y - mean) * gain
        weights = gain * slope
        if information != "expected" and not self.is_canonical:
            weights -= score * (self.link.bend(eta) - (self.power * slope / mean if self.power else 0))
        return outcome.total(self.deviances(y, eta)), outcome.weighted(score), outcome.weighted(weights)

    def information(self, crosses: Array) -> Array:
        """From the cross-product of the design under the weights that `derivatives` gave."""
        return crosses

    def weight_matrices(self, weights: Array) -> Array:
        """The weights that `derivatives` gave, as a matrix over the linear predictors for each row."""
        return weights[None, None]

    def pearson(self, y: Array, eta: Array) -> Array:
        """Pearson residuals, before weighting."""
        mean = self.mean(eta)
        return np.where(y == mean, 0, (y - mean) / np.sqrt(self.variance(mean)))

    def totals(self, outcome: Outcome) -> Array | float:
        """The weighted sum of the response."""
        return outcome.total(outcome.values)

    def constant_predictor(self, mean: Array) -> Array:
        return self.link.forward(mean)

    def null_deviance(self, outcomes: Source[Outcome], mean: Array, weight: float) -> float:
        """Of the model that gives every row this mean."""
        eta = self.constant_predictor(mean)
        return outcomes.reduce(lambda outcome: outcome.total(self.deviances(outcome.values, eta)))

    def moderated(self, y: Array, mean: Array, share: float) -> Array:
        """The response moved this share of the way to a typical value, and so off any bound."""
        return y + share * (mean - y)

    def unit(self, mean: Array) -> float:
        """The size of a row's deviance, so that tolerances do not depend on the response's units."""
        return float(abs(mean)) ** (2 - self.power) or 1.0

    def observed(self, outcome: Outcome) -> Array:
        """By class and row: whether the class occurred, so that its probability cannot go to 0."""
        raise NotImplementedError

    def strata(self, outcome: Outcome) -> tuple[Array | None, int]:
        """A code for each row, and how many codes there are: the groups that a sample must cover."""
        return None, 1

    def loglik(self, deviance: float, outcomes: Source[Outcome], fitted: Source[tuple[Outcome, Array]]) -> float:
        raise NotImplementedError


def x_times(x: Array, other: Array) -> Array:
    """The product, which is 0 wherever x is, even against an infinite logarithm."""
    return np.where(x == 0, 0.0, x * other)
