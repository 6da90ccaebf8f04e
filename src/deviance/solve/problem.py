"""A likelihood as Newton's method sees it: coefficients to deviance, gradient and information."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.design.block import Block, Places, Sums
from deviance.solve.curvature import Curvature, factorised
from deviance.solve.family import Family, Information, Outcome


@dataclass(slots=True)
class Batch:
    """A run of rows. Its block is built when needed, so that a large design is never held whole."""

    outcome: Outcome
    block: Callable[[], Block]


@dataclass(slots=True)
class Point:
    coefficients: Array  # flat: one class after another
    deviance: float
    gradient: Array  # of the log-likelihood
    information: Array | None
    rough: bool = False
    penalty: tuple[float, Array] | None = None  # its share of the deviance and of the gradient

    @property
    def unpenalised(self) -> float:
        return self.deviance if self.penalty is None else self.deviance - self.penalty[0]


@dataclass(frozen=True)
class Problem:
    family: Family
    batches: Source[Batch]
    places: Places
    size: int  # rows
    weight: float  # their total
    mean: Array  # of the response
    intercept: bool  # if so, it is the first column
    free: Array | None = None  # the coefficients that may move, if not all
    sample: Source[Batch] | None = None  # a few rows that stand for all

    def __getstate__(self) -> dict[str, Any]:
        """A pass sends its problem to each worker, which has rows of its own."""
        return vars(self) | {"batches": None, "sample": None}

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.family.leading, self.places.width)

    @cached_property
    def unit(self) -> float:
        """A typical row's deviance."""
        return self.family.unit(self.mean) * self.weight / self.size

    @cached_property
    def constant_deviance(self) -> float:
        """With the same mean for every row."""
        return self.family.null_deviance(self.outcomes, self.mean, self.weight)

    @property
    def has_offset(self) -> bool:
        return self.batches.first().outcome.offset is not None

    @property
    def outcomes(self) -> Source[Outcome]:
        return self.batches.view(lambda batch: batch.outcome)

    def with_outcomes(self, change: Callable[[Batch], Outcome]) -> Problem:
        return replace(self, batches=self.batches.map(lambda batch: Batch(change(batch), batch.block)))

    def predictor(self, block: Block, outcome: Outcome, coefficients: Array) -> Array:
        eta = block.times(coefficients.reshape(self.shape))
        if outcome.offset is not None:
            eta += outcome.offset
        if outcome.closed is not None and not self.family.leading:
            eta[outcome.closed.any(axis=0)] = -1.0  # any valid value: these rows have no weight
        return eta

    def at(self, coefficients: Array, information: Information) -> Point:
        """One pass over the rows. The deviance is infinite where the coefficients are not valid."""
        family = self.family

        def part(batch: Batch) -> tuple[float, Array, Sums | None]:
            block = batch.block()
            eta = self.predictor(block, batch.outcome, coefficients)
            deviance, score, weights = family.derivatives(batch.outcome, eta, information)
            if family.is_bounded and not self.room(eta).min() > 0:
                deviance = math.inf
            if information == "rough" and weights is not None:
                weights = weights.astype(np.float32)
            return deviance, block.transposed_times(score), block.cross(weights) if information else None

        deviance, gradient, sums = self.batches.reduce(part)
        matrix = None if sums is None else family.information(self.places.assemble(sums))
        deviance = math.inf if math.isnan(deviance) else deviance
        return Point(coefficients, deviance, gradient.ravel(), matrix, information == "rough")

    def factorised(self, information: Array) -> Curvature:
        # With several classes, the levels of the first are diagonal among themselves too.
        return factorised(information, self.free, self.places.many_levels)

    def room(self, eta: Array) -> Array:
        """How far each linear predictor is inside its bounds."""
        return np.minimum(eta - self.family.bounds[0], self.family.bounds[1] - eta)

    def shift(self, coefficients: Array, step: Array, roughly: bool = False) -> float:
        """The most that the step moves any row's linear predictor, against the scale that matters there."""

        def part(batch: Batch) -> float:
            block = batch.block()
            moves = np.abs(block.times(step.reshape(self.shape)))
            plain = not self.family.link.has_units and not self.family.is_bounded
            if plain and (most := float(moves.max())) < 1e-6:
                return most
            eta = self.predictor(block, batch.outcome, coefficients)
            scale = np.abs(eta) if self.family.link.has_units else 1 + np.abs(eta) / 30
            return float((moves / (scale if plain else np.minimum(scale, self.room(eta)))).max())

        return (self.sample if roughly and self.sample else self.batches).reduce(part, max)

    def gram(self, weights: Callable[[Block, Outcome], Array | None] = lambda _, outcome: outcome.weights) -> Array:
        def part(batch: Batch) -> Sums:
            block = batch.block()
            return block.cross(weights(block, batch.outcome))

        return self.places.assemble(self.batches.reduce(part))

    def fitted(self, coefficients: Array) -> Source[tuple[Outcome, Array]]:
        """Each batch's outcome and linear predictor."""
        return self.batches.view(
            lambda batch: (batch.outcome, self.predictor(batch.block(), batch.outcome, coefficients))
        )
