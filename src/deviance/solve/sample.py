"""A weighted sample of a large table, whose fit starts the real one close to its optimum."""

from dataclasses import replace

import numpy as np

from deviance.data.columns import Array, Factor
from deviance.data.source import Source
from deviance.design.rows import Rows
from deviance.solve.family import Family, Outcome

Part = tuple[Rows, Outcome]

_PER_CELL = 60  # rows wanted for each level of each factor within each class
_GOLDEN = np.uint32(2_654_435_769)  # multiples of it spread evenly however the rows are ordered


def sample_size(rows: int, coefficients: int, family: Family) -> int | None:
    """None if the table is too small to gain from one."""
    size = max(4_000, 40 * coefficients, 0 if family.is_least_squares else min(rows // 30, 100_000))
    return size if rows >= 8 * size else None


def sample(parts: Source[Part], family: Family, size: int) -> Source[Part]:
    """Classes get equal shares, and rare cells are kept whole, so that it rarely separates by chance."""
    classes, *cells = parts.reduce(
        lambda part: tuple(np.bincount(codes, minlength=n) for codes, n in _cells(part, family))
    )
    class_chances = np.minimum(size / np.count_nonzero(classes) / np.maximum(classes, 1), 1)
    per_cell = min(_PER_CELL, max(size // max(sum(map(len, cells)), 1), 3))
    chances = [np.minimum(per_cell / np.maximum(counts, 1), 1) for counts in cells]
    # Most factors have no cell so rare that its class's chance is too small.
    needed = [
        ((table > np.tile(class_chances, len(table) // len(classes))) & (counts > 0)).any()
        for table, counts in zip(chances, cells, strict=True)
    ]

    def drawn(part: Part) -> list[Part]:
        rows, outcome = part
        (strata, _), *codes = _cells(part, family, needed)
        chance = class_chances.take(strata)
        for (cell, _), table in zip(codes, [t for t, need in zip(chances, needed, strict=True) if need], strict=True):
            np.maximum(chance, table.take(cell), out=chance)
        # Four neighbours share a draw, since they come from memory together.
        chosen = np.flatnonzero((rows.numbers.astype(np.uint32) >> 2) * _GOLDEN < chance * 2.0**32)
        outcome = outcome.taken(chosen)
        weighted = replace(outcome, weights=outcome.weighted(1 / chance[chosen]))
        return [(rows.taken(chosen), weighted)] if len(chosen) else []

    return parts.split(drawn).kept()


def _cells(part: Part, family: Family, needed: list[np.bool_] | None = None) -> list[tuple[Array, int]]:
    """Each row's class, then its cell for each factor; with how many of them there are."""
    rows, outcome = part
    strata, count = family.strata(outcome)
    strata = np.zeros(len(rows), np.intp) if strata is None else strata.astype(np.intp)
    factors = [column for column in rows.variables if isinstance(column, Factor)]
    if needed is not None:
        factors = [factor for factor, need in zip(factors, needed, strict=True) if need]
    return [(strata, count)] + [(f.codes * np.intp(count) + strata, len(f.levels) * count) for f in factors]
