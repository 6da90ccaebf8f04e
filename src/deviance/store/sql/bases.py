"""Polynomials, splines and `cut` in SQL."""

import itertools
from functools import reduce

import numpy as np
import sqlalchemy as sa

from deviance.data.columns import Array, Levels
from deviance.design import bases, factors
from deviance.design.arguments import Arguments
from deviance.store.sql.arithmetic import INFINITY, Arithmetic, constant
from deviance.store.sql.dialects import Sql
from deviance.store.sql.labels import Labels, coded
from deviance.store.sql.query import Query, polynomial, when


def _reach(degree: int, width: float) -> float:
    """How far from the training values a polynomial is sure not to overflow."""
    return min(width * 1e280 ** (1 / degree), INFINITY) / 1e3


def poly(math: Arithmetic, arguments: Arguments, inputs: list[Sql], state: bases.Polynomials) -> list[Sql]:
    degree = arguments.whole("degree", 1, 1, bases.MOST_DEGREE)
    if state.origins:
        powers = [_orthonormal(math, x, state, at) for at, x in enumerate(inputs)]
    else:
        powers = [[math.power(x, float(power)) for power in range(1, degree + 1)] for x in inputs]
    orders = bases.apply_poly(arguments, [np.zeros(1)] * len(inputs), state).suffixes or ()
    return [
        reduce(math.multiply, [powers[at][int(power) - 1] for at, power in enumerate(order.split(".")) if power != "0"])
        for order in orders
    ]


def _orthonormal(math: Arithmetic, x: Sql, state: bases.Polynomials, at: int) -> list[Sql]:
    shifts, norms = state.shifts[at], state.norms[at]
    centred = math.named(math.within(math.named(x) - state.origins[at], _reach(len(shifts), min(norms[1:]))))
    rows: list[Sql] = [0.0, 1 / norms[0]]
    for shift, previous, norm in zip(shifts, norms, norms[1:], strict=False):
        rows.append(math.named(((centred - shift) * rows[-1] - previous * rows[-2]) / norm))
    return rows[2:]


def spline(math: Arithmetic, arguments: Arguments, x: Sql, knots: bases.Knots) -> list[Sql]:
    """Between two knots each column is a polynomial, which a few of its own values determine."""
    degree, edges = arguments.whole("degree", 3, 1, 20), sorted({*knots.inner, *knots.boundary})
    pieces = [(low, high, degree) for low, high in itertools.pairwise(edges)]
    if arguments.call.function == "ns":
        width = edges[-1] - edges[0]
        pieces = [(edges[0] - width, edges[0], 1), *pieces, (edges[-1], edges[-1] + width, 1)]
    x = math.named(math.within(math.named(x), _reach(degree, min(high - low for low, high, _ in pieces))))
    reached = [x < high for _, high, _ in pieces[:-1]] + [x.is_not(None)]
    piece = math.named(when(*zip(reached, range(len(pieces)), strict=True)))
    place = math.named(when(*zip(reached, (_place(x, low, high) for low, high, _ in pieces), strict=True)))
    by_piece = [_coefficients(arguments, knots, *each) for each in pieces]
    columns = []
    for column in zip(*by_piece, strict=True):
        curves = {at: polynomial(place, each.tolist()) for at, each in enumerate(column) if each.any()}
        columns.append(sa.case(curves, value=piece, else_=0.0 * place) if curves else 0.0 * place)
    return columns


def _place(x: Sql, low: float, high: float) -> Sql:
    """From -1 to 1 across a piece."""
    return (x - (low + high) / 2) / ((high - low) / 2)


def _coefficients(arguments: Arguments, knots: bases.Knots, low: float, high: float, degree: int) -> Array:
    x = low + (high - low) * (np.polynomial.chebyshev.chebpts1(degree + 1) + 1) / 2
    values = bases.apply_spline(arguments, x, knots).values
    return np.linalg.lstsq(np.vander(_place(x, low, high), increasing=True), values.T)[0].T


def cut(query: Query, arguments: Arguments, x: Sql, breaks: factors.Breaks) -> Labels:
    right, closed = arguments.flag("right", True), arguments.flag("include.lowest", False)
    x, (lowest, *inner, highest) = query.named(x), map(constant, breaks.values)
    code = when(
        (x <= lowest if right and not closed else x < lowest, None),
        *((x <= end if right else x < end, at) for at, end in enumerate(inner)),
        (x <= highest if right or closed else x < highest, len(inner)),
    )
    each = factors.apply_cut(arguments, np.array(breaks.values[1:] if right else breaks.values[:-1]), breaks)
    return coded(query, query.named(code), Levels(each.levels, each.ordered), each.codes.tolist())
