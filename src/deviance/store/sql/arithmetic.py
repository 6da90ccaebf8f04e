"""Floating-point arithmetic in SQL that never raises an error.

NaN is NULL. Only some databases have an infinity and those refuse to compute one, yet `pmin(x / z, 10)` needs it.
So the number `INFINITY` stands for it, and every operation tests its operands before it acts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func

from deviance.store.sql.dialects import Sql
from deviance.store.sql.query import Query, every, expression, gap, total, when

INFINITY = 1e301
LEAST_EXPONENT = -708.0
_NEGLIGIBLE = 1e-150  # no product of two larger numbers underflows
_MOST_EXPONENT = math.log(INFINITY)
_GROUP = 6  # values that one CASE compares


@dataclass(eq=False)
class Number:
    sql: Sql
    kind: str = "number"
    finite: Sql = None  # where it is known already: the same, but NULL for an infinity

    @property
    def is_gap(self) -> Sql:
        return expression(self.sql).is_(None)


def constant(value: float) -> Sql:
    return gap() if math.isnan(value) else max(-INFINITY, min(float(value), INFINITY))


def logical(true: Sql, false: Sql) -> Number:
    sql = when((true, 1.0), (false, 0.0))
    return Number(sql, "logical", sql)


def size(x: Sql) -> Sql:
    return abs(x) if isinstance(x, float) else func.abs(x)


def sign(x: Sql) -> Sql:
    return float((x > 0) - (x < 0)) if isinstance(x, float) else func.sign(x)


def is_finite(x: Sql) -> Sql:
    return size(x) < INFINITY


def _infinite(signed: Sql) -> Sql:
    """With that sign, and NULL for 0."""
    return func.nullif(signed, 0.0) * INFINITY


def _floor(x: Sql) -> Sql:
    """SQLAlchemy replaces SQLite's FLOOR with Python's, which fails on NULL and on large numbers."""
    return 0.0 - func.ceiling(0.0 - x)


def _is_odd(whole: Sql) -> Sql:
    return whole % 2 == 1 if isinstance(whole, float) else _floor(whole / 2.0) * 2.0 != whole


class Arithmetic:
    def __init__(self, query: Query) -> None:
        self.query, self.named = query, query.named

    def flushed(self, x: Sql) -> Sql:
        """A named value, or 0 where multiplying by it could underflow."""
        return when((size(x) < _NEGLIGIBLE, 0.0), otherwise=x) if self.query.dialect.minds_underflow else x

    def within(self, x: Sql, limit: float = INFINITY) -> Sql:
        """NULL from the limit on, and otherwise safe to multiply. It names nothing, so suits a source column."""
        tiny = size(x) < _NEGLIGIBLE if self.query.dialect.minds_underflow else False
        return when((tiny, 0.0), (size(x) < limit, x))

    def finite(self, number: Number) -> Sql:
        """Named, and NULL for an infinity."""
        if number.finite is None:
            number.finite = self.within(self.named(number.sql))
        return self.named(number.finite)

    def add(self, *parts: Sql, signs: Sequence[str] = ()) -> Sql:
        named = list(map(self.named, parts))
        signed = [0.0 - x if mark == "-" else x for x, mark in zip(named, signs or "+" * len(named), strict=True)]
        if sum(not (isinstance(x, float) and is_finite(x)) for x in signed) <= 1:
            return total(signed)  # an infinity absorbs the rest
        return when(
            (every(map(is_finite, named)), total(signed)),
            (every(x > -INFINITY for x in signed), INFINITY),
            (every(x < INFINITY for x in signed), -INFINITY),
        )

    def multiply(self, a: Sql, b: Sql) -> Sql:
        a, b = map(self.named, (b, a) if isinstance(a, float) else (a, b))
        product, beyond = self.flushed(a) * self.flushed(b), _infinite(sign(a) * sign(b))
        if isinstance(b, float) and is_finite(b):
            return when((size(a) < INFINITY / max(abs(b), 1.0), product), otherwise=beyond)
        room = when((size(b) <= 1.0, INFINITY), (is_finite(b), INFINITY / size(b)), otherwise=0.0)
        return when((size(a) < room, product), otherwise=beyond)

    def divide(self, a: Sql, b: Sql) -> Sql:
        a, b = self.named(a), self.named(b)
        if isinstance(b, float) and b == 0:
            return _infinite(sign(a))
        if isinstance(b, float) and abs(b) < 1 / _NEGLIGIBLE:
            room = INFINITY * min(abs(b), 1.0)
            return when((size(a) < room, self.flushed(a) / b), otherwise=sign(a) * math.copysign(INFINITY, b))
        beyond = sign(a) * sign(b) * INFINITY
        return when(
            (b == 0.0, _infinite(sign(a))),
            (size(b) >= INFINITY, when((is_finite(a), 0.0))),
            (size(a) >= INFINITY, beyond),
            (size(b) >= 1.0, when((size(a) < size(b) / INFINITY, 0.0), otherwise=a / b)),
            (size(a) < size(b) * INFINITY, a / b),
            otherwise=beyond,
        )

    def power(self, a: Sql, b: Sql) -> Sql:
        a, b = self.named(a), self.named(b)
        if isinstance(b, float) and b == 0.5:
            return self.sqrt(a)
        signed = when((every([a < 0.0, _is_odd(b)]), -INFINITY), otherwise=INFINITY)
        if isinstance(b, float) and b.is_integer() and 1 <= b <= 1_000:
            limit = INFINITY ** (1 / b)
            return when((size(a) < 1 / limit, 0.0), (size(a) < limit, func.power(a, b)), (size(a) >= limit, signed))
        exponent = self.named(self.multiply(b, self.ln(size(a))))
        fractional = b % 1 != 0 if isinstance(b, float) else b != _floor(b)
        return when(
            (b == 0.0, 1.0),
            (a == 1.0, 1.0),
            (every([a < 0.0, fractional, a > -INFINITY]), None),
            (exponent >= _MOST_EXPONENT, signed),
            (exponent < LEAST_EXPONENT, 0.0),
            otherwise=func.power(a, b),
        )

    def modulo(self, a: Sql, b: Sql) -> Sql:
        a, b = self.named(a), self.named(b)
        rest = self._divided(a, b)[1]
        beside_infinity = when((sign(a) * sign(b) < 0.0, b), otherwise=a)
        return when(
            (every([size(b) >= INFINITY, is_finite(a)]), beside_infinity),
            (rest * sign(b) < 0.0, rest + b),
            otherwise=rest,
        )

    def floor_divide(self, a: Sql, b: Sql) -> Sql:
        a, b = self.named(a), self.named(b)
        quotient, rest = self._divided(a, b)
        return when(
            (b == 0.0, quotient),
            (size(a) >= INFINITY, None),
            (every([size(b) >= INFINITY, sign(a) * sign(b) < 0.0]), -1.0),
            (rest * sign(b) < 0.0, quotient - 1.0),
            otherwise=quotient,
        )

    def _divided(self, a: Sql, b: Sql) -> tuple[Sql, Sql]:
        """The floor of the rounded quotient, which may be 1 too high, and exactly what that leaves.

        Dekker's product gives what rounding takes from quotient times divisor: 1 %% 0.1 is nearly 0.1, not 0.
        """
        quotient = self.named(_floor(self.divide(a, b)))
        count, step = self.named(self.within(quotient, 2.0**53)), self.named(self.within(b, 1e280))
        (count_high, count_low), (step_high, step_low) = self._halves(count), self._halves(step)
        lost = count_high * step_high - count * step + count_high * step_low + count_low * step_high
        return quotient, self.named(a - count * step - (lost + count_low * step_low))

    def _halves(self, x: Sql) -> tuple[Sql, Sql]:
        spread = x * (2.0**27 + 1)
        high = self.named(spread - (spread - x))
        return high, x - high

    def ln(self, x: Sql) -> Sql:
        x = self.named(x)
        return when((x >= INFINITY, INFINITY), (x > 0.0, self.query.dialect.ln(x)), (x == 0.0, -INFINITY))

    def log(self, x: Sql, base: Sql) -> Sql:
        x = self.named(x)
        if not (isinstance(base, float) and base in (2, 10)):
            return self.divide(self.ln(x), self.ln(base))
        # Exact at powers of the base, where a break of `cut` is likely to be.
        value = self.named(self.divide(self.ln(x), math.log(base)))
        whole = _floor(value + 0.5)
        return when((size(value) > 300.0, value), (func.power(base, whole) == x, whole), otherwise=value)

    def log1p(self, x: Sql) -> Sql:
        x = self.named(x)
        series = x * (1.0 - x * (0.5 - x / 3.0))
        return when((size(x) < 1e-20, x), (size(x) < 1e-4, series), otherwise=self.ln(1.0 + x))

    def exp(self, x: Sql) -> Sql:
        x = self.named(x)
        return when((x < LEAST_EXPONENT, 0.0), (x >= _MOST_EXPONENT, INFINITY), otherwise=func.exp(x))

    def sqrt(self, x: Sql) -> Sql:
        x = self.named(x)
        return when((x >= INFINITY, INFINITY), (x >= 0.0, func.sqrt(x)))

    def floor(self, x: Sql) -> Sql:
        return _floor(x)

    def ceiling(self, x: Sql) -> Sql:
        return func.ceiling(x)

    def truncate(self, x: Sql) -> Sql:
        x = self.named(x)
        return sign(x) * _floor(size(x))

    def sin(self, x: Sql) -> Sql:
        return func.sin(self.within(x))

    def cos(self, x: Sql) -> Sql:
        return func.cos(self.within(x))

    def asin(self, x: Sql) -> Sql:
        return when((size(x) <= 1.0, func.asin(x)))

    def qlogis(self, p: Sql) -> Sql:
        return self.ln(self.divide(p, self.add(1.0, p, signs="+-")))

    def plogis(self, x: Sql) -> Sql:
        return self.divide(1.0, self.add(1.0, self.exp(0.0 - x)))

    def round(self, x: Sql, digits: int) -> Sql:
        """By R's rule. A database's own rounds halves away from 0."""
        x, unit = self.named(x), 10.0**digits
        scaled = self.named(self.within(x, min(1e15 / unit, INFINITY)) * unit)
        down, up = _floor(scaled) / unit, func.ceiling(scaled) / unit
        return when(
            (scaled.is_(None), x),
            (x - down < up - x, down),
            (x - down > up - x, up),
            (_is_odd(_floor(scaled)), up),
            otherwise=down,
        )

    def extreme(self, values: Sequence[Sql], beats: Any) -> Sql:
        """The one that beats all the others, and NULL if any is. GREATEST has other rules in each database."""
        values = list(map(self.named, values))
        if len(values) == 1:
            return values[0]
        if len(values) > _GROUP:
            groups = [values[start : start + _GROUP] for start in range(0, len(values), _GROUP)]
            return self.extreme([self.extreme(group, beats) for group in groups], beats)
        rivals = [values[:at] + values[at + 1 :] for at in range(len(values))]
        return when(*((every(beats(x, y) for y in others), x) for x, others in zip(values, rivals, strict=True)))
