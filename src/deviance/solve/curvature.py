"""Information matrices, factorised: whole, or around the diagonal block of a factor with many levels."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from deviance.data.columns import Array

_NO_LEVELS = np.zeros(0, np.intp)


class Curvature:
    """An information matrix, factorised over the free coefficients and damped if it has to be."""

    def __init__(self, information: Array, free: Array | None = None) -> None:
        self.information, self.free = information, free
        self._root: Array
        matrix = information if free is None else information[np.ix_(free, free)]
        self._root, failed = lapack.dpotrf(matrix, lower=True) if len(matrix) else (matrix, 0)
        self.is_definite = not failed and (not len(matrix) or math.isfinite(self._root[-1, -1]))
        for damping in (1e-12, 1e-8, 1e-4, 1.0, 1e4):
            if not failed:
                break
            ridge = damping * np.maximum(np.abs(matrix.diagonal()), 1e-220)
            self._root, failed = lapack.dpotrf(matrix + np.diag(ridge), lower=True)
        self._inverse: Array | None = None

    def solve(self, gradient: Array) -> Array:
        if not len(self._root):
            return np.zeros_like(gradient)
        if self.free is None:
            return lapack.dpotrs(self._root, gradient, lower=True)[0]
        step = np.zeros_like(gradient)
        step[self.free] = lapack.dpotrs(self._root, gradient[self.free], lower=True)[0]
        return step

    @property
    def whitening(self) -> Array:
        """The inverse of the root: its rows are combinations of the free columns that are orthonormal."""
        return lapack.dtrtri(self._root, lower=True)[0] if len(self._root) else self._root

    @property
    def inverse(self) -> Array:
        """Zero for coefficients that are not free."""
        if self._inverse is None:
            half = self.whitening
            self._inverse = inverse = half.T @ half
            if self.free is not None:
                self._inverse = np.zeros_like(self.information)
                self._inverse[np.ix_(self.free, self.free)] = inverse
        return self._inverse

    def variances(self, functions: Array) -> Array:
        """Of each row, as a linear function of the free coefficients."""
        return np.square(functions @ self.whitening.T).sum(axis=1)

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self._root.diagonal()).sum()) if self.is_definite else -math.inf

    @property
    def inflation(self) -> float:
        """The largest variance inflation, by which solving magnifies rounding."""
        if not self.is_definite:
            return math.inf
        return float((self.inverse.diagonal() * self.information.diagonal()).max(initial=1))


@dataclass(slots=True)
class Bordered:
    """A symmetric matrix that is diagonal among `levels`, held as that diagonal and the rows of the `rest`."""

    rows: Array
    rest: Array
    levels: Array
    diagonal: Array

    @staticmethod
    def of(matrix: Array, levels: Array = _NO_LEVELS) -> Bordered:
        if not len(levels):
            return Bordered(np.ascontiguousarray(matrix), np.arange(len(matrix)), levels, np.zeros(0))
        rest = np.delete(np.arange(len(matrix)), levels)
        return Bordered(matrix[rest], rest, levels, matrix[levels, levels])

    def __add__(self, other: Bordered) -> Bordered:
        return Bordered(self.rows + other.rows, self.rest, self.levels, self.diagonal + other.diagonal)

    def times(self, values: Array) -> Array:
        """Along the last axis."""
        if not len(self.levels):
            return values @ self.rows
        result = values[..., self.rest] @ self.rows
        result[..., self.levels] += values[..., self.levels] * self.diagonal
        result[..., self.rest] = values @ self.rows.T
        return result

    def among(self, chosen: Array) -> Bordered:
        """These rows and columns, which must be in order."""
        position = np.full(self.rows.shape[1], -1)
        position[chosen] = np.arange(len(chosen))
        rest, levels = position[self.rest], position[self.levels]
        rows = self.rows[rest >= 0].take(chosen, axis=1)
        return Bordered(rows, rest[rest >= 0], levels[levels >= 0], self.diagonal[levels >= 0])

    def with_ridge(self, ridge: Array, share: float) -> Bordered:
        """The diagonal raised by `ridge`, and by a share of itself."""
        rows, own = self.rows.copy(), (np.arange(len(self.rest)), self.rest)
        rows[own] += ridge[self.rest] + share * rows[own]
        return replace(self, rows=rows, diagonal=(1 + share) * self.diagonal + ridge[self.levels])


class BorderedCurvature(Curvature):
    """Eliminates the levels first, which leaves only a small matrix to factorise."""

    def __init__(self, matrix: Bordered, free: Array | None = None, information: Array = _NO_LEVELS) -> None:
        self.information, self.free, self._inverse, self._width = information, free, None, matrix.rows.shape[1]
        matrix = matrix if free is None else matrix.among(free)
        self._rest, self._levels = (own if free is None else free[own] for own in (matrix.rest, matrix.levels))
        self._diagonal = np.maximum(matrix.diagonal, 1e-220)
        border = matrix.rows.take(matrix.levels, axis=1)
        self._means = border / self._diagonal
        self._within = Curvature(matrix.rows.take(matrix.rest, axis=1) - self._means @ border.T)
        self.is_definite = self._within.is_definite and bool((matrix.diagonal > 0).all())

    def solve(self, gradient: Array) -> Array:
        step, own = np.zeros_like(gradient), gradient[self._levels]
        step[self._rest] = within = self._within.solve(gradient[self._rest] - self._means @ own)
        step[self._levels] = own / self._diagonal - within @ self._means
        return step

    @property
    def whitening(self) -> Array:
        """Only the rows of the rest, and over all the columns. A level's row is that level alone."""
        rows = np.zeros((len(self._rest), self._width))
        rows[:, self._rest] = within = self._within.whitening
        rows[:, self._levels] = -within @ self._means
        return rows

    @property
    def inverse(self) -> Array:
        if self._inverse is None:
            half = self.whitening
            self._inverse = half.T @ half.copy()  # NumPy's symmetric product is slow to mirror so large a result
            self._inverse[self._levels, self._levels] += 1 / self._diagonal
        return self._inverse

    def variances(self, functions: Array) -> Array:
        shares = np.zeros(self._width)
        shares[self._levels] = 1 / self._diagonal
        return super().variances(functions) + np.square(functions) @ shares

    @property
    def log_determinant(self) -> float:
        return self._within.log_determinant + float(np.log(self._diagonal).sum()) if self.is_definite else -math.inf

    @property
    def inflation(self) -> float:
        variances = np.square(self.whitening).sum(axis=0)
        variances[self._levels] += 1 / self._diagonal
        return float((variances * self.information.diagonal()).max(initial=1)) if self.is_definite else math.inf


def factorised(information: Array, free: Array | None = None, levels: Array = _NO_LEVELS) -> Curvature:
    """`levels` are coefficients among which the matrix is known to be diagonal."""
    if not len(levels):
        return Curvature(information, free)
    return BorderedCurvature(Bordered.of(information, levels), free, information)
