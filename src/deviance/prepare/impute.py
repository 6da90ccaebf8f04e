"""Filling gaps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from deviance.data.columns import Column, Factor, Numbers, gaps_in, label, sorted_levels
from deviance.data.quantiles import quantiles
from deviance.data.source import not_in_memory
from deviance.data.table import Table
from deviance.design.factors import Tally
from deviance.prepare.neighbours import Donors, learn_donors
from deviance.prepare.step import Change, Fetch, Step, Training, by_column, finite_values, present_values, unused_name
from deviance.runtime.errors import DevianceError, check_choice, check_flag, counted, listing, whole_number

GAP_LEVEL = "(missing)"


@dataclass(frozen=True)
class Impute(Step):
    """Fills gaps with the "median", the "mean", the "mode", or from the `k` nearest complete rows ("knn").

    Under the first two, a column of labels gets its commonest. With `indicator`, a column that had gaps in
    training also shows where: text as the level "(missing)", anything else in a new column `NAME_missing`.
    `columns` limits it to those named.
    """

    method: str = "median"
    k: int = 10
    indicator: bool = False

    fills: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("Impute's method", self.method, ("median", "mode", "mean", "knn"))
        check_flag("indicator", self.indicator)
        vars(self).update(k=whole_number("k", self.k, 1, 10_000), indicator=bool(self.indicator))

    @property
    def consults_others(self) -> bool:
        return self.method == "knn"

    def learn(self, training: Training, columns: Sequence[str]) -> Change:
        table, skipped = training.table, [name for name in columns if name in training.probed]
        columns = [name for name in columns if name not in skipped]
        if self.method == "knn" and table.is_streamed:
            raise not_in_memory("Imputing from the nearest neighbours")
        gaps = by_column(table, columns, lambda part, name: int(np.count_nonzero(gaps_in(part.column(name)))))
        if empty := [name for name in columns if gaps[name] == table.size]:
            raise DevianceError(f"Impute has nothing to go on in {listing(empty)}: every row is a gap. Leave it out.")
        gappy = [name for name in columns if gaps[name]]
        marked = _with_fitted_gaps(training, gappy) if self.indicator else []
        levelled = [name for name in marked if isinstance(c := table.chunks.first()[name], Factor) and not c.ordered]
        indicators = {unused_name(f"{name}_missing", table.names): name for name in marked if name not in levelled}
        values = self._typical(training, columns) | dict.fromkeys(levelled, GAP_LEVEL)
        others = [name for name in columns if name not in levelled]
        donors = None
        if self.method == "knn" and others:
            donors = learn_donors(training, [*others, *_bystanders(training, [*columns, *skipped])], self.k)
        return Fills(values, indicators, donors, notes=self._notes({name: gaps[name] for name in gappy}, skipped))

    def _typical(self, training: Training, columns: Sequence[str]) -> dict[str, Any]:
        table = training.table
        labels = [name for name in columns if self.method == "mode" or training.is_labels(name)]
        found = {name: tally.commonest for name, tally in by_column(table, labels, _tally).items()}
        numbers = [name for name in columns if name not in found]
        if self.method == "mean":
            sums = by_column(table, numbers, lambda part, name: (len(x := present_values(part, name)), x.sum()))
            found |= {name: float(total / count) for name, (count, total) in sums.items()}
        elif numbers:
            medians = quantiles(table.parts.view(lambda part: [finite_values(part, name) for name in numbers]), [0.5])
            found |= dict(zip(numbers, medians[:, 0].tolist(), strict=True))
        return {name: found[name] for name in columns}

    def _notes(self, gaps: dict[str, int], skipped: list[str]) -> tuple[str, ...]:
        ways = {"knn": f"from the {self.k} nearest complete rows", "mode": "with the commonest value"}
        way = ways.get(self.method, f"with the {self.method} or the commonest level")
        imputed = (
            f"Imputed {counted(sum(gaps.values()), 'value')} {way}: "
            f"{listing(f'{name} ({count:,})' for name, count in gaps.items())}. Standard errors and intervals "
            "ignore that they were imputed, so they are too narrow."
        )
        spared = (
            f"Impute skips {listing(skipped)}, whose gaps the formula tests with is.na(). "
            "To fill gaps and mark them too, leave that out and use Impute(indicator=True)."
        )
        return (imputed,) * bool(gaps) + (spared,) * bool(skipped)


def _tally(part: Table, name: str) -> Tally:
    column = part.column(name)
    return Tally.of(column if isinstance(column, Factor) else Numbers(finite_values(part, name)))


def _with_fitted_gaps(training: Training, columns: Sequence[str]) -> list[str]:
    """An indicator of gaps that only rows without a response have could not be estimated."""
    counts = by_column(
        training.table, columns, lambda part, name: int((gaps_in(part.column(name)) & ~training.unanswered(part)).sum())
    )
    return [name for name in columns if counts[name]]


def _bystanders(training: Training, columns: Sequence[str]) -> list[str]:
    """The predictors that are not to be filled, but still say which rows are near."""
    others = (name for name in training.predictors if name not in columns)
    return [name for name in others if not gaps_in(training.table.column(name)).all()]


@dataclass(frozen=True, eq=False)
class Fills(Change):
    values: dict[str, Any]  # for each column, the number or level that fills its gaps
    indicators: dict[str, str] = field(default_factory=dict)  # a new logical column, to the one whose gaps it marks
    donors: Donors | None = None  # `values` then serves only rows with nothing to measure a distance by

    @property
    def holds_rows(self) -> bool:
        return self.donors is not None

    @property
    def reads(self) -> Mapping[str, Sequence[str]]:
        shared = () if self.donors is None else self.donors.names
        own = {name: (name,) for name in self.values} | {name: shared for name in shared if name in self.values}
        return own | {added: (name,) for added, name in self.indicators.items()}

    @property
    def extra_terms(self) -> Mapping[str, str]:
        return self.indicators

    def columns(self, wanted: Sequence[str], fetch: Fetch) -> dict[str, Column]:
        near = {} if self.donors is None else self.donors.filled(wanted, fetch)
        return {
            name: Numbers(gaps_in(fetch(self.indicators[name])), "logical")
            if name in self.indicators
            else _filled(near.get(name) or fetch(name), self.values[name])
            for name in wanted
        }


def _filled(column: Column, value: Any) -> Column:
    if not (gaps := gaps_in(column)).any():
        return column
    if isinstance(column, Numbers):
        return replace(column, values=np.where(gaps, column.values.dtype.type(value), column.values))
    if value == GAP_LEVEL and not column.declared:  # so that it comes last, and is not the baseline
        order = Factor(column.codes, tuple(sorted_levels(column.levels)), True)
        column = replace(order, codes=column.looked_up(column.positions_in(order.labels), -1, np.int32))
    if label(value) not in column.labels:
        column = replace(column, levels=(*column.levels, value))
    return replace(column, codes=np.where(gaps, np.int32(column.labels.index(label(value))), column.codes))
