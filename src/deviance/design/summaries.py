"""Figures that a formula takes from a whole column, such as `mean(x)`. They are learned once and replayed."""

import math

import numpy as np

from deviance.data.columns import Array
from deviance.data.moments import Moments
from deviance.data.quantiles import quantiles
from deviance.data.source import Source
from deviance.design.arguments import Arguments, matched
from deviance.formula.nodes import Call

INFINITE_INPUT = "the column has an infinite value. Correct it or mark it as a gap."
SUMMARIES = ("mean", "median", "sd", "min", "max", "quantile")


def extent(arguments: Arguments, columns: Source[Array]) -> tuple[float, float]:
    """The least and greatest value, which must be finite."""
    ends = columns.reduce(lambda x: [np.fmin.reduce(x, initial=math.inf), np.fmax.reduce(x, initial=-math.inf)])
    low, high = float(min(ends[::2])), float(max(ends[1::2]))
    if not math.isfinite(high - low):
        raise arguments.error("the column has no values." if low > high else INFINITE_INPUT)
    return low, high


def learn_summary(arguments: Arguments, columns: Source[Array]) -> float:
    """Gaps are always left out, since with them R's answer would be a gap in every row."""
    name = arguments.call.function
    if len(arguments.rest) > 1:
        advice = f" To compare within each row, use p{name}." if name in ("min", "max") else ""
        raise arguments.error(f"{name} takes one column.{advice}")
    arguments.flag("na.rm", True)
    low, high = extent(arguments, columns)
    if name in ("min", "max"):
        return low if name == "min" else high
    if name in ("mean", "sd"):
        return getattr(columns.reduce(Moments.of), name)
    values = _quantiles(arguments, columns, [0.5] if name == "median" else arguments.numbers("probs"))
    if len(values) != 1:
        raise arguments.error("probs must be one number, except in the breaks of cut or the knots of a spline.")
    return values[0]


def cut_points(arguments: Arguments, parameter: str, columns: Source[Array]) -> list[float] | None:
    """Breaks or knots: written out, or as `quantile` of the column that they divide."""
    node = arguments.given.get(parameter)
    if not isinstance(node, Call) or node.function != "quantile":
        return arguments.numbers(parameter)
    inner = matched(node, ("x", "probs", "na.rm"))
    if inner.node("x") != arguments.node("x"):
        raise arguments.error(f"{parameter} must be written out, or be quantiles of {arguments.node('x').text}.")
    extent(inner, columns)
    return _quantiles(inner, columns, inner.numbers("probs"))


def _quantiles(arguments: Arguments, columns: Source[Array], shares: list[float] | None) -> list[float]:
    shares = [0, 0.25, 0.5, 0.75, 1] if shares is None else shares
    if not shares or not all(0 <= share <= 1 for share in shares):
        raise arguments.error("probs must lie from 0 to 1.")
    return quantiles(columns.view(lambda x: [x]), shares)[0].tolist()
