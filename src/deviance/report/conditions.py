"""What a split asks of a row, in words."""

import math
from dataclasses import dataclass, replace

import numpy as np

from deviance.data.columns import label
from deviance.fitting.tree import TreeFit
from deviance.runtime.errors import listing
from deviance.solve.trees.records import LEFT


@dataclass(frozen=True)
class Condition:
    """One of some levels, or else from `low` up to but not including `high`."""

    name: str
    levels: tuple[str, ...] | None = None
    low: float = -math.inf
    high: float = math.inf

    def __and__(self, other: "Condition") -> "Condition":
        if self.levels is None or other.levels is None:
            return replace(self, low=max(self.low, other.low), high=min(self.high, other.high))
        allowed = set(self.levels)
        return replace(self, levels=tuple(level for level in other.levels if level in allowed))

    def values(self) -> str:
        """Without the name."""
        if self.levels is not None:
            return ",".join(self.levels)
        return f"< {self.high:.14g}" if self.low == -math.inf else f">= {self.low:.14g}"

    def text(self, most: int = 10**9) -> str:
        if self.levels is not None:
            return f"{self.name} = {listing(self.levels, most)}"
        if math.isfinite(self.high - self.low):
            return f"{self.low:.14g} <= {self.name} < {self.high:.14g}"
        return f"{self.name} {self.values()}"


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
