"""Steps learned in order from training rows, and replayed on any others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from deviance.data.columns import Column, Factor, Numbers
from deviance.data.table import Chunk, Table
from deviance.design.blueprint import conformed
from deviance.prepare.step import Change, Step, Training
from deviance.runtime.errors import DevianceError, listing


@dataclass(frozen=True, eq=False)
class Preparation:
    changes: tuple[Change, ...]
    kinds: dict[str, str]  # how each column that a step reads was typed in training

    @staticmethod
    def of(changes: Sequence[Change], raw: Table) -> Preparation:
        read = _distinct(names for change in changes for names in change.reads.values())
        return Preparation(tuple(changes), {name: _kind(raw, name) for name in read if name in raw.names})

    @property
    def notes(self) -> list[str]:
        return [note for change in self.changes for note in change.notes]

    def plan(self, wanted: Iterable[str]) -> tuple[list[str], list[list[str]]]:
        """The raw columns that these prepared ones take, and the columns that each change must make on the way."""
        needed, plan = list(dict.fromkeys(wanted)), []
        for change in reversed(self.changes):
            reads = change.reads
            plan.append([name for name in needed if name in reads])
            needed = _distinct(reads.get(name, (name,)) for name in needed)
        return needed, plan[::-1]

    def apply(self, table: Table, wanted: Iterable[str] | None = None) -> PreparedTable:
        """Only the wanted columns are made, so the table needs only what they take. By default all are wanted."""
        raw, plan = self.plan((name for change in self.changes for name in change.reads) if wanted is None else wanted)
        for name in raw:
            table.require(name)
        typed = [name for name in raw if name in self.kinds]
        prepared = _with_columns(table, typed, lambda chunk: {n: self._conformed(chunk[n], n) for n in typed})
        for change, names in zip(self.changes, plan, strict=True):
            prepared = _changed(prepared, change, names)
        return self._marked(prepared, table)

    def _conformed(self, column: Column, name: str) -> Column:
        """A factor keeps its declared order, for when these rows are fitted to."""
        kind = self.kinds[name]
        return column if kind == "text" and isinstance(column, Factor) else conformed(column, kind, name, "error")

    def _marked(self, prepared: Table, raw: Table) -> PreparedTable:
        hidden = raw.hidden.union(*(change.dropped for change in self.changes))
        shared = prepared.names, prepared.chunks, raw.size, raw.row_labels
        return PreparedTable(*shared, hidden, raw.whole, raw.units, raw.start, raw=raw, preparation=self)


@dataclass(frozen=True)
class PreparedTable(Table):
    """A table that has been through its steps, so that none is applied twice."""

    raw: Table = field(kw_only=True)
    preparation: Preparation = field(kw_only=True)


def learn_preparation(steps: Sequence[Step], training: Training) -> PreparedTable:
    raw = table = training.table
    changes: list[Change] = []
    for at, step in enumerate(steps):
        drops_gaps = training.drops_gaps and not any(later.fills or later.drops for later in steps[at + 1 :])
        rows = table if training.weighty is None else table.where(training.weighty)
        changes.append(change := learn_change(step, replace(training, table=rows, drops_gaps=drops_gaps)))
        added, dropped = [name for name in change.reads if name not in table.names], set(change.dropped)
        table, free = _changed(table, change, list(change.reads)), set(training.free)
        free |= {name for name in added if name not in change.extra_terms or change.extra_terms[name] in free}
        predictors = [name for name in (*training.predictors, *added) if name not in dropped]
        training = replace(training, predictors=predictors, free=free)
    return Preparation.of(changes, raw)._marked(table, raw)


def learn_change(step: Step, training: Training) -> Change:
    if not step.streams:
        training.table.require_in_memory(step.name)
    columns, remarks = _columns_for(step, training)
    change = step.learn(training, columns)
    return replace(change, notes=(*change.notes, *remarks)) if remarks else change


def _columns_for(step: Step, training: Training) -> tuple[list[str], list[str]]:
    """The columns that a step may act on, and notes on any that it may not."""
    for name in step.columns or ():
        training.table.require(name)
        if name in training.fixed:
            raise DevianceError(f"{step.name} cannot act on {name}: steps never alter the response or the weights.")
    columns = list(training.predictors if step.columns is None else step.columns)
    if not step.drops:
        return columns, []
    present, free = set(training.predictors), set(training.free)
    allowed = [name for name in columns if name in free and name in present]
    if columns and not allowed:
        return [], [f"{step.name} did nothing: it acts only on columns that `.` brings into the formula."]
    if step.columns is not None and (spared := [name for name in columns if name in present and name not in free]):
        return allowed, [f"{step.name} spares {listing(spared)}, which the formula names."]
    return allowed, []


def _distinct(groups: Iterable[Sequence[str]]) -> list[str]:
    """Every component reads one and the same long list, which is gone through once."""
    return list(dict.fromkeys(name for group in {id(group): group for group in groups}.values() for name in group))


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
