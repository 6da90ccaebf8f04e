"""A variable of a formula to a column. Only the operators and the closed set of functions can run."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deviance.data.columns import Column, Factor, Numbers
from deviance.data.source import Source
from deviance.data.table import Chunk
from deviance.design import operators
from deviance.design.arguments import NAMED_CONSTANTS, constants_in
from deviance.design.functions import Use, bind
from deviance.design.layout import MAX_COLUMNS
from deviance.design.operators import COMPARISONS, numeric
from deviance.formula import nodes
from deviance.formula.nodes import Call, Constant, Name, Node, Sum
from deviance.runtime.errors import DevianceError

_ZERO = Numbers(np.array(0.0))


@dataclass(slots=True)
class Scope:
    """Where a variable finds its columns, and what its functions have learned."""

    column: Callable[[str], Column]
    names: Container[str]
    states: Mapping[str, Any]
    unseen: str = "error"
    made: int = 0  # columns that functions have made as matrices

    def variable(self, node: Node) -> Column:
        """A value for every row."""
        column = self.value(node)
        if isinstance(node, Name) and node.name in self.names:
            return column
        per_row = column.codes.ndim if isinstance(column, Factor) else column.values.ndim - bool(column.suffixes)
        if not per_row:
            why = "is a single value" if columns_in(node, self.names) else "uses no column of the table"
            raise DevianceError(f"{node.text} {why}, so it cannot be a variable.")
        return column

    def value(self, node: Node) -> Column:
        if isinstance(node, Name):
            return self.column(node.name) if node.name in self.names else _single(NAMED_CONSTANTS[node.name])
        if isinstance(node, Constant):
            return _single(node.value)
        if isinstance(node, Sum):
            total = self.value(node.arguments[0])
            for sign, part in zip(node.signs[1:], node.arguments[1:], strict=True):
                total = operators.arithmetic(sign, total, self.value(part), (node.arguments[0], part), node)
            return total
        assert isinstance(node, Call)
        column = bind(node)[0].apply(self.use(node)) if _is_function(node) else self._operation(node)
        if isinstance(column, Numbers) and column.suffixes:
            self.made += len(column.suffixes)
            if self.made > MAX_COLUMNS:
                raise DevianceError(f"The formula's functions make more than {MAX_COLUMNS:,} columns. Use fewer.")
        return column

    def use(self, call: Call) -> Use:
        function, arguments, inputs = bind(call)
        columns = list(map(self.variable if function.learn else self.value, inputs))
        return Use(arguments, inputs, columns, self.states.get(call.text), self.unseen)

    def _operation(self, node: Call) -> Column:
        operator, parts = node.function, node.arguments
        if operator == "%in%":
            values = constants_in(parts[1])
            if values is None:
                raise DevianceError(f'In {node.text}, %in% needs values written out, such as c("a", "b").')
            return operators.among(operators.vector(self.variable(parts[0]), parts[0]), values)
        if operator == ":":
            raise DevianceError(f"Inside a call, {node.text} is not an interaction. Multiply with *.")
        sides = [self.value(part) for part in parts]
        if operator == "(":
            return sides[0]
        if operator == "!":
            return operators.compare("==", numeric(sides[0], parts[0]), _ZERO, node)
        if len(sides) == 1:
            return operators.arithmetic(operator, _ZERO, sides[0], (node, parts[0]), node)
        if operator in COMPARISONS:
            return operators.compare(operator, sides[0], sides[1], node)
        if operator[0] in "&|":
            return operators.connect(operator, numeric(sides[0], parts[0]), numeric(sides[1], parts[1]), node)
        return operators.arithmetic(operator, sides[0], sides[1], parts, node)


def _is_function(call: Call) -> bool:
    return call.function[0].isalpha() or call.function[0] in "._"


def _single(value: Any) -> Column:
    if value is None:
        raise DevianceError("NULL cannot be used as a value in a formula. Write NA for a gap.")
    if isinstance(value, str):
        return Factor(np.array(0), (value,))
    return Numbers(np.array(float(value)), "logical" if isinstance(value, bool) else "number")


def _calls_in(node: Node) -> Iterator[Call]:
    """The calls that work on columns, inner ones first."""
    if isinstance(node, Call) and _is_function(node):
        for part in bind(node)[2]:
            yield from _calls_in(part)
        yield node
    elif isinstance(node, Call | Sum):
        listed = isinstance(node, Call) and node.function == "%in%"
        for part in node.arguments[:1] if listed else node.arguments:
            yield from _calls_in(part)


def columns_in(node: Node, names: Container[str]) -> list[str]:
    """The columns that a variable needs. `T`, `F` and `pi` are columns only if the table has them."""
    if isinstance(node, Name) and node != nodes.DOT:
        return [node.name]
    if nodes.DOT in nodes.walk(node):
        raise DevianceError(f"In {node.text}, `.` cannot stand inside a call. Name the columns.")
    return [name for name in nodes.names_in(node) if name in names or name not in NAMED_CONSTANTS]


def learn_states(
    variables: list[Node], chunks: Source[Chunk], names: Container[str], in_resample: bool = False
) -> dict[str, Any]:
    """What each call learns from all the rows, before any are dropped for gaps, as in R."""
    states: dict[str, Any] = {}

    def uses_of(call: Call) -> Source[Use]:
        return chunks.map(
            lambda chunk: replace(Scope(chunk.__getitem__, names, states).use(call), in_resample=in_resample)
        )

    for variable in variables:
        for call in _calls_in(variable):
            function, arguments, _ = bind(call)
            if function.learn and call.text not in states:
                states[call.text] = function.learn(arguments, uses_of(call))
    return states
