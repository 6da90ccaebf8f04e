"""A formula and a training table to a `Blueprint` and the rows to fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from deviance.data.columns import Column, Factor, Levels, Numbers, label
from deviance.data.source import Source
from deviance.data.table import GIVEN_FOLDS, GIVEN_WEIGHTS, Chunk, Table
from deviance.design.blueprint import Blueprint, evaluate
from deviance.design.census import Census, complete_rows
from deviance.design.expressions import columns_in, learn_states
from deviance.design.factors import Tally, TooManyLevels, with_first
from deviance.design.layout import MAX_COLUMNS, too_many_coefficients
from deviance.design.operators import numeric
from deviance.design.rows import Rows
from deviance.design.text import check_meant_as_factor, is_identifier
from deviance.formula import nodes
from deviance.formula.nodes import Name, Node
from deviance.formula.parse import Formula
from deviance.formula.terms import Terms, expand, has_dot
from deviance.runtime.errors import DevianceError, check_choice, listing, suggestion

_TRUTH_LEVELS = Levels((False, True))
_MOST_SPELLED = 10_000


@dataclass(frozen=True)
class Frame:
    """The training rows that have no gaps, evaluated."""

    blueprint: Blueprint
    rows: Source[Rows]
    size: int
    notes: list[str]


def learn(
    formula: Formula,
    table: Table,
    weights: str | None = None,
    baseline: Mapping[str, Any] | None = None,
    contrasts: str = "polynomial",
    aside: str | None = None,
    whole_columns: bool = False,
) -> Frame:
    """With `whole_columns`, as for trees, predictors may have gaps and any number of levels."""
    check_choice("contrasts", contrasts, ("polynomial", "treatment"))
    if table.size == 0:
        raise DevianceError("The table has no rows.")
    terms, notes = expanded(formula, table, weights, aside)
    used, in_calls = _required_columns(terms, table, weights)
    first = table.chunks.first()
    columns = dict(zip(used, first.each(first.__getitem__, used), strict=True))
    states = learn_states(_calls(terms), table.chunks, table.names, table.whole is not None)
    sources = _sources(terms, weights)

    def evaluated(chunk: Chunk) -> Rows:
        return evaluate(terms, chunk, chunk.__getitem__, table.names, states, weights=weights)

    counted = table.chunks.map(lambda chunk: complete_rows(evaluated(chunk), sources, chunk, table, whole_columns))
    rows = counted.view(lambda pair: pair[0])
    factors = [at for at, column in enumerate(rows.first().variables) if isinstance(column, Factor)]
    census, tallies = counted.reduce(lambda pair: (pair[1], tuple(Tally.of(pair[0].variables[at]) for at in factors)))
    if table.is_streamed and not census.gaps:  # so that later passes need not look for any
        rows = table.chunks.view(evaluated)
    if census.used == 0:
        raise DevianceError(
            f"No rows are left: every row has a gap in {census.causes}. Leave out a column or fill its gaps."
        )
    codings = _codings(terms, rows, table, census, dict(zip(factors, tallies, strict=True)), whole_columns)
    for node, coding in zip(terms.variables, codings, strict=True):
        if isinstance(coding, Levels) and "" in coding.values:
            notes.append(f"Empty text in {node.text} is a level, as in R. If it stands for a gap, make it None.")
    # A baseline for a column that this formula lacks waits for `update` or `step` to bring it in.
    baseline = {name: level for name, level in (baseline or {}).items() if name in used or name not in table.names}
    codings = codings if whole_columns else _with_choices(codings, terms, table, baseline, contrasts, notes)
    kinds = {name: _kind(column, table, name, name in in_calls) for name, column in columns.items()}
    coarse = (name for name, c in columns.items() if isinstance(c, Numbers) and c.values.dtype.char in "ef")
    blueprint = Blueprint(terms, kinds, states, tuple(codings), tuple(coarse), whole_columns)
    notes += census.notes(table.size) if census.gaps else []
    return Frame(blueprint, rows.map(blueprint.coded), census.used, notes)


def expanded(formula: Formula, table: Table, weights: str | None, aside: str | None = None) -> tuple[Terms, list[str]]:
    if not has_dot(formula):
        return (terms := expand(formula)), list(terms.notes)
    response = nodes.names_in(formula.response) if formula.response else []
    named = set(nodes.names_in(formula.predictors))
    removed = {node.text for node in expand(formula).removed}
    others = [name for name in table.names if name not in response and name not in table.hidden]
    others = [name for name in others if name not in (aside, GIVEN_FOLDS)]
    notes = []
    if weights in others:
        others.remove(weights)
        notes += [f"`.` leaves out the weights column {weights}."] if weights != GIVEN_WEIGHTS else []
    unnamed = [name for name in others if name not in named or nodes.quoted(name) not in removed]
    flags = table.chunks.first().each(lambda name: holds_identifiers(table, name), unnamed)
    identifiers = [name for name, flag in zip(unnamed, flags, strict=True) if flag]
    if left_out := [name for name in identifiers if name not in named]:
        notes.append(f"`.` leaves out text that looks like an identifier: {listing(left_out)}. Name it to use it.")
    terms = expand(formula, tuple(name for name in others if name not in identifiers))
    return terms, [*terms.notes, *notes]


def holds_identifiers(table: Table, name: str) -> bool:
    whole = table.whole or table
    return whole.remembered(("identifiers", name), lambda: _holds_identifiers(whole, name))


def _holds_identifiers(table: Table, name: str) -> bool:
    column = table.chunks.first()[name] if name in table.names else None
    if not isinstance(column, Factor) or 2 * len(column.levels) < min(len(column.codes), 40):
        return False
    if not table.is_streamed and len(column.codes) == table.size:  # counted as an array, and spelled for a sample
        counts = column.counts()
        present = np.flatnonzero(counts)
        if 5 * len(present) <= 4 * counts.sum():
            return False
        if len(present) > _MOST_SPELLED:
            return is_identifier({label(column.levels[at]): 1 for at in present[:: len(present) // _MOST_SPELLED]})
    try:
        return is_identifier(Tally.over(table, name).present)
    except TooManyLevels:
        return True


@lru_cache(maxsize=256)
def _calls(terms: Terms) -> list[Node]:
    used = [*terms.variables, *terms.offsets, *([terms.response] if terms.response else [])]
    return [node for node in used if not isinstance(node, Name)]


def _required_columns(terms: Terms, table: Table, weights: str | None) -> tuple[list[str], set[str]]:
    """Every column that is used, and those used inside a call."""
    if terms.response == nodes.DOT:
        raise DevianceError("The response cannot be `.`. Name a column before the ~.")
    in_calls = [name for node in _calls(terms) for name in columns_in(node, table.names)]
    bare = [node.name for node in (terms.response, *terms.variables) if isinstance(node, Name)]
    removed = [name for node in terms.removed for name in columns_in(node, table.names)]
    for name in (*bare, *in_calls, *removed, *([weights] if weights is not None else [])):
        table.require(name)
    return list(dict.fromkeys(bare + in_calls)), set(in_calls)


def _sources(terms: Terms, weights: str | None) -> list[Node]:
    sources = [*terms.variables, *([terms.response] if terms.response else [])]
    if terms.offsets:
        sources.append(nodes.total(terms.offsets, "+" * len(terms.offsets)))
    if weights is not None:
        sources.append(Name("the weight", 1, weights) if weights == GIVEN_WEIGHTS else nodes.name(weights))
    return sources


def _kind(column: Column, table: Table, name: str, in_call: bool) -> str | Levels:
    if isinstance(column, Numbers):
        return column.kind
    if not (column.declared and in_call):
        return "text"
    return Levels(tuple(Tally.over(table, name).values.values()), column.ordered)


def _codings(
    terms: Terms, rows: Source[Rows], table: Table, census: Census, tallies: dict[int, Tally], any_levels: bool
) -> list[Levels | tuple[str, ...]]:
    codings: list[Levels | tuple[str, ...]] = []
    for position, (node, column) in enumerate(zip(terms.variables, rows.first().variables, strict=True)):
        if isinstance(column, Factor):
            levels = learn_levels(node, rows, partial(_variable, position), table, tally=tallies[position])
            if len(levels.values) > MAX_COLUMNS and not any_levels:
                raise too_many_coefficients(len(levels.values), f"{node.text} has that many levels. ")
            if len(levels.values) < 2 and not any_levels:
                why = f" once rows with gaps in {census.causes} are dropped," if census.gaps else ""
                raise DevianceError(
                    f"{node.text} has only one level, {levels.labels[0]!r},{why} so it has no effect to estimate. "
                    "Leave it out of the formula."
                )
            codings.append(levels)
        elif numeric(column, node).kind == "logical" and column.suffixes is None:
            codings.append(_TRUTH_LEVELS)
        else:
            codings.append(column.suffixes or ())
    return codings


def _variable(position: int, part: Rows) -> Column:
    return part.variables[position]


def learn_levels(
    node: Node,
    rows: Source[Rows],
    column_of: Callable[[Rows], Any],
    table: Table,
    check: bool = True,
    tally: Tally | None = None,
) -> Levels:
    """The levels that occur. With `check`, a text column must look as if it were meant as a factor."""
    tally = tally or rows.reduce(lambda part: Tally.of(column_of(part)))

    def row_of(text: str) -> str:
        return table.row_name(rows.reduce(lambda part: part.numbers[column_of(part).first_with(text)].tolist())[0])

    if check and not tally.declared and isinstance(node, Name) and (present := tally.present):
        check_meant_as_factor(node.text, present, row_of)
    return tally.levels()


def _with_choices(
    codings: list[Any], terms: Terms, table: Table, baseline: Mapping[str, Any], contrasts: str, notes: list[str]
) -> list[Any]:
    """The user's baselines and contrasts."""
    factors = {node.text: at for at, node in enumerate(terms.variables) if isinstance(codings[at], Levels)}
    for name, level in baseline.items():
        texts = [text for text in (name, nodes.quoted(name), f"factor({nodes.quoted(name)})") if text in factors]
        if not texts:
            choices = suggestion(name, factors) if factors else "It has none."
            raise DevianceError(f"baseline names {name!r}, which is not a factor in the formula. {choices}")
        at = factors[texts[0]]
        if table.whole is None or label(level) in codings[at].labels:  # a resample may miss a rare level
            codings[at] = with_first(codings[at], level, name)
    ordered = [text for text, at in factors.items() if codings[at].ordered]
    for text in ordered if contrasts == "treatment" else ():
        codings[factors[text]] = Levels(codings[factors[text]].values)
    if ordered and contrasts != "treatment":
        notes.append(
            f"Ordered factors get polynomial contrasts (.L, .Q, ...), as in R: {listing(ordered)}. "
            'Pass contrasts="treatment" to compare each level with the first.'
        )
    return codings
