"""A formula's variables in SQL: the counterpart of `design.expressions`, for a formula that has been fitted."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy import func

from deviance.data.columns import Factor, Levels, as_number, label
from deviance.design.arguments import Arguments, constants_in
from deviance.design.blueprint import Blueprint
from deviance.design.expressions import Scope
from deviance.design.factors import apply_factor
from deviance.design.functions import bind
from deviance.design.operators import TIMES, as_dates
from deviance.formula.nodes import Call, Name, Node, Sum, names_in
from deviance.runtime.errors import DevianceError
from deviance.store.sql import bases, labels
from deviance.store.sql.arithmetic import INFINITY, Arithmetic, Number, constant, logical, size
from deviance.store.sql.dialects import Sql
from deviance.store.sql.labels import Labels, as_labels
from deviance.store.sql.query import Query, expression, looked_up, when

Value = Any  # a Number, Labels, or a list of Numbers for a matrix

_COMPARISONS = {
    "==": (operator.eq, operator.ne),  # each with its opposite
    "!=": (operator.ne, operator.eq),
    "<": (operator.lt, operator.ge),
    "<=": (operator.le, operator.gt),
    ">": (operator.gt, operator.le),
    ">=": (operator.ge, operator.lt),
}


class Variables:
    def __init__(self, query: Query, blueprint: Blueprint, column: Callable[[str], Value]) -> None:
        self.query, self.blueprint, self.column = query, blueprint, column
        self.math = Arithmetic(query)
        self._known: dict[str, Value] = {}

    def value(self, node: Node) -> Value:
        if node.text not in self._known:
            self._known[node.text] = self._value(node)
        return self._known[node.text]

    def _value(self, node: Node) -> Value:
        if not any(name in self.blueprint.kinds for name in names_in(node)):
            return self._constant(node)
        if isinstance(node, Name):
            column, kind = self.column(node.name), self.blueprint.kinds[node.name]
            if isinstance(kind, Levels):
                return labels.recoded(self.query, column, kind)
            return replace(column, declared=False) if kind == "text" else column
        if isinstance(node, Sum):
            parts = list(map(self.value, node.arguments))
            return self._each(lambda *xs: self.math.add(*xs, signs=node.signs), parts, _kind_of_sum(parts, node.signs))
        assert isinstance(node, Call)
        if not node.function[0].isalpha():
            return self._operation(node)
        _, arguments, inputs = bind(node)
        values, state = list(map(self.value, inputs)), self.blueprint.states.get(node.text)
        if isinstance(state, float):  # a summary of the training rows
            unit = _kind(values[0])
            return Number(constant(state), unit if unit in TIMES and node.function != "sd" else "number")
        return self._call(arguments, values, state)

    def _constant(self, node: Node) -> Value:
        with np.errstate(all="ignore"):
            column: Any = Scope(dict[str, Any]().__getitem__, (), {}).value(node)
        if isinstance(column, Factor):
            level = column.levels[int(column.codes)]
            return Labels(lambda wanted: labels.position_of(level, wanted), Levels((level,)))
        numbers = [Number(constant(value), column.kind) for value in column.floats().ravel().tolist()]
        return numbers if column.suffixes else numbers[0]

    def _each(self, function: Callable[..., Sql], operands: Sequence[Value], kind: str = "number") -> Value:
        """Column by column, where an operand is a matrix."""
        widths = [len(operand) for operand in operands if isinstance(operand, list)]
        if widths:
            matrices = [operand if isinstance(operand, list) else [operand] * widths[0] for operand in operands]
            return [self._each(function, column, kind) for column in zip(*matrices, strict=True)]
        result = function(*(self.query.named(operand.sql) for operand in operands))
        return result if isinstance(result, Number) else Number(result, kind)

    def _operation(self, node: Call) -> Value:
        math, mark = self.math, node.function
        if mark == "%in%":
            return self._among(_single(self.value(node.arguments[0])), constants_in(node.arguments[1]) or [])
        sides = list(map(self.value, node.arguments))
        if mark == "!":
            return self._each(lambda x: logical(x == 0.0, x != 0.0), sides)
        if len(sides) == 1:
            return self._each(lambda x: 0.0 - x, sides) if mark == "-" else sides[0]
        if mark in _COMPARISONS:
            return self._compared(node, *sides)
        if mark[0] in "&|":
            return self._each(_both if mark[0] == "&" else _either, sides)
        ways = {"*": math.multiply, "/": math.divide, "^": math.power, "%%": math.modulo, "%/%": math.floor_divide}
        return self._each(ways[mark], sides, "duration" if _kind(sides[0]) == "duration" else "number")

    def _among(self, value: Value, listed: list[Any]) -> Number:
        wanted = list(dict.fromkeys(map(label, listed)))
        position = as_labels(self.query, value).position(wanted)
        return logical(func.coalesce(position, 0 if "NaN" in wanted else -1) >= 0, True)

    def _compared(self, node: Call, left: Value, right: Value) -> Value:
        holds, fails = _COMPARISONS[node.function]
        left, right = _date_if_facing_one(left, right, node), _date_if_facing_one(right, left, node)
        if not isinstance(left, Labels) and not isinstance(right, Labels):
            return self._each(lambda a, b: logical(holds(a, b), fails(a, b)), [left, right])
        sides = [as_labels(self.query, _single(side)) for side in (left, right)]
        if known := [side.levels for side in sides if side.levels]:
            levels = max(known, key=lambda levels: levels.ordered)
            a, b = (self.query.named(side.position(levels.values)) for side in sides)
            return logical(holds(a, b), fails(a, b))
        if not all(side.column for side in sides):
            raise _inexpressible(node)
        a, b = (labels.read_text(self.query, side.column or "") for side in sides)
        return Number(self.query.named(logical(holds(a, b), fails(a, b)).sql), "logical")

    def _call(self, arguments: Arguments, inputs: list[Value], state: Any) -> Value:
        math, name, first = self.math, arguments.call.function, _single(inputs[0])
        match name:
            case "I" | "offset":
                return inputs[0]
            case "log":
                return self._each(math.ln if len(inputs) == 1 else math.log, inputs)
            case "log2" | "log10":
                return self._each(lambda x: math.log(x, float(name[3:])), inputs)
            case "log1p" | "exp" | "sqrt" | "abs":
                return self._each(size if name == "abs" else getattr(math, name), inputs)
            case "floor" | "ceiling" | "sin" | "cos" | "asin" | "qlogis" | "plogis":
                return self._each(getattr(math, name), inputs)
            case "as.integer":
                return Number(math.truncate(self._as_number(first, arguments.call).sql))
            case "round":
                return self._each(lambda x: math.round(x, arguments.whole("digits", 0, -300, 300)), inputs)
            case "pmin" | "pmax":
                return self._each(lambda *xs: self._extreme(xs, name, arguments.flag("na.rm", False)), inputs)
            case "ifelse":
                return self._chosen(*map(_single, inputs))
            case "is.na":
                return logical(first.is_gap, True)
            case "as.numeric" | "unclass":
                return self._as_number(first, arguments.call)
            case "cbind":
                return [column for each in inputs for column in columns_of(each)]
            case "factor" | "ordered" | "as.factor":
                each = apply_factor(arguments, Factor(np.arange(len(state.values)), state.values), state, "missing")
                code = labels.code_among(self.query, first, state)
                return labels.coded(self.query, code, Levels(each.levels, each.ordered), each.codes.tolist())
            case "relevel":
                return labels.recoded(self.query, first, state)
            case "cut":
                factor = bases.cut(self.query, arguments, first.sql, state)
                numbered = (arguments.values("labels") or [True])[0] is False
                return self._as_number(factor, arguments.call) if numbered else factor
            case "scale":
                parts = zip(columns_of(inputs[0]), state.centres, state.scales, strict=True)
                scaled = [standardised(math, *part) for part in parts]
                return scaled if isinstance(inputs[0], list) else scaled[0]
            case "poly":
                return list(map(Number, bases.poly(math, arguments, [_single(x).sql for x in inputs], state)))
            case "bs" | "ns":
                return [Number(x, finite=x) for x in bases.spline(math, arguments, first.sql, state)]
        raise _inexpressible(arguments.call)

    def _extreme(self, values: Sequence[Sql], name: str, skips_gaps: bool) -> Sql:
        beats, loser = (operator.le, 1e3 * INFINITY) if name == "pmin" else (operator.ge, -1e3 * INFINITY)
        if not skips_gaps:
            return self.math.extreme(values, beats)
        return func.nullif(self.math.extreme([func.coalesce(x, loser) for x in values], beats), loser)

    def _chosen(self, test: Number, yes: Value, no: Value) -> Value:
        named = self.query.named
        truth = named(test.sql)
        if isinstance(yes, Number) and isinstance(no, Number):
            kinds = {side.kind for side in (yes, no) if not _is_written_gap(side)}
            kind = next((kind for kind in (*TIMES, "number") if kind in kinds), "logical")
            return Number(when((truth != 0.0, named(yes.sql)), (truth == 0.0, named(no.sql))), kind)
        first, second = as_labels(self.query, yes), as_labels(self.query, no)

        def position(wanted: Sequence[Any]) -> Sql:
            return when((truth != 0.0, named(first.position(wanted))), (truth == 0.0, named(second.position(wanted))))

        known = first.levels and second.levels and dict.fromkeys(first.levels.labels + second.levels.labels)
        return Labels(position, Levels(tuple(known)) if known else None)

    def _as_number(self, value: Value, node: Node) -> Number:
        if isinstance(value, Number):
            return replace(value, kind="number")
        if value.levels is not None:
            code = self.query.named(value.position(value.levels.values))
            spelled = [constant(as_number(level)) for level in value.levels.values]
            return Number(code + 1.0 if value.declared else looked_up(code, spelled))
        if value.column is None:
            raise _inexpressible(node)
        return labels.read_number(self.query, value.column)


def standardised(math: Arithmetic, number: Number, centre: float, scale: float) -> Number:
    return Number(math.divide(math.add(number.sql, -float(centre)), float(scale)))


def columns_of(value: Value) -> list[Number]:
    return value if isinstance(value, list) else [value]


def _single(value: Value) -> Value:
    return columns_of(value)[0]


def _kind(value: Value) -> str | None:
    return value.kind if isinstance(value, Number) else None


def _kind_of_sum(parts: Sequence[Value], signs: Sequence[str]) -> str:
    dates = sum((_kind(part) == "date") * (-1 if sign == "-" else 1) for part, sign in zip(parts, signs, strict=True))
    return "date" if dates else "duration" if _kind(parts[0]) in TIMES else "number"


def _is_written_gap(number: Number) -> bool:
    return expression(number.sql).compare(constant(np.nan))


def _both(a: Sql, b: Sql) -> Number:
    a, b = expression(a), expression(b)
    return logical((a != 0.0) & (b != 0.0), (a == 0.0) | (b == 0.0))


def _either(a: Sql, b: Sql) -> Number:
    a, b = expression(a), expression(b)
    return logical((a != 0.0) | (b != 0.0), (a == 0.0) & (b == 0.0))


def _date_if_facing_one(value: Value, other: Value, node: Node) -> Value:
    if not (isinstance(value, Labels) and _kind(other) == "date"):
        return value
    if value.levels is None:
        raise _inexpressible(node)
    days = as_dates(Factor(np.arange(len(value.levels.values)), value.levels.values), node.text).values.tolist()
    code = value.position(value.levels.values)
    return Number(days[code] if isinstance(code, int) else looked_up(code, days), "date")


def _inexpressible(node: Node) -> DevianceError:
    return DevianceError(f"{node.text} cannot be written in SQL. Compute it as a column first, and fit on that.")
