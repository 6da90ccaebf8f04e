"""The cone of directions along which no row's likelihood falls.

Each class that a row did not have gives a constraint: the direction must not favour it over the class
that the row had. There may be millions, so the search keeps a working set and adds those it breaks.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import lsq_linear, nnls

from deviance.data.columns import Array
from deviance.design.block import Block
from deviance.solve.multinomial import with_reference
from deviance.solve.outliers import Outliers
from deviance.solve.problem import Batch, Problem

FLAT = 1e-9  # a margin this small, along a direction of unit length, is a tie
MOST_SEARCHED = 150  # dimensions, past which each of the search's many small problems takes seconds
_MOST_ROUNDS = 10_000


def margins(problem: Problem, block: Block, observed: Array, direction: Array) -> Array:
    """By class and row: how much the direction favours the row's own class over that one."""
    scores = with_reference(block.times(direction.reshape(problem.shape)))
    return scores[observed.argmax(axis=0), np.arange(len(block))] - scores


@lru_cache(maxsize=64)
def generic(size: int) -> Array:
    """A vector that no data will happen to be at right angles to."""
    return np.random.default_rng(0).standard_normal(size)


class _Broken(NamedTuple):
    """Constraints as rows, worst first, without any that are the same within the subspace."""

    margins: Array
    marks: Array
    ties: Array
    rows: Array


def _worst(values: Array, marks: Array, most: int) -> Array:
    distinct = np.unique(np.round(marks, 10), return_index=True)[1]
    return distinct[np.argsort(values[distinct], kind="stable")[:most]]


class Cone:
    def __init__(self, problem: Problem, subspace: Array, outliers: Outliers) -> None:
        """The subspace's columns are orthonormal in the root mean square of the linear predictors."""
        self.problem, self.subspace, self._outliers = problem, subspace, outliers
        self._rows, self._ties = np.zeros((0, len(subspace))), np.zeros(0)  # each with the margin that is a tie for it
        self._known: set[bytes] = set()

    def widest_direction(self) -> Array | None:
        """The shortest direction that has a margin of 1 on every constraint that can have any.

        On the way the subspace shrinks to the cone's span. None if nothing is left of it.
        """
        for _ in range(_MOST_ROUNDS):
            if not self.subspace.shape[1]:
                return None
            rows = self._working_rows()
            direction, tied = _least_distance(rows)
            if direction is None:
                self.subspace = self.subspace @ _null_space(rows[tied])
            elif not self.add_broken(direction, 1 - 1e-7):
                return self.subspace @ direction if len(rows) else None
        return None

    @property
    def is_vast(self) -> bool:
        return self.subspace.shape[1] > MOST_SEARCHED

    def stretched(self, direction: Array) -> Array | None:
        """This direction with a least margin of 1, if it is inside the cone; which then spans the whole subspace."""
        full, probe = self.subspace @ direction, self._probe()

        def least(batch: Batch) -> float:
            block, observed = batch.block(), self.problem.family.observed(batch.outcome)
            values, marks = (margins(self.problem, block, observed, each) for each in (full, probe))
            return np.where(observed, -np.abs(values), values)[np.abs(marks) > FLAT * self._outliers.sizes(block)].min(
                initial=np.inf
            )

        margin = self.problem.batches.reduce(least, min)
        return full / margin if 1e3 * FLAT * np.linalg.norm(direction) < margin < np.inf else None

    def _probe(self) -> Array:
        """A direction that moves every constraint that any can, and gives equal ones the same mark."""
        return self.subspace @ generic(self.subspace.shape[1])

    def signs(self, functions: Array, direction: Array) -> Array:
        """For each linear function, a row: 1 or -1 if it has that sign all over the cone, else 0.

        In a vast cone it is 0 for all, unexamined.
        """
        if self.is_vast:
            return np.zeros(len(functions))
        signs = np.sign(functions @ direction)
        goals = _unit_rows(functions @ self.subspace) * signs[:, None]
        settled = signs == 0
        while not settled.all():
            rows = _unit_rows(self._working_rows())
            settled |= (goals @ rows.T).max(axis=1) > 1 - 1e-14
            for index in np.flatnonzero(~settled):
                if settled[index]:
                    continue
                # By Farkas' lemma, either the constraints add up to the goal or a direction goes against it.
                witness = _nonnegative_fit(rows.T, goals[index]) @ rows - goals[index]
                if (length := np.linalg.norm(witness)) > 1e-7:
                    if self.add_broken(witness / length, -1e-8):
                        break
                    refuted = ~settled & (goals @ witness < -1e-7 * length)
                    signs[refuted], settled[refuted] = 0, True
                settled[index] = True
        return signs

    def _working_rows(self) -> Array:
        rows = self._rows @ self.subspace
        return rows[np.linalg.norm(rows, axis=1) > self._ties]

    def add_broken(self, direction: Array, least: float) -> bool:
        """Add the worst of the constraints whose margin is under `least`. False if there is no new one."""
        probe = self._probe()
        full, length = self.subspace @ direction, max(float(np.linalg.norm(direction)), 1.0)
        most = 2 * self.subspace.shape[1] + 30

        def part(batch: Batch) -> _Broken:
            block, observed = batch.block(), self.problem.family.observed(batch.outcome)
            values, marks = (margins(self.problem, block, observed, each) for each in (full, probe))
            ties = FLAT * self._outliers.sizes(block)
            live = (np.abs(marks) > ties) | (np.abs(values) > ties * length)
            # Between two classes that both occurred, the constraint holds both ways.
            flip = np.where(observed & (values >= least), -1.0, 1.0)
            values, marks = values * flip, marks * flip
            classes, rows = np.nonzero(live & (values < least))
            if not len(rows):
                return _Broken(np.zeros(0), np.zeros(0), np.zeros(0), self._rows[:0])
            worst = _worst(values[classes, rows], marks[classes, rows], most)
            cells = classes[worst], rows[worst]
            found = flip[cells][:, None] * _constraints(block, observed, *cells)
            return _Broken(values[cells], marks[cells], ties[cells[1]], found)

        def merged(first: _Broken, second: _Broken) -> _Broken:
            values, marks, *rest = map(np.concatenate, zip(first, second, strict=True))
            worst = _worst(values, marks, most)
            return _Broken(*(each[worst] for each in (values, marks, *rest)))

        found = self.problem.batches.reduce(part, merged)
        keys = list(map(np.ndarray.tobytes, found.rows))
        new = np.array([key not in self._known for key in keys], bool)
        self._known.update(keys)
        self._rows, self._ties = np.concatenate([self._rows, found.rows[new]]), np.append(self._ties, found.ties[new])
        return bool(new.any())


