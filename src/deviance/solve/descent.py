"""Coordinate descent on a penalised quadratic: compiled loops only.

Each returns whether it converged, meaning that no coordinate moved by more than `tolerance` in h * change².
Sweeps over all the coordinates alternate with sweeps over those that are not 0.
"""

import numpy as np

from deviance.data.columns import Array
from deviance.runtime.compiled import compiled


@compiled(inline="always")
def _shrunk(pull: float, curvature: float, lasso: float, ridge: float) -> float:
    return 0.0 if abs(pull) <= lasso else (pull - np.copysign(lasso, pull)) / (curvature + ridge)


@compiled(fastmath={"reassoc", "contract"})
def by_gram(
    gram: tuple[Array, Array, Array, Array],
    gradient: Array,
    values: Array,
    lasso: Array,
    ridge: Array,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Updates the values and the gradient in place. `gram` has the parts of a `Bordered`."""
    rows, rest, levels, diagonal = gram
    everything = True
    for _ in range(sweeps):
        largest = 0.0
        for at in range(len(values)):
            level = at - len(rest)
            j = rest[at] if level < 0 else levels[level]
            curvature = rows[at, j] if level < 0 else diagonal[level]
            if curvature <= 0 or (values[j] == 0 and not everything):
                continue
            change = _shrunk(gradient[j] + curvature * values[j], curvature, lasso[j], ridge[j]) - values[j]
            if change == 0:
                continue
            values[j] += change
            largest = max(largest, curvature * change**2)
            if level < 0:
                row = rows[at]
                for i in range(len(values)):
                    gradient[i] -= change * row[i]
            else:
                gradient[j] -= change * curvature
                for i in range(len(rest)):
                    gradient[rest[i]] -= change * rows[i, j]
        if largest < tolerance and everything:
            return True
        everything = largest < tolerance
    return False


@compiled(fastmath={"reassoc", "contract"})
def along_path(
    gram: Array,
    moments: Array,
    lasso: Array,
    ridge: Array,
    penalties: Array,
    tolerance: float,
    sweeps: int,
    solutions: Array,
    first: int,
) -> int:
    """Fills the rows of `solutions` from `first`, one for each multiple of the costs. Returns where it failed."""
    width = len(moments)
    parts = gram, np.arange(width), np.arange(0), np.empty(0)
    gradient, lassos, ridges = np.empty(width), np.empty(width), np.empty(width)
    for step in range(first, len(penalties)):
        values, last, before = solutions[step], solutions[step - 1], solutions[step - 2]
        share = (penalties[step] - penalties[step - 1]) / (penalties[step - 1] - penalties[step - 2])
        for j in range(width):
            lassos[j], ridges[j] = penalties[step] * lasso[j], penalties[step] * ridge[j]
            # Until a coefficient enters or leaves, the lasso's path is straight.
            values[j] = last[j] + share * (last[j] - before[j]) * (last[j] != 0)
        for j in range(width):
            pull = moments[j]
            for i in range(width):
                pull -= gram[j, i] * values[i]
            gradient[j] = pull
        if not by_gram(parts, gradient, values, lassos, ridges, tolerance, sweeps):
            return step
    return len(penalties)


@compiled(fastmath={"reassoc", "contract"})
def by_rows(
    columns: Array,
    weights: Array,
    scores: Array,
    chosen: Array,
    values: Array,
    lasso: Array,
    ridge: Array,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Updates the chosen values, and the rows' scores, in place. Values are flat: one class after another."""
    width, rows = columns.shape
    curvatures, everything = np.zeros(len(chosen)), True
    for at in range(len(chosen)):
        x, own, total = columns[chosen[at] % width], weights[chosen[at] // width, chosen[at] // width], 0.0
        for i in range(rows):
            total += own[i] * x[i] * x[i]
        curvatures[at] = total
    for _ in range(sweeps):
        largest = 0.0
        for at in range(len(chosen)):
            j, curvature = chosen[at], curvatures[at]
            if curvature <= 0 or (values[j] == 0 and not everything):
                continue
            x, score, pull = columns[j % width], scores[j // width], 0.0
            for i in range(rows):
                pull += x[i] * score[i]
            change = _shrunk(pull + curvature * values[j], curvature, lasso[j], ridge[j]) - values[j]
            if change != 0:
                values[j] += change
                largest = max(largest, curvature * change**2)
                for k in range(len(scores)):
                    score, weight = scores[k], weights[k, j // width]
                    for i in range(rows):
                        score[i] -= change * weight[i] * x[i]
        if largest < tolerance and everything:
            return True
        everything = largest < tolerance
    return False


@compiled(fastmath={"reassoc", "contract"})
def sparse_times(columns: Array, values: Array) -> Array:
    """`values @ columns`, reading only the columns whose value is not 0."""
    result = np.zeros((len(values), columns.shape[1]))
    for k in range(len(values)):
        for j in range(len(columns)):
            if values[k, j] != 0:
                out, x, value = result[k], columns[j], values[k, j]
                for i in range(len(x)):
                    out[i] += value * x[i]
    return result
