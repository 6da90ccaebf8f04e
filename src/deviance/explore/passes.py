"""The figures of a streamed table's columns, all of them in a few passes."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from deviance.data.columns import Array, Column, Factor, Numbers
from deviance.data.moments import Moments
from deviance.data.quantiles import quantiles
from deviance.data.table import Chunk, Table
from deviance.design.factors import Tally, TooManyLevels
from deviance.explore.summaries import (
    EXTREMES,
    MOST_LEVELS,
    QUANTILES,
    as_times,
    of_counts,
    summary_of,
    without_gaps_in_order,
)

_MOST_DISTINCT = 100_000


@dataclass(frozen=True)
class _Labels:
    n: int
    tally: Tally | None  # None once there are too many

    def __add__(self, other: _Labels) -> _Labels:
        with suppress(TooManyLevels):
            return _Labels(self.n + other.n, self.tally and other.tally and self.tally + other.tally)
        return _Labels(self.n + other.n, None)


@dataclass(frozen=True)
class _Numbers:
    moments: Moments
    distinct: Array  # all of them, or only the extremes
    is_whole: bool

    @staticmethod
    def of(moments: Moments, values: Array, is_whole: bool = True) -> _Numbers:
        ordered = without_gaps_in_order(values)
        distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]
        if is_whole and len(distinct) <= _MOST_DISTINCT:
            return _Numbers(moments, distinct, True)
        return _Numbers(moments, np.union1d(distinct[:EXTREMES], distinct[-EXTREMES:]), False)

    def __add__(self, other: _Numbers) -> _Numbers:
        values = np.append(self.distinct, other.distinct)
        return _Numbers.of(self.moments + other.moments, values, self.is_whole and other.is_whole)


def _census(column: Column) -> _Labels | _Numbers:
    if isinstance(column, Factor) or column.kind == "logical":
        return _Labels(sum((tally := Tally.of(column)).counts.values()), tally)
    return _Numbers.of(Moments.of(column.values), column.values)


def streamed_summaries(table: Table, names: list[str]) -> dict[str, dict[str, Any]]:
    """Exact, but without Gini's mean difference and Hmisc's Info, or a count of very many distinct values."""
    kinds = {name: summary_of(table.chunks.first()[name])["type"] for name in names}
    found = dict(
        zip(names, table.chunks.reduce(lambda chunk: tuple(_census(chunk[name]) for name in names)), strict=True)
    )
    numeric = {name: each.moments for name, each in found.items() if isinstance(each, _Numbers) and each.moments.count}
    cuts = dict(zip(numeric, _quantiles(table, numeric), strict=True)) if numeric else {}
    summaries = {}
    for name, each in found.items():
        if isinstance(each, _Labels):
            summary = _of_labels(each, table.size)
        else:
            summary = _of_numbers(each, cuts.get(name, {}), table.size)
            summary = summary if kinds[name] == "number" else as_times(summary, kinds[name])
        summaries[name] = {"type": kinds[name], **summary}
    return summaries


def _of_numbers(found: _Numbers, cuts: dict[str, float], size: int) -> dict[str, Any]:
    moments, distinct = found.moments, len(found.distinct) if found.is_whole else math.nan
    counts = {"n": moments.count, "missing": size - moments.count, "distinct": distinct}
    if not moments.count:
        return counts
    ends = {"lowest": found.distinct[:EXTREMES].tolist(), "highest": found.distinct[-EXTREMES:].tolist()}
    return {**counts, "mean": moments.mean, "sd": moments.sd, **cuts, "gmd": math.nan, "info": math.nan, **ends}


def _of_labels(found: _Labels, size: int) -> dict[str, Any]:
    if (tally := found.tally) is None:
        return of_counts({}, found.n, size - found.n, math.nan)
    texts = list(tally.counts) if tally.declared else tally.levels().labels
    if len(texts) > MOST_LEVELS:
        texts = sorted(texts, key=lambda text: -tally.counts[text])[:MOST_LEVELS]
    return of_counts({text: tally.counts[text] for text in texts}, found.n, size - found.n, len(tally.present))


def _quantiles(table: Table, moments: dict[str, Moments]) -> list[dict[str, float]]:
    def values(chunk: Chunk) -> list[Array]:
        return [column.floats() for name in moments if isinstance(column := chunk[name], Numbers)]

    rows = quantiles(table.chunks.view(values), list(QUANTILES.values()), list(moments.values()))
    return [dict(zip(QUANTILES, row.tolist(), strict=True)) for row in rows]
