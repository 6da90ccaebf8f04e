"""R's contrast rules: which columns each term makes, their order and their names."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from deviance.data.columns import Array
from deviance.formula.terms import Terms
from deviance.runtime.errors import DevianceError

MAX_COEFFICIENTS = 5_000  # of a likelihood fit
MAX_COLUMNS = 200_000  # of a penalised one
INTERCEPT = "(Intercept)"
_MOST_ORDERED_LEVELS = 95  # as in R


@dataclass(frozen=True)
class Shape:
    """All that the layout needs to know of a variable."""

    labels: tuple[str, ...]  # a factor's levels, or a matrix's column names
    kind: str = "numbers"  # or "factor", "ordered"


@dataclass(frozen=True)
class Part:
    """One variable within one term."""

    variable: int
    coding: str  # "numbers", "treatment", "dummies" or "polynomial"
    suffixes: tuple[str, ...]

    @property
    def is_indexed(self) -> bool:
        return self.coding in ("treatment", "dummies")


@dataclass(frozen=True, eq=False)
class Layout:
    names: tuple[str, ...]
    intercept: bool
    terms: tuple[tuple[Part, ...], ...]
    spans: tuple[range, ...]  # each term's columns

    @property
    def width(self) -> int:
        return len(self.names)

    def columns_of(self, terms: Iterable[int]) -> list[int]:
        return [column for term in terms for column in self.spans[term]]

    def only(self, terms: Sequence[int], intercept: bool) -> Layout:
        """Some of the terms, coded as they are here."""
        ends = list(itertools.accumulate((len(self.spans[term]) for term in terms), initial=int(intercept)))
        names = [INTERCEPT] * intercept + [self.names[column] for column in self.columns_of(terms)]
        spans = tuple(itertools.starmap(range, itertools.pairwise(ends)))
        return Layout(tuple(names), intercept, tuple(self.terms[term] for term in terms), spans)


@lru_cache(maxsize=256)
def lay_out(terms: Terms, shapes: tuple[Shape, ...]) -> Layout:
    coded = _code_terms(terms, shapes)
    widths = [math.prod(len(part.suffixes) for part in parts) for parts in coded]
    if sum(widths) > MAX_COLUMNS:
        raise too_many_coefficients(sum(widths) + terms.intercept, widest_term(terms, widths))
    names = [INTERCEPT] * terms.intercept
    spans = []
    for parts, width in zip(coded, widths, strict=True):
        spans.append(range(len(names), len(names) + width))
        pieces = [[terms.variables[part.variable].text + end for end in part.suffixes] for part in parts]
        names += [":".join(reversed(choice)) for choice in itertools.product(*reversed(pieces))]
    return Layout(_made_distinct(names), terms.intercept, tuple(coded), tuple(spans))


def widest_term(terms: Terms, widths: list[int]) -> str:
    most = max(widths)
    return f"{terms.labels[widths.index(most)]} alone makes {most:,}. " if most > 1 else ""


def too_many_coefficients(count: int, cause: str) -> DevianceError:
    return DevianceError(
        f"The model would have {count:,} coefficients, and the limit is {MAX_COEFFICIENTS:,} "
        f"({MAX_COLUMNS:,} for lasso and ridge). {cause}Pool rare levels, or use fewer terms."
    )


def _made_distinct(names: list[str]) -> tuple[str, ...]:
    """Column `x` at level `1` and column `x1` share a name in R. Here the later one gets `.1`."""
    taken, found = set(names), dict[str, None]()
    for name in names:
        if name in found:
            name = next(new for n in itertools.count(1) if (new := f"{name}.{n}") not in taken)
            taken.add(name)
        found[name] = None
    return tuple(found)


def _code_terms(terms: Terms, shapes: tuple[Shape, ...]) -> list[tuple[Part, ...]]:
    """A factor gets contrasts if the term without it lies within an earlier term, else all its dummies."""
    position = {variable: index for index, variable in enumerate(terms.variables)}
    earlier: dict[int, list[frozenset[int]]] = {index: [] for index in position.values()}
    needs_constant = not terms.intercept
    coded = []
    for term in terms.terms:
        members = [position[variable] for variable in term]
        whole, parts = frozenset(members), []
        for member in members:
            contrasts = True
            if shapes[member].kind != "numbers":
                margin = whole - {member}
                contrasts = not margin or any(margin <= other for other in earlier[min(margin)])
                if needs_constant:
                    contrasts = needs_constant = False
            parts.append(_part(member, shapes[member], contrasts, terms.variables[member].text))
        coded.append(tuple(parts))
        for member in members:
            earlier[member].append(whole)
    return coded


def _part(variable: int, shape: Shape, contrasts: bool, name: str) -> Part:
    if shape.kind == "numbers":
        return Part(variable, "numbers", shape.labels if len(shape.labels) > 1 else ("",))
    if not contrasts:
        return Part(variable, "dummies", shape.labels)
    if shape.kind == "factor":
        return Part(variable, "treatment", shape.labels[1:])
    if len(shape.labels) > _MOST_ORDERED_LEVELS:
        raise DevianceError(
            f"The ordered factor {name} has {len(shape.labels):,} levels, too many for polynomial contrasts. "
            'Pass contrasts="treatment".'
        )
    degrees = range(1, len(shape.labels))
    return Part(variable, "polynomial", tuple({1: ".L", 2: ".Q", 3: ".C"}.get(d, f"^{d}") for d in degrees))


@cache
def polynomial_contrasts(levels: int) -> Array:
    """A row for each degree from 1 up, orthonormal over equally spaced levels."""
    scores = np.arange(levels) - (levels - 1) / 2
    rows = np.full((levels, levels), levels**-0.5)
    for degree in range(1, levels):
        row = scores * rows[degree - 1]
        for _ in range(2):  # once leaves rounding that grows with the degree
            row -= rows[:degree] @ row @ rows[:degree]
        rows[degree] = row / np.linalg.norm(row)
    return rows[1:]
