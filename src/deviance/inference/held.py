"""What some columns hold in the training rows that count, from one pass over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deviance.data.columns import Array, Factor, Numbers, taken
from deviance.design.factors import Tally
from deviance.fitting.base import BaseFit
from deviance.fitting.likelihood import positions_of
from deviance.fitting.streamed import counting_fits
from deviance.fitting.training import training_parts
from deviance.runtime.threads import Computing

FEW = 10  # distinct values


@dataclass(frozen=True)
class Spread:
    """Of numbers, without their gaps. Those of different rows add up."""

    kind: str
    count: int
    mean: float
    squares: float
    low: float
    high: float
    distinct: Array  # all of them, or else more than `FEW`

    @staticmethod
    def of(column: Numbers) -> "Spread":
        values = column.floats()
        if not len(values := values[~np.isnan(values)]):
            return Spread(column.kind, 0, np.nan, np.nan, np.nan, np.nan, values)
        distinct = np.unique(values[:1000])
        distinct = distinct if len(distinct) > FEW else np.unique(values)
        figures = values.mean(), values.var() * len(values), values.min(), values.max()
        return Spread(column.kind, len(values), *figures, distinct[: FEW + 1])

    def __add__(self, other: "Spread") -> "Spread":
        if not (self.count and other.count):
            return self if self.count else other
        count, gap = self.count + other.count, other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.count * other.count / count
        ends = min(self.low, other.low), max(self.high, other.high)
        distinct = np.union1d(self.distinct, other.distinct)[: FEW + 1]
        return Spread(self.kind, count, self.mean + gap * other.count / count, squares, *ends, distinct)

    @property
    def deviation(self) -> float:
        return float(np.sqrt(self.squares / max(self.count, 1)))


def held_in(fit: BaseFit, names: Sequence[str], discrete: Sequence[str], raw: bool) -> dict[str, Tally | Spread]:
    """Of the prepared columns, or with `raw` of those that the user gave."""
    if not names:
        return {}
    all_count = fit.n == fit.training_table.size

    def of_part(own: BaseFit) -> tuple[Tally | Spread, ...]:
        table = own.raw_table if raw else own.training_table
        rows = slice(None) if all_count else positions_of(training_parts(own))
        columns = ((name, taken(table.column(name), rows)) for name in names)
        return tuple(
            Tally.of(column) if isinstance(column, Factor) or name in discrete else Spread.of(column)
            for name, column in columns
        )

    with Computing():
        return dict(zip(names, counting_fits(fit).reduce(of_part), strict=True))
