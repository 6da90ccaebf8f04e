"""What to watch out for. The page words what it knows as facts, and passes on the model's other notes."""

from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from deviance.data.columns import gaps_in
from deviance.fitting import notes
from deviance.fitting.fit import Fit
from deviance.report import summary
from deviance.report.explaining.cautions import lost_rows
from deviance.report.page import diagnostics, performance
from deviance.report.page.blocks import Block, Bullets, Item, Text
from deviance.report.page.notes import Note
from deviance.report.page.plan import searches_of
from deviance.report.page.subject import Subject
from deviance.runtime.errors import counted
from deviance.validation.tune import Tuned


def section(subject: Subject) -> Iterator[Block]:
    fit, own = subject.likelihood, list(subject.fit.notes)
    if fit is not None and not fit.is_penalised:
        own = summary.summarise(fit).notes  # with the Hauck-Donner effect
    items = list(_on_making(subject))
    if any(isinstance(each, Tuned) for each in searches_of(subject.fit)):
        items.append(Item(subject.say("tuning_optimism")))
    items += [Item(subject.noted(note.text), note.is_grave) for note in _uncovered(subject, own)]
    if not subject.has_rows:
        items.append(Item(subject.say("unvalidated")))
    for what, more in (("performance", performance.cautions), ("checks", diagnostics.cautions)):
        try:
            items += more(subject) if subject.has_rows else ()
        except Exception:  # its own section says why
            items.append(Item(subject.say("see_failure", what=subject.say(what))))
    yield Bullets(sorted(items, key=lambda item: not item.is_grave)) if items else Text(subject.say("no_cautions"))
    yield Text(subject.say("not_causal"), "aside")


def _uncovered(subject: Subject, texts: list[str]) -> Iterator[Note]:
    """Less the notes on matters that the page words for itself, here or in another section."""
    fit, covered = subject.fit, set(subject.fit.preparation.notes if subject.fit.preparation else ())
    if subject.likelihood is not None:
        covered |= {*notes.invalidating(subject.likelihood), *notes.on_design(subject.likelihood)}
    for note in (Note.of(text) for text in texts if text not in covered and notes.OPTIMISM not in text):
        if note.kind == "gaps" and fit.table is not None and note.values["count"] == counted(lost_rows(fit), "row"):
            continue
        if not note.is_worded_elsewhere and not (note.kind == "weightless" and subject.cases is not None):
            yield note


def _on_making(subject: Subject) -> Iterator[Item]:
    """The cautions of `explain`, with the grave ones marked."""
    fit, phrases, texts = subject.fit, subject.phrases, {each: each for each in subject.on_making}
    grave = [phrases(name) for name in ("not_converged", "on_boundary", "exact")]
    if isinstance(fit, Fit) and fit.separated.any():
        grave.append(phrases("separated", list(compress(fit.names, fit.separated)), fit.link_name == "logit"))
    if fit.table is not None and (lost := lost_rows(fit)):
        unused = phrases("unused_rows", lost, fit.table.size)
        grave += [unused] * (lost > fit.table.size / 5)
        if gaps := _gaps(subject):
            texts[unused] = f"{unused} {subject.say('dropped_gaps', gaps=gaps)}"
    return (Item(subject.masked(text), key in grave) for key, text in texts.items())


def _gaps(subject: Subject) -> str:
    """The columns whose gaps can have cost rows. A search loses rows to those that it did not choose, too."""
    fit, table = subject.fit, subject.fit.training_table
    names: Iterable[str] = () if fit.blueprint.keeps_gaps else fit.blueprint.columns
    if fit.usable is not None:
        names = (name for name in table.names if name not in table.hidden)
    lost = np.ones(table.size, bool) if fit.usable is None else ~fit.usable
    gaps = {name: gaps_in(table.column(name)) for name in (*subject.response_columns, *names)}
    counts = {name: int(each.sum()) for name, each in gaps.items() if each.any() and lost[each].all()}
    return subject.listed(f"{name} ({counts[name]:,})" for name in sorted(counts, key=lambda name: -counts[name]))
