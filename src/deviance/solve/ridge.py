"""Ridge regression at every penalty from one eigendecomposition, where coordinate descent would creep."""

import numpy as np

from deviance.data.columns import Array
from deviance.solve.curvature import Curvature
from deviance.solve.quadratics import ByMoments, ByRows, Costs, Quadratics


def has_closed_form(quadratics: Quadratics, costs: Costs) -> bool:
    if costs.lasso[np.isfinite(costs.lasso)].any() or not costs.ridge.any():
        return False
    if isinstance(quadratics, ByRows):
        return quadratics.family.is_least_squares and len(quadratics.columns) >= quadratics.columns.shape[1]
    return isinstance(quadratics, ByMoments) and not len(quadratics.gram.levels)


def ridge_steps(quadratics: Quadratics, costs: Costs, gradient: Array, penalties: Array) -> Array:
    """For each penalty, the step from the fit of the unpenalised columns alone, where `gradient` was taken."""
    free, held = np.flatnonzero((costs.ridge == 0) & (costs.lasso == 0)), np.flatnonzero(costs.ridge)
    scales = costs.ridge[held] ** -0.5
    pull, lambdas = gradient[held] * scales, penalties[:, None]
    if isinstance(quadratics, ByRows):
        roots = np.sqrt(quadratics.outcome.weighted(np.ones(quadratics.columns.shape[1])))
        spared, columns = quadratics.columns[free] * roots, quadratics.columns[held]
        columns *= roots
        leaning = Curvature(spared @ spared.T).solve(spared @ columns.T)
        columns -= leaning.T @ spared
        columns *= scales[:, None]
        # Woodbury's identity, so that the matrix has a side for each row and not for each column.
        sizes, directions = np.linalg.eigh(columns.T @ columns)
        scaled = (pull - (pull @ columns @ directions / (sizes + lambdas)) @ directions.T @ columns.T) / lambdas
    else:
        assert isinstance(quadratics, ByMoments)
        gram = quadratics.gram.rows
        leaning = Curvature(gram[np.ix_(free, free)]).solve(across := gram[np.ix_(free, held)])
        sizes, directions = np.linalg.eigh((gram[np.ix_(held, held)] - across.T @ leaning) * np.outer(scales, scales))
        scaled = (pull @ directions / (sizes + lambdas)) @ directions.T
    steps = np.zeros((len(penalties), len(gradient)))
    steps[:, held] = scaled * scales
    steps[:, free] = -steps[:, held] @ leaning.T
    return steps
