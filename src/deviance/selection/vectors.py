"""A linear model's columns as short vectors, which give any subset the fit that its rows would."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import scipy.linalg

from deviance.data.columns import Array
from deviance.fitting.likelihood import Setup


@dataclass(frozen=True)
class Vectors:
    columns: Array  # a row for each, in an orthonormal basis
    owners: Array  # each column's term, or -1 for the intercept
    response: Array
    mean_square: float  # of the widest model's residuals
    unseen: dict[int, int] = field(default_factory=dict)  # by term, the rank that `condensed` took out

    @staticmethod
    def of(setup: Setup) -> Vectors:
        widest, layout = setup.estimates(), setup.blueprint.layout
        basis, rank = widest.basis, widest.coefficients.size
        root = np.linalg.cholesky(np.linalg.inv(widest.covariance))
        # The basis and the aliases are combinations of the columns, the aliases coming to 0.
        combinations = np.vstack([basis.centred(np.eye(rank)), basis.aliases])
        own = np.concatenate([basis.kept, [np.flatnonzero(alias)[-1] for alias in basis.aliases]]).astype(int)
        images = np.pad(root, [(0, len(basis.aliases)), (0, 1)])[np.argsort(own)]
        columns = scipy.linalg.solve_triangular(combinations[np.argsort(own)], images, lower=True, unit_diagonal=True)
        columns /= np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-300)
        response = np.append(widest.coefficients @ root, math.sqrt(widest.deviance))
        owners = np.repeat(np.arange(-1, len(layout.spans)), [layout.intercept, *map(len, layout.spans)])
        return Vectors(columns, owners, response, widest.deviance / (setup.rows - rank or math.nan))

    def condensed(self) -> Vectors:
        """A very wide term cut down to the directions that the other columns and the response have a share in."""
        term = int(np.bincount(self.owners + 1, minlength=1).argmax()) - 1
        own = self.owners == term
        others = np.vstack([self.columns[~own], self.response])
        if np.count_nonzero(own) < len(others) + 50:
            return self
        span, triangle, _ = scipy.linalg.qr(self.columns[own].T, mode="economic", pivoting=True)
        span = span[:, np.abs(triangle.diagonal()) > 1e-12]
        shared = (span @ np.linalg.qr((others @ span).T)[0]).T
        at = int(own.argmax())
        vectors = np.linalg.qr(np.insert(others, [at] * len(shared), shared, axis=0).T).R.T
        owners = np.insert(self.owners[~own], [at] * len(shared), term)
        unseen = {term: span.shape[1] - len(shared)}
        return replace(self, columns=vectors[:-1], owners=owners, response=vectors[-1], unseen=unseen)

    def left_by(self, terms: Collection[int], vectors: Array) -> tuple[Array, int]:
        """What is left of the vectors after the intercept and these terms, and the rank of those."""
        columns = self.columns[np.isin(self.owners, [-1, *terms])]
        span = scipy.linalg.orth(columns.T, 1e-12) if len(columns) else columns.T
        return vectors - vectors @ span @ span.T, span.shape[1] + sum(self.unseen.get(term, 0) for term in terms)
