"""What to watch out for. The page words what it knows as facts, and passes on any other note as it stands."""

from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from deviance.data.columns import gaps_in
from deviance.design.learn import holds_identifiers
from deviance.fitting import notes
from deviance.fitting.fit import Fit
from deviance.report import summary
from deviance.report.explaining.cautions import lost_rows
from deviance.report.page import diagnostics, performance
from deviance.report.page.blocks import Block, Bullets, Item, Text
from deviance.report.page.plan import searches_of
from deviance.report.page.subject import Subject
from deviance.runtime.errors import counted
from deviance.validation.tune import Tuned


def section(subject: Subject) -> Iterator[Block]:
    fit, own = subject.likelihood, list(subject.fit.notes)
    if fit is not None and not fit.is_penalised:
        own = summary.summarise(fit).notes  # with the Hauck-Donner effect
    covered = list(_covered(subject))
    items = [*_on_making(subject), *_on_inference(subject)]
    items += [_passed_on(subject, note) for note in own if not any(each in note for each in covered)]
    if not subject.has_rows:
        items.append(Item(subject.say("unvalidated")))
    for what, more in (("performance", performance.cautions), ("checks", diagnostics.cautions)):
        try:
            items += more(subject) if subject.has_rows else ()
        except Exception:  # its own section says why
            items.append(Item(subject.say("see_failure", what=subject.say(what))))
    yield Bullets(sorted(items, key=lambda item: not item.is_grave)) if items else Text(subject.say("no_cautions"))
    yield Text(subject.say("not_causal"), "aside")


def _covered(subject: Subject) -> Iterator[str]:
    """Parts of the model's notes on matters that the page words for itself, here or in another section."""
    fit = subject.fit
    if subject.likelihood is not None:
        yield from (*notes.invalidating(subject.likelihood), *notes.on_design(subject.likelihood))
    yield from fit.preparation.notes if fit.preparation else ()
    yield from (notes.OPTIMISM, "Tuning chose ", "Hauck-Donner effect in", "clusters, so the robust standard errors")
    yield from (f"The family is {fit.family_name} because", "`.` leaves out the weights column")
    if subject.cases is not None:
        yield "with no weight or no trials"
    if fit.table is not None:
        yield f"{counted(lost_rows(fit), 'row')} of {fit.table.size:,} dropped for gaps"


def _passed_on(subject: Subject, note: str) -> Item:
    """The two commonest lesser notes have Korean too."""
    fit, is_korean = subject.fit, subject.language == "ko"
    if is_korean and note.startswith("Ordered factors"):
        names = [name for name, levels in subject.factors.items() if levels.ordered]
        return Item(subject.say("ordered", names=subject.listed(names)) if names else note)
    if is_korean and note.startswith("`.` leaves out text") and fit.table is not None:
        names = [name for name in fit.table.names if name not in fit.columns and holds_identifiers(fit.table, name)]
        return Item(subject.say("identifiers_left_out", names=subject.listed(names)))
    return Item(subject.discreet(note))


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


def _on_inference(subject: Subject) -> Iterator[Item]:
    fit, say = subject.likelihood, subject.say
    if any(isinstance(each, Tuned) for each in searches_of(subject.fit)):
        yield Item(say("tuning_optimism"))
    if fit is None:
        return
    if fit.robust is None and np.any(flagged := fit.memo.get("hauck donner", False)):
        yield Item(subject.masked(say("hauck_donner", names=subject.listed(compress(fit.names, flagged)))))
    if fit.robust is not None and 0 < fit.robust.clusters < 30:
        yield Item(say("few_clusters", count=fit.robust.clusters))
