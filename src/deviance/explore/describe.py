"""A first look at a table: every column's figures, and the columns to be wary of."""

import math
import operator
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, as_factor, label, taken
from deviance.data.source import not_in_memory
from deviance.data.table import Table
from deviance.design.factors import Tally, recoded
from deviance.design.text import is_identifier
from deviance.display.document import Document, Lines, Section
from deviance.display.figures.kinds import Drawings, Plottable
from deviance.display.grids import grids, noted
from deviance.display.numbers import number
from deviance.explore.passes import streamed_summaries
from deviance.explore.summaries import QUANTILES, summary_of, time_text
from deviance.explore.tables import check_text, named, table_with_rows, usable
from deviance.runtime.errors import DevianceError, counted, listing, suggestion
from deviance.runtime.threads import Computing
lazy from deviance.explore.figures import of_description

Summaries = dict[str, dict[str, Any]]

MOST_GROUPS = 10_000
_STREAMED_GROUPS = 50
_GROUPS_SHOWN = 12
_LEVELS_SHOWN = 6
_COLUMNS_SHOWN = 200
_COUNTS = ["n", "missing", "distinct"]
_FIGURES = ["mean", "sd", *QUANTILES, "gmd", "info"]
_NAME_OF_A_KEY = re.compile(r"(?i:(^|[\W_])(id|key|no))$|[a-z](Id|ID)$|번호$")


def describe(data: Any, by: Any = None) -> Description:
    """Each column's counts, gaps, distinct values, quantiles, extremes and level shares.

    `by` names a column, or several, within whose groups to describe the others. A column of another kind than
    numbers, labels or times, such as lists, is left out with a note.
    """
    table = table_with_rows(data)
    keys = [] if by is None else named(table, by)
    names, notes = usable(table, [name for name in table.names if name not in keys])
    if table.is_streamed:
        return _in_passes(table, names, keys, notes)
    groups = _groups(table, keys) if keys else {}

    def summarised(name: str) -> list[dict[str, Any]]:
        column = table.column(name)
        return [summary_of(column), *(summary_of(taken(column, rows)) for rows in groups.values())]

    with Computing():
        found = dict(zip(names, table.chunks.first().each(summarised, names), strict=True))
    whole, *parts = ({name: found[name][place] for name in names} for place in range(len(groups) + 1))
    within = {key: Description(part, len(rows)) for (key, rows), part in zip(groups.items(), parts, strict=True)}
    return Description(whole, table.size, keys, within, [*notes, *_text_doubts(table, whole)])


def _in_passes(table: Table, names: list[str], keys: list[str], notes: list[str]) -> Description:
    def rows_of(key: Any) -> Table:
        return table.where(lambda part: np.isin(np.arange(part.size), _groups(part, keys).get(key, ())))

    within = {}
    with Computing():
        whole = streamed_summaries(table, names)
        found: set[Any] = table.parts.reduce(lambda part: set(_groups(part, keys)), operator.or_) if keys else set()
        if len(found) > _STREAMED_GROUPS:
            raise not_in_memory(f"Describing more than {_STREAMED_GROUPS} groups")
        ranks = [[*Tally.over(table, name).levels().values, None] for name in keys]
        for key in sorted(
            found,
            key=lambda key: [each.index(v) for each, v in zip(ranks, key if len(keys) > 1 else [key], strict=True)],
        ):
            within[key] = Description(streamed_summaries(rows := rows_of(key), names), rows.size)
        counted_all = {name: each for name, each in whole.items() if not math.isnan(each["distinct"])}
        return Description(whole, table.size, keys, within, [*notes, *_text_doubts(table, counted_all)])


