"""A fit's predictions for real rows in which some columns are altered."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from deviance.data.columns import Array, Column, Levels, as_factor, label
from deviance.data.frames import fetched
from deviance.data.source import Source
from deviance.data.table import Chunk, Table
from deviance.design.rows import Rows
from deviance.fitting.base import BaseFit
from deviance.fitting.likelihood import parts_of, positions_of
from deviance.fitting.predict import for_every_row
from deviance.fitting.training import training_parts
from deviance.runtime.errors import DevianceError, listing
from deviance.runtime.threads import Computing
from deviance.solve.family import Outcome
from deviance.solve.sample import Part
from deviance.solve.whole import whole_outcome

MOST_ROWS = 10_000


@dataclass(frozen=True)
class Cases:
    """Raw rows that the fit can score, with their responses and weights."""

    fit: BaseFit
    table: Table
    outcome: Outcome

    def means(self, altered: Mapping[str, Column]) -> Array:
        """Along the last axis, with NaN for a row that can no longer be scored."""
        own, size = self.table.chunks.first(), self.table.size
        chunk = Chunk(size, 0, lambda name: altered[name] if name in altered else own[name])
        table = replace(self.table, chunks=Source([chunk]))
        return for_every_row(self.fit, table, "error", lambda rows: self.fit.means(rows, size))


def cases_of(fit: BaseFit, table: Table | None, random: np.random.Generator) -> Cases:
    """The table's rows that count, by default the training rows; of a big table, a sample."""
    with Computing():
        parts = training_parts(fit) if table is None else _parts(fit, table)
        if parts.is_empty:
            raise DevianceError("No row has a response, some weight and the columns that the model needs.")
        parts = _sampled(parts, random) if parts.is_streamed else parts
        positions = positions_of(parts)
        outcome = whole_outcome(parts)
    if len(positions) > MOST_ROWS:
        chosen = np.sort(random.choice(len(positions), MOST_ROWS, replace=False))
        positions, outcome = positions[chosen], outcome.taken(chosen)
    return Cases(fit, fetched(fit.raw_table if table is None else table, positions, fit.columns), outcome)


def _sampled(parts: Source[Part], random: np.random.Generator) -> Source[Part]:
    """The rows of a stream that would be drawn from it in memory."""
    counts = dict(parts.reduce(lambda part: [(int(part[0].positions[0]), len(part[0]))]))
    starts, total = dict(zip(counts, accumulate(counts.values(), initial=0), strict=False)), sum(counts.values())
    chosen = np.sort(random.choice(total, MOST_ROWS, replace=False)) if total > MOST_ROWS else np.arange(total)

    def drawn(part: Part) -> list[Part]:
        own = chosen - starts[int(part[0].positions[0])]
        own = own[(own >= 0) & (own < len(part[0]))]
        return [(part[0].taken(own), part[1].taken(own))] if len(own) else []

    return parts.split(drawn).kept()


def _parts(fit: BaseFit, table: Table) -> Source[Part]:
    weights = fit.recipe.weights if fit.recipe.weights in table.names else None
    rows = fit.blueprint.rows(fit.prepared(table), observed=True, weights=weights)
    rows.reduce(lambda part: _check(fit, part))
    return parts_of(rows, fit.response, fit.family)


def _check(fit: BaseFit, rows: Rows) -> None:
    if rows.weights is not None and (rows.weights < 0).any():
        raise DevianceError(f"The weights cannot be negative, but some of {fit.recipe.weights} are.")
    if fit.response.kind == "classes" and rows.response is not None:
        found, known = as_factor(rows.response), Levels(fit.response.classes).labels
        counts = zip(found.levels, found.counts(), strict=True)
        if strangers := [repr(level) for level, count in counts if count and label(level) not in known]:
            raise DevianceError(
                f"{fit.response_name} has classes that the model has not seen: {listing(strangers)}. Drop those rows."
            )
