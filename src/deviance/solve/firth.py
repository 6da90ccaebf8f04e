"""Firth's penalised likelihood for logit models: the deviance less the log determinant of the information."""

import math
from dataclasses import dataclass, replace

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import add
from deviance.design.block import Block, Sums
from deviance.solve.curvature import Curvature
from deviance.solve.family import Information, Outcome
from deviance.solve.multinomial import Multinomial, log_chance_variances, predictor_covariances
from deviance.solve.problem import Batch, Point, Problem

_SLIGHT_LEVERAGE = 0.02


@dataclass(frozen=True)
class Firth:
    problem: Problem
    free = None

    @property
    def size(self) -> int:
        return self.problem.size

    @property
    def unit(self) -> float:
        return self.problem.unit

    def factorised(self, information: Array) -> Curvature:
        return self.problem.factorised(information)

    def shift(self, coefficients: Array, step: Array, roughly: bool = False) -> float:
        return self.problem.shift(coefficients, step, roughly)

    def at(self, coefficients: Array, information: Information) -> Point:
        """Two passes: one for the information, and one for the leverages that it gives."""
        problem = self.problem
        plain = problem.at(coefficients, "expected")
        assert plain.information is not None
        fisher = problem.factorised(plain.information)
        if not fisher.is_definite:
            return replace(plain, deviance=math.inf)

        def pull(batch: Batch) -> tuple[Array, list[Sums]]:
            block, outcome = batch.block(), batch.outcome
            eta = problem.predictor(block, outcome, coefficients)
            score, extra = self._adjustment(block, outcome, eta, fisher.inverse)
            bends = information is not None and extra.max() > _SLIGHT_LEVERAGE
            weights = [problem.family.derivatives(outcome, eta, "expected")[2] * extra] if bends else []
            return block.transposed_times(score).ravel(), list(map(block.cross, weights))

        gradient, sums = problem.batches.reduce(pull, _merged)
        curvature = plain.information + (problem.family.information(problem.places.assemble(*sums)) if sums else 0)
        penalty = -fisher.log_determinant, gradient
        return Point(coefficients, plain.deviance + penalty[0], plain.gradient + gradient, curvature, False, penalty)

    def _adjustment(self, block: Block, outcome: Outcome, eta: Array, covariance: Array) -> tuple[Array, Array]:
        """The penalty's score for each row, and the share by which it acts as extra weight.

        That share gives the exact curvature for a row with a coefficient to itself, where the penalty matters most.
        """
        family, covariances = self.problem.family, predictor_covariances(block, covariance)
        if not isinstance(family, Multinomial):
            chance = family.mean(eta)
            leverage = chance * (1 - chance) * covariances[0, 0]
            return outcome.weighted(leverage * (0.5 - chance)), leverage
        chances = np.exp(family.log_mean(eta))
        parts = chances * log_chance_variances(chances, covariances)
        leverage = parts.sum(axis=0)
        return outcome.weighted(parts - chances * leverage)[1:] / 2, leverage * family.classes / (2 * len(eta))

    def near(self, exact: Point, coefficients: Array, information: Information) -> Point:
        """Much cheaper than `at`, since it continues the penalty in a straight line from an exact point."""
        assert exact.penalty is not None
        value, gradient = exact.penalty
        point = self.problem.at(coefficients, information)
        point.deviance += value - 2 * gradient.dot(coefficients - exact.coefficients)
        point.gradient = point.gradient + gradient
        return point


def _merged(first: tuple[Array, list[Sums]], second: tuple[Array, list[Sums]]) -> tuple[Array, list[Sums]]:
    sums = first[1] + second[1]
    return first[0] + second[0], [add(*sums)] if len(sums) > 1 else sums
