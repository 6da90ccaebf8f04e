"""An elastic net's rows, laid out once for the whole fit and for every fold."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source, add
from deviance.design.block import Block, Slot
from deviance.design.builder import Builder, builder_for
from deviance.design.layout import Layout
from deviance.runtime.errors import DevianceError
from deviance.solve.curvature import Bordered
from deviance.solve.family import Family, Outcome
from deviance.solve.multinomial import Multinomial
from deviance.solve.path import PathSolver
from deviance.solve.problem import Batch, Problem
from deviance.solve.quadratics import ByGram, ByMoments, ByRows, Costs, Quadratics, against_reference, bordered
from deviance.solve.sample import Part

_MOST_GRAM = 3_000  # coefficients
_MOST_CELLS = 400_000_000

FoldSums = tuple[Bordered, Array, float]  # X'WX, X'Wy and y'Wy


@dataclass(slots=True)
class Piece:
    """A run of rows from one fold, or of all the rows when there are few."""

    block: Block
    outcome: Outcome
    folds: Array


class NetData:
    def __init__(
        self, parts: Source[Part], layout: Layout, family: Family, folds: Array, alpha: float, factors: Array
    ) -> None:
        """`folds` has a code for each row of the table, and `factors` a multiple of the penalty for each column."""
        self.layout, self.family, self.alpha, self.factors = layout, family, alpha, factors
        self.classes = family.classes if isinstance(family, Multinomial) else 1
        self.size, self.count = parts.reduce(lambda part: len(part[0])), int(folds.max()) + 1
        builder = builder_for(layout, self.size)
        compact = self.classes == 1 and len(builder.places.many_levels) > 0
        self.gram_rows = len(builder.places.rest) if compact else layout.width * self.classes
        self.is_wide = self.gram_rows >= self.size * self.classes or self.gram_rows > _MOST_GRAM
        if self.is_wide and self.size * layout.width > _MOST_CELLS:
            raise DevianceError(
                f"{self.size:,} rows by {layout.width:,} columns is past the limit of {_MOST_CELLS:,} cells for so "
                "wide a design. Pool rare levels, or use fewer terms."
            )
        if self.is_wide and builder.places.coded:
            builder = Builder(layout, all_dense=True)
        parts = parts.map(lambda part: (builder.pack(part[0]), part[1]))
        self.places = replace(builder.places, compact=compact and not self.is_wide)
        self.centres = self._means(builder, parts)

        def cut(part: Part) -> list[tuple[Part, Array | slice]]:
            if self.is_wide or self.size < 2_000:
                return [(part, slice(None))]
            own, most = folds[part[0].numbers], builder.block_rows(family.working_rows)
            groups = (np.flatnonzero(own == fold) for fold in range(self.count))
            return [(part, run) for rows in groups if len(rows) for run in np.array_split(rows, -(-len(rows) // most))]

        def built(job: tuple[Part, Array | slice]) -> Piece:
            rows, outcome = job[0][0].taken(job[1]), job[0][1].taken(job[1])
            return Piece(builder.build(rows, self.centres), outcome, folds[rows.numbers])

        self.pieces = parts.split(cut).map(built)

    def _means(self, builder: Builder, parts: Source[Part]) -> Array:
        """Near the columns' means, which is where coordinate descent wants them centred."""
        rows, centres = parts.first()[0], np.zeros(self.layout.width)
        some = builder.build(rows.taken(slice(None, None, max(len(rows) // 500, 1)))).dense
        means = some[:, 0] + (some - some[:, :1]).mean(axis=1)  # exact for a constant column
        centres[builder.places.dense[builder.centrable]] = means[builder.centrable]
        return centres

    @cached_property
    def _sums(self) -> tuple[Array, ...]:
        """By fold: the weight, and the weighted sums of the columns and of their squares."""

        def sums(piece: Piece) -> tuple[Array, ...]:
            block, present = piece.block, np.unique(piece.folds)
            weights = piece.outcome.weighted((piece.folds == present[:, None]) * 1.0)
            slots = tuple(Slot(each.codes, None if each.values is None else each.values**2) for each in block.slots)
            totals = np.zeros((3, self.count, self.layout.width))
            totals[0, present], totals[1, present] = weights.sum(axis=1)[:, None], block.transposed_times(weights)
            totals[2, present] = Block(block.places, block.dense**2, slots).transposed_times(weights)
            return tuple(totals)

        return self.pieces.reduce(sums)

    @property
    def fold_weights(self) -> Array:
        return self._sums[0][:, 0]

    @cached_property
    def _origin(self) -> float:
        """Taken off a Gaussian response, so that its sums of squares do not cancel."""
        return float(np.median(_target(self.pieces.first().outcome))) * self.layout.intercept

    @cached_property
    def _moments(self) -> dict[int, FoldSums]:
        """Of each fold. One pass then serves every fold's whole path."""
        origin = self._origin  # found here, since a worker cannot go back to the first rows

        def sums(piece: Piece) -> dict[int, FoldSums]:
            found, y = {}, _target(piece.outcome) - origin
            for fold in (present := np.unique(piece.folds)):
                weights = (
                    piece.outcome.weights if len(present) == 1 else piece.outcome.weighted((piece.folds == fold) * 1.0)
                )
                scaled = y if weights is None else y * weights
                gram = bordered(self.places.assemble(piece.block.cross(weights)), self.places)
                found[int(fold)] = gram, piece.block.transposed_times(scaled), float(scaled @ y)
            return found

        def merged(first: dict[int, FoldSums], second: dict[int, FoldSums]) -> dict[int, FoldSums]:
            return first | {fold: add(first[fold], own) if fold in first else own for fold, own in second.items()}

        return self.pieces.reduce(sums, merged)

    @cached_property
    def _whole(self) -> tuple[Array, tuple[Array, Array], Outcome, Array]:
        """All the rows in one matrix, and in single precision; their outcome and their folds."""
        pieces = self.pieces.collect()
        parts = zip(
            *((p.block.dense, p.folds, p.outcome.values, p.outcome.weights, p.outcome.offset) for p in pieces),
            strict=True,
        )
        columns, folds, *outcome = (
            each[0] if len(each) == 1 or each[0] is None else np.concatenate(each, -1) for each in parts
        )
        sizes = np.maximum(np.sqrt(self._sums[2].sum(axis=0) / self.fold_weights.sum()), 1e-300)
        return (
            columns,
            (np.divide(columns, sizes[:, None], np.empty(columns.shape, np.float32)), sizes),
            Outcome(*outcome),
            folds,
        )

    def prepare(self) -> None:
        """Does the shared work now, on all the threads, before the folds each take one."""
        _ = self._sums, self._whole if self.is_wide else self._moments if self.has_moments else None

    @property
    def has_moments(self) -> bool:
        return (
            self.family.is_least_squares and not self.is_wide and self.count * self.gram_rows * self.layout.width < 5e7
        )

    def _training(self, left_out: int) -> Problem:
        def kept(piece: Piece) -> list[Batch]:
            if (inside := piece.folds != left_out).all():
                return [Batch(piece.outcome, lambda: piece.block)]
            outcome = replace(piece.outcome, weights=piece.outcome.weighted(inside * 1.0))
            return [Batch(outcome, lambda: piece.block)] if inside.any() else []

        batches = self.pieces.split(kept)
        weight, total = batches.reduce(lambda batch: (batch.outcome.weight, self.family.totals(batch.outcome)))
        return Problem(
            self.family, batches, self.places, self.size, weight, np.asarray(total / weight), self.layout.intercept
        )

    def _quadratics(self, problem: Problem, left_out: int) -> Quadratics:
        if self.is_wide:
            columns, rough, outcome, folds = self._whole
            return ByRows(
                self.family, columns, rough, replace(outcome, weights=outcome.weighted((folds != left_out) * 1.0))
            )
        if not self.has_moments:
            return ByGram(problem)
        kept = (self._moments[fold] for fold in range(self.count) if fold != left_out)
        return ByMoments(*reduce(add, kept))

    def solver(self, left_out: int = -1) -> PathSolver:
        """For all the rows but one fold's, standardised on those rows as glmnet does."""
        problem, inside = self._training(left_out), np.arange(self.count) != left_out
        means, squares = (each[inside].sum(axis=0) / problem.weight for each in self._sums[1:])
        variances = squares - means**2
        varies = variances > 1e-12 * squares
        scaled = problem.weight * np.where(varies, self.factors * np.sqrt(variances), np.inf)
        ridge = np.where(np.isfinite(scaled), scaled * np.sqrt(variances), 0) * (1 - self.alpha) / self._spread(problem)
        scaled[: self.layout.intercept] = 0
        scaled, ridge = np.tile(scaled, self.classes), np.tile(ridge, self.classes)
        costs = Costs(np.where(np.isfinite(scaled), self.alpha * scaled, np.inf), ridge)
        intercepts = np.tile(np.arange(self.layout.width) < self.layout.intercept, self.classes)
        start = np.zeros(len(scaled))
        if self.layout.intercept and not self.has_moments:
            start[intercepts] = (
                np.log(problem.mean) if self.classes > 1 else self.family.constant_predictor(problem.mean)
            )
        return PathSolver(self._quadratics(problem, left_out), costs, start, intercepts, scaled * max(self.alpha, 1e-3))

    def _spread(self, problem: Problem) -> float:
        """glmnet standardises a Gaussian response, which divides the ridge part of its penalty by this."""
        if not self.family.is_least_squares:
            return 1.0
        mean = problem.outcomes.reduce(lambda o: o.total(_target(o))) / problem.weight * self.layout.intercept
        return math.sqrt(problem.outcomes.reduce(lambda o: o.total((_target(o) - mean) ** 2)) / problem.weight) or 1.0

    def centred(self, values: Array) -> Array:
        """A solver's coefficients, along the last axis, as those of the centred design."""
        if self.has_moments and self.layout.intercept:
            values = values.copy()
            values[..., 0] += self._origin
        return values

    def errors(self, fold: int, path: Array) -> Array:
        """The mean deviance on a fold of each row of coefficients. As in glmnet, a probability is at least 1e-5."""
        if self.has_moments:
            gram, moments, squares = self._moments[fold]
            return (squares + np.einsum("lj,lj->l", gram.times(path) - 2 * moments, path)) / self.fold_weights[fold]
        used = np.flatnonzero(path.reshape(-1, self.layout.width).any(axis=0))
        coefficients = np.array([against_reference(each, self.classes) for each in self.centred(path)])

        def total(piece: Piece) -> Array:
            if not len(rows := np.flatnonzero(piece.folds == fold)):
                return np.zeros(len(path))
            flat, outcome = coefficients.reshape(-1, self.layout.width), piece.outcome.taken(rows)
            eta = flat[:, used] @ piece.block.dense[np.ix_(used, rows)] if self.is_wide else piece.block.times(flat)
            eta = eta if eta.shape[1] == len(rows) else eta[:, rows]
            eta = eta.reshape(len(path), -1, len(rows)) + (0 if outcome.offset is None else outcome.offset)
            return np.array([outcome.total(self._losses(outcome.values, each)) for each in eta])

        return self.pieces.reduce(total) / self.fold_weights[fold]

    def _losses(self, y: Array, eta: Array) -> Array:
        if isinstance(self.family, Multinomial):
            shares, logs = (
                self.family.shares(y) * 1.0,
                np.clip(self.family.log_mean(eta), math.log(1e-5), math.log1p(-1e-5)),
            )
            return 2 * (shares * (np.log(shares + (shares == 0)) - logs)).sum(axis=0)
        limit = math.log(1e5 - 1) if self.family.name == "binomial" else math.inf
        return self.family.deviances(y, np.clip(eta[0], -limit, limit))


def _target(outcome: Outcome) -> Array:
    return outcome.values if outcome.offset is None else outcome.values - outcome.offset
