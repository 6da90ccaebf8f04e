"""A select built in levels, so that a value used twice is written and computed once."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql import visitors

from deviance.runtime.errors import DevianceError
from deviance.store.sql.dialects import Dialect, Sql

_MOST_LEVELS = 60  # MySQL's limit is 63
_MOST_NESTED = 9  # SQLite's parser overflows a little beyond, so deeper levels go in a WITH clause
_LONGEST_CHAIN = 64  # of one operator, which SQLite counts against a depth of 1,000
_ADVICE = "Use fewer terms, or compute some as columns of the table first."


class Query:
    def __init__(self, dialect: Dialect, table: str, schema: str | None) -> None:
        self.dialect = dialect
        self.table = sa.table(_quoted(table), schema=schema)
        self._values: dict[str, tuple[Sql, int, set[str]]] = {}  # by name: the expression, its level, what it uses
        self._names: dict[Sql, Sql] = {}

    def source(self, name: str) -> Sql:
        """A column of the table. What is made of it must be `named` before it meets any other named value."""
        if name not in self.table.c:
            self.table.append_column(sa.column(_quoted(name)))
        return self.table.c[name]

    def named(self, value: Sql) -> Sql:
        """A column that holds the value, for use at any later level. It is left out if nothing uses it."""
        if isinstance(value, int | float) or self._is_name(value):
            return value
        if value not in self._names:
            name, uses = f"v{len(self._values) + 1}", self._names_in([value])
            self._values[name] = value, 1 + self._level(uses), uses
            self._names[value] = sa.column(name)
        return self._names[value]

    def text(self, results: Mapping[str, Sql]) -> str:
        selects = self._levels(self._names_in(results.values()))
        outermost = sa.select(*(sa.label(_quoted(name), value) for name, value in results.items()))
        source, steps = self.table, []
        for number, select in enumerate(selects, 1):
            select, name = self.dialect.fenced(select.select_from(source)), f"deviance_{number}"
            if len(selects) <= _MOST_NESTED:
                source = select.subquery(name)
            else:
                source = sa.table(name)
                steps.append(select.cte(name))
        return self.dialect.compiled(outermost.select_from(source).add_cte(*steps))

    def _levels(self, needed: set[str]) -> list[Any]:
        """Innermost first. Each passes on only what a later one needs."""
        if (depth := self._level(needed)) > _MOST_LEVELS:
            raise DevianceError(f"The SQL would be {depth} selects deep, and the limit is {_MOST_LEVELS}. {_ADVICE}")
        selects = []
        for level in range(depth, 0, -1):
            if len(needed) > self.dialect.most_columns:
                raise DevianceError(
                    f"The SQL would need {len(needed):,} columns in one select, "
                    f"and {self.dialect.title} allows {self.dialect.most_columns:,}. {_ADVICE}"
                )
            columns, earlier = [], set[str]()
            for name in sorted(needed, key=lambda name: int(name[1:])):
                value, made_at, uses = self._values[name]
                columns.append(value.label(name) if made_at == level else sa.column(name))
                earlier |= uses if made_at == level else {name}
            selects.append(sa.select(*columns))
            needed = earlier
        return selects[::-1]

    def _level(self, names: Iterable[str]) -> int:
        return max((self._values[name][1] for name in names), default=0)

    def _is_name(self, value: Any) -> bool:
        return isinstance(value, sa.ColumnClause) and value.table is None and value.name in self._values

    def _names_in(self, values: Iterable[Sql]) -> set[str]:
        parts: Iterable[Any] = (
            part for value in values if not isinstance(value, int | float) for part in visitors.iterate(value)
        )
        return {part.name for part in parts if self._is_name(part)}


def _quoted(name: str) -> str:
    return sa.quoted_name(name, True)


def expression(value: Sql) -> Sql:
    return sa.literal(value) if isinstance(value, int | float) else value


def when(*branches: tuple[Sql, Sql], otherwise: Sql = None) -> Sql:
    """CASE, without the branches that Python has already decided. NULL if none applies."""
    open_branches = []
    for condition, result in branches:
        if condition is True:
            otherwise = result
            break
        if condition is not False:
            open_branches.append((condition, sa.null() if result is None else result))
    if not open_branches:
        return gap() if otherwise is None else otherwise
    return sa.case(*open_branches, else_=otherwise)


def gap() -> Sql:
    """A NULL that has the type of a number."""
    return sa.func.nullif(0.0, 0.0)


def total(parts: Sequence[Sql]) -> Sql:
    return _chain(parts, operator.add, "+") if parts else 0.0


def every(conditions: Iterable[Sql]) -> Sql:
    undecided = [condition for condition in conditions if condition is not True]
    if any(condition is False for condition in undecided):
        return False
    return _chain(undecided, operator.and_, "AND") if undecided else True


def _chain(parts: Sequence[Sql], join: Any, word: str) -> Sql:
    if len(parts) <= _LONGEST_CHAIN:
        return reduce(join, parts)
    # SQLAlchemy drops the brackets around an operator that it knows to be associative.
    halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    first, second = (expression(_chain(half, join, word)) for half in halves)
    return first.op(word, precedence=100, is_comparison=word == "AND")(second)


def looked_up(code: Sql, by_code: Sequence[float]) -> Sql:
    """The number at that position, and NULL for a NULL code."""
    listed = {position: value for position, value in enumerate(by_code) if value}
    if not listed:
        return 0.0 * code
    if len(by_code) - len(listed) <= 2:
        return sa.case(dict(enumerate(by_code)), value=code)
    return sa.case(listed, value=code, else_=0.0 * code)


def polynomial(x: Sql, coefficients: Sequence[float]) -> Sql:
    """The constant first."""
    return reduce(lambda higher, coefficient: higher * x + coefficient, reversed(coefficients))
