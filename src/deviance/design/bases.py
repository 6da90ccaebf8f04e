"""Functions that learn a basis from the training rows: `scale`, `poly`, `bs` and `ns`."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.interpolate import BSpline

from deviance.data.columns import Array, Numbers
from deviance.data.quantiles import quantiles
from deviance.data.source import Source
from deviance.design.arguments import Arguments
from deviance.design.summaries import INFINITE_INPUT, cut_points, extent

MOST_DEGREE = 50
_MOST_COLUMNS = 1_000


@dataclass(frozen=True)
class Scaling:
    centres: tuple[float, ...]
    scales: tuple[float, ...]


def learn_scale(arguments: Arguments, columns: Source[Array]) -> Scaling:
    rows = columns.view(np.atleast_2d)
    count, total = rows.reduce(lambda x: ((~np.isnan(x)).sum(axis=1), np.nansum(x, axis=1)))
    if not np.isfinite(total).all():
        raise arguments.error(INFINITE_INPUT)
    centres = _given_or(arguments, "center", total / count, 0.0)
    squares = rows.reduce(lambda x: np.nansum((x - centres[:, None]) ** 2, axis=1))
    scales = _given_or(arguments, "scale", np.sqrt(squares / np.maximum(count - 1, 1)), 1.0)
    if (scales <= 1e-14 * np.abs(centres)).any():
        raise arguments.error("the column is constant, so it cannot be scaled. Leave it out.")
    return Scaling(tuple(centres.tolist()), tuple(scales.tolist()))


def _given_or(arguments: Arguments, parameter: str, learned: Array, neutral: float) -> Array:
    values = arguments.values(parameter) or [True]
    if isinstance(values[0], bool):
        return learned if values[0] else np.full_like(learned, neutral)
    if len(values) != len(learned):
        raise arguments.error(f"{parameter} needs one number for each column.")
    return np.array(arguments.numbers(parameter))


def apply_scale(column: Numbers, scaling: Scaling) -> Numbers:
    values = (column.floats().T - scaling.centres) / scaling.scales
    return Numbers(values.T, suffixes=column.suffixes)


@dataclass(frozen=True)
class Polynomials:
    """For each input, the three-term recurrence of the polynomials orthonormal on the training rows."""

    origins: tuple[float, ...]
    shifts: tuple[tuple[float, ...], ...]
    norms: tuple[tuple[float, ...], ...]


def learn_poly(arguments: Arguments, columns: Source[list[Array]]) -> Polynomials:
    degree = arguments.whole("degree", 1, 1, MOST_DEGREE)
    inputs = len(columns.first())
    if math.comb(degree + inputs, degree) > _MOST_COLUMNS:
        raise arguments.error(f"there would be more than {_MOST_COLUMNS:,} columns. Lower the degree.")
    if arguments.flag("raw", False):
        return Polynomials((), (), ())
    learned = [_recurrence(arguments, columns, position, degree) for position in range(inputs)]
    return Polynomials(*map(tuple, zip(*learned, strict=True)))


def _recurrence(
    arguments: Arguments, columns: Source[list[Array]], position: int, degree: int
) -> tuple[float, tuple[float, ...], tuple[float, ...]]:
    """Stieltjes' procedure, which needs only sums over the rows."""
    present = columns.map(lambda inputs: inputs[position][~np.isnan(inputs[position])])
    origin = sum(extent(arguments, present)) / 2
    distinct = present.reduce(lambda x: np.unique(x)[: degree + 1], np.union1d)
    if len(distinct) <= degree:
        raise arguments.error(f"the degree must be less than the number of distinct values, {len(distinct)}.")
    shifts: list[float] = []
    norms: list[float] = []

    def sums(x: Array) -> tuple[float, float]:
        squares = _orthonormal(x - origin, shifts, [*norms, 1.0])[-1] ** 2
        return squares.sum(), squares @ (x - origin)

    for _ in range(degree + 1):
        size, moment = present.reduce(sums)
        norms.append(math.sqrt(size))
        shifts.append(float(moment / size))
    return origin, tuple(shifts[:-1]), tuple(norms)


def _orthonormal(x: Array, shifts: Sequence[float], norms: Sequence[float]) -> list[Array]:
    rows = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for shift, previous, norm in zip(shifts, norms, norms[1:], strict=False):
        rows.append(((x - shift) * rows[-1] - previous * rows[-2]) / norm)
    return rows[1:]


