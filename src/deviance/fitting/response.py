"""What the response means: the family it implies, its classes and event, and whether it is in range."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from deviance.data.columns import Array, Column, Factor, Levels, Numbers, as_number, label
from deviance.data.source import Source
from deviance.data.table import Table
from deviance.design.factors import recoded
from deviance.design.learn import learn_levels
from deviance.design.operators import numeric, vector
from deviance.design.rows import Rows
from deviance.design.text import check_meant_as_factor
from deviance.formula.nodes import Node
from deviance.runtime.errors import DevianceError, listing, suggestion
from deviance.solve.family import Outcome

MAX_CLASSES = 200


@dataclass(frozen=True)
class Response:
    kind: str  # "numbers", "proportions", "classes", or "counts" of classes from cbind
    classes: tuple[Any, ...] = ()  # in their natural order
    reference: int = 0  # the class that the others are compared with

    @cached_property
    def order(self) -> list[int]:
        """The classes as the solver has them, the reference first."""
        return [self.reference, *(k for k in range(len(self.classes)) if k != self.reference)]

    @property
    def modelled(self) -> list[Any]:
        """The classes that have coefficients. Of two, that is the event."""
        return [self.classes[k] for k in self.order[1:]]

    @property
    def event(self) -> Any:
        """None unless there are two classes."""
        return self.modelled[0] if len(self.classes) == 2 else None

    @property
    def event_code(self) -> int | None:
        """Where the event stands among `classes`."""
        return self.order[1] if len(self.classes) == 2 else None

    def outcome(self, rows: Rows, multinomial: bool) -> Outcome:
        column: Any = rows.response
        if self.kind == "counts":
            trials = column.values.sum(axis=0)
            shares = column.values[self.order] / np.where(trials > 0, trials, 1)
            weights = trials if rows.weights is None else trials * rows.weights
            return Outcome(shares if multinomial else shares[1], weights, rows.offset, trials)
        if self.kind != "classes":
            return Outcome(column.floats().reshape(-1), rows.weights, rows.offset)
        if isinstance(column, Numbers) and not multinomial:
            return Outcome(column.values.reshape(-1) == self.modelled[0], rows.weights, rows.offset)
        levels = Levels(tuple(self.classes[k] for k in self.order))
        codes = recoded(column, levels, "The response", "missing").codes
        return Outcome(codes if multinomial else codes == 1, rows.weights, rows.offset)


@dataclass(frozen=True)
class Observed:
    """The training response, on the rows that have weight."""

    node: Node
    rows: Source[Rows]
    table: Table

    @cached_property
    def column(self) -> Column:
        column = self.rows.first().response
        assert column is not None
        return column

    @property
    def width(self) -> int:
        return len(self.column.suffixes or (0,)) if isinstance(self.column, Numbers) else 1

    @cached_property
    def extent(self) -> tuple[float, float]:
        ends = self.rows.reduce(lambda part: [_values(part).min(), _values(part).max()])
        return min(ends).item(), max(ends).item()

    @cached_property
    def is_two_valued(self) -> bool:
        low, high = self.extent
        if high - low == 1 and _values(self.rows.first()).dtype.kind != "f":
            return True
        return low < high and self.first_where(lambda y: (y != low) & (y != high)) is None

    def first_where(self, wrong: Callable[[Array], Array]) -> str | None:
        """Words for the first value that is wrong."""

        def found(part: Rows) -> list[tuple[int, Any]]:
            values = np.atleast_2d(_values(part))
            if not (mask := wrong(values)).any():
                return []
            row = int(mask.any(axis=0).argmax())
            return [(int(part.positions[row]), values[mask[:, row].argmax(), row])]

        hits = self.rows.reduce(found)
        return f"{hits[0][1]:g} in {self.table.row_name(hits[0][0])}" if hits else None

    def _column_of(self, part: Rows) -> Column:
        assert part.response is not None
        return vector(part.response, self.node)

    @cached_property
    def labels(self) -> tuple[Any, ...]:
        levels = learn_levels(self.node, self.rows, self._column_of, self.table, check=False)
        values = levels.values
        # Codes such as "1", "2", "3" are plainly classes; measurements with a stray word are not.
        all_codes = len(values) <= 20 and all(as_number(value).is_integer() for value in values)
        if isinstance(self.column, Factor) and not self.column.declared and not all_codes:
            if len(values) > 2:
                learn_levels(self.node, self.rows, self._column_of, self.table)
            elif len({label(value).strip().casefold() for value in values}) < len(values):
                check_meant_as_factor(self.node.text, dict.fromkeys(levels.labels, 1), lambda _: "some rows")
        return tuple(map(_plain, values))


def _values(rows: Rows) -> Array:
    assert isinstance(rows.response, Numbers)
    return rows.response.values


def _plain(value: Any) -> Any:
    """1 and not 1.0, so that a gap in a column of whole numbers does not rename its classes."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def implied_family(observed: Observed) -> tuple[str, str]:
    """The family that the response calls for, and why."""
    if observed.width > 1:
        return "binomial" if observed.width == 2 else "multinomial", f"has {observed.width} columns of counts"
    if isinstance(observed.column, Factor) or observed.column.kind == "logical":
        count = len(observed.labels)
        return "binomial" if count <= 2 else "multinomial", f"has {count} classes"
    if observed.extent in ((0, 1), (1, 2)) and observed.is_two_valued:
        return "binomial", f"is always {observed.extent[0]:g} or {observed.extent[1]:g}"
    return "gaussian", "holds numbers"


