"""Formula text to nodes, with R's operators and precedence. Nothing is ever run as Python."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedInput, UnexpectedToken, v_args

from deviance.display.text import width
from deviance.formula import nodes
from deviance.formula.nodes import Constant, Node
from deviance.runtime.errors import DevianceError

MAX_LENGTH = 1_000_000
_MOST_PENDING = 10 * nodes.MAX_NESTING  # symbols on the parser's stack, where a level of nesting has at most 5
_HEAP_OF_MARKS = re.compile(r"(?<![^\w\s\0-\x7f])[^\w\s\0-\x7f]{1000}")  # which takes quadratic time to normalise

_GRAMMAR = r"""
formula: [either] "~" either
expression: either

?either: both | either OR both -> binary
?both: negation | both AND negation -> binary
?negation: comparison | NOT negation -> unary
?comparison: sum | sum COMPARE sum -> binary
?sum: product (SIGN product)*
?product: special | product TIMES special -> binary
?special: range | special SPECIAL range -> binary
?range: signed | range COLON signed -> binary
?signed: power | SIGN signed -> unary
?power: atom | atom POWER signed -> binary
?atom: NAME -> name
     | BACKTICKED -> backticked
     | NUMBER -> number
     | STRING -> string
     | "(" either ")" -> group
     | [PACKAGE] NAME "(" (argument ("," argument)*)? ")" -> call
argument: either | (NAME | BACKTICKED | STRING) "=" either

OR: /\|\|?/
AND: /&&?/
NOT: /!(?!=)/
COMPARE.2: /[<>=!]=|[<>]/
SIGN: /[+-]/
TIMES: /\*(?!\*)|\//
SPECIAL: /%(in|\/)?%/
COLON: ":"
POWER: /\^|\*\*/
PACKAGE.2: /(base|stats|splines)::/
NUMBER: /(0[xX][0-9a-fA-F]{1,15}|([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)L?/
NAME: /([^\W\d]|\.(?![0-9]))[\w.]*/
BACKTICKED: /`[^`\\]*(?:\\.[^`\\]*)*`/
STRING: /"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'/
%ignore /\s+/
"""


@dataclass(frozen=True)
class Formula:
    response: Node | None
    predictors: Node

    @property
    def text(self) -> str:
        return f"{self.response.text if self.response else ''} ~ {self.predictors.text}".lstrip()


def parse(text: str) -> Formula:
    if not isinstance(text, str):
        raise DevianceError(
            f'The formula must be text such as "y ~ x1 + x2", not a {type(text).__name__}. '
            "It comes first, before the table."
        )
    return _parse(text, "formula")


def parse_expression(text: str) -> Node:
    return _parse(text, "expression")


@lru_cache(maxsize=256)
def _parse(text: str, start: str) -> Any:
    if len(text) > MAX_LENGTH:
        raise DevianceError(f"The formula is longer than {MAX_LENGTH:,} characters. Use `.` for many columns.")
    if _HEAP_OF_MARKS.search(text):
        raise DevianceError("The formula has a run of 1,000 or more accents or symbols. Check its encoding.")
    text = unicodedata.normalize("NFC", text)
    try:
        parser = _parser().parse_interactive(text, start=start)
        for _ in parser.iter_parse():
            if len(parser.parser_state.state_stack) > _MOST_PENDING:
                raise DevianceError(nodes.TOO_DEEP)
        return parser.feed_eof()
    except UnexpectedInput as error:
        raise DevianceError(_syntax_message(text, error)) from None


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", start=["formula", "expression"], transformer=_Build())


def _syntax_message(text: str, error: UnexpectedInput) -> str:
    ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    position = len(text.rstrip()) if ended else error.pos_in_stream or 0
    if "~" not in text:
        advice = 'A formula needs a ~ after the response, as in "y ~ x1 + x2".'
    elif ended:
        advice = "Close the parenthesis." if text.count("(") > text.count(")") else "Complete the last term."
    elif isinstance(error, UnexpectedCharacters) and text[position] in "`'\"":
        advice = "Close the quote."
    elif text[position] == "$":
        advice = "Name the column alone, without its table. Put a name that has a $ in `backticks`."
    else:
        advice = "Join terms with +, and put a name that has spaces or symbols in `backticks`."
    problem = "ends too soon" if ended else f"has a syntax error at character {position + 1}"
    line = re.sub(r"\s", " ", text)
    before = line[max(position - 60, 0) : position]
    return f"The formula {problem}:\n  {before}{line[position : position + 30]}\n  {' ' * width(before)}^\n{advice}"


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), token[1:-1])


@v_args(inline=True)
class _Build(Transformer[Token, Any]):
    def formula(self, response: Node | None, predictors: Node) -> Formula:
        return Formula(response, predictors)

    def expression(self, node: Node) -> Node:
        return node

    def binary(self, left: Node, operator: Token, right: Node) -> Node:
        return nodes.operation("^" if operator == "**" else str(operator), left, right)

    def unary(self, operator: Token, operand: Node) -> Node:
        return nodes.operation(str(operator), operand)

    def sum(self, *parts: Any) -> Node:
        return nodes.total(parts[::2], ["+", *map(str, parts[1::2])])

    def group(self, inner: Node) -> Node:
        return nodes.operation("(", inner)

    def name(self, token: Token) -> Node:
        word = str(token)
        if word in nodes.WORDS:
            return Constant(word, 1, nodes.WORDS[word])
        return nodes.DOT if word == "." else nodes.name(word)

    def backticked(self, token: Token) -> Node:
        return nodes.name(_unquoted(token))

    def number(self, token: Token) -> Node:
        digits = token.removesuffix("L")
        value = float(int(digits, 16)) if digits[:2].lower() == "0x" else float(digits)
        text = nodes.number_text(value)
        # The text is what a saved model keeps, so it must give the same number back.
        return Constant(text if float(text) == value else repr(value), 1, value)

    def string(self, token: Token) -> Node:
        value = _unquoted(token)
        escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\t", "\\t")
        return Constant(f'"{escaped}"', 1, value)

    def argument(self, *parts: Any) -> tuple[str | None, Node]:
        if len(parts) == 1:
            return None, parts[0]
        return str(parts[0]) if parts[0].type == "NAME" else _unquoted(parts[0]), parts[1]

    def call(self, package: Token | None, function: Token, *arguments: tuple[str | None, Node]) -> Node:
        if not (function[0].isalpha() or function[0] in "._"):
            raise DevianceError(f"A formula cannot call {function}(). A function's name begins with a letter.")
        call = nodes.call(str(function), [node for _, node in arguments], [key for key, _ in arguments])
        return call if package is None else replace(call, text=package + call.text)
