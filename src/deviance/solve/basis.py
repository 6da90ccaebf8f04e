"""The columns that the solver works with: centred, without aliases, and far from collinear.

Cross-products square the conditioning. So a column that is nearly a combination of earlier ones is
replaced, row by row, with what is left of it. Repeating that is as accurate as a QR factorisation,
and costs nothing when no column needs it.
"""

from dataclasses import dataclass, replace

import numpy as np

from deviance.data.columns import Array
from deviance.design.block import Block, Places
from deviance.solve.problem import Batch, Problem

_ALIASED = 1e-11  # a column's residual over its size
_NEARLY_COLLINEAR = 1e-3  # its residual over its spread
_USABLE_PIVOT = 1e9  # the amplification of rounding up to which a residual can be used at once
_PANEL = 64
_MOST_ROUNDS = 40
_NONE = np.zeros(0, np.intp)


@dataclass(frozen=True, eq=False)
class Basis:
    centres: Array  # for each column of the design; the intercept absorbs them
    kept: Array  # the columns that are not aliased
    combined: Array  # those among them that are replaced,
    combinations: Array  # each by this combination of centred columns
    aliases: Array  # a row for each aliased column: a combination that was 0 on the training rows
    alias_tolerances: Array
    nearly_collinear: Array

    @staticmethod
    def plain(centres: Array) -> Basis:
        nothing = np.zeros((0, len(centres)))
        return Basis(centres, np.arange(len(centres)), _NONE, nothing, nothing, np.zeros(0), _NONE)

    @property
    def is_plain(self) -> bool:
        return len(self.kept) == len(self.centres) and not len(self.combined)

    def places(self, design: Places) -> Places:
        if self.is_plain:
            return design
        position = np.full(design.width + 1, len(self.kept))
        position[self.kept] = np.arange(len(self.kept))
        extras = position[self.combined]
        position[self.combined] = len(self.kept)
        coded = tuple(position[levels] for levels in design.coded)
        return Places(len(self.kept), np.concatenate([position[design.dense], extras]), coded, derived=len(extras))

    def block(self, centred: Block, places: Places) -> Block:
        if not len(self.combined):
            return Block(places, centred.dense, centred.slots)
        return Block(places, np.concatenate([centred.dense, centred.times(self.combinations)]), centred.slots)

    def applied(self, problem: Problem) -> Problem:
        if self.is_plain:
            return problem
        places = self.places(problem.places)
        batches = problem.batches.view(lambda batch: Batch(batch.outcome, lambda: self.block(batch.block(), places)))
        intercept = problem.intercept and 0 in self.kept
        return replace(problem, batches=batches, places=places, intercept=intercept)

    def centred(self, coefficients: Array) -> Array:
        """Coefficients of this basis, along the last axis, as those of the centred design."""
        if self.is_plain:
            return coefficients.copy()
        result = np.zeros((*coefficients.shape[:-1], len(self.centres)))
        result[..., self.kept] = coefficients
        if len(self.combined):
            shares = result[..., self.combined]
            result[..., self.combined] = 0
            result += shares @ self.combinations
        return result

    def original(self, coefficients: Array) -> Array:
        """As coefficients of the user's own columns, with 0 for the aliased."""
        result = self.centred(coefficients)
        if len(self.centres):
            result[..., 0] -= result @ self.centres
        return result


def learn_basis(problem: Problem, centres: Array, precision: Array | float, limit: float) -> tuple[Basis, Array]:
    """A basis whose cross-product, also returned, amplifies rounding by at most `limit`.

    `precision` is the relative rounding of each column's values.
    """
    basis, gram = Basis.plain(centres), problem.gram()
    if not len(centres):
        return basis, gram
    spreads = np.sqrt(gram.diagonal())
    sizes = np.sqrt(np.abs(gram.diagonal() + centres * (2 * gram[0] + centres * gram[0, 0])))
    if (curvature := problem.factorised(gram)).is_definite:
        shares = np.abs(curvature.whitening)
        amplification = _reach(shares, spreads, problem.places).max(initial=1) ** 2
        if len(shares) < len(gram):  # the levels went first, so their own collinearity has yet to show
            amplification = max(amplification, curvature.inflation)
        if amplification <= limit and shares.dot(sizes * (precision + _ALIASED)).max(initial=0) < 1e-4:
            return basis, gram
    for _ in range(_MOST_ROUNDS):
        improved, residuals = _improved(basis, gram, limit, _ALIASED * sizes, precision * sizes, spreads)
        if improved is basis:
            break
        if np.array_equal(improved.combinations, basis.combinations):  # only aliases went, so no new pass
            stay = np.searchsorted(basis.kept, improved.kept)
            basis, gram = improved, gram[np.ix_(stay, stay)]
        else:
            basis, gram = improved, improved.applied(problem).gram()
    faint = (residuals < _NEARLY_COLLINEAR * spreads[basis.kept]) | (residuals < 1e-7 * sizes[basis.kept])
    return replace(basis, nearly_collinear=basis.kept[faint]), gram


