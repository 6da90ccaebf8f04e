"""Learning a factor's levels, matching new rows to them, and the functions that make factors."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from deviance.data.columns import Array, Column, Factor, Levels, Numbers, as_factor, gaps_in, label, sorted_levels
from deviance.data.source import Source
from deviance.data.table import Table
from deviance.design.arguments import Arguments
from deviance.design.summaries import cut_points, extent
from deviance.runtime.errors import DevianceError, listing, suggestion

_MOST_INTERVALS = 10_000
_MOST_MERGED = 250_000  # labels of a table in several parts


class TooManyLevels(DevianceError):
    """Counting them all would take memory in proportion to the rows."""


@dataclass
class Tally:
    """How often each level occurs. Tallies of different rows add up."""

    counts: dict[str, int]
    values: dict[str, Any]
    declared: bool
    ordered: bool

    @staticmethod
    def of(column: Column) -> Tally:
        factor = as_factor(column)
        labels = factor.labels
        counts = dict.fromkeys(labels, 0)
        for text, count in zip(labels, factor.counts().tolist(), strict=True):
            counts[text] += count
        return Tally(counts, dict(zip(labels, factor.levels, strict=True)), factor.declared, factor.ordered)

    @staticmethod
    def over(table: Table, name: str) -> Tally:
        return table.chunks.reduce(lambda chunk: Tally.of(chunk[name]))

    def __add__(self, other: Tally) -> Tally:
        counts = self.counts | {text: self.counts.get(text, 0) + n for text, n in other.counts.items()}
        if len(counts) > _MOST_MERGED:
            raise TooManyLevels(f"A column has more than {_MOST_MERGED:,} distinct labels, too many for a factor.")
        values = other.values | self.values
        if self.declared or other.declared:  # the parts may declare different levels, and one may be mere text
            whole = next((t.counts for t in (self, other) if t.declared and len(t.counts) == len(counts)), None)
            if whole is None and (self.ordered or other.ordered):
                raise DevianceError(
                    f"An ordered factor has different levels in different partitions: {listing(counts)}. "
                    "Declare them all in each."
                )
            counts = {text: counts[text] for text in whole or map(label, sorted_levels(values.values()))}
        return Tally(
            counts,
            {text: values[text] for text in counts},
            self.declared or other.declared,
            self.ordered or other.ordered,
        )

    @property
    def present(self) -> dict[str, int]:
        return {text: count for text, count in self.counts.items() if count}

    @property
    def commonest(self) -> Any:
        """Ties go to the earlier level."""
        return self.values[max(self.levels().labels, key=self.counts.__getitem__)]

    def levels(self) -> Levels:
        """The levels that occur, in their declared order or else sorted."""
        values = [self.values[text] for text, count in self.counts.items() if count]
        return Levels(tuple(values if self.declared else sorted_levels(values)), self.ordered)


def recoded(column: Column, levels: Levels, name: str, unseen: str) -> Factor:
    """The column with these levels. Any other is an error, or with `unseen="missing"` a gap."""
    factor = as_factor(column)
    if factor.levels == levels.values:
        return Factor(factor.codes, levels.values, True, levels.ordered)
    positions = factor.positions_in(levels.labels)
    if unseen == "error" and -1 in positions:
        found = zip(factor.labels, positions, factor.counts(), strict=True)
        if strangers := [repr(text) for text, position, count in found if count and position < 0]:
            raise DevianceError(
                f"{name} has {'a level' if len(strangers) == 1 else 'levels'} that the model has not seen: "
                f"{listing(strangers)}. It knows {listing(levels.labels, 10)}. "
                'Correct the value, or pass unseen="missing" to score the other rows.'
            )
    codes = factor.looked_up(positions, -1, np.int8 if len(levels.values) < 128 else np.int32)
    return Factor(codes, levels.values, True, levels.ordered)


def with_first(levels: Levels, first: Any, name: str) -> Levels:
    labels = levels.labels
    if label(first) not in labels:
        raise DevianceError(f"{name} has no level {label(first)!r}. {suggestion(label(first), labels)}")
    values = list(levels.values)
    return Levels((values.pop(labels.index(label(first))), *values))


def learn_factor(arguments: Arguments, columns: Source[list[Column]]) -> Levels:
    tally = columns.reduce(lambda inputs: Tally.of(inputs[0]))
    given, excluded = arguments.values("levels"), {label(v) for v in arguments.values("exclude") or ()}
    if given is None:
        given = list(tally.values.values() if arguments.call.function == "as.factor" and tally.declared
                     else tally.levels().values)  # fmt: skip
    elif len(set(map(label, given))) < len(given):
        raise arguments.error("a level is listed twice.")
    elif not tally.present.keys() & set(map(label, given)):
        raise arguments.error(f"none of the levels occurs. The values are {listing(tally.present)}.")
    ordered = arguments.flag("ordered", tally.ordered or arguments.call.function == "ordered")
    return Levels(tuple(value for value in given if label(value) not in excluded), ordered)


def apply_factor(arguments: Arguments, column: Column, levels: Levels, unseen: str) -> Factor:
    chosen = "levels" in arguments.given or "exclude" in arguments.given
    factor = recoded(column, levels, arguments.call.text, "missing" if chosen else unseen)
    labels = arguments.values("labels")
    if labels is None:
        return factor
    if len(labels) == 1 and len(levels.values) > 1:
        labels = [f"{label(labels[0])}{number + 1}" for number in range(len(levels.values))]
    return _relabelled(arguments, factor, labels)


def _relabelled(arguments: Arguments, factor: Factor, labels: list[Any]) -> Factor:
    if len(labels) != len(factor.levels):
        raise arguments.error(f"there are {len(labels)} labels for {len(factor.levels)} levels.")
    texts = tuple(map(label, labels))
    merged = Levels(tuple(dict.fromkeys(texts)), factor.ordered)
    return recoded(replace(factor, levels=texts), merged, arguments.call.text, "missing")


def learn_relevel(arguments: Arguments, columns: Source[list[Column]], in_resample: bool) -> Levels:
    tally = columns.reduce(lambda inputs: Tally.of(inputs[0]))
    levels = Levels(tuple(tally.values.values())) if tally.declared else tally.levels()
    arguments.node("ref")
    reference = arguments.values("ref") or []
    if len(reference) != 1:
        raise arguments.error("ref must be one level.")
    first = reference[0]
    if in_resample and (first > len(levels.values) if isinstance(first, float) else label(first) not in levels.labels):
        return levels
    if isinstance(first, float):  # a position, as in R
        first = levels.values[arguments.whole("ref", 1, 1, len(levels.values)) - 1]
    return with_first(levels, first, arguments.node("x").text)


def learn_interaction(arguments: Arguments, columns: Source[list[Column]]) -> Levels:
    """Every combination of the levels that occur, the first factor varying fastest."""
    labels = [tally.levels().labels for tally in columns.reduce(lambda inputs: tuple(map(Tally.of, inputs)))]
    if not 0 < math.prod(map(len, labels)) <= _MOST_MERGED:
        raise arguments.error(f"there must be from 1 to {_MOST_MERGED:,} combinations of levels.")
    arguments.flag("drop", False)  # a model drops those that never occur in any case
    joined = tuple(map(_separator(arguments).join, map(reversed, product(*reversed(labels)))))
    if len(set(joined)) < len(joined):
        raise arguments.error('two combinations would have the same name. Choose another sep, such as sep = "|".')
    return Levels(joined)


def apply_interaction(arguments: Arguments, columns: list[Column], levels: Levels, unseen: str) -> Factor:
    separator, (joined, *others) = _separator(arguments), map(as_factor, columns)
    for other in others:
        count, left, right = len(other.levels), joined.labels, other.labels
        pairs = np.where(gaps_in(joined) | gaps_in(other), np.nan, joined.codes * float(count) + other.codes)
        cells = as_factor(Numbers(pairs))
        names = (left[int(cell) // count] + separator + right[int(cell) % count] for cell in cells.levels)
        joined = Factor(cells.codes, tuple(names))
    return recoded(joined, levels, arguments.call.text, unseen)


def _separator(arguments: Arguments) -> str:
    return label((arguments.values("sep") or ["."])[0])


@dataclass(frozen=True)
class Breaks:
    values: tuple[float, ...]


def learn_cut(arguments: Arguments, columns: Source[Array]) -> Breaks:
    arguments.node("breaks")
    breaks = sorted(cut_points(arguments, "breaks", columns) or ())
    if len(breaks) > 1:
        if len(set(breaks)) < len(breaks):
            raise arguments.error("the breaks must all differ.")
        return Breaks(tuple(breaks))
    count = arguments.whole("breaks", 2, 2, _MOST_INTERVALS)
    low, high = extent(arguments, columns)
    margin = ((high - low) or abs(low) or 1) / 1000
    inner = np.linspace(low, high, count + 1) if high > low else np.linspace(low - margin, high + margin, count + 1)
    return Breaks((low - margin, *inner[1:-1].tolist(), high + margin))


def apply_cut(arguments: Arguments, values: Array, breaks: Breaks) -> Factor:
    right, closed = arguments.flag("right", True), arguments.flag("include.lowest", False)
    count = len(breaks.values) - 1
    codes = np.searchsorted(breaks.values, values, "left" if right else "right") - 1
    if closed:
        codes = np.where(values == breaks.values[0 if right else -1], 0 if right else count - 1, codes)
    ends = _break_labels(breaks.values, arguments.whole("dig.lab", 3, 1, 17))
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closed and right:
        names[0] = "[" + names[0][1:]
    elif closed:
        names[-1] = names[-1][:-1] + "]"
    factor = Factor(np.where(codes < count, codes, -1), tuple(names), True, arguments.flag("ordered_result", False))
    labels = arguments.values("labels")
    return factor if labels is None or labels[0] is False else _relabelled(arguments, factor, labels)


def _break_labels(breaks: tuple[float, ...], digits: int) -> list[str]:
    """With as many more digits as it takes to tell them apart."""
    while len(set(texts := [f"{value + 0.0:.{digits}g}" for value in breaks])) < len(breaks) and digits < 17:
        digits += 1
    return [{"inf": " Inf", "-inf": "-Inf"}.get(text, text) for text in texts]
