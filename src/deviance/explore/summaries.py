"""One column's figures, as R's `summary` and `Hmisc::describe` give them."""

import math
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Column, Factor, Numbers, as_factor, label
from deviance.data.frames import to_values
from deviance.design.factors import Tally

QUANTILES = {"min": 0, "5%": 0.05, "10%": 0.1, "25%": 0.25, "50%": 0.5, "75%": 0.75, "90%": 0.9, "95%": 0.95, "max": 1}
MOST_LEVELS = 1000  # past which only the commonest are listed
EXTREMES = 5
_RUN = 1 << 15  # values, so that temporaries stay in the cache


def summary_of(column: Column) -> dict[str, Any]:
    if isinstance(column, Factor):
        kind = "ordered" if column.ordered else "factor" if column.declared else "text"
        return {"type": kind, **_of_labels(column)}
    if column.kind == "logical":
        return {"type": "logical", **_of_labels(as_factor(column))}
    figures = _of_numbers(column.values)
    return {"type": column.kind, **(figures if column.kind == "number" else as_times(figures, column.kind))}


def without_gaps_in_order(values: Array) -> Array:
    ordered = np.sort(values)
    return ordered[: ordered.searchsorted(ordered.dtype.type("nan"))] if ordered.dtype.kind == "f" else ordered


def _of_numbers(values: Array) -> dict[str, Any]:
    """One vectorised sort gives everything, and costs less than selecting the quantiles would."""
    n = len(ordered := without_gaps_in_order(values))
    counts = {"n": n, "missing": len(values) - n}
    if not n:
        return {**counts, "distinct": 0}
    changes = ordered[1:] != ordered[:-1]
    starts, cubes = None, float(n)
    if (distinct := int(np.count_nonzero(changes)) + 1) < n:
        starts = np.append(0, changes.nonzero()[0] + 1)
        runs = np.diff(starts, append=n).astype(np.float64)
        cubes = float((runs * runs) @ runs)
    ends = (slice(EXTREMES), slice(-EXTREMES, None))
    lowest, highest = (ordered[end if starts is None else starts[end]].tolist() for end in ends)
    quantiles = {name: _quantile(ordered, share) for name, share in QUANTILES.items()}
    mean, sd, gmd = _moments(ordered, quantiles["50%"])
    info = (1 - cubes / float(n) ** 3) / (1 - 1 / n**2) if distinct > 1 else 0.0
    spread = {"gmd": gmd, "info": info, "lowest": lowest, "highest": highest}
    return {**counts, "distinct": distinct, "mean": mean, "sd": sd, **quantiles, **spread}


def _quantile(ordered: Array, share: float) -> float:
    """R's default, type 7."""
    place = share * (len(ordered) - 1)
    low, high, part = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)]), place % 1
    return low if low == high else (1 - part) * low + part * high


def _moments(ordered: Array, median: float) -> tuple[float, float, float]:
    """The mean, the standard deviation and Gini's mean difference.

    Sums are taken about the median, which is within one deviation of the mean, so they do not cancel.
    """
    n, low, high = len(ordered), float(ordered[0]), float(ordered[-1])
    if math.isinf(low) or math.isinf(high):
        return low + high, math.nan, math.nan
    total = squares = ranked = 0.0
    steps = np.arange(min(n, _RUN), dtype=np.float64)
    for start in range(0, n, _RUN):
        run = np.subtract(ordered[start : start + _RUN], median, dtype=np.float64)
        total += (subtotal := float(run.sum()))
        squares += float(run @ run)
        ranked += float(run @ steps[: len(run)]) + (start - (n - 1) / 2) * subtotal
    if n == 1:
        return median, math.nan, math.nan
    return median + total / n, math.sqrt(max(squares - total * total / n, 0) / (n - 1)), 4 * ranked / (n * (n - 1))


def as_times(figures: dict[str, Any], kind: str) -> dict[str, Any]:
    for name in ("mean", "sd", "gmd", *QUANTILES, "lowest", "highest") if figures["n"] else ():
        days = np.atleast_1d(np.array(figures[name], float))
        times = list(to_values(Numbers(days, "duration" if name in ("sd", "gmd") else kind)))
        figures[name] = times if isinstance(figures[name], list) else times[0]
    return figures


def time_text(value: Any) -> str:
    return "NA" if pd.isna(value) else str(value.round("s")).removesuffix(" 00:00:00")


def _of_labels(factor: Factor) -> dict[str, Any]:
    counts = factor.counts()
    n, distinct = int(counts.sum()), int(np.count_nonzero(counts))
    if len(counts) > MOST_LEVELS and distinct > MOST_LEVELS:
        commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        levels = {label(factor.levels[code]): int(counts[code]) for code in commonest}
    else:
        tally = _tally(factor, counts)
        levels = tally.counts if factor.declared else {text: tally.counts[text] for text in tally.levels().labels}
        distinct = len(tally.present)
    return of_counts(levels, n, len(factor.codes) - n, distinct)


def of_counts(levels: dict[str, int], n: int, missing: int, distinct: float) -> dict[str, Any]:
    shares = {text: count / n if n else math.nan for text, count in levels.items()}
    return {"n": n, "missing": missing, "distinct": distinct, "counts": levels, "shares": shares}


def _tally(factor: Factor, counts: Array) -> Tally:
    """In a small group of a table with very many levels, only those that occur are worth spelling."""
    if len(counts) <= MOST_LEVELS:
        return Tally.of(factor)
    used = np.flatnonzero(counts)
    codes = used.searchsorted(factor.codes[factor.codes >= 0])
    return Tally.of(Factor(codes, tuple(factor.levels[code] for code in used), factor.declared))
