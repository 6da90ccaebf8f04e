"""The parsed form of a formula. Every node carries its text as R would print it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from deviance.runtime.errors import DevianceError

MAX_NESTING = 100
TOO_DEEP = f"The formula is nested more than {MAX_NESTING} deep. Compute the expression as a column first."

_PLAIN_NAME = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*")
_RESERVED = {"if", "else", "repeat", "while", "function", "for", "in", "next", "break"}
WORDS = {"TRUE": True, "FALSE": False, "NULL": None, "NA": math.nan, "NaN": math.nan, "Inf": math.inf}
_UNSPACED = {"/", "^", ":", "%%", "%/%"}


@dataclass(frozen=True)
class Node:
    """Nodes with the same text are the same variable, as in R."""

    text: str
    depth: int = field(compare=False)


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: float | bool | str | None


@dataclass(frozen=True, eq=False)
class Call(Node):
    """A function, an operator, or parentheses, whose function is "(" ."""

    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[str | None, ...]


@dataclass(frozen=True, eq=False)
class Sum(Node):
    """`a + b - c`, kept flat so that a formula may have thousands of terms."""

    arguments: tuple[Node, ...]
    signs: tuple[str, ...]


DOT = Name(".", 1, ".")


def quoted(name: str) -> str:
    """The name as it must be written in a formula."""
    if _PLAIN_NAME.fullmatch(name) and name not in _RESERVED and name not in WORDS and name != ".":
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def number_text(value: float, digits: int = 15) -> str:
    """R's spelling of a number: fixed or scientific, whichever is shorter."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa
    decimals = len(mantissa.partition(".")[2]) - int(exponent)
    fixed, scientific = f"{value + 0.0:.{max(decimals, 0)}f}", f"{mantissa}e{exponent}"
    return fixed if len(fixed) <= len(scientific) else scientific


def name(column: str) -> Name:
    return Name(quoted(column), 1, column)


def call(function: str, arguments: Sequence[Node], keywords: Sequence[str | None]) -> Call:
    texts = (
        argument.text if keyword is None else f"{quoted(keyword)} = {argument.text}"
        for keyword, argument in zip(keywords, arguments, strict=True)
    )
    text = f"{function}({', '.join(texts)})"
    return Call(text, _depth_over(arguments), function, tuple(arguments), tuple(keywords))


def operation(operator: str, *operands: Node) -> Call:
    if operator == "(":
        text = f"({operands[0].text})"
    elif len(operands) == 1:
        text = operator + operands[0].text
    else:
        text = (operator if operator in _UNSPACED else f" {operator} ").join(node.text for node in operands)
    return Call(text, _depth_over(operands), operator, operands, (None,) * len(operands))


def total(arguments: Sequence[Node], signs: Sequence[str]) -> Sum:
    rest = (f" {sign} {node.text}" for sign, node in zip(signs[1:], arguments[1:], strict=True))
    return Sum(arguments[0].text + "".join(rest), _depth_over(arguments), tuple(arguments), tuple(signs))


def is_operation(node: Node) -> bool:
    """Whether it is an operator with its operands, and neither a function nor parentheses."""
    return isinstance(node, Sum) or (isinstance(node, Call) and node.function[0] in "+-*/^:%<>=!&|")


def grouped(node: Node) -> Node:
    """In parentheses, if an operator beside it could otherwise take a part of it."""
    return operation("(", node) if is_operation(node) else node


def walk(node: Node) -> Iterator[Node]:
    """Every node in the tree, children before their parents."""
    if isinstance(node, Call | Sum):
        for argument in node.arguments:
            yield from walk(argument)
    yield node


def names_in(node: Node) -> list[str]:
    return [part.name for part in walk(node) if isinstance(part, Name)]


def _depth_over(children: Sequence[Node]) -> int:
    depth = 1 + max((child.depth for child in children), default=0)
    if depth > MAX_NESTING:
        raise DevianceError(TOO_DEEP)
    return depth
