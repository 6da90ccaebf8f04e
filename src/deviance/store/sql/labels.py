"""Factors in SQL, and the table's columns as the types that they had in training."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import func

from deviance.data.columns import Factor, Levels, Numbers, as_factor, as_number, label
from deviance.design.operators import as_dates
from deviance.runtime.errors import DevianceError
from deviance.store.sql.arithmetic import INFINITY, Arithmetic, Number, constant, is_finite
from deviance.store.sql.dialects import Sql
from deviance.store.sql.query import Query, expression, when

_TRUTH = {"true": 1.0, "false": 0.0, "t": 1.0, "f": 0.0, "1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}
_HALF_MILLISECOND = 0.5 / 86_400e3  # in days


@dataclass(frozen=True, eq=False)
class Labels:
    """A factor is asked only where it stands among some levels, so SQL compares no text but the table's."""

    position: Callable[[Sequence[Any]], Sql]  # -1 for another level, and NULL for a gap
    levels: Levels | None = None  # all that it can hold, if that is known
    declared: bool = False
    column: str | None = None  # the table's column that it is, if unchanged

    @property
    def is_gap(self) -> Sql:
        return expression(self.position(())).is_(None)


def position_of(value: Any, levels: Sequence[Any]) -> int:
    labels = [label(level) for level in levels]
    return labels.index(label(value)) if label(value) in labels else -1


def coded(query: Query, code: Sql, levels: Levels, codes: Sequence[int] | None = None) -> Labels:
    """The factor whose level is `levels[code]`, or `levels[codes[code]]`."""

    def position(wanted: Sequence[Any]) -> Sql:
        found = Factor(np.zeros(0), levels.values).positions_in([label(value) for value in wanted])
        by_code = found if codes is None else [found[at] for at in codes]
        if by_code == list(range(len(by_code))):
            return code
        return sa.case(dict(enumerate(by_code)), value=query.named(code))

    return Labels(position, levels, True)


def code_among(query: Query, value: Labels | Number, levels: Levels) -> Sql:
    """NULL for any other level."""
    return query.named(func.nullif(as_labels(query, value).position(levels.values), -1))


def recoded(query: Query, value: Labels | Number, levels: Levels) -> Labels:
    return coded(query, code_among(query, value, levels), levels)


def as_labels(query: Query, value: Labels | Number) -> Labels:
    if isinstance(value, Labels):
        return value
    x = expression(query.named(value.sql))
    if value.kind == "logical":
        return coded(query, sa.case({0: 0, 1: 1}, value=x), Levels((False, True)))

    def position(wanted: Sequence[Any]) -> Sql:
        spans = [(at, span) for at, level in enumerate(wanted) if (span := _span(label(level), value.kind))]
        return when(*((x.between(*span), at) for at, span in spans), (x.is_not(None), -1))

    if isinstance(value.sql, float):
        return Labels(position, Levels(as_factor(Numbers(np.array([value.sql]), value.kind)).levels))
    return Labels(position)


def _span(text: str, kind: str) -> tuple[float, float] | None:
    """The numbers that have this label."""
    if kind == "date":
        if not text[:4].isdigit():
            return None
        days = float(as_dates(Factor(np.array(0), (text,)), text).values)
        return days - _HALF_MILLISECOND, days + _HALF_MILLISECOND
    value = as_number(text)
    if text.lstrip("-").isdigit() and abs(value) >= 2**53:
        raise DevianceError(f"The level {text} has too many digits for SQL to match as a number. Store it as text.")
    if math.isnan(value) or label(value) != text:
        return None
    slack = 0.5 * 10.0 ** (math.floor(math.log10(abs(value))) - 14) if 0 < abs(value) < 1e15 else 0.0
    return constant(value - slack), constant(value + slack)


def read_number(query: Query, name: str, kind: str = "number") -> Number:
    dialect, column = query.dialect, query.source(name)
    if kind == "logical":
        truth = query.named(sa.case(_TRUTH, value=func.lower(func.ltrim(func.rtrim(dialect.text(column))))))
        return Number(truth, kind, truth)
    x = {"date": dialect.days, "duration": dialect.duration}.get(kind, dialect.number)(column)
    capped = when((is_finite(x), x), otherwise=func.sign(x) * INFINITY)
    return Number(query.named(capped), kind, query.named(Arithmetic(query).within(x)))


def read_text(query: Query, name: str) -> Sql:
    return query.dialect.exact(query.dialect.text(query.source(name)))


def read_labels(query: Query, name: str) -> Labels:
    def position(wanted: Sequence[Any]) -> Sql:
        # Levels that were numbers or logicals are matched as those, since each database prints them its own way.
        kinds = {"logical" if isinstance(level, bool) else "number" for level in wanted if not isinstance(level, str)}
        as_text = query.named(_text_position(query, name, wanted))
        if len(kinds) != 1:
            return as_text
        typed = as_labels(query, read_number(query, name, kinds.pop()))
        return func.coalesce(typed.position(wanted), as_text)

    return Labels(position, column=name)


def _text_position(query: Query, name: str, wanted: Sequence[Any]) -> Sql:
    spellings = {
        unicodedata.normalize(form, label(level)): at for at, level in enumerate(wanted) for form in ("NFC", "NFD")
    }
    other = when((query.source(name).is_not(None), -1))
    if not spellings:
        return other
    branches = [(query.dialect.exact_string(text), at) for text, at in spellings.items()]
    return sa.case(*branches, value=read_text(query, name), else_=other)
