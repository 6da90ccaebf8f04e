"""Fewer points that make the same picture."""

import numpy as np

Array = np.ndarray

MOST_POINTS = 3000
_CELLS = 48  # along each side
_LEAST_A_CLASS = 60
_ENOUGH = 100_000  # rows, for averages as smooth as the eye can tell


def sample(size: int, classes: Array | None = None, most: int = MOST_POINTS) -> Array:
    """Rows at random, always the same ones, with some from each class however rare."""
    if size <= most:
        return np.arange(size)
    random = np.random.default_rng(0)
    rows = [random.choice(size, most, replace=False)]
    if classes is not None:
        for code in np.flatnonzero(np.bincount(classes[rows[0]], minlength=classes.max() + 1) < _LEAST_A_CLASS):
            own = np.flatnonzero(classes == code)
            rows.append(random.choice(own, min(len(own), _LEAST_A_CLASS), replace=False))
    return np.unique(np.concatenate(rows))


def cells(values: Array, count: int = _CELLS) -> Array:
    """Which of so many equal stretches each finite value is in."""
    low, span = values.min(), np.ptp(values)
    return np.minimum((values - low) * (count / (span or 1)), count - 1).astype(np.intp)


def thinned(x: Array, y: Array, classes: Array | None = None, most: int = MOST_POINTS) -> Array:
    """The rows to draw, of those that are finite.

    A sample shows where they are dense. To it are added the extremes, and a row from every part of the plane that
    it missed, so that no outlier is lost.
    """
    if not (known := np.isfinite(x) & np.isfinite(y)).all():
        rows = np.flatnonzero(known)
        return rows[thinned(x[rows], y[rows], None if classes is None else classes[rows], most)]
    rows = sample(len(x), classes, most)
    if len(rows) == len(x):
        return rows
    places, owners = cells(x) * _CELLS + cells(y), np.full(_CELLS**2, -1)
    owners[places] = np.arange(len(x))
    shuffled = np.random.default_rng(0).integers(len(x), size=_ENOUGH)
    owners[places[shuffled]] = shuffled  # the last rows alone would make stripes of a sorted column
    owners[places[rows]] = -1
    return np.unique(np.concatenate([rows, owners[owners >= 0], [x.argmin(), x.argmax(), y.argmin(), y.argmax()]]))


def along(*coordinates: Array, steps: int = 1000) -> Array:
    """The points of a curve to keep: the two on either side of each small step in any coordinate."""
    size = len(coordinates[0])
    if size <= steps:
        return np.arange(size)
    moves = np.flatnonzero(np.any([np.diff(cells(each, steps)) != 0 for each in coordinates], axis=0))
    return np.unique(np.concatenate([[0, size - 1], moves, moves + 1]))


def equal_groups(values: Array, count: int) -> Array:
    """A group for each value, from 0 up, of about equal sizes. Equal values stay together."""
    ordered = np.sort(values)
    edges = np.unique(ordered[np.arange(1, count) * len(ordered) // count])
    return edges[edges > ordered[0]].searchsorted(values, "right")


def group_means(groups: Array, weights: Array | None, *values: Array) -> list[Array]:
    """Each group's weight, and then its mean of each of the values."""
    sizes = np.bincount(groups, weights)
    return [sizes, *(np.bincount(groups, each if weights is None else each * weights) / sizes for each in values)]


def profile(x: Array, y: Array, count: int) -> list[Array]:
    """The size, mean x and mean y of up to so many equal groups by x. Of very many rows, a sample."""
    rows = np.random.default_rng(0).integers(len(x), size=_ENOUGH) if len(x) > 2 * _ENOUGH else np.arange(len(x))
    rows = rows[np.isfinite(x[rows]) & np.isfinite(y[rows])]
    return group_means(equal_groups(x[rows], count), None, x[rows], y[rows]) if len(rows) else [x[:0]] * 3


def trend(x: Array, y: Array, span: float = 0.67) -> tuple[Array, Array]:
    """A local linear smooth with tricube weights, through group means. Nothing if there are too few places."""
    sizes, x, y = profile(x, y, 100)
    if len(x) < 5 or sizes.sum() < 10:
        return x[:0], y[:0]
    offsets = x - x[:, None]
    reach = 1.001 * np.quantile(np.abs(offsets), span, axis=1, method="higher", keepdims=True)
    weights = sizes * np.maximum(1 - np.abs(offsets / reach) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centres = (weights * offsets).sum(axis=1)
    offsets -= centres[:, None]
    return x, weights @ y - centres * np.nan_to_num((weights * offsets) @ y / (weights * offsets**2).sum(axis=1))