def class_family(observed: Observed) -> str:
    """Binomial or multinomial, for a fitter that knows only those."""
    name = implied_family(observed)[0]
    if name != "gaussian":
        return name
    return "binomial" if observed.is_two_valued or 0 <= observed.extent[0] <= observed.extent[1] <= 1 else "multinomial"


def learn_response(observed: Observed, family: str, positive: Any, reference: Any) -> Response:
    if isinstance(observed.column, Numbers):
        numeric(observed.column, observed.node)
    if family == "multinomial":
        return _several_classes(observed, positive, reference)
    if reference is not None:
        raise DevianceError("reference= is for more than two classes. With two, name the event with positive=.")
    if family.endswith("binomial"):
        return _two_classes(observed, positive)
    if positive is not None:
        raise DevianceError(f"positive= names the event of a two-class response; a {family} model has none.")
    name = observed.node.text
    if isinstance(observed.column, Factor):
        raise DevianceError(
            f"The response {name} must hold numbers for a {family} model, but it holds "
            f'{listing(map(repr, observed.labels), 4)}. For classes, use glm(family="binomial") or multinom.'
        )
    vector(observed.column, observed.node)
    if family.endswith("poisson"):
        _refuse(observed, lambda y: y < 0, "A Poisson response cannot be negative")
    if family == "gamma":
        _refuse(observed, lambda y: y <= 0, "A gamma response must be above 0")
    return Response("numbers")


def _refuse(observed: Observed, wrong: Callable[[Array], Array], rule: str) -> None:
    if place := observed.first_where(wrong):
        raise DevianceError(f"{rule}, but {observed.node.text} is {place}. Correct it, or choose another family.")


def _two_classes(observed: Observed, positive: Any) -> Response:
    name, column = observed.node.text, observed.column
    if observed.width > 2:
        raise DevianceError(
            "A binomial response takes two columns, cbind(successes, failures). For more, use multinom."
        )
    if observed.width == 2:
        classes = _count_names(observed)
        return Response("counts", classes, 1 if positive is None else 1 - _position(classes, positive, name))
    if isinstance(column, Factor) or column.kind == "logical":
        classes = observed.labels
    elif observed.is_two_valued and (observed.extent in ((0, 1), (1, 2)) or positive is not None):
        classes = tuple(map(_plain, observed.extent))
    elif observed.extent in ((0, 0), (1, 1), (2, 2)):
        classes = (_plain(observed.extent[0]),)
    else:
        return _proportions(observed, positive)
    _check_count(classes, name)
    if len(classes) > 2:
        raise DevianceError(
            f"A binomial response has two classes, but {name} has {len(classes):,}: {listing(classes)}. "
            f'Use multinom, or choose an event, as in I({name} == "{label(classes[-1])}").'
        )
    return Response("classes", classes, 0 if positive is None else 1 - _position(classes, positive, name))


def _proportions(observed: Observed, positive: Any) -> Response:
    name = observed.node.text
    if place := observed.first_where(lambda y: (y < 0) | (y > 1)):
        raise DevianceError(
            f"A binomial response must be two classes or a proportion from 0 to 1, but {name} is {place}. "
            f"Write factor({name}) for class codes, or cbind(successes, failures) for counts."
        )
    if positive is not None:
        raise DevianceError(f"positive= names one of two classes, but {name} holds proportions.")
    return Response("proportions")


def _several_classes(observed: Observed, positive: Any, reference: Any) -> Response:
    name = observed.node.text
    if observed.width == 1 and isinstance(observed.column, Numbers):
        _refuse(observed, lambda y: y % 1 != 0, "A multinomial response must be classes or whole-number codes")
    classes = _count_names(observed) if observed.width > 1 else observed.labels
    _check_count(classes, name)
    if positive is not None:
        raise DevianceError(f"positive= needs two classes, but {name} has {len(classes)}. Use multinom(reference=).")
    first = 0 if reference is None else _position(classes, reference, name)
    return Response("counts" if observed.width > 1 else "classes", classes, first)


def _count_names(observed: Observed) -> tuple[str, ...]:
    _refuse(observed, lambda y: y < 0, "Counts cannot be negative")
    assert isinstance(observed.column, Numbers) and observed.column.suffixes
    names = tuple(suffix or str(number + 1) for number, suffix in enumerate(observed.column.suffixes))
    totals = observed.rows.reduce(lambda part: _values(part).sum(axis=1))
    if not totals.all():
        raise DevianceError(
            f"Column {int(totals.argmin()) + 1} of {observed.node.text} is always 0, so that class never occurs. "
            "A model needs rows of every class."
        )
    return names if len(set(names)) == len(names) else tuple(str(number + 1) for number in range(len(names)))


def _check_count(classes: tuple[Any, ...], name: str) -> None:
    if len(classes) < 2:
        raise DevianceError(
            f"The response {name} has only one class, {classes[0]!r}, in the rows used. "
            "A model needs rows of at least two; check the filter and any gaps."
        )
    if len(classes) > MAX_CLASSES:
        raise DevianceError(
            f"The response {name} has {len(classes):,} classes, and the limit is {MAX_CLASSES}. "
            "Pool rare classes, or use lm if it is a measurement."
        )


def _position(classes: tuple[Any, ...], wanted: Any, name: str) -> int:
    labels = [label(each) for each in classes]
    if label(wanted) in labels:
        return labels.index(label(wanted))
    if (
        isinstance(classes[0], bool)
        and (spelled := {"1": "TRUE", "0": "FALSE"}.get(label(wanted), label(wanted).upper())) in labels
    ):
        return labels.index(spelled)
    raise DevianceError(f"The response {name} has no class {wanted!r}. {suggestion(label(wanted), labels)}")
