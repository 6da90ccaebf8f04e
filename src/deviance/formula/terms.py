"""R's term algebra: from a parsed formula to an ordered list of terms."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from deviance.formula import nodes
from deviance.formula.nodes import Call, Constant, Node, Sum
from deviance.formula.parse import Formula, parse
from deviance.runtime.errors import DevianceError

MAX_TERMS = 50_000
_MAX_WORK = 5_000_000  # terms made on the way, most of them repeats

Term = frozenset[int]  # positions in the list of variables


@dataclass(frozen=True, eq=False)
class Terms:
    """An expanded formula. A term is a tuple of variables; a variable is a column or a call."""

    response: Node | None
    terms: tuple[tuple[Node, ...], ...]
    intercept: bool
    offsets: tuple[Node, ...] = ()
    removed: tuple[Node, ...] = ()  # mentioned but in no term, and still checked for spelling
    notes: tuple[str, ...] = ()

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(":".join(variable.text for variable in term) for term in self.terms)

    @cached_property
    def written(self) -> tuple[str, ...]:
        """The labels as a formula needs them, where `x > 1` has parentheses."""
        return tuple(":".join(nodes.grouped(variable).text for variable in term) for term in self.terms)

    @cached_property
    def variables(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))

    @cached_property
    def terms_using(self) -> dict[str, list[int]]:
        """For each column, the positions of the terms that it enters."""
        found: dict[str, list[int]] = {}
        for at, term in enumerate(self.terms):
            for name in dict.fromkeys(name for node in term for name in nodes.names_in(node)):
                found.setdefault(name, []).append(at)
        return found

    def variables_using(self, name: str) -> list[Node]:
        near = dict.fromkeys(node for at in self.terms_using.get(name, ()) for node in self.terms[at])
        return [node for node in near if name in nodes.names_in(node)]

    @cached_property
    def predictor_names(self) -> tuple[str, ...]:
        used = self.variables + self.offsets
        return tuple(dict.fromkeys(name for node in used for name in nodes.names_in(node)))

    @property
    def right_side(self) -> str:
        parts = [*self.written, *(offset.text for offset in self.offsets)]
        return (" + ".join(parts) or "1") + ("" if self.intercept else " - 1")

    @property
    def text(self) -> str:
        return f"{self.response.text if self.response else ''} ~ {self.right_side}".lstrip()


@lru_cache(maxsize=256)
def has_dot(formula: Formula) -> bool:
    return nodes.DOT in nodes.walk(formula.predictors)


@lru_cache(maxsize=256)
def expand(formula: Formula, dot: tuple[str, ...] = ()) -> Terms:
    """The terms in R's order, with `.` standing for the given columns."""
    algebra = _Algebra(formula.response, dot)
    terms = sorted(algebra.terms_of(formula.predictors, adding=True), key=len)
    variables = list(algebra.positions)
    if formula.response is not None and frozenset({0}) in terms:
        terms.remove(frozenset({0}))
        algebra.notes.append(f"The response {formula.response.text} was left out of the predictors.")
    spelled = [tuple(variables[position] for position in sorted(term)) for term in terms]
    for term in spelled:
        if len(term) > 1 and any(map(_is_offset, term)):
            raise DevianceError("An offset cannot be part of an interaction. Add it alone: + offset(...).")
    used = {variable for term in spelled for variable in term}
    return Terms(
        formula.response,
        tuple(term for term in spelled if not _is_offset(term[0])),
        algebra.intercept,
        offsets=tuple(term[0] for term in spelled if _is_offset(term[0])),
        removed=tuple(node for node in variables if node not in used and node != formula.response),
        notes=tuple(algebra.notes),
    )


def updated(old: Terms, change: str) -> Terms:
    """As R's `update`: on each side of the change, `.` stands for what was there."""
    new = parse(change)
    response = old.response
    if new.response is not None:
        response = new.response if old.response is None else _replace_dot(new.response, old.response)
    # Offsets stay out of the dot, so that `.^2` does not cross them.
    before = nodes.operation("(", parse(replace(old, offsets=()).text).predictors)
    right = _replace_dot(new.predictors, before)
    if old.offsets and has_dot(new):
        parts, signs = (right.arguments, right.signs) if isinstance(right, Sum) else ((right,), ("+",))
        right = nodes.total((*old.offsets, *parts), ("+",) * len(old.offsets) + signs)
    return expand(Formula(response, right))


def substituted(old: Formula, change: str) -> Formula:
    """As `updated`, but on the formula as it was written, whose own `.` stays unexpanded."""
    new = parse(change)
    response = old.response if new.response is None else _replace_dot(new.response, old.response or nodes.DOT)
    return Formula(response, _replace_dot(new.predictors, nodes.operation("(", old.predictors)))


