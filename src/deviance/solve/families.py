"""The families of `glm`."""

import math
from functools import cache

import numpy as np
lazy from scipy.special import gammaln

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.runtime.errors import DevianceError, listing
from deviance.solve.family import Derivatives, Family, Information, Outcome, x_times
from deviance.solve.links import LINKS, Link

Fitted = Source[tuple[Outcome, Array]]


class Gaussian(Family):
    canonical_link = "identity"

    def deviances(self, y: Array, eta: Array) -> Array:
        return np.square(y - self.mean(eta))

    def derivatives(self, outcome: Outcome, eta: Array, information: Information) -> Derivatives:
        if not self.is_canonical:
            return super().derivatives(outcome, eta, information)
        residuals = outcome.values - eta
        score = outcome.weighted(residuals)
        return float(score.dot(residuals)), score, outcome.weights

    def loglik(self, deviance: float, outcomes: Source[Outcome], fitted: Fitted) -> float:
        n, log_weights = outcomes.reduce(
            lambda outcome: (
                len(outcome.values),
                0.0 if outcome.weights is None else np.log(outcome.weights).sum(),
            )
        )
        return float(log_weights - n * (np.log(2 * math.pi * deviance / n) + 1)) / 2


class Gamma(Family):
    power = 2
    canonical_link = "inverse"

    def __init__(self, name: str, link: Link) -> None:
        super().__init__(name, link)
        if link.name != "log":
            self.bounds = (0.0, math.inf)

    def deviances(self, y: Array, eta: Array) -> Array:
        excess = self.pearson(y, eta)
        return 2 * (excess - (np.log(y) - eta if self.link.name == "log" else np.log(y / self.mean(eta))))

    def pearson(self, y: Array, eta: Array) -> Array:
        return y / self.mean(eta) - 1

    def derivatives(self, outcome: Outcome, eta: Array, information: Information) -> Derivatives:
        if self.link.name != "log":
            return super().derivatives(outcome, eta, information)
        # Without the mean's square, which overflows long before a far-out row stops mattering.
        ratio = outcome.values * np.exp(-eta)
        weights = np.ones_like(eta) if information == "expected" else ratio
        return (
            outcome.total(self.deviances(outcome.values, eta)),
            outcome.weighted(ratio - 1),
            outcome.weighted(weights),
        )

    def loglik(self, deviance: float, outcomes: Source[Outcome], fitted: Fitted) -> float:
        """At the dispersion that R uses here: the mean deviance."""
        weight, log_y = outcomes.reduce(lambda outcome: (outcome.weight, outcome.total(np.log(outcome.values))))
        if deviance <= 0:
            return math.inf
        shape = weight / deviance
        return weight * (shape * (math.log(shape) - 1) - math.lgamma(shape) - 0.5) - log_y


class Poisson(Family):
    power = 1
    canonical_link = "log"
    has_dispersion = False

    def __init__(self, name: str, link: Link) -> None:
        super().__init__(name, link)
        self.can_separate = self.is_canonical
        if not self.is_canonical:
            self.bounds, self.reaches_bound = (0.0, math.inf), True

    def deviances(self, y: Array, eta: Array) -> Array:
        mean = self.mean(eta)
        return 2 * (x_times(y, np.log(y) - (eta if self.is_canonical else np.log(mean))) - (y - mean))

    def derivatives(self, outcome: Outcome, eta: Array, information: Information) -> Derivatives:
        if not self.is_canonical:
            return super().derivatives(outcome, eta, information)
        y, mean = outcome.values, np.exp(eta)
        residuals = y - mean
        deviance = 2 * outcome.total(y * (np.log(y + (y == 0)) - eta) - residuals)
        return deviance, outcome.weighted(residuals), outcome.weighted(mean)

    def observed(self, outcome: Outcome) -> Array:
        return np.array([np.ones(len(outcome.values), bool), outcome.values > 0])

    def strata(self, outcome: Outcome) -> tuple[Array | None, int]:
        return (outcome.values > 0).view(np.int8), 2

    def loglik(self, deviance: float, outcomes: Source[Outcome], fitted: Fitted) -> float:
        def saturated(outcome: Outcome) -> float:
            y = outcome.values
            return outcome.total(y * np.log(y + (y == 0)) - y - gammaln(y + 1)) if are_whole(y) else -math.inf

        return outcomes.reduce(saturated) - deviance / 2


def are_whole(values: Array) -> bool:
    return bool((np.abs(values - np.rint(values)) <= 1e-7 * np.maximum(values, 1)).all())


