"""The multinomial logit: a linear predictor for every class but the first."""

from functools import cache

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.design.block import Block
from deviance.solve.family import Derivatives, Family, Information, Outcome, x_times
from deviance.solve.links import LINKS


@cache
def _pairs(classes: int) -> tuple[Array, ...]:
    return np.triu_indices(classes, 1)


@cache
def _pairing(classes: int) -> tuple[Array, Array]:
    """For the classes but the first: the pairs that each is in; and by two, their pair, or after those their own."""
    first, second = _pairs(classes)
    cells = np.diag(len(first) - 1 + np.arange(classes))
    cells[first, second] = cells[second, first] = np.arange(len(first))
    each = np.arange(1, classes)[:, None]
    return ((each == first) | (each == second)) * 1.0, cells[1:, 1:]


class Multinomial(Family):
    canonical_link = "logit"
    can_separate = True
    has_dispersion = False

    def __init__(self, classes: int) -> None:
        super().__init__("multinomial", LINKS["logit"])
        self.classes = classes
        self.leading = (classes - 1,)
        self.working_rows = classes * (classes + 3)

    def shares(self, y: Array) -> Array:
        """The response with a row for each class."""
        return y if y.ndim == 2 else y == np.arange(self.classes, dtype=y.dtype)[:, None]

    def log_mean(self, eta: Array, closed: Array | None = None) -> Array:
        scores = _relative_to_best(eta, closed)
        return scores - np.log(np.exp(scores).sum(axis=0))

    def derivatives(self, outcome: Outcome, eta: Array, information: Information) -> Derivatives:
        y, scores = outcome.values, _relative_to_best(eta, outcome.closed)
        chances = np.exp(scores)
        total = chances.sum(axis=0)
        chances *= 1 / total
        if y.ndim == 1:
            fit = scores.ravel().take(y * np.intp(len(y)) + np.arange(len(y)))
        else:
            fit = x_times(y, scores - np.log(y)).sum(axis=0)
        weights = self.pair_products(chances, outcome.weighted(chances)) if information else None
        return (
            2 * outcome.total(np.log(total) - fit),
            outcome.weighted(self.shares(y)[1:] - chances[1:]),
            weights,
        )

    def pair_products(self, first: Array, second: Array) -> Array:
        earlier, later = _pairs(self.classes)
        products = first.take(earlier, axis=0)
        return np.multiply(products, second.take(later, axis=0), products)

    def information(self, crosses: Array) -> Array:
        """From a cross-product for each pair of classes. All their weights are positive, so nothing cancels."""
        size = (self.classes - 1) * crosses.shape[-1]
        return self.weight_matrices(crosses).transpose(0, 2, 1, 3).reshape(size, size)

    def weight_matrices(self, weights: Array) -> Array:
        members, cells = _pairing(self.classes)
        flat = weights.reshape(len(weights), -1)
        return np.concatenate([-flat, members @ flat]).take(cells, axis=0).reshape(*cells.shape, *weights.shape[1:])

    def totals(self, outcome: Outcome) -> Array:
        if outcome.values.ndim == 1:
            return np.bincount(outcome.values, outcome.weights, self.classes)
        return outcome.weighted(outcome.values).sum(axis=1)

    def constant_predictor(self, mean: Array) -> Array:
        return np.log(mean[1:] / mean[0])

    def null_deviance(self, outcomes: Source[Outcome], mean: Array, weight: float) -> float:
        return 2 * (outcomes.reduce(_saturated) - weight * float(mean.dot(np.log(mean))))

    def unit(self, mean: Array) -> float:
        return 1.0

    def observed(self, outcome: Outcome) -> Array:
        return self.shares(outcome.values) > 0

    def strata(self, outcome: Outcome) -> tuple[Array | None, int]:
        return (outcome.values if outcome.values.ndim == 1 else outcome.values.argmax(axis=0)), self.classes

    def loglik(self, deviance: float, outcomes: Source[Outcome], fitted: Source[tuple[Outcome, Array]]) -> float:
        """Without the multinomial coefficients, as nnet has it."""
        return outcomes.reduce(_saturated) - deviance / 2


def _saturated(outcome: Outcome) -> float:
    y = outcome.values
    return 0.0 if y.ndim == 1 else outcome.total(x_times(y, np.log(y)).sum(axis=0))


def with_reference(eta: Array) -> Array:
    """Linear predictors by class and row, the first class's being 0."""
    eta = np.atleast_2d(eta)
    scores = np.empty((len(eta) + 1, eta.shape[1]))
    scores[0], scores[1:] = 0.0, eta
    return scores


def _relative_to_best(eta: Array, closed: Array | None) -> Array:
    scores = with_reference(eta)
    if closed is not None:
        scores[closed] = -np.inf
    scores -= scores.max(axis=0)
    return scores


def predictor_covariances(block: Block, covariance: Array) -> Array:
    """For each row, along the last axis, the covariance matrix of its linear predictors."""
    width = block.places.width
    count = len(covariance) // width if width else 1
    if count == 1:
        return block.quadratic(covariance)[None, None]
    upper = np.triu_indices(count)
    pairs = covariance.reshape(count, width, count, width).transpose(0, 2, 1, 3)[upper]
    result = np.empty((count, count, len(block)))
    result[upper] = result[upper[::-1]] = block.quadratic((pairs + pairs.transpose(0, 2, 1)) / 2)
    return result


def log_chance_variances(chances: Array, covariances: Array) -> Array:
    """By class and row, the variance of the log of the probability."""
    leaning = np.einsum("kln,ln->kn", covariances, chances[1:])
    return with_reference(np.einsum("kkn->kn", covariances) - 2 * leaning) + (leaning * chances[1:]).sum(axis=0)