def _replace_dot(node: Node, replacement: Node) -> Node:
    if not isinstance(node, Call | Sum) or nodes.DOT not in nodes.walk(node):
        return replacement if node == nodes.DOT else node
    inner = nodes.grouped(replacement) if nodes.is_operation(node) else replacement
    arguments = [inner if part == nodes.DOT else _replace_dot(part, replacement) for part in node.arguments]
    if isinstance(node, Sum):
        return nodes.total(arguments, node.signs)
    if nodes.is_operation(node) or node.function == "(":
        return nodes.operation(node.function, *arguments)
    return nodes.call(node.function, arguments, node.keywords)


def _is_offset(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "offset"


class _Algebra:
    def __init__(self, response: Node | None, dot: tuple[str, ...]) -> None:
        self.positions: dict[Node, int] = {} if response is None else {response: 0}
        self.dot = dot
        self.intercept = True
        self.notes: list[str] = []
        self.work = 0

    def terms_of(self, node: Node, adding: bool) -> list[Term]:
        """`adding` is false under a minus sign, where 1 and 0 swap their meanings."""
        if node == nodes.DOT:
            return self._distinct(self._dot_terms)
        if isinstance(node, Constant):
            if node.value not in (0, 1):
                raise DevianceError(
                    f"{node.text} cannot be a term. Only 0 and 1 can; put arithmetic inside I(), "
                    "and a column name in `backticks`, not quotes."
                )
            self.intercept = adding == (node.value == 1)
            return []
        if isinstance(node, Sum):
            return self._sum(node.arguments, node.signs, adding)
        if not isinstance(node, Call):
            return [self._variable(node)]
        match node.function, node.arguments:
            case "(", (inner,):
                return self.terms_of(inner, adding)
            case "+" | "-", (inner,):
                return self._sum((inner,), (node.function,), adding)
            case "^", (base, exponent):
                return self._power(node, self.terms_of(base, adding), exponent)
            case ":" | "*" | "/" | "%in%", (left, right):
                return self._product(node.function, self.terms_of(left, adding), self.terms_of(right, adding))
            case "|" | "||", _:
                raise DevianceError(
                    f"{node.text} looks like a random effect, and mixed models are not supported. "
                    f"Add the group as a factor, or write I({node.text}) for a logical or."
                )
        return [self._variable(node)]

    @cached_property
    def _dot_terms(self) -> list[Term]:
        return [self._variable(nodes.name(column)) for column in self.dot]

    def _variable(self, node: Node) -> Term:
        return frozenset({self.positions.setdefault(node, len(self.positions))})

    def _distinct(self, terms: Iterable[Term]) -> list[Term]:
        found: dict[Term, None] = {}
        for term in terms:
            found[term] = None
            self.work += 1 + len(term) // 32
            if len(found) > MAX_TERMS or self.work > _MAX_WORK:
                counting = "" if len(found) > MAX_TERMS else ", counting repeats"
                raise DevianceError(
                    f"The formula expands to more than {MAX_TERMS:,} terms{counting}. Use fewer or lower interactions."
                )
        return list(found)

    def _crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        return self._distinct(first | second for first in left for second in right)

    def _sum(self, parts: tuple[Node, ...], signs: tuple[str, ...], adding: bool) -> list[Term]:
        found: dict[Term, None] = {}
        for sign, part in zip(signs, parts, strict=True):
            for term in self.terms_of(part, adding == (sign == "+")):
                if sign == "+":
                    found[term] = None
                else:
                    found.pop(term, None)
            if len(found) > MAX_TERMS:
                break
        return self._distinct(found)

    def _product(self, operator: str, left: list[Term], right: list[Term]) -> list[Term]:
        if not left:
            return []
        if operator == ":":
            return self._crossed(left, right)
        if operator == "*":
            return self._distinct(left + right + self._crossed(left, right))
        if operator == "/":
            return self._distinct(left + self._crossed([frozenset().union(*left)], right))
        return self._crossed(left, [frozenset().union(*right)])

    def _power(self, node: Node, base: list[Term], exponent: Node) -> list[Term]:
        order = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(order, float) or not order.is_integer() or order < 1:
            raise DevianceError(
                f"In {node.text}, ^ crosses terms and needs a whole number. For a power, write I({node.text})."
            )
        if len(base) == 1:
            self.notes.append(
                f"In a formula, {node.text} crosses a term with itself and adds nothing, as in R. "
                f"For a power, write I({node.text})."
            )
        terms = base
        for _ in range(min(int(order), len(base) + 1) - 1):
            terms = self._crossed(base, terms)
        return terms
