"""What a split asks of a row, in words."""

import math
from dataclasses import dataclass, replace

import numpy as np

from deviance.data.columns import label
from deviance.runtime.errors import listing
lazy from deviance.fitting.tree import TreeFit
lazy from deviance.solve.trees.records import LEFT

_MOST_LEVELS = 12  # in a brief condition


@dataclass(frozen=True)
class Condition:
    """One of some levels, or else from `low` up to but not including `high`."""

    name: str
    levels: tuple[str, ...] | None = None
    low: float = -math.inf
    high: float = math.inf

    def __and__(self, other: Condition) -> Condition:
        if self.levels is None or other.levels is None:
            return replace(self, low=max(self.low, other.low), high=min(self.high, other.high))
        allowed = set(self.levels)
        return replace(self, levels=tuple(level for level in other.levels if level in allowed))

    def values(self, brief: bool = False) -> str:
        """Without the name."""
        if self.levels is not None:
            return ",".join(self.levels)
        return f"< {_number(self.high, brief)}" if self.low == -math.inf else f">= {_number(self.low, brief)}"

    def text(self, brief: bool = False) -> str:
        if self.levels is not None:
            return f"{self.name} = {listing(self.levels, _MOST_LEVELS if brief else len(self.levels))}"
        if math.isfinite(self.high - self.low):
            return f"{_number(self.low, brief)} <= {self.name} < {_number(self.high, brief)}"
        return f"{self.name} {self.values(brief)}"


def _number(cut: float, brief: bool) -> str:
    """Seven digits, as rpart prints, unless that would lose the units of a large number."""
    return f"{cut:.{7 if brief and abs(cut) < 1e6 else 15}g}"


def condition_of(fit: TreeFit, at: int, side: int) -> Condition:
    """For a row to go to this side of a split."""
    split = fit.cart.splits[at]
    predictor, side = fit.predictors[split["column"]], side ^ split["flipped"]
    if predictor.levels is None:
        low, high = (-math.inf, float(split["cut"])) if side == LEFT else (float(split["cut"]), math.inf)
        return Condition(predictor.name, None, low, high)
    if split["stop"]:
        listed = fit.cart.levels[split["start"] : split["stop"]]
        codes = listed[listed % 2 == side] // 2
    else:
        codes = np.flatnonzero((np.arange(len(predictor.levels.values)) >= split["cut"]) == side)
    return Condition(predictor.name, tuple(label(predictor.levels.values[code]) for code in codes))
