"""A model's columns in the data's own units, and the changes in them that are worth describing."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Column, Factor, Levels, Numbers, label, taken
from deviance.design.factors import Tally
from deviance.fitting.base import BaseFit
from deviance.formula import nodes
from deviance.inference.effects import levels_of, training_positions
from deviance.prepare.roles import FACTOR_FUNCTIONS
from deviance.prepare.scale import units_of
from deviance.report.wording import figure

_PERCENTILES = (0.1, 0.5, 0.9)
_ONE_UNIT_SUITS = (0.3, 100)  # standard deviations
_TIME_STEPS = ((365, "day"), (30, "day"), (1, "day"), (1, "hour"), (1, "minute"), (1, "second"))
_DAYS = {"day": 1, "hour": 1 / 24, "minute": 1 / 1_440, "second": 1 / 86_400}


@dataclass(frozen=True)
class Change:
    """From one value to another. A "step" or a number of "times" has the same effect from any value."""

    kind: str  # or "values"
    before: Any
    after: Any
    size: float = math.nan  # of the step, in `unit`, or of the multiplier
    unit: str = ""  # of time


@dataclass(frozen=True, eq=False)
class Quantity:
    name: str
    kind: str  # "number", "date", "duration" or "levels"
    held: Column | None  # on the training rows, as the formula sees it
    levels: tuple[Any, ...] = ()  # the baseline first
    centre: float = 0.0  # what `Scale` took away,
    scale: float = 1.0  # and divided by

    def column(self, values: Any) -> Column:
        """Values in the data's units, as the formula sees them."""
        if self.kind == "levels":
            distinct = {value: code for code, value in enumerate(dict.fromkeys(values))}
            return Factor(np.array([distinct[value] for value in values]), tuple(distinct))
        return Numbers((np.asarray(values, float) - self.centre) / self.scale, self.kind)

    def unscaled(self, values: Any) -> Any:
        if (self.centre, self.scale) == (0, 1):
            return values
        return np.round(values * self.scale + self.centre, 10 - math.floor(math.log10(self.scale)))

    def text(self, value: Any) -> str:
        if self.kind == "levels":
            return label(value)
        if self.kind == "number":
            return label(float(value)) if abs(value) < 1e4 else figure(value, 12)
        seconds = round(value * 86_400)
        moment = pd.Timestamp(seconds, unit="s") if self.kind == "date" else pd.Timedelta(seconds, unit="s")
        return str(moment).removesuffix(" 00:00:00")

    def brief(self, value: float) -> str:
        """Seven digits, unless that would lose the units of a large number or the time of a date."""
        return self.text(float(f"{value:.{7 if self.kind == 'number' and abs(value) < 1e6 else 15}g}"))

    @cached_property
    def _numbers(self) -> Array:
        assert isinstance(self.held, Numbers)
        values = self.held.floats()
        return self.unscaled(values if (known := np.isfinite(values)).all() else values[known])

    @cached_property
    def spread(self) -> float:
        return self.scale if self.held is None else float(self._numbers.std())

    @cached_property
    def ends(self) -> list[float]:
        return [] if self.held is None else sorted({float(self._numbers.min()), float(self._numbers.max())})

    @cached_property
    def is_two_valued(self) -> bool:
        """The first rows usually settle it."""
        if self.held is None or len(set(self._numbers[:20].tolist())) > 2:
            return False
        return len(self.ends) == 2 and bool(np.isin(self._numbers, self.ends).all())

    @cached_property
    def landmarks(self) -> list[float]:
        """A low, a middle and a high value, or as many of them as differ. Without the rows, none."""
        if self.held is None or self.is_two_valued:
            return self.ends
        found = sorted(set(map(self._rounded, np.quantile(self._numbers, _PERCENTILES, method="inverted_cdf"))))
        return found if len(found) > 1 else self.ends

    def _rounded(self, value: float) -> float:
        size = min(self.spread, abs(value)) or 1
        whole_days = self.kind != "number" and self.spread > 3
        rounded = round(float(value), 0 if whole_days else max(2 - math.floor(math.log10(size)), 0))
        return rounded if self.ends[0] <= rounded <= self.ends[-1] else float(value)

    def commonest(self, most: int) -> list[Any]:
        """So many levels, in their order, the baseline among them."""
        if len(self.levels) <= most or self.held is None:
            return list(self.levels[:most])
        counts = Tally.of(self.held).counts
        ranked = sorted(range(1, len(self.levels)), key=lambda at: -counts[label(self.levels[at])])
        return [self.levels[at] for at in sorted([0, *ranked[: most - 1]])]

    def step(self) -> Change:
        """One unit, unless that is tiny or huge beside the column's spread."""
        spread = self.spread or 1
        if self.kind != "number":
            fitting = (each for each in _TIME_STEPS if each[0] * _DAYS[each[1]] <= 2 * spread)
            count, unit = next(fitting, _TIME_STEPS[-1])
            return Change("step", 0.0, count * _DAYS[unit], count, unit)
        size = 1.0 if _ONE_UNIT_SUITS[0] <= spread < _ONE_UNIT_SUITS[1] else 10.0 ** math.floor(math.log10(spread))
        if size < 1 and self.held is not None and not (self._numbers % 1).any():  # a count
            size = 1.0
        return Change("step", self.centre, self.centre + size, size)

    def multiple(self) -> Change:
        """A doubling, if the column varies that much."""
        marks = self.landmarks or [1.0, 1.5]
        times = next((times for times in (2.0, 1.1) if marks[-1] >= times * marks[0]), 1.01)
        return Change("times", 1.0, times, times)


def between(values: list[float]) -> list[Change]:
    return [Change("values", *pair) for pair in pairwise(values)]


class Quantities(dict[str, Quantity]):
    """By name, made when first asked for: of the prepared columns, or with `raw` of those that the user gave."""

    def __init__(self, fit: BaseFit, raw: bool = False) -> None:
        self.fit, self.raw = fit, raw
        self.rows = None if fit.table is None else training_positions(fit)
        variables = fit.blueprint.terms.variables
        self.codings = dict(zip(variables, fit.blueprint.codings, strict=True))
        self.factor_calls = {
            argument.name: call
            for variable in variables
            for call in nodes.walk(variable)
            if isinstance(call, nodes.Call) and call.function in FACTOR_FUNCTIONS
            for argument in call.arguments
            if isinstance(argument, nodes.Name)
        }

    def __missing__(self, name: str) -> Quantity:
        fit, held = self.fit, None
        if self.rows is not None:
            held = taken((fit.raw_table if self.raw else fit.training_table).column(name), self.rows)
        kind = fit.kind_of(name) if self.raw else fit.blueprint.kinds[name]
        if isinstance(kind, Levels) or kind in ("text", "logical") or name in self.factor_calls:
            self[name] = Quantity(name, "levels", held, self._levels(name, kind, held))
        else:
            self[name] = Quantity(
                name, kind, held, (), *((0.0, 1.0) if self.raw else units_of(self.fit.preparation, name))
            )
        return self[name]

    def _levels(self, name: str, kind: str | Levels, held: Column | None) -> tuple[Any, ...]:
        if held is not None:
            return levels_of(self.fit, name, held)
        call = self.factor_calls.get(name)
        known = (self.codings.get(nodes.name(name)), call and self.fit.blueprint.states.get(call.text), kind)
        return next((each.values for each in known if isinstance(each, Levels)), (False, True) * (kind == "logical"))
