"""A call's arguments, matched to parameters as R matches them, and the constants among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deviance.design.operators import ARITHMETIC, ELEMENTWISE
from deviance.formula.nodes import Call, Constant, Name, Node, Sum
from deviance.runtime.errors import DevianceError, listing

NAMED_CONSTANTS = {"T": True, "F": False, "pi": math.pi}
_LONGEST_RANGE = 100_000
_MOST_CONSTANTS = 1_000_000


@dataclass(frozen=True)
class Arguments:
    call: Call
    given: dict[str, Node]
    rest: tuple[tuple[str | None, Node], ...]  # what `...` took, with keywords

    def error(self, problem: str) -> DevianceError:
        return DevianceError(f"In {self.call.text}, {problem}")

    def node(self, parameter: str) -> Node:
        if parameter not in self.given:
            raise self.error(f"the argument {parameter} is missing.")
        return self.given[parameter]

    def values(self, parameter: str) -> list[Any] | None:
        """An option's values, or None where it was left out or NULL."""
        if parameter not in self.given:
            return None
        values = constants_in(self.given[parameter])
        if values is None:
            raise self.error(f"{parameter} must be written out, such as 2 or c(1, 5).")
        return None if values == [None] else values

    def numbers(self, parameter: str) -> list[float] | None:
        values = self.values(parameter)
        if values is not None and not all(isinstance(v, float) and not math.isnan(v) for v in values):
            raise self.error(f"{parameter} must hold numbers.")
        return values

    def whole(self, parameter: str, default: int, least: int, most: int) -> int:
        values = self.numbers(parameter)
        if values is None:
            return default
        if len(values) != 1 or not values[0].is_integer() or not least <= values[0] <= most:
            raise self.error(f"{parameter} must be a whole number from {least} to {most:,}.")
        return int(values[0])

    def flag(self, parameter: str, default: bool) -> bool:
        values = self.values(parameter)
        if values not in (None, [True], [False]):
            raise self.error(f"{parameter} must be TRUE or FALSE.")
        return default if values is None else bool(values[0])


def matched(call: Call, parameters: Sequence[str]) -> Arguments:
    """By exact name, then by a unique start of a name, then by position."""
    positional = parameters[: parameters.index("...")] if "..." in parameters else parameters
    arguments = Arguments(call, {}, ())
    others = []
    for keyword, node in zip(call.keywords, call.arguments, strict=True):
        parameter = keyword and _parameter_named(keyword, parameters, positional)
        if parameter in arguments.given:
            raise arguments.error(f"{parameter} is given twice.")
        if parameter:
            arguments.given[parameter] = node
        else:
            others.append((keyword, node))
    free = [parameter for parameter in positional if parameter not in arguments.given]
    rest = []
    for keyword, node in others:
        if keyword is None and free:
            arguments.given[free.pop(0)] = node
        elif "..." in parameters:
            rest.append((keyword, node))
        else:
            extra = f"there is no argument {keyword}" if keyword else "there are too many arguments"
            raise arguments.error(f"{extra}. {call.function} takes: {listing(parameters, 10)}.")
    return Arguments(call, arguments.given, tuple(rest))


def _parameter_named(keyword: str, parameters: Sequence[str], shortenable: Sequence[str]) -> str | None:
    if keyword in parameters:
        return keyword
    starts = [parameter for parameter in shortenable if parameter.startswith(keyword)]
    return starts[0] if len(starts) == 1 else None


def constants_in(node: Node) -> list[Any] | None:
    """The values of something written out, such as `c(-1, 1/2)` or `1:3`; None if it needs a column."""
    if isinstance(node, Constant):
        return [node.value]
    if isinstance(node, Name):
        return [NAMED_CONSTANTS[node.name]] if node.name in NAMED_CONSTANTS else None
    assert isinstance(node, Call | Sum)
    parts, count = [], 0
    for argument in node.arguments:
        if (values := constants_in(argument)) is None:
            return None
        parts.append(values)
        if (count := count + len(values)) > _MOST_CONSTANTS:
            raise DevianceError(f"{node.text:.60} lists more than {_MOST_CONSTANTS:,} values. Compute a column first.")
    if isinstance(node, Call) and node.function in ("c", "("):
        return [value for part in parts for value in part]
    if not parts or not all(isinstance(value, float) for part in parts for value in part):
        return None
    if isinstance(node, Call) and node.function == ":":
        return _range(node, parts[0], parts[1])
    if isinstance(node, Call) and node.function == "seq":
        return _sequence(node)
    return _computed(node, parts)


def _range(node: Node, first: list[float], last: list[float]) -> list[float]:
    if len(first) != 1 or len(last) != 1 or not abs(last[0] - first[0]) < _LONGEST_RANGE:
        raise DevianceError(f"{node.text} must run between two numbers less than {_LONGEST_RANGE:,} apart.")
    step = math.copysign(1, last[0] - first[0])
    return [first[0] + step * count for count in range(int(abs(last[0] - first[0]) + 1e-10) + 1)]


def _sequence(call: Call) -> list[float]:
    arguments = matched(call, ("from", "to", "by", "length.out"))
    ends = [arguments.numbers(name) or [] for name in ("from", "to")]
    if list(map(len, ends)) != [1, 1] or {"by", "length.out"} <= arguments.given.keys():
        raise arguments.error("give one number each for from and to, and then either by or length.out.")
    (first,), (last,) = ends
    if "length.out" in arguments.given and math.isfinite(last - first):
        return np.linspace(first, last, arguments.whole("length.out", 1, 1, _LONGEST_RANGE)).tolist()
    step, *more = arguments.numbers("by") or [math.copysign(1, last - first)]
    if more or not step or not math.isfinite(step) or not 0 <= (last - first) / step < _LONGEST_RANGE:
        raise arguments.error(f"by must be one number that gets there in under {_LONGEST_RANGE:,} steps.")
    values = first + step * np.arange(int((last - first) / step + 1e-10) + 1)
    return np.clip(values, min(first, last), max(first, last)).tolist()


def _computed(node: Call | Sum, parts: list[list[float]]) -> list[float] | None:
    if len({len(part) for part in parts} - {1}) > 1:
        return None
    arrays = [np.array(part) for part in parts]
    if isinstance(node, Sum):
        signed = [array if sign == "+" else -array for sign, array in zip(node.signs, arrays, strict=True)]
        return sum(signed[1:], signed[0]).tolist()
    if node.function in ARITHMETIC:
        return ARITHMETIC[node.function](*([0.0, *arrays] if len(arrays) == 1 else arrays)).tolist()
    if node.function in ELEMENTWISE and len(arrays) == 1:
        return ELEMENTWISE[node.function](arrays[0]).tolist()
    return None
