"""Steps that take columns away from `.` for saying too little, or for repeating others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from deviance.explore.correlation import check_rule, correlated
from deviance.explore.variance import check_limits, hardly_varying
from deviance.prepare.step import Change, Step, Training, is_measured
from deviance.runtime.errors import counted, listing


@dataclass(frozen=True)
class DropNearZeroVariance(Step):
    """Drops the columns that `near_zero_variance` finds in the training rows.

    A column goes if it is constant, or if its commonest value is over `frequency_ratio` times as common as the next
    and its distinct values number at most `percent_unique` per cent of the rows. `columns` limits it to those named.
    """

    frequency_ratio: float = 19
    percent_unique: float = 10

    drops: ClassVar[bool] = True
    streams: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_limits(self.frequency_ratio, self.percent_unique)

    def learn(self, training: Training, columns: Sequence[str]) -> Change:
        dropped = hardly_varying(training.table, columns, self.frequency_ratio, self.percent_unique)
        return _dropping(self, dropped, "near-zero variance")


@dataclass(frozen=True)
class DropCorrelated(Step):
    """Drops the columns of numbers that `find_correlated` finds in the training rows.

    No correlation among the rest exceeds `cutoff` in size. `exact`, the default below 100 columns, judges afresh
    after each drop. `columns` limits it to those named.
    """

    cutoff: float = 0.9
    exact: bool | None = None

    drops: ClassVar[bool] = True
    streams: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_rule(self.cutoff, self.exact)

    def learn(self, training: Training, columns: Sequence[str]) -> Change:
        names = self.suitable(columns, lambda name: is_measured(training.table, name), "columns of numbers")
        dropped = correlated(training.table, names, self.cutoff, self.exact)
        return _dropping(self, dropped, f"correlations over {self.cutoff:g}")


def _dropping(step: Step, names: list[str], reason: str) -> Change:
    note = f"{step.name} dropped {counted(len(names), 'column')} for {reason}: {listing(names, 10)}."
    return Change(notes=(note,) if names else (), dropped=tuple(names))
