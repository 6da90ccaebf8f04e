"""Arithmetic, comparison and logic on columns, with R's rules for gaps."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deviance.data.columns import Array, Column, Factor, Numbers, as_factor, gaps_in, label
from deviance.design.text import not_numbers
from deviance.formula.nodes import Node
from deviance.runtime.errors import DevianceError, listing

ARITHMETIC: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
ELEMENTWISE: dict[str, Callable[[Array], Array]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "ceiling": np.ceil,
    "sin": np.sin,
    "cos": np.cos,
    "asin": np.arcsin,
    "qlogis": lambda p: np.log(p / (1 - p)),
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
}
COMPARISONS: dict[str, Callable[..., Array]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
TIMES = ("date", "duration")


def numeric(column: Column, node: Node) -> Numbers:
    """The column, which must hold numbers or logicals."""
    if isinstance(column, Factor):
        raise not_numbers(column, node.text)
    if column.kind in TIMES:
        meaning = "days since 1970" if column.kind == "date" else "days"
        raise DevianceError(
            f"{node.text} is a {column.kind} column, not a number. "
            f"Write as.numeric({node.text}) for {meaning}, or factor({node.text}) for a level for each value."
        )
    return column


def vector(column: Column, node: Node) -> Column:
    """The column, which must not be a matrix of several."""
    if isinstance(column, Factor) or column.suffixes is None:
        return column
    if len(column.suffixes) > 1:
        raise DevianceError(f"{node.text} makes {len(column.suffixes)} columns where only one can be used.")
    return Numbers(column.values[0], column.kind)


def like(values: Array, operands: Sequence[Numbers], kind: str = "number") -> Numbers:
    """A result, which is a matrix if an operand was."""
    return Numbers(values, kind, next((each.suffixes for each in operands if each.suffixes), None))


def floats(operands: Sequence[Numbers], node: Node) -> list[Array]:
    if len({len(each.suffixes) for each in operands if each.suffixes}) > 1:
        raise DevianceError(f"In {node.text}, the parts have different numbers of columns.")
    return [each.floats() for each in operands]


def arithmetic(operator: str, left: Column, right: Column, nodes: Sequence[Node], whole: Node) -> Numbers:
    kind = _time_kind(operator, left, right)
    operands: list[Any] = [left, right] if kind else [numeric(left, nodes[0]), numeric(right, nodes[1])]
    return like(ARITHMETIC[operator](*floats(operands, whole)), operands, kind or "number")


def _time_kind(operator: str, left: Column, right: Column) -> str | None:
    if isinstance(left, Factor) or isinstance(right, Factor):
        return None
    match left.kind, operator, right.kind:
        case "date", "-", "date":
            return "duration"
        case "date" | "duration", "+" | "-", "number" | "duration":
            return left.kind
        case "duration", "*" | "/", "number":
            return "duration"
    return None


def logical(truth: Array, gaps: Array, operands: Sequence[Numbers] = ()) -> Numbers:
    return like(np.where(gaps, np.nan, truth), operands, "logical")


def compare(operator: str, left: Column, right: Column, node: Node) -> Numbers:
    left, right = _date_if_facing_one(left, right, node), _date_if_facing_one(right, left, node)
    if isinstance(left, Numbers) and isinstance(right, Numbers):
        first, second = floats((left, right), node)
        # Compared in float32 where a column is, or 0.1 would differ from its own 0.1.
        if np.float32 in (left.values.dtype, right.values.dtype) and 0 in (first.ndim, second.ndim):
            first, second = first.astype(np.float32), second.astype(np.float32)
        return logical(COMPARISONS[operator](first, second), np.isnan(first) | np.isnan(second), (left, right))
    sides = [as_factor(vector(side, node)) for side in (left, right)]
    order = _common_order(operator, sides, node)
    first, second = (side.looked_up(side.positions_in(order), np.nan) for side in sides)
    return logical(COMPARISONS[operator](first, second), np.isnan(first) | np.isnan(second))


def _date_if_facing_one(column: Column, other: Column, node: Node) -> Column:
    if not (isinstance(column, Factor) and isinstance(other, Numbers) and other.kind == "date"):
        return column
    return as_dates(column, node.text)


def as_dates(text: Factor, name: str) -> Numbers:
    try:
        moments = np.array(text.labels, "datetime64[us]")
    except ValueError:
        raise DevianceError(f"{name} needs dates written as 2024-12-31, not {listing(text.labels, 3)}.") from None
    return Numbers(text.looked_up((moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"), np.nan), "date")


def _common_order(operator: str, sides: Sequence[Factor], node: Node) -> list[str]:
    labels = list(dict.fromkeys(text for side in sides for text in side.labels))
    if operator in ("==", "!="):
        return labels
    ordered = next((side for side in sides if side.ordered), None)
    if ordered is None:
        raise DevianceError(
            f"In {node.text}, {operator} needs numbers or an ordered factor, and one side is text. "
            "Use == or %in%, or give the order with ordered(x, levels = c(...))."
        )
    if unknown := [repr(text) for text in labels if text not in ordered.labels]:
        raise DevianceError(f"In {node.text}, {listing(unknown)} is not one of {listing(ordered.labels)}.")
    return ordered.labels


def connect(operator: str, left: Numbers, right: Numbers, node: Node) -> Numbers:
    """`&` and `|`. One side can settle the answer although the other is a gap."""
    first, second = floats((left, right), node)
    gaps = np.isnan(first) | np.isnan(second)
    if operator.startswith("&"):
        false = (first == 0) | (second == 0)
        return logical(~false, gaps & ~false, (left, right))
    true = (np.abs(first) > 0) | (np.abs(second) > 0)
    return logical(true, gaps & ~true, (left, right))


def among(column: Column, values: Sequence[Any]) -> Numbers:
    """`%in%`, which is never a gap."""
    factor, wanted = as_factor(column), {label(value) for value in values}
    found = factor.looked_up([text in wanted for text in factor.labels], False, bool)
    return Numbers(found | (gaps_in(factor) & ("NaN" in wanted)), "logical")