class Binomial(Family):
    """The response is a proportion. One that is only ever 0 or 1 comes as booleans."""

    canonical_link = "logit"
    has_dispersion = False

    def __init__(self, name: str, link: Link) -> None:
        super().__init__(name, link)
        assert link.tails is not None
        self.tails = link.tails
        self.can_separate = link.name != "identity"
        self.reaches_bound = link.name in ("log", "identity")
        self.bounds = {"log": (-math.inf, 0.0), "identity": (0.0, 1.0)}.get(link.name, self.bounds)

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def deviances(self, y: Array, eta: Array) -> Array:
        return _binomial_deviances(y, *self.tails(eta)[:2])

    def derivatives(self, outcome: Outcome, eta: Array, information: Information) -> Derivatives:
        if self.is_canonical and outcome.values.dtype == bool:
            result = _binary_logit(outcome, eta, information)
            if result[0] < math.inf:
                return result
        y = outcome.values
        log_p, log_q, up, down = self.tails(eta)
        success, failure = y * up, (1 - y) * down
        weights = up * down
        if information != "expected" and not self.is_canonical:
            bend = self.link.bend(eta)
            weights = x_times(success, up - bend) + x_times(failure, down + bend)
        deviance = outcome.total(_binomial_deviances(y, log_p, log_q))
        return deviance, outcome.weighted(success - failure), outcome.weighted(weights)

    def pearson(self, y: Array, eta: Array) -> Array:
        log_p, log_q = self.tails(eta)[:2]
        root_odds = np.exp((log_p - log_q) / 2)
        return x_times(y, 1 / root_odds) - x_times(1 - y, root_odds)

    def null_deviance(self, outcomes: Source[Outcome], mean: Array, weight: float) -> float:
        if outcomes.first().values.dtype != bool:
            return super().null_deviance(outcomes, mean, weight)
        return -2 * weight * sum(share * math.log(share) for share in (float(mean), 1 - float(mean)) if share)

    def moderated(self, y: Array, mean: Array, share: float) -> Array:
        return y + share * (0.5 - y)

    def unit(self, mean: Array) -> float:
        return 1.0

    def observed(self, outcome: Outcome) -> Array:
        return np.array([outcome.values < 1, outcome.values > 0]) | np.array([[self.link.name == "log"], [False]])

    def strata(self, outcome: Outcome) -> tuple[Array | None, int]:
        y = outcome.values
        return (y.view(np.int8), 2) if y.dtype == bool else (np.add(y > 0, y >= 1, dtype=np.int8), 3)

    def loglik(self, deviance: float, outcomes: Source[Outcome], fitted: Fitted) -> float:
        """As R has it: weights count as trials unless `cbind` gave those, and counts are rounded."""
        first = outcomes.first()
        if first.weights is None and first.values.dtype == bool:
            return -deviance / 2
        grouped = outcomes.reduce(lambda outcome: outcome.trials is not None and outcome.trials.max() > 1, max)

        def part(pair: tuple[Outcome, Array]) -> float:
            outcome, eta = pair
            weights = outcome.weighted(np.ones(len(eta)))
            trials = outcome.trials if grouped and outcome.trials is not None else weights
            n, k = np.rint(trials), np.rint(trials * outcome.values)
            log_p, log_q = self.tails(eta)[:2]
            ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
            return float((ways + x_times(k, log_p) + x_times(n - k, log_q)).dot(x_times(weights, 1 / trials)))

        return fitted.reduce(part)


def _binomial_deviances(y: Array, log_p: Array, log_q: Array) -> Array:
    if y.dtype == bool:
        return -2 * np.where(y, log_p, log_q)
    return 2 * (x_times(y, np.log(y) - log_p) + x_times(1 - y, np.log1p(-y) - log_q))


def _binary_logit(outcome: Outcome, eta: Array, information: Information) -> Derivatives:
    """The commonest case, in the fewest operations. The deviance overflows if a row is far astray."""
    signs = outcome.signs
    odds = np.exp(np.negative(margin := signs * eta, margin), margin)  # against what happened
    total = odds + 1.0
    miss = outcome.weighted(np.divide(odds, total, odds))
    weights = miss / total if information else None
    return 2 * outcome.total(np.log(total, total)), np.multiply(miss, signs, miss), weights


_BINOMIAL_LINKS = ("logit", "probit", "cauchit", "cloglog", "log", "identity")
_POISSON_LINKS = ("log", "identity", "sqrt")
FAMILIES: dict[str, tuple[type[Family], tuple[str, ...]]] = {
    "gaussian": (Gaussian, ("identity", "log", "inverse")),
    "binomial": (Binomial, _BINOMIAL_LINKS),
    "poisson": (Poisson, _POISSON_LINKS),
    "gamma": (Gamma, ("inverse", "identity", "log")),
    "quasibinomial": (Binomial, _BINOMIAL_LINKS),
    "quasipoisson": (Poisson, _POISSON_LINKS),
}


def family_named(name: str, link: str | None = None) -> Family:
    if not isinstance(name, str) or name.lower() not in FAMILIES:
        # No nearest name is offered: "gaussian" for "inverse.gaussian" would be another model.
        raise DevianceError(f"There is no family {name!r}. Choose from: {listing(FAMILIES, 30)}; a link goes in link=.")
    links = FAMILIES[name.lower()][1]
    if link is not None and (not isinstance(link, str) or link.lower() not in links):
        raise DevianceError(f"The {name.lower()} family has no link {link!r}. Choose from: {listing(links)}.")
    return _family(name.lower(), links[0] if link is None else link.lower())


@cache
def _family(name: str, link: str) -> Family:
    return FAMILIES[name][0](name, LINKS[link])
