"""What some columns hold in the training rows that count, from one pass over them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Factor, Numbers, taken
from deviance.data.moments import Moments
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
    moments: Moments
    distinct: Array  # all of them, or else more than `FEW`

    @staticmethod
    def of(column: Numbers) -> Spread:
        values = column.floats()
        distinct = _distinct(values[:1000])
        distinct = distinct if len(distinct) > FEW else _distinct(values)
        return Spread(column.kind, Moments.of(values), distinct)

    def __add__(self, other: Spread) -> Spread:
        kind = self.kind if self.moments.count else other.kind
        return Spread(kind, self.moments + other.moments, _distinct(np.append(self.distinct, other.distinct)))


def _distinct(values: Array) -> Array:
    return np.sort(pd.unique(values[~np.isnan(values)]))[: FEW + 1]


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
