"""The closed set of functions that a formula may call."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deviance.data.columns import Array, Column, Factor, Numbers, as_factor, as_number, gaps_in
from deviance.data.source import Source
from deviance.design import bases, factors
from deviance.design.arguments import Arguments, constants_in, matched
from deviance.design.operators import ELEMENTWISE, TIMES, floats, like, numeric, vector
from deviance.design.summaries import SUMMARIES, learn_summary
from deviance.design.text import not_numbers
from deviance.formula.nodes import Call, Name, Node
from deviance.runtime.errors import DevianceError, suggestion

_KNOWN_AS = {"C": "factor", "ln": "log", "s": "ns", "logit": "qlogis"}


@dataclass(frozen=True)
class Use:
    """One use of a function: its arguments, the columns among them, and what it learned."""

    arguments: Arguments
    nodes: list[Node]
    columns: list[Column]
    state: Any = None
    unseen: str = "error"
    in_resample: bool = False  # which may miss a rare level

    def numbers(self) -> list[Numbers]:
        return list(map(numeric, self.columns, self.nodes, strict=True))

    def vectors(self) -> list[Column]:
        return list(map(vector, self.columns, self.nodes, strict=True))

    def arrays(self) -> list[Array]:
        return [numeric(column, node).floats() for column, node in zip(self.vectors(), self.nodes, strict=True)]


@dataclass(frozen=True)
class Function:
    parameters: str  # as R names and orders them; a star marks those that take columns
    apply: Callable[[Use], Column]
    learn: Callable[[Arguments, Source[Use]], Any] | None = None


@functools.lru_cache(maxsize=4096)
def bind(call: Call) -> tuple[Function, Arguments, list[Node]]:
    """The function, its matched arguments, and those of them that are columns."""
    if call.function not in FUNCTIONS:
        raise DevianceError(
            f"A formula cannot call {call.function}(). {_advice(call.function)}Compute the column first, "
            f"or use one of: {', '.join(sorted(FUNCTIONS, key=str.lower))}."
        )
    function = FUNCTIONS[call.function]
    parameters = function.parameters.split()
    arguments = matched(call, [parameter.strip("*?") for parameter in parameters])
    if call.function != "cbind" and (unknown := [keyword for keyword, _ in arguments.rest if keyword]):
        raise arguments.error(f"there is no argument {unknown[0]}.")
    if call.function == "poly" and len(arguments.rest) == 1 and constants_in(arguments.rest[0][1]):
        arguments = Arguments(call, {"degree": arguments.rest[0][1]} | arguments.given, ())
    required = [arguments.node(name[1:]) for name in parameters if name[0] == "*" and name[-1] != "?"]
    optional = [arguments.given[name[1:-1]] for name in parameters if name[-1] == "?" and name[1:-1] in arguments.given]
    nodes = required + optional + [node for _, node in arguments.rest]
    if not nodes:
        raise arguments.error("there is nothing to work on.")
    return function, arguments, nodes


def _advice(name: str) -> str:
    if name in ("c", "seq"):
        return f"{name}() lists an option's values, as in knots = {name}(1, 2), or follows %in%. "
    if name in ("Surv", "strata", "Error"):
        return "Survival models and error strata are not supported. "
    nearest = suggestion(_KNOWN_AS.get(name, name.removeprefix("np.")), FUNCTIONS)
    return f"{nearest} " if nearest.startswith("Did") else ""


def _elementwise(use: Use) -> Column:
    numbers = use.numbers()
    values, *base = floats(numbers, use.arguments.call)
    result = ELEMENTWISE[use.arguments.call.function](values)
    if base and base[0].ndim == 0 and base[0] in (2, 10):  # exact at powers of the base
        return like(ELEMENTWISE[f"log{base[0]:.0f}"](values), numbers)
    return like(result / np.log(base[0]) if base else result, numbers)


def _round(use: Use) -> Column:
    """To the nearer of the two candidates as floats, as R 4 does: 0.15 is a little under, so 0.1."""
    (column,) = use.numbers()
    x, digits = column.floats(), use.arguments.whole("digits", 0, -300, 300)
    scaled = x * 10.0**digits
    floor = np.floor(scaled)
    down, up = floor / 10.0**digits, np.ceil(scaled) / 10.0**digits
    rounded = np.where((x - down < up - x) | ((x - down == up - x) & (floor % 2 == 0)), down, up)
    return like(np.where(np.abs(scaled) < 1e15, rounded, x), [column])


def _extreme(use: Use) -> Column:
    skip = use.arguments.flag("na.rm", False)
    least, greatest = (np.fmin, np.fmax) if skip else (np.minimum, np.maximum)
    numbers = use.numbers()
    pick = least if use.arguments.call.function == "pmin" else greatest
    return like(functools.reduce(pick, floats(numbers, use.arguments.call)), numbers)


def _ifelse(use: Use) -> Column:
    test, yes, no = use.vectors()
    truth = numeric(test, use.nodes[0]).floats()
    if isinstance(yes, Numbers) and isinstance(no, Numbers):
        kinds = {side.kind for side in (yes, no) if side.values.ndim or not np.isnan(side.values)}
        kind = next((kind for kind in (*TIMES, "number") if kind in kinds), "logical")
        return Numbers(np.where(np.isnan(truth), np.nan, np.where(truth, yes.floats(), no.floats())), kind)
    yes, no = as_factor(yes), as_factor(no)
    labels = list(dict.fromkeys(yes.labels + no.labels))
    first, second = (side.looked_up(side.positions_in(labels), -1, np.int32) for side in (yes, no))
    return Factor(np.where(np.isnan(truth), -1, np.where(truth, first, second)), tuple(labels))


def _as_numeric(use: Use) -> Numbers:
    (column,) = use.vectors()
    if isinstance(column, Numbers):
        return Numbers(column.values)
    if column.declared:
        return Numbers(column.looked_up(range(1, len(column.levels) + 1), np.nan))
    numbers = Numbers(column.looked_up([as_number(level) for level in column.levels], np.nan))
    if (gaps_in(numbers) & ~gaps_in(column)).any():
        name = use.nodes[0].text
        if np.isnan(numbers.values).all():
            raise use.arguments.error(f"{name} holds words. To number its levels, write as.numeric(factor({name})).")
        raise not_numbers(column, name)
    return numbers


def _summary(name: str) -> Function:
    def apply(use: Use) -> Column:
        kind = use.columns[0].kind if isinstance(use.columns[0], Numbers) else None
        return Numbers(np.array(use.state), kind if kind in TIMES and name != "sd" else "number")

    def values(use: Use) -> Array:
        column = use.vectors()[0]
        return column.floats() if isinstance(column, Numbers) else use.arrays()[0]  # dates too

    parameters = "*x probs na.rm" if name == "quantile" else "... na.rm"
    return Function(parameters, apply, lambda arguments, uses: learn_summary(arguments, uses.view(values)))


def _cbind(use: Use) -> Column:
    rows: list[Array] = []
    suffixes: list[str] = []
    for (keyword, node), column in zip(use.arguments.rest, use.numbers(), strict=True):
        rows += list(column.floats()) if column.suffixes else [column.floats()]
        suffixes += column.suffixes or [keyword or (node.name if isinstance(node, Name) else "")]
    if not any(suffixes):
        suffixes = [str(number + 1) for number in range(len(rows))]
    return Numbers(np.array(np.broadcast_arrays(*rows)), suffixes=tuple(suffixes))


def _cut(use: Use) -> Column:
    factor = factors.apply_cut(use.arguments, use.arrays()[0], use.state)
    labels = use.arguments.values("labels")
    return _as_numeric(replace(use, columns=[factor])) if labels and labels[0] is False else factor


def _factor(parameters: str) -> Function:
    return Function(
        parameters,
        lambda use: factors.apply_factor(use.arguments, use.vectors()[0], use.state, use.unseen),
        lambda arguments, uses: factors.learn_factor(arguments, uses.view(Use.vectors)),
    )


def _spline(parameters: str) -> Function:
    return Function(
        parameters,
        lambda use: bases.apply_spline(use.arguments, use.arrays()[0], use.state),
        lambda arguments, uses: bases.learn_spline(arguments, uses.view(lambda use: use.arrays()[0])),
    )


FUNCTIONS = {
    **{name: Function("*x", _elementwise) for name in ELEMENTWISE},
    **{name: _summary(name) for name in SUMMARIES},
    "log": Function("*x *base?", _elementwise),
    "I": Function("*x", lambda use: use.columns[0]),
    "offset": Function("*object", lambda use: Numbers(use.arrays()[0])),
    "round": Function("*x digits", _round),
    "pmin": Function("... na.rm", _extreme),
    "pmax": Function("... na.rm", _extreme),
    "ifelse": Function("*test *yes *no", _ifelse),
    "is.na": Function("*x", lambda use: Numbers(gaps_in(use.vectors()[0]), "logical")),
    "as.numeric": Function("*x", _as_numeric),
    "unclass": Function("*x", _as_numeric),
    "as.integer": Function("*x", lambda use: Numbers(np.trunc(_as_numeric(use).floats()))),
    "cbind": Function("...", _cbind),
    "factor": _factor("*x levels labels exclude ordered"),
    "ordered": _factor("*x levels labels exclude"),
    "as.factor": _factor("*x"),
    "relevel": Function(
        "*x ref",
        lambda use: factors.recoded(use.vectors()[0], use.state, use.nodes[0].text, use.unseen),
        lambda arguments, uses: factors.learn_relevel(arguments, uses.view(Use.vectors), uses.first().in_resample),
    ),
    "interaction": Function(
        "... drop sep",
        lambda use: factors.apply_interaction(use.arguments, use.vectors(), use.state, use.unseen),
        lambda arguments, uses: factors.learn_interaction(arguments, uses.view(Use.vectors)),
    ),
    "cut": Function(
        "*x breaks labels include.lowest right dig.lab ordered_result",
        _cut,
        lambda arguments, uses: factors.learn_cut(arguments, uses.view(lambda use: use.arrays()[0])),
    ),
    "scale": Function(
        "*x center scale",
        lambda use: bases.apply_scale(use.numbers()[0], use.state),
        lambda arguments, uses: bases.learn_scale(arguments, uses.view(lambda use: use.numbers()[0].floats())),
    ),
    "poly": Function(
        "*x ... degree raw",
        lambda use: bases.apply_poly(use.arguments, use.arrays(), use.state),
        lambda arguments, uses: bases.learn_poly(arguments, uses.view(Use.arrays)),
    ),
    "bs": _spline("*x df knots degree intercept Boundary.knots"),
    "ns": _spline("*x df knots intercept Boundary.knots"),
}
