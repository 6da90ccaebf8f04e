"""A pandas table as grids that fit a terminal."""

import numbers
from collections.abc import Sequence
from typing import Any

from deviance.display.document import Bullets, Grid, Section
from deviance.display.numbers import column
from deviance.display.text import LINE_WIDTH, width


def grids(title: str, frame: Any, most_rows: int = 60, rest: str = "table") -> list[Section]:
    """Columns that do not fit go on below, as in R. `rest` names where the rows that are not shown can be found."""
    shown = frame.head(most_rows)
    stub = [("", list(map(str, shown.index.get_level_values(level)))) for level in range(shown.index.nlevels)]
    runs: list[list[tuple[str, Sequence[str]]]] = [[]]
    for name, values in shown.items():
        texts = (f" {name}", cells(values.tolist()))
        if runs[-1] and sum(map(_room, [*stub, *runs[-1], texts])) > LINE_WIDTH:
            runs.append([])
        runs[-1].append(texts)
    footer = f"and {len(frame) - len(shown):,} more in {rest}" * (len(frame) > len(shown))
    return [Grid(title * (run is runs[0]), [*stub, *run], footer * (run is runs[-1])) for run in runs]


def cells(values: Sequence[Any]) -> list[str]:
    if not all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in values):
        return list(map(str, values))
    if all(abs(value) < 1e15 and value % 1 == 0 for value in values):
        return [f"{value:.0f}" for value in values]
    return column(values)


def _room(texts: tuple[str, Sequence[str]]) -> int:
    return 1 + max(map(width, [texts[0], *texts[1]]))


def noted(notes: Sequence[str]) -> list[Section]:
    return [Bullets("Notes:", notes)] if notes else []
