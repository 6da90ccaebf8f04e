"""Keeping the columns that go most closely with the response, one at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from deviance.data.columns import Array, Column, Factor, as_factor, gaps_in
from deviance.prepare.step import Change, Step, Training, finite_values
from deviance.runtime.errors import DevianceError, listing, whole_number

_Test = tuple[float, float, float]  # a statistic and its degrees of freedom; the second are infinite for chi-squared
_NO_TEST = (0.0, 1.0, math.inf)


@dataclass(frozen=True)
class KeepBest(Step):
    """Keeps the `k` columns with the least p-values in a test of each alone against the response.

    It is an F test, or chi-squared for labels against classes. Ties go to the earlier column.
    """

    k: int

    drops = True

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
    rows: Array  # of the table; one with counts of several classes appears for each
    values: Array  # numbers, or codes of classes
    weights: Array
    are_counts: bool  # whether each unit of weight is an observation

    @staticmethod
    def of(response: Column, weights: Array | None) -> "_Target":
        known = ~gaps_in(response) & (True if weights is None else weights > 0)
        weights = np.ones(len(known)) if weights is None else weights
        if not isinstance(response, Factor) and response.values.ndim == 2 and len(response.values) > 1:
            classes, rows = np.nonzero((response.values > 0) & known)
            return _Target(rows, classes, response.values[classes, rows] * weights[rows], True)
        rows = np.flatnonzero(known)
        if isinstance(response, Factor):
            return _Target(rows, response.codes[rows].astype(np.intp), weights[rows], False)
        values = response.floats().reshape(-1)[rows]
        if len(rows) and ((values == values.min()) | (values == values.max())).all():  # two classes
            values = (values == values.max()).astype(np.intp)
        return _Target(rows, values, weights[rows], False)

    def test(self, training: Training, name: str) -> _Test:
        if training.is_labels(name):
            x = as_factor(training.table.column(name)).codes[self.rows].astype(np.intp)
            known = x >= 0
        else:
            x = finite_values(training.table, name)[self.rows]
            known = ~np.isnan(x)
        x, y, weights = (
            (x, self.values, self.weights) if known.all() else (x[known], self.values[known], self.weights[known])
        )
        if len(x) < 3 or x.min() == x.max() or y.min() == y.max():
            return _NO_TEST
        size = float(weights.sum()) if self.are_counts else len(x)
        if x.dtype.kind == y.dtype.kind == "i":
            return _chi_squared(x, y, weights, size)
        share, df = _explained(y, x, weights) if y.dtype.kind == "i" else _explained(x, y, weights)
        left = size - df - 1
        return (share / df / max(1 - share, 1e-14) * left, df, left) if left > 0 else _NO_TEST


def _explained(by: Array, values: Array, weights: Array) -> tuple[float, int]:
    """The share of the values' variance that groups or a straight line explain, and the degrees of freedom."""
    centred = values - weights @ values / weights.sum()
    weighted = weights * centred
    if by.dtype.kind == "i":
        sizes, sums = np.bincount(by, weights), np.bincount(by, weighted)
        between, df = (sums[sizes > 0] ** 2 / sizes[sizes > 0]).sum(), int(np.count_nonzero(sizes)) - 1
    else:
        by = by - weights @ by / weights.sum()
        between, df = (by @ weighted) ** 2 / (weights @ by**2), 1
    return float(between / (centred @ weighted)), df


def _chi_squared(x: Array, y: Array, weights: Array, size: float) -> _Test:
    classes = int(y.max()) + 1
    table = np.bincount(x * classes + y, weights, (int(x.max()) + 1) * classes).reshape(-1, classes)
    table = table[table.any(axis=1)][:, table.any(axis=0)] / weights.sum()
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
