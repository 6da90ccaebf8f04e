"""Recognising a fit's training table without keeping any of it."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deviance.data.columns import Array, Column, Factor, Numbers, as_factor
from deviance.data.source import Source
from deviance.data.table import GIVEN_FOLDS, Chunk, Table
from deviance.design.blueprint import conformed
from deviance.design.learn import expanded
from deviance.fitting.base import BaseFit
from deviance.formula import nodes
from deviance.formula.parse import Formula, parse
from deviance.formula.terms import has_dot
from deviance.runtime.errors import DevianceError, counted, listing

MEMO = "fingerprint"
_STREAMED = "streamed"  # in place of a digest, where only the first rows were looked at
# Spreadsheets and text files keep about 15 digits. So a number's leading bits are hashed, and the rest only summed.
_LOW_BITS = 36
_SHIFT = 0x61C8_8647 * 16 + 11  # puts the edges between hashed values far from any round number
_SLACK = 2_000  # in units of the last place, about 3e-13 of a value


@dataclass(frozen=True)
class Mark:
    """What is kept of one column."""

    kind: str
    hint: int  # one byte of its hash: enough to name a changed column, and too little to guess its values by
    rest: float  # the sum of its numbers' low bits, with random weights
    order: tuple[int, ...] | None  # if its levels were declared, where each stands once they are sorted
    ordered: bool
    magnitude: int = 0  # the power of ten nearest to a typical number


@dataclass(frozen=True, eq=False)
class Fingerprint:
    rows: int
    digest: str
    marks: dict[str, Mark]
    offered: tuple[str, ...] | None  # the columns that `.` chose from, if there was one
    masked: bool  # whether the fit had `usable`


def fingerprint_of(fit: BaseFit) -> Fingerprint:
    return fit.remembered(MEMO, _taken)


def magnitude_of(fit: BaseFit, name: str) -> int:
    mark = fingerprint_of(fit).marks.get(name)
    return 0 if mark is None else mark.magnitude


def _taken(fit: BaseFit) -> Fingerprint:
    table = fit.raw_table
    names, dotted = _used_columns(fit, table)
    digest, marks = _marked(table.parts.first(), names)
    digest = _STREAMED if table.is_streamed else digest
    offered = tuple(name for name in table.names if name not in table.hidden) if dotted else None
    return Fingerprint(table.size, digest, marks, offered, fit.usable is not None)


def _used_columns(fit: BaseFit, table: Table) -> tuple[list[str], bool]:
    """Every column that had a say, even if a step or a search then dropped it; and whether `.` brought any in."""
    start, formula = fit.start, parse(fit.start.formula)

    def brought_by(predictors: nodes.Node) -> tuple[str, ...]:
        return expanded(Formula(formula.response, predictors), table, start.weights, start.aside)[0].predictor_names

    first, dotted = brought_by(formula.predictors), has_dot(formula)
    names = [*first, *fit.columns, *fit.blueprint.kinds, start.weights, start.aside]
    names += [name for step in start.prepare for name in step.columns or ()]
    names.append(getattr(getattr(fit, "robust", None), "cluster", None))
    for search in searches(fit):
        if resampling := getattr(search, "resampling", None):
            names += [
                name for name in (resampling.groups, resampling.stratify, resampling.time) if isinstance(name, str)
            ]
        tried = [settings.get("formula") for settings in getattr(search, "grid", ())]
        for text in filter(None, (getattr(search, "upper", None), getattr(search, "change", None), *tried)):
            other = parse(text if "~" in text else f"~ {text}")
            names += nodes.names_in(other.predictors)
            if has_dot(other) and (text in tried or not first):  # where it stands for every column
                names, dotted = [*names, *brought_by(nodes.DOT)], True
    used = set(names) - {GIVEN_FOLDS}
    return [name for name in table.names if name in used], dotted


def searches(fit: BaseFit) -> Iterator[Any]:
    """Those that made the fit, the latest first."""
    search = fit.search
    while search is not None:
        yield search
        search = getattr(search, "before", None)


def _marked(table: Table, names: list[str]) -> tuple[str, dict[str, Mark]]:
    # Unlike a Generator's draws, this stream is the same in every release of NumPy.
    raw = np.random.PCG64(0).random_raw(table.size)
    weights = (1 + (raw >> 11) / 2.0**53) * np.where(raw & 1, 1, -1)
    found = table.chunks.first().each(lambda name: _mark(table.column(name), weights), names)
    digest = hashlib.sha256(b"".join(hashed for hashed, _ in found)).hexdigest()
    return digest, {name: mark for name, (_, mark) in zip(names, found, strict=True)}


def _mark(column: Column, weights: Array) -> tuple[bytes, Mark]:
    if isinstance(column, Numbers):
        values = column.floats() + 0.0  # a copy, without -0
        values[np.isnan(values)] = np.nan
        bits = values.view(np.int64) + _SHIFT
        hashed = hashlib.sha256((bits >> _LOW_BITS).astype("<i4")).digest()
        rest = float((((bits & (2**_LOW_BITS - 1)) - _SHIFT) * weights).sum())
        return hashed, Mark(column.kind, hashed[0], rest, None, False, _magnitude(values))
    present = _present(column)
    labels = sorted(present)
    codes = column.looked_up(column.positions_in(labels), -1, "<i4")
    hashed = hashlib.sha256(json.dumps(labels).encode() + codes.tobytes()).digest()
    rank = {text: at for at, text in enumerate(labels)}
    order = tuple(map(rank.__getitem__, present)) if column.declared else None
    return hashed, Mark("text", hashed[0], 0.0, order, column.ordered)


def _magnitude(values: Array) -> int:
    sizes = np.abs(values[:: 1 + len(values) // 10_000])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return round(np.median(np.log10(sizes))) if len(sizes) else 0


def _present(factor: Factor) -> dict[str, Any]:
    """The levels that occur, by label and in their own order."""
    found = zip(factor.labels, factor.levels, factor.counts(), strict=True)
    return {text: level for text, level, count in found if count}


def recognised(known: Fingerprint, table: Table) -> Table:
    """The table with its columns typed and ordered as in training, if it is the training table."""
    if known.digest == _STREAMED or table.is_streamed:
        raise DevianceError(
            "A saved model cannot take back a streamed table. Load it without data=, and refit() it. "
            "If it was fitted in memory and data= is a large file, pass read(file)."
        )
    advice = "Pass the very rows that it was fitted to, or use refit() for others."
    if table.size != known.rows:
        raise DevianceError(
            f"The model's table had {counted(known.rows, 'row')}, and this has {table.size:,}. {advice}"
        )
    if absent := [name for name in known.marks if name not in table.names]:
        raise DevianceError(f"The model was made with columns that this table lacks: {listing(absent)}. Add them.")
    columns = {name: conformed(table.column(name), mark.kind, name, "error") for name, mark in known.marks.items()}
    digest, marks = _marked(_with_columns(table, columns), list(columns))
    slack = _SLACK * math.sqrt(table.size)
    changed = [
        name
        for name, mark in known.marks.items()
        if mark.hint != marks[name].hint or not abs(mark.rest - marks[name].rest) <= slack
    ]
    if changed or digest != known.digest:
        raise DevianceError(
            f"This is not the model's training table: the values or the order of the rows differ in "
            f"{listing(changed) or 'some column'}. {advice}"
        )
    declared = {
        name: _declared(as_factor(table.column(name)), mark.order, mark.ordered)
        for name, mark in known.marks.items()
        if mark.order is not None
    }
    table = _with_columns(table, columns | declared)
    if known.offered is None:
        return table
    names = dict.fromkeys([*(name for name in known.offered if name in table.names), *table.names])
    hidden = frozenset(names).difference(known.offered)
    return replace(table, names={name: at for at, name in enumerate(names)}, hidden=hidden)


def _declared(given: Factor, order: tuple[int, ...], ordered: bool) -> Factor:
    """With its levels as they were declared in training, which a text file does not keep."""
    present = _present(given)
    alphabetical = sorted(present)
    if sorted(order) != list(range(len(present))):
        raise DevianceError("The model's fingerprint of its table is damaged. Get a fresh copy of the file.")
    labels = [alphabetical[at] for at in order]
    if given.declared and labels == list(present):  # which keeps the levels that do not occur
        return replace(given, ordered=ordered)
    codes = given.looked_up(given.positions_in(labels), -1, np.int32)
    return Factor(codes, tuple(map(present.__getitem__, labels)), True, ordered)


def _with_columns(table: Table, columns: dict[str, Column]) -> Table:
    chunk = Chunk(table.size, 0, table.column, dict(columns))
    return replace(table, chunks=Source([chunk]))