def _constraints(block: Block, observed: Array, classes: Array, rows: Array) -> Array:
    contrast = np.eye(len(observed))[observed[:, rows].argmax(axis=0)] - np.eye(len(observed))[classes]
    products = contrast[:, 1:, None] * block.rows(rows)[:, None, :]
    return products.reshape(len(rows), (len(observed) - 1) * block.places.width)


def _unit_rows(rows: Array) -> Array:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _nonnegative_fit(matrix: Array, target: Array) -> Array:
    """SciPy's quick solver now and then stops short when columns tie, so its answer is checked."""
    shares = nnls(matrix, target, maxiter=100 * max(matrix.shape))[0]
    slopes = (target - matrix @ shares) @ matrix
    if np.where(shares > 0, np.abs(slopes), slopes).max() <= 1e-11 * max(np.abs(matrix).max() ** 2, 1):
        return shares
    return np.maximum(lsq_linear(matrix, target, (0, np.inf), "bvls", tol=1e-15, max_iter=100 * matrix.shape[1]).x, 0)


def _least_distance(rows: Array) -> tuple[Array | None, Array]:
    """The shortest d with rows @ d >= 1; or None, and rows that cancel, so that none can be positive."""
    if not len(rows):
        return np.zeros(rows.shape[1]), np.zeros(0, bool)
    # The point of the rows' convex hull that is nearest to 0 gives the direction, unless it is 0.
    shares = _nonnegative_fit(np.vstack([rows.T, np.ones(len(rows))]), np.append(np.zeros(rows.shape[1]), 1))
    parts = shares * np.linalg.norm(rows, axis=1)
    nearest, binding = shares @ rows, rows[shares > 0]
    if (square := nearest.dot(nearest)) ** 0.5 > FLAT * parts.sum():
        direction = nearest * (shares.sum() / square)
        if np.abs(binding @ direction - 1).max() > 1e-10:  # in a narrow cone, most of that point has cancelled
            direction = np.linalg.lstsq(binding, np.ones(len(binding)), rcond=1e-13)[0]
        if (rows @ direction).min() > 0.5:
            return direction, shares > 0
    return None, parts > 1e-6 * parts.max()


def _null_space(rows: Array) -> Array:
    _, sizes, directions = np.linalg.svd(_unit_rows(rows))
    return directions[np.count_nonzero(sizes > 1e-7 * sizes[0]) :].T
