"""Steps learned in order from training rows, and replayed on any others."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from deviance.data.columns import Array, Column, Factor, Numbers
from deviance.data.table import Chunk, Table
from deviance.design.blueprint import conformed
from deviance.prepare.step import Change, Step, Training
from deviance.runtime.errors import DevianceError, listing


@dataclass(frozen=True, eq=False)
class Preparation:
    changes: tuple[Change, ...]
    kinds: dict[str, str]  # how each column that a step reads was typed in training

    @property
    def notes(self) -> list[str]:
        return [note for change in self.changes for note in change.notes]

    def plan(self, wanted: Iterable[str]) -> tuple[list[str], list[list[str]]]:
        """The raw columns that these prepared ones take, and the columns that each change must make on the way."""
        needed, plan = dict.fromkeys(wanted), []
        for change in reversed(self.changes):
            reads = change.reads
            plan.append([name for name in needed if name in reads])
            needed = dict.fromkeys(source for name in needed for source in reads.get(name, (name,)))
        return list(needed), plan[::-1]

    def apply(self, table: Table, wanted: Iterable[str] | None = None) -> "PreparedTable":
        """Only the wanted columns are made, so the table needs only what they take. By default all are wanted."""
        raw, plan = self.plan((name for change in self.changes for name in change.reads) if wanted is None else wanted)
        for name in raw:
            table.require(name)
        typed = [name for name in raw if name in self.kinds]
        prepared = _with_columns(
            table,
            typed,
            lambda chunk: {name: self._conformed(chunk[name], name) for name in typed},
        )
        for change, names in zip(self.changes, plan, strict=True):
            prepared = _changed(prepared, change, names)
        return self._marked(prepared, table)

    def _conformed(self, column: Column, name: str) -> Column:
        """A factor keeps its declared order, for when these rows are fitted to."""
        kind = self.kinds[name]
        return column if kind == "text" and isinstance(column, Factor) else conformed(column, kind, name, "error")

    def _marked(self, prepared: Table, raw: Table) -> "PreparedTable":
        hidden = raw.hidden.union(*(change.dropped for change in self.changes))
        shared = prepared.names, prepared.chunks, raw.size, raw.row_labels
        return PreparedTable(*shared, hidden, raw.whole, raw.units, raw.start, raw=raw, preparation=self)


@dataclass(frozen=True)
class PreparedTable(Table):
    """A table that has been through its steps, so that none is applied twice."""

    raw: Table = field(kw_only=True)
    preparation: Preparation = field(kw_only=True)


@dataclass(frozen=True)
class Roles:
    """What a formula does with the table's columns."""

    used: Sequence[str]  # by the predictors
    free: Collection[str]  # brought in by `.` alone
    fixed: Collection[str]  # the response and the weights
    labels: Collection[str] = ()
    in_calls: Collection[str] = ()
    response: Callable[[Table], tuple[Column, Array | None]] | None = None
    rows: Callable[[Table], Array] | None = None  # a mask of those that have weight
    probed: Collection[str] = ()
    drops_gaps: bool = False  # whether the fit leaves out rows with gaps


def learn_preparation(steps: Sequence[Step], table: Table, roles: Roles) -> PreparedTable:
    prepared, used, free = table, list(roles.used), set(roles.free)
    changes: list[Change] = []
    kinds: dict[str, str] = {}
    for at, step in enumerate(steps):
        rows = prepared if roles.rows is None else prepared.where(roles.rows)
        columns, remarks = _columns_for(step, prepared, used, free, roles.fixed)
        drops_gaps = roles.drops_gaps and not any(later.fills or later.drops for later in steps[at + 1 :])
        training = Training(rows, roles.labels, roles.in_calls, roles.response, used, roles.probed, drops_gaps)
        change = step.learn(training, columns)
        changes.append(change := replace(change, notes=(*change.notes, *remarks)))
        sources = dict.fromkeys(name for names in change.reads.values() for name in names)
        kinds |= {name: _kind(table, name) for name in sources if name in table.names and name not in kinds}
        added = [name for name in change.reads if name not in prepared.names]
        prepared = _changed(prepared, change, list(change.reads))
        free |= {name for name in added if change.extra_terms.get(name) in (None, *free)}
        dropped = set(change.dropped)
        used = [name for name in (*used, *added) if name not in dropped]
    return Preparation(tuple(changes), kinds)._marked(prepared, table)


def _columns_for(
    step: Step, table: Table, used: list[str], free: Collection[str], fixed: Collection[str]
) -> tuple[list[str], list[str]]:
    """The columns that a step may act on, and notes on any that it may not."""
    for name in step.columns or ():
        table.require(name)
        if name in fixed:
            raise DevianceError(f"{step.name} cannot act on {name}: steps never alter the response or the weights.")
    columns = used if step.columns is None else list(step.columns)
    if not step.drops:
        return columns, []
    present = set(used)
    allowed = [name for name in columns if name in free and name in present]
    if columns and not allowed:
        return [], [f"{step.name} did nothing: it acts only on columns that `.` brings into the formula."]
    if step.columns is not None and (spared := [name for name in columns if name in present and name not in free]):
        return allowed, [f"{step.name} spares {listing(spared)}, which the formula names."]
    return allowed, []


def _kind(table: Table, name: str) -> str:
    column = table.chunks.first()[name]
    return column.kind if isinstance(column, Numbers) else "text"


def _changed(table: Table, change: Change, names: list[str]) -> Table:
    return _with_columns(table, names, lambda chunk: change.columns(names, chunk.__getitem__)) if names else table


def _with_columns(table: Table, names: list[str], make: Callable[[Chunk], dict[str, Column]]) -> Table:
    def changed(chunk: Chunk) -> Chunk:
        return Chunk(chunk.size, chunk.start, chunk.__getitem__, make(chunk))

    every = {name: position for position, name in enumerate(dict.fromkeys([*table.names, *names]))}
    return replace(table, names=every, chunks=table.chunks.map(changed))
