"""Keeping the columns that go most closely with the response, one at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import special

from deviance.data.columns import Array, Column, Factor, as_factor, gaps_in
from deviance.metrics.scores import mean
from deviance.prepare.step import Change, Step, Training, finite_values
from deviance.runtime.errors import DevianceError, listing, whole_number

_Test = tuple[float, float, float]  # a statistic and its degrees of freedom; the second are infinite for chi-squared
_NO_TEST = (0.0, 1.0, math.inf)


@dataclass(frozen=True)
class KeepBest(Step):
    """Keeps the `k` columns with the least p-values in a test of each alone against the response.

    It is an F test, or chi-squared for labels against classes. Ties go to the earlier column. It chooses among
    the `columns` named, or else all that `.` brings into the formula.
    """

    k: int

    drops: ClassVar[bool] = True
    streams: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(k=whole_number("KeepBest's k", self.k, 1))

    def learn(self, training: Training, columns: Sequence[str]) -> Change:
        if training.response is None:
            raise DevianceError('KeepBest needs the response, as in KeepBest(5).fit(data, response="y").')
        if len(columns) <= self.k:
            return Change()
        target = _Target.of(*training.response(training.table))
        tests = training.table.chunks.first().each(lambda name: target.test(training, name), columns)
        # Rounding must not break the tie between a column and its copy in other units.
        order = np.argsort([float(f"{_log_p(*test):.10g}") for test in tests], kind="stable")
        kept = [columns[at] for at in order[: self.k]]
        note = (
            f"KeepBest kept {self.k:,} of {len(columns):,} columns by their tests against the response: "
            f"{listing(kept, 10)}. So p-values and intervals after selection are optimistic."
        )
        return Change(notes=(note,), dropped=tuple(columns[at] for at in np.sort(order[self.k :])))


@dataclass(frozen=True)
class _Target:
    rows: Array | slice  # of the table; one with counts of several classes appears for each
    values: Array  # numbers, or codes of classes
    weights: Array | None
    are_counts: bool = False  # whether each unit of weight is an observation

    @staticmethod
    def of(response: Column, weights: Array | None) -> _Target:
        known = ~gaps_in(response) & (True if weights is None else weights > 0)
        if not isinstance(response, Factor) and response.values.ndim == 2 and len(response.values) > 1:
            classes, at = np.nonzero((response.values > 0) & known)
            return _Target(at, classes, response.values[classes, at] * (1 if weights is None else weights[at]), True)
        rows = slice(None) if known.all() else np.flatnonzero(known)
        if isinstance(response, Factor):
            values = response.codes[rows].astype(np.intp)
        elif len(values := response.floats().reshape(-1)[rows]):
            highest = values == values.max()
            values = highest.astype(np.intp) if (highest | (values == values.min())).all() else values  # two classes
        return _Target(rows, values, None if weights is None else weights[rows])

    def test(self, training: Training, name: str) -> _Test:
        if training.is_labels(name):
            x = as_factor(training.table.column(name)).codes[self.rows].astype(np.intp)
            gaps = x < 0
        else:
            gaps = np.isnan(x := finite_values(training.table, name)[self.rows])
        if not gaps.any():
            return self._against(x)
        weights = None if self.weights is None else self.weights[~gaps]
        return replace(self, values=self.values[~gaps], weights=weights)._against(x[~gaps])

    @cached_property
    def _spread(self) -> _Spread:
        return _Spread(self.values, self.weights)

    @cached_property
    def _varies(self) -> bool:
        return bool(self.values.min() < self.values.max())

    def _against(self, x: Array) -> _Test:
        y, weights = self.values, self.weights
        if len(x) < 3 or (x[0] == x[-1] and x.min() == x.max()) or not self._varies:
            return _NO_TEST
        size = float(weights.sum()) if weights is not None and self.are_counts else len(x)
        if x.dtype.kind == y.dtype.kind == "i":
            return _chi_squared(x, y, weights, size)
        if y.dtype.kind == "i":
            share, df = _Spread(x, weights).between(y)
        else:
            share, df = self._spread.between(x) if x.dtype.kind == "i" else self._spread.along(_Spread(x, weights))
        left = size - df - 1
        return (share / df / max(1 - share, 1e-14) * left, df, left) if left > 0 else _NO_TEST


class _Spread:
    """Numbers about their mean. Each method gives a share of their variance, and its degrees of freedom."""

    def __init__(self, values: Array, weights: Array | None) -> None:
        self.weights, self.centred = weights, values - mean(values, weights)
        self.weighted = self.centred if weights is None else weights * self.centred
        self.squares = self.centred @ self.weighted

    def between(self, groups: Array) -> tuple[float, int]:
        sizes, sums = np.bincount(groups, self.weights), np.bincount(groups, self.weighted)
        return float((sums[sizes > 0] ** 2 / sizes[sizes > 0]).sum() / self.squares), int(np.count_nonzero(sizes)) - 1

    def along(self, other: _Spread) -> tuple[float, int]:
        return float((other.centred @ self.weighted) ** 2 / other.squares / self.squares), 1


def _chi_squared(x: Array, y: Array, weights: Array | None, size: float) -> _Test:
    classes = int(y.max()) + 1
    table = np.bincount(x * classes + y, weights, (int(x.max()) + 1) * classes).reshape(-1, classes)
    table = table[table.any(axis=1)][:, table.any(axis=0)] / table.sum()
    expected = np.outer(table.sum(axis=1), table.sum(axis=0))
    df = (table.shape[0] - 1) * (table.shape[1] - 1)
    return size * float(((table - expected) ** 2 / expected).sum()) / df, df, math.inf


def _log_p(f: float, df: float, left: float) -> float:
    """Where the p-value underflows, from the leading term of its tail, so that strong columns still differ."""
    p = special.chdtrc(df, f * df) if math.isinf(left) else special.fdtrc(df, left, f)
    if p > 1e-300:
        return math.log(p)
    if math.isinf(left):
        return (df / 2 - 1) * math.log(f * df / 2) - f * df / 2 - math.lgamma(df / 2)
    rest = left / (left + f * df)
    logs = left / 2 * math.log(rest) + (df / 2 - 1) * math.log1p(-rest)
    return logs - math.log(left / 2) - float(special.betaln(left / 2, df / 2))