def _reach(shares: Array, spreads: Array, places: Places) -> Array:
    """The size of the parts of each combination. A factor's levels share no rows, so theirs add in squares."""
    if not places.coded:
        return shares.dot(spreads)
    reach = shares[:, places.dense].dot(spreads[places.dense])
    for levels in places.coded:
        own = levels[levels < places.width]
        reach += np.sqrt(np.square(shares[:, own]).dot(spreads[own] ** 2))
    return reach


def reconditioned(basis: Basis, information: Array, limit: float) -> Basis:
    """The same columns, recombined to suit weights under which they turned out nearly collinear."""
    never = np.full(len(basis.centres), -1.0)
    return _improved(basis, information, limit, never, never, never)[0]


def _improved(
    basis: Basis, gram: Array, limit: float, negligible: Array, rounding: Array, spreads: Array
) -> tuple[Basis, Array]:
    """One round, which returns the same basis if it is good; and what is left of each column."""
    noise = rounding.copy()
    noise[basis.combined] = np.abs(basis.combinations) @ rounding
    vectors, squares, reach, tolerances = _eliminate(gram, negligible[basis.kept], noise[basis.kept])
    aliased = _largest_residual(squares, reach) <= tolerances
    poor = ~aliased & (reach**2 > limit * squares)
    residuals = np.sqrt(np.maximum(squares, 0))
    if not aliased.any() and not poor.any():
        return basis, residuals
    combined = ~aliased & (poor | np.isin(basis.kept, basis.combined))
    vectors[~poor & ~aliased] = 0
    np.fill_diagonal(vectors, 1)
    combinations, aliases = basis.centred(vectors[combined]), basis.centred(vectors[aliased])
    # An earlier round may have leant on a column that has now gone.
    for column, alias in zip(basis.kept[aliased][::-1], aliases[::-1], strict=True):
        if combinations[:, column].any():
            combinations -= np.outer(combinations[:, column], alias)
    slack = 10 * tolerances[aliased] + 1e-8 * np.abs(aliases) @ spreads
    return replace(
        basis,
        kept=basis.kept[~aliased],
        combined=basis.kept[combined],
        combinations=combinations,
        aliases=np.concatenate([basis.aliases, aliases]),
        alias_tolerances=np.concatenate([basis.alias_tolerances, slack]),
    ), residuals


def _largest_residual(square: Array, reach: Array) -> Array:
    """What a residual could be, given the rounding in a cross-product."""
    return np.sqrt(np.maximum(square, 0) + 1e-14 * reach**2)


def _eliminate(gram: Array, negligible: Array, noise: Array) -> tuple[Array, Array, Array, Array]:
    """Gram-Schmidt in column order, on the cross-product, passing over columns too faint to lean on.

    For each column: the combination that leaves its residual, that residual's square, the summed
    size of the parts that cancel in it, and the size under which it is only rounding.
    """
    count = len(gram)
    norms = np.sqrt(np.abs(gram.diagonal()))
    vectors = np.eye(count)
    squares, reach, tolerances, scales = np.zeros((4, count))
    for start in range(0, count, _PANEL):
        stop = min(start + _PANEL, count)
        overlap = gram[start:stop, :start] @ vectors[:start, :start].T * scales[:start]
        vectors[start:stop, :start] = -(overlap * scales[:start]) @ vectors[:start, :start]
        left = gram[start:stop, start:stop] - overlap @ overlap.T
        for i, column in enumerate(range(start, stop)):
            vector = vectors[column, :stop]
            squares[column], reach[column] = left[i, i], np.abs(vector) @ norms[:stop]
            tolerances[column] = max(negligible[column], np.abs(vector) @ noise[:stop])
            if left[i, i] * _USABLE_PIVOT > reach[column] ** 2 and left[i, i] ** 0.5 > tolerances[column]:
                scales[column] = left[i, i] ** -0.5
                shares = left[i + 1 :, i, None] / left[i, i]
                vectors[column + 1 : stop, :stop] -= shares * vector
                left[i + 1 :, i + 1 :] -= shares * left[i, i + 1 :]
    return vectors, squares, reach, tolerances