class Description(Document, Plottable):
    """`table` has a row for each column, and `description[name]` has all of one column's figures.

    With `by`, `groups` holds a description for each group, and `table` has a row for each group and column.
    `identifiers`, `constant` and `mostly_empty` list the columns that are such.
    """

    def __init__(
        self,
        columns: Summaries,
        n: int,
        by: Sequence[str] = (),
        groups: dict[Any, Description] | None = None,
        doubts: Sequence[str] = (),
    ) -> None:
        self.columns, self.n, self.by, self.groups = columns, n, list(by), groups or {}
        self.identifiers = [name for name, each in columns.items() if _is_identifier(name, each)]
        self.constant = [name for name, each in columns.items() if each["distinct"] == 1]
        self.mostly_empty = [name for name, each in columns.items() if each["missing"] > each["n"]]
        numbers = {name: each for name, each in columns.items() if each["type"] == "number" and each["n"]}
        found = {
            "Like an identifier, and so no use as a predictor": self.identifiers,
            "Constant": self.constant,
            "Mostly empty": [f"{name} ({columns[name]['missing']:,} of {n:,})" for name in self.mostly_empty],
            "With infinite values": [name for name, each in numbers.items() if math.inf in (-each["min"], each["max"])],
        }
        self.notes = [f"{words}: {listing(names, 20)}." for words, names in found.items() if names] + list(doubts)

    def __getitem__(self, name: str) -> dict[str, Any]:
        if name not in self.columns:
            raise KeyError(f"No column {name!r} was described. {suggestion(str(name), self.columns)}")
        return self.columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The counts and figures, with a row for each column, or for each group and column."""
        index = pd.Index(list(self.columns), name="column")
        if self.groups:
            labels = [(*self._values_of(key).values(), name) for key in self.groups for name in self.columns]
            index = pd.MultiIndex.from_tuples(labels, names=[*self.by, "column"])
        rows = [each for part in self.groups.values() or [self] for each in part.columns.values()]
        numbers = [each if each["type"] == "number" else {} for each in rows]
        counts = {key: [each[key] for each in rows] for key in ("type", *_COUNTS)}
        figures = {key: np.array([each.get(key, math.nan) for each in numbers], float) for key in _FIGURES}
        return pd.DataFrame(counts | figures, index)

    def _frame(self, names: list[str], keys: list[str]) -> pd.DataFrame:
        rows = [[self.columns[name].get(key, math.nan) for key in keys] for name in names]
        return pd.DataFrame(rows, pd.Index(names, name="column"), keys)

    def to_dict(self) -> dict[str, Any]:
        """All of it as strict JSON data: what is undefined or infinite is None, and times are ISO text."""
        flags = {"identifiers": self.identifiers, "constant": self.constant, "mostly_empty": self.mostly_empty}
        groups = [
            {"group": self._values_of(key), "n": each.n, "columns": each.columns} for key, each in self.groups.items()
        ]
        grouped = {"by": self.by, "groups": groups} if self.by else {}
        return _strict({"n": self.n, "columns": self.columns, **grouped, **flags, "notes": self.notes})

    def _values_of(self, key: Any) -> dict[str, Any]:
        return dict(zip(self.by, key if len(self.by) > 1 else [key], strict=True))

    def _drawings(self) -> Drawings:
        return of_description(self)

    def _sections(self) -> list[Section]:
        size = f"{counted(self.n, 'row')} and {counted(len(self.columns) + len(self.by), 'column')}"
        sections: list[Section] = [Lines([size]), *([] if self.groups else self._grids())]
        for key, each in list(self.groups.items())[:_GROUPS_SHOWN]:
            values = (f"{name} = {'NA' if v is None else label(v)}" for name, v in self._values_of(key).items())
            sections += [Lines([f"{', '.join(values)}: {counted(each.n, 'row')}"]), *each._grids()]
        if (rest := len(self.groups) - _GROUPS_SHOWN) > 0:
            sections.append(Lines([f"and {rest:,} more in groups"]))
        return [*sections, *noted(self.notes)]

    def _grids(self) -> list[Section]:
        sections: list[Section] = []
        for title, kinds, keys, text in (
            ("Numbers:", ["number"], ["mean", "sd", "min", "25%", "50%", "75%", "max"], _number_text),
            ("Dates and durations:", ["date", "duration"], ["min", "25%", "50%", "75%", "max"], time_text),
        ):
            if names := [name for name, each in self.columns.items() if each["type"] in kinds]:
                frame = self._frame(names, _COUNTS).join(self._frame(names, keys).map(text))
                sections += grids(title, frame, _COLUMNS_SHOWN)
        if names := [name for name, each in self.columns.items() if "counts" in each]:
            sections += grids("Labels:", self._frame(names, ["type", *_COUNTS]), _COLUMNS_SHOWN)
            shown = [name for name in names[:_COLUMNS_SHOWN] if self.columns[name]["n"]]
            sections += [Lines([f"{name}: {_levels_text(self.columns[name])}" for name in shown])] if shown else []
        return sections


def _number_text(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else number(value)


def _levels_text(summary: dict[str, Any]) -> str:
    """All the levels in their order if they are few, and otherwise the commonest."""
    if not (counts := summary["counts"]):
        return "too many distinct values to count"
    if len(counts) > _LEVELS_SHOWN:
        commonest = sorted(counts, key=lambda text: -counts[text])[: min(_LEVELS_SHOWN - 1, summary["distinct"])]
        counts = {text: counts[text] for text in commonest}
    words = (f"{text[:40]}{'...' * (len(text) > 40)} {n:,} ({n / summary['n']:.1%})" for text, n in counts.items())
    rest = summary["distinct"] - len(counts)
    return ", ".join(words) + f" and {rest:,} more" * (rest > 0)


def _is_identifier(name: str, summary: dict[str, Any]) -> bool:
    """Text by the rule of `.`; whole numbers if they count the rows or are named like a key."""
    if math.isnan(summary["distinct"]) and "counts" in summary:
        return True
    if summary["distinct"] < 20 or 5 * summary["distinct"] <= 4 * summary["n"]:
        return False
    if "counts" in summary:
        return is_identifier({text: 1 for text, count in summary["counts"].items() if count})
    if summary["type"] != "number" or any(value % 1 != 0 for value in summary["lowest"] + summary["highest"]):
        return False
    counts_rows = summary["max"] - summary["min"] + 1 == summary["distinct"] == summary["n"]
    return counts_rows or _NAME_OF_A_KEY.search(name) is not None


def _text_doubts(table: Table, columns: Summaries) -> Iterator[str]:
    """What a model would refuse."""
    for name, summary in columns.items():
        if summary["type"] == "text" and not _is_identifier(name, summary):
            try:
                check_text(table, name, summary["counts"] if len(summary["counts"]) == summary["distinct"] else None)
            except DevianceError as error:
                yield str(error)


def _groups(table: Table, names: list[str]) -> dict[Any, Array]:
    """Each group's rows, in the order of the levels. A gap makes a last group, None."""
    codes = np.zeros(table.size, np.intp)
    keys: list[tuple[Any, ...]] = [()]
    for name in names:
        factor = as_factor(table.column(name))
        levels = Tally.of(factor).levels()
        values, own = (*levels.values, None), recoded(factor, levels, name, "error").codes.astype(np.intp)
        codes, found = pd.factorize(codes * len(values) + own % len(values), sort=True)
        if len(found) > MOST_GROUPS:
            raise DevianceError(
                f"by={name!r} makes {len(found):,} groups, and the most is {MOST_GROUPS:,}. Group by something coarser."
            )
        keys = [(*keys[code // len(values)], values[code % len(values)]) for code in found]
    rows = np.split(codes.astype(np.int16).argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return {key if len(names) > 1 else key[0]: each for key, each in zip(keys, rows, strict=True)}


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_strict, value))
    if value is pd.NaT or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value.isoformat() if isinstance(value, pd.Timestamp | pd.Timedelta) else value