def apply_poly(arguments: Arguments, inputs: list[Array], state: Polynomials) -> Numbers:
    degree = arguments.whole("degree", 1, 1, MOST_DEGREE)
    if state.origins:
        parts = zip(inputs, state.origins, state.shifts, state.norms, strict=True)
        powers = [_orthonormal(x - origin, shifts, norms) for x, origin, shifts, norms in parts]
    else:
        powers = [[x**power for power in range(degree + 1)] for x in inputs]
    orders = _orders(len(inputs), degree)[1:]
    rows = [math.prod(powers[i][power] for i, power in enumerate(order) if power) for order in orders]
    return Numbers(np.array(rows), suffixes=tuple(".".join(map(str, order)) for order in orders))


def _orders(inputs: int, degree: int) -> list[tuple[int, ...]]:
    """Powers that sum to at most the degree, the first varying fastest."""
    orders: list[tuple[int, ...]] = [()]
    for _ in range(inputs):
        pairs = itertools.product(range(degree + 1), orders)
        orders = [(*order, power) for power, order in pairs if sum(order) + power <= degree]
    return orders


@dataclass(frozen=True)
class Knots:
    inner: tuple[float, ...]
    boundary: tuple[float, ...]


def _spline_degree(arguments: Arguments) -> int:
    return arguments.whole("degree", 3, 1, 20)


def learn_spline(arguments: Arguments, columns: Source[Array]) -> Knots:
    ends = extent(arguments, columns)
    boundary = sorted(cut_points(arguments, "Boundary.knots", columns) or ends)
    if len(boundary) != 2 or not 0 < boundary[1] - boundary[0] < math.inf:
        raise arguments.error("there must be two different boundary knots, so the column cannot be constant.")
    inner = cut_points(arguments, "knots", columns)
    if inner is None:
        least = arguments.flag("intercept", False) + (
            _spline_degree(arguments) if arguments.call.function == "bs" else 1
        )
        inner = _quantile_knots(
            arguments, columns, arguments.whole("df", least, least, _MOST_COLUMNS) - least, boundary
        )
    if len(inner) > _MOST_COLUMNS or not all(boundary[0] <= knot <= boundary[1] for knot in inner):
        raise arguments.error(
            f"the knots must lie from {boundary[0]:g} to {boundary[1]:g}, and number at most {_MOST_COLUMNS:,}."
        )
    return Knots(tuple(sorted(inner)), tuple(boundary))


def _quantile_knots(arguments: Arguments, columns: Source[Array], count: int, boundary: list[float]) -> list[float]:
    if count == 0:
        return []
    inside = columns.view(lambda x: [x[(x >= boundary[0]) & (x <= boundary[1])]])
    knots = quantiles(inside, np.arange(1, count + 1) / (count + 1))[0]
    if np.isnan(knots).any():
        raise arguments.error("no value lies between the boundary knots.")
    # As in R, knots that fall on a boundary move an eighth of the way to the nearest other knot.
    for end, nearest in ((boundary[0], np.min), (boundary[1], np.max)):
        on_end = knots == end
        if on_end.all() and arguments.call.function == "ns":
            raise arguments.error(f"every knot falls on the boundary {end:g}. Give knots = c(...) instead.")
        if not on_end.all():
            knots[on_end] += (nearest(knots[~on_end]) - end) / 8
    return knots.tolist()


def apply_spline(arguments: Arguments, x: Array, knots: Knots) -> Numbers:
    degree, (low, high) = _spline_degree(arguments), knots.boundary
    # A knot on the boundary makes a basis function that is zero throughout, as in R.
    before, after = knots.inner.count(low), knots.inner.count(high)
    inside = knots.inner[before : len(knots.inner) - after]
    count = len(knots.inner) + degree + 1
    choice = np.eye(count)[before : count - after, 0 if arguments.flag("intercept", False) else 1 :]
    splines = BSpline([low] * (degree + 1) + list(inside) + [high] * (degree + 1), choice, degree)
    if arguments.call.function == "bs":
        values = splines(x)
    else:
        # Natural splines: the combinations with no curvature at the ends, continued as straight lines.
        natural = np.linalg.qr(splines([low, high], 2).T, mode="complete")[0][:, 2:]
        nearest = np.clip(x, low, high)
        values = splines(nearest)
        outside = np.flatnonzero(x != nearest)
        values[outside] += (x - nearest)[outside, None] * splines(nearest[outside], 1)
        values = values @ natural
    suffixes = tuple(str(number + 1) for number in range(values.shape[1]))
    return Numbers(np.ascontiguousarray(values.T), suffixes=suffixes)
