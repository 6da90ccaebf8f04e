"""Why one row gets its prediction."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array, gaps_in, label
from deviance.data.table import Table
from deviance.data.typed import table_for
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.fitting.predict import class_codes, for_every_row, labelled
from deviance.report.explaining import parts as sums
from deviance.report.explaining.linear import Findings
from deviance.report.explaining.outcome import Outcome
from deviance.report.explaining.parts import Part
from deviance.report.wording import Phrases
from deviance.runtime.errors import DevianceError, collecting_warnings, counted, listing

_MOST_PARTS = 6


@dataclass(frozen=True)
class Breakdown:
    findings: Findings
    contributions: pd.DataFrame | None
    prediction: float | pd.Series


def row_of(fit: BaseFit, row: Any) -> Table:
    if isinstance(row, Mapping | list | os.PathLike) or (hasattr(row, "shape") and not np.isscalar(row)):
        table = table_for(row, {name: fit.kinds[name] for name in fit.columns})
        if table.size != 1:
            raise DevianceError(f"row must be one row, but it has {counted(table.size, 'row')}. Pass data.iloc[[0]].")
        return table
    if fit.table is None:
        raise DevianceError(
            f"The model does not hold its training rows, so it cannot find {row!r}. Pass the row itself."
        )
    index = fit.raw_table.index
    if isinstance(row, bool) or not pd.api.types.is_hashable(row) or row not in index:
        raise DevianceError(
            f"The training table has no row labelled {row!r:.60}. Its labels are {listing(index[:4], 4)} and so on. "
            "Pass one of them, or a one-row table or dict."
        )
    positions = np.atleast_1d(np.arange(len(index))[index.get_loc(row)])
    if len(positions) > 1:
        raise DevianceError(f"{len(positions):,} training rows are labelled {row!r}. Pass the row itself.")
    return fit.raw_table.taken(positions)


def breakdown(fit: BaseFit, row: Table, outcome: Outcome, say: Phrases) -> Breakdown:
    means = _means(fit, row)
    likeliest = -1 if len(outcome.classes) <= 2 else int(means.argmax())
    group = outcome.classes[likeliest] if outcome.classes else ""
    found = Findings([say("prediction", outcome, group, means.ravel()[likeliest])])
    if len(outcome.classes) == 2 and outcome.kind == "classes":
        verdict = label(fit.response.classes[class_codes(fit, means)[0]])
        found.sentences.append(say("verdict", outcome, verdict, fit.threshold))
    if isinstance(fit, Fit):
        parts, columns = sums.by_term(fit, row), list(outcome.classes[1:])
        _add_terms(found, parts, outcome, likeliest, say)
    else:
        parts, columns = _add_changes(found, fit, row, outcome, likeliest, say), list(outcome.classes)
    found.cautions += _on_values(fit, row, say)
    predicted = labelled(fit, means, row.index).iloc[0]
    table = _table(parts, columns if len(outcome.classes) > 2 else []) if parts else None
    return Breakdown(found, table, predicted if isinstance(predicted, pd.Series) else float(predicted))


def _means(fit: BaseFit, row: Table) -> Array:
    with collecting_warnings() as doubts:
        means = for_every_row(fit, row, "error", lambda rows: fit.means(rows, 1))
    if np.isnan(means).any():
        gaps = [name for name in fit.columns if gaps_in(row.column(name))[0]]
        reason = f"It has a gap in {listing(gaps)}. Fill that in, or fit with prepare=[Impute()]." if gaps else ""
        other = "A value is infinite, or outside what a function in the formula allows. Correct it."
        raise DevianceError(f"The model gives this row no prediction. {reason or ' '.join(doubts) or other}")
    if doubts:
        raise DevianceError(f"The model gives this row no valid prediction. {' '.join(doubts)}")
    return means


def _add_terms(found: Findings, parts: list[Part], outcome: Outcome, likeliest: int, say: Phrases) -> None:
    """Of several classes, it tells of the likeliest that is not the reference."""
    totals = sum((part.amounts for part in parts), np.zeros(max(len(outcome.classes) - 1, 1)))
    at = likeliest - 1 if likeliest > 0 else int(totals.argmax())
    group = outcome.classes[at + 1] if outcome.classes else ""
    found.sentences.append(say("total", outcome, group, totals[at]))
    found.sentences += _largest([part for part in parts if part.value], at, "term_part", outcome, say)
    found.cautions.append(say("term_origin"))


def _add_changes(found: Findings, fit: BaseFit, row: Table, outcome: Outcome, at: int, say: Phrases) -> list[Part]:
    if fit.recipe.fitter == "tree":
        parts = sums.by_split(fit, row)  # type: ignore[arg-type]
        reached = np.cumsum([part.amounts[at] for part in parts])
        found.sentences.append(say("root", outcome, reached[0]))
        found.sentences += [say("split", outcome, *each) for each in zip(parts[1:], reached[1:], strict=True)]
        return parts
    if fit.table is None:
        found.sentences.append(say("needs_rows", fit.columns))
        return []
    parts, count = sums.by_column(fit, row)
    found.sentences.append(say("baseline", outcome, parts[0].amounts[at], count))
    found.sentences += _largest(parts[1:], at, "column_part", outcome, say)
    found.cautions.append(say("shapley"))
    return parts


def _largest(parts: list[Part], at: int, macro: str, outcome: Outcome, say: Phrases) -> list[str]:
    ranked = sorted((part for part in parts if part.amounts[at]), key=lambda part: -abs(part.amounts[at]))
    sentences = [say(macro, outcome, part, part.amounts[at]) for part in ranked[:_MOST_PARTS]]
    if rest := ranked[_MOST_PARTS:]:
        sentences.append(say("smaller_parts", outcome, len(rest), sum(p.amounts[at] for p in rest), macro))
    return sentences


def _on_values(fit: BaseFit, row: Table, say: Phrases) -> list[str]:
    gaps, outside = [name for name in fit.columns if gaps_in(row.column(name))[0]], []
    for name in fit.columns if fit.table is not None else ():
        own: Any = row.column(name)
        seen: Any = fit.raw_table.column(name)
        if getattr(own, "kind", "text") == getattr(seen, "kind", None) and name not in gaps:
            outside += [name] * (not np.fmin.reduce(seen.values) <= own.values[0] <= np.fmax.reduce(seen.values))
    return [say(macro, names) for macro, names in (("outside", outside), ("row_gaps", gaps)) if names]


def _table(parts: list[Part], classes: list[str]) -> pd.DataFrame:
    index = pd.Index([part.name for part in parts], name="part")
    table = pd.DataFrame([part.amounts if classes else part.amounts[-1:] for part in parts], index) + 0.0
    table.columns = pd.Index(classes or ["contribution"])
    table.insert(0, "value", [part.value for part in parts], allow_duplicates=True)
    return table
