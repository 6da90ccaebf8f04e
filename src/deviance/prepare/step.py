"""What every preparation step is: options that learn a `Change` from training rows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np

from deviance.data.columns import Array, Column, Numbers, column_name, gaps_in
from deviance.data.table import Table
from deviance.explore.tables import check_finite
from deviance.runtime.errors import DevianceError
lazy from deviance.prepare.alone import FittedStep

Fetch = Callable[[str], Column]


@dataclass(frozen=True)
class Training:
    """The rows that a step learns from, and what the model makes of their columns."""

    table: Table
    predictors: Sequence[str]  # all that the model still uses
    free: Collection[str]  # those of them that `.` alone brings in
    fixed: Collection[str]  # the response and the weights
    response: Callable[[Table], tuple[Column, Array | None]] | None = None  # with the weights; a factor for classes
    labels: Collection[str] = ()  # columns of numbers that the formula uses only as factors
    in_calls: Collection[str] = ()  # columns whose values a call depends on
    probed: Collection[str] = ()  # columns inside is.na()
    weighty: Callable[[Table], Array] | None = None  # a mask of one part's rows that have weight
    drops_gaps: bool = False  # whether a row that still has a gap in a predictor is lost to the fit

    def unanswered(self, part: Table) -> Array:
        """A mask of one part's rows without a response, which no fit uses."""
        return np.zeros(part.size, bool) if self.response is None else gaps_in(self.response(part)[0])

    def is_labels(self, name: str) -> bool:
        """Whether only equality between the column's values matters."""
        column = self.table.chunks.first()[name]
        return not isinstance(column, Numbers) or column.kind == "logical" or name in self.labels


@dataclass(frozen=True, eq=False)
class Change:
    """What a step learned, as plain data. Used as it is, it only takes columns away from `.`."""

    notes: tuple[str, ...] = field(default=(), kw_only=True)
    dropped: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def reads(self) -> Mapping[str, Sequence[str]]:
        """For each column that it alters or adds, the columns that this takes."""
        return {}

    @property
    def holds_rows(self) -> bool:
        """Whether it keeps some of the training rows themselves."""
        return False

    @property
    def extra_terms(self) -> Mapping[str, str]:
        """Added columns that join any formula that uses another: the added one to the other."""
        return {}

    def columns(self, wanted: Sequence[str], fetch: Fetch) -> dict[str, Column]:
        """These keys of `reads`, for a run of rows."""
        return {}


@dataclass(frozen=True)
class Step:
    """A step for `prepare=`. It acts on the `columns` named, or by default on every predictor that suits it."""

    columns: Any = field(default=None, kw_only=True)  # a tuple of names, or None for the default

    drops: ClassVar[bool] = False  # whether it drops or replaces columns, and so acts only on what `.` brings in
    fills: ClassVar[bool] = False  # whether it fills gaps
    streams: ClassVar[bool] = True  # whether it can learn from a table that is not in memory

    def __post_init__(self) -> None:
        if self.columns is None:
            return
        if isinstance(self.columns, Mapping) or not isinstance(self.columns, Collection):
            raise DevianceError(f'columns must list names, as in columns=["age", "income"], not {self.columns!r}.')
        names = [self.columns] if isinstance(self.columns, str) else self.columns
        object.__setattr__(self, "columns", tuple(dict.fromkeys(map(column_name, names))))

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def consults_others(self) -> bool:
        """Whether it reads predictors besides those that it acts on."""
        return False

    def learn(self, training: Training, columns: Sequence[str]) -> Change:
        """Takes those of the columns that suit it. One that the user named and does not suit is an error."""
        raise NotImplementedError

    def suitable(self, columns: Sequence[str], suits: Callable[[str], bool], wanted: str) -> list[str]:
        kept = [name for name in columns if suits(name)]
        if self.columns is not None and len(kept) < len(columns):
            stray = next(name for name in columns if name not in kept)
            raise DevianceError(f"{self.name} needs {wanted}, and {stray} is not one. Leave it out of columns=.")
        return kept

    def fit(self, data: Any, response: str | None = None) -> Any:
        """The step alone, learned from these rows; its `apply(data)` gives a prepared pandas table.

        `response` names a column that it must leave as it is. `KeepBest` needs one.
        """
        return FittedStep(self, data, response)


def finite_values(table: Table, name: str) -> Array:
    """A column of numbers, with NaN for gaps, for a step to learn from."""
    column = table.column(name)
    assert isinstance(column, Numbers)
    check_finite(values := column.floats(), name, table)
    return values


def present_values(table: Table, name: str) -> Array:
    """As `finite_values`, without the gaps."""
    values = finite_values(table, name)
    return values[~gaps] if (gaps := np.isnan(values)).any() else values


def by_column(table: Table, names: Sequence[str], function: Callable[[Table, str], Any]) -> dict[str, Any]:
    """The function of each column, added up over the table's parts in one pass."""
    if not names:
        return {}
    found = table.parts.reduce(lambda part: tuple(part.chunks.first().each(partial(function, part), names)))
    return dict(zip(names, found, strict=True))


def is_measured(table: Table, name: str) -> bool:
    """Whether the column holds plain numbers."""
    column = table.chunks.first()[name]
    return isinstance(column, Numbers) and column.kind == "number"


def unused_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
