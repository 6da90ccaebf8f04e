"""The figures of a streamed table's columns, all of them in a few passes."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from deviance.data.columns import Array, Column, Factor, Numbers, gaps_in
from deviance.data.quantiles import quantiles
from deviance.data.table import Chunk, Table
from deviance.design.factors import Tally, TooManyLevels
from deviance.explore.summaries import EXTREMES, MOST_LEVELS, QUANTILES, as_times, of_counts, summary_of

_MOST_DISTINCT = 100_000


@dataclass(frozen=True)
class _Labels:
    n: int
    tally: Tally | None  # None once there are too many

    def __add__(self, other: "_Labels") -> "_Labels":
        with suppress(TooManyLevels):
            return _Labels(self.n + other.n, self.tally and other.tally and self.tally + other.tally)
        return _Labels(self.n + other.n, None)


@dataclass(frozen=True)
class _Numbers:
    n: int
    distinct: Array  # all of them, or only the extremes
    is_whole: bool

    @staticmethod
    def of(n: int, values: Array, is_whole: bool = True) -> "_Numbers":
        distinct = np.unique(values)
        if is_whole and len(distinct) <= _MOST_DISTINCT:
            return _Numbers(n, distinct, True)
        return _Numbers(n, np.union1d(distinct[:EXTREMES], distinct[-EXTREMES:]), False)

    def __add__(self, other: "_Numbers") -> "_Numbers":
        return _Numbers.of(self.n + other.n, np.append(self.distinct, other.distinct), self.is_whole and other.is_whole)


def _census(column: Column) -> _Labels | _Numbers:
    known = ~gaps_in(column)
    if isinstance(column, Factor) or column.kind == "logical":
        return _Labels(int(known.sum()), Tally.of(column))
    return _Numbers.of(int(known.sum()), column.values[known])


def streamed_summaries(table: Table, names: list[str]) -> dict[str, dict[str, Any]]:
    """Exact, but without Gini's mean difference and Hmisc's Info, or a count of very many distinct values."""
    kinds = {name: summary_of(table.chunks.first()[name])["type"] for name in names}
    found = dict(
        zip(names, table.chunks.reduce(lambda chunk: tuple(_census(chunk[name]) for name in names)), strict=True)
    )
    numeric = [name for name, each in found.items() if isinstance(each, _Numbers) and each.n]
    figures = dict(zip(numeric, _figures(table, numeric), strict=True)) if numeric else {}
    summaries = {}
    for name, each in found.items():
        if isinstance(each, _Labels):
            summary = _of_labels(each, table.size)
        else:
            ends = {"lowest": each.distinct[:EXTREMES].tolist(), "highest": each.distinct[-EXTREMES:].tolist()}
            summary = {
                "n": each.n,
                "missing": table.size - each.n,
                "distinct": len(each.distinct) if each.is_whole else math.nan,
            }
            summary |= figures[name] | {"gmd": math.nan, "info": math.nan} | ends if each.n else {}
            summary = summary if kinds[name] == "number" else as_times(summary, kinds[name])
        summaries[name] = {"type": kinds[name], **summary}
    return summaries


def _of_labels(found: _Labels, size: int) -> dict[str, Any]:
    if (tally := found.tally) is None:
        return of_counts({}, found.n, size - found.n, math.nan)
    texts = list(tally.counts) if tally.declared else tally.levels().labels
    if len(texts) > MOST_LEVELS:
        texts = sorted(texts, key=lambda text: -tally.counts[text])[:MOST_LEVELS]
    return of_counts({text: tally.counts[text] for text in texts}, found.n, size - found.n, len(tally.present))


def _figures(table: Table, names: list[str]) -> list[dict[str, float]]:
    def values(chunk: Chunk) -> list[Array]:
        return [column.floats() for name in names if isinstance(column := chunk[name], Numbers)]

    columns = table.chunks.view(values)
    cuts = [dict(zip(QUANTILES, row.tolist(), strict=True)) for row in quantiles(columns, list(QUANTILES.values()))]
    medians = [each["50%"] for each in cuts]

    def sums(part: list[Array]) -> Array:
        """About the median, so that they do not cancel."""
        centred = (x[~np.isnan(x)] - median for x, median in zip(part, medians, strict=True))
        return np.array([[len(x), x.sum(), x @ x] for x in centred])

    n, totals, squares = columns.reduce(sums).T
    means, sds = medians + totals / n, np.sqrt(np.maximum(squares - totals**2 / n, 0) / (n - 1))
    return [{"mean": float(mean), "sd": float(sd), **each} for mean, sd, each in zip(means, sds, cuts, strict=True)]
