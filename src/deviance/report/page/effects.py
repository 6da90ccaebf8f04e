"""What each column does to the predictions, in sentences and figures."""

import math
from collections.abc import Iterator

from deviance.fitting.fit import Fit
from deviance.formula.nodes import names_in
from deviance.report.explaining.flexible import ranked_columns
from deviance.report.figures.effects import exposures
from deviance.report.page.blocks import Block, Bullets, Item, Text
from deviance.report.page.subject import Subject

_MOST_FINDINGS, _MOST_EFFECTS, _MOST_BARS = 6, 4, 15
_MOST_SHUFFLED = 200  # terms; shuffling each takes time by the square of their number


def _findings(subject: Subject) -> list[Item]:
    return [Item(each) for each in subject.explanation.sentences if subject.discreet(each) == each]


def main_findings(subject: Subject) -> Iterator[Block]:
    findings, table = _findings(subject), subject.explanation.table
    count = _MOST_FINDINGS
    if table is not None and len(table):  # the later sentences say only what was left out
        count = min(count, len(table) if isinstance(subject.fit, Fit) else 1 + table["column"].nunique())
    yield Bullets(findings[:count])
    if len(findings) > count:
        yield Text(subject.say("more_findings"), "aside")


def section(subject: Subject) -> Iterator[Block]:
    yield from subject.attempt("explanation", _in_words)
    if subject.fit.columns and subject.fit.chosen_terms:
        yield from _in_figures(subject)


def _in_words(subject: Subject) -> Iterator[Block]:
    yield Bullets(_findings(subject))
    yield Text(" ".join(each for each in subject.explanation.cautions if each not in subject.on_making), "aside")


def _in_figures(subject: Subject) -> Iterator[Block]:
    subject.need_rows()
    fit, table = subject.fit, subject.explanation.table
    if len(fit.chosen_terms) <= _MOST_SHUFFLED:
        ranked = ranked_columns(fit)
        names = list(ranked.index[ranked != 0])
        if len(ranked) > 1:
            yield from subject.pictures("importance", is_panel=False, values=ranked, top=_MOST_BARS)
            yield Text(subject.say("importance_help"), "aside")
    else:
        told = () if table is None else table.get("column", ())
        names = [name for name in dict.fromkeys(told) if name in fit.columns]
    hidden = {*subject.private, *subject.description.identifiers, *exposures(fit)}
    names = [name for name in names if name not in hidden][:_MOST_EFFECTS]
    if len(names) < len(fit.columns):
        yield Text(subject.say("top_effects", shown=len(names), total=len(fit.columns)))
    for name in names:
        yield from subject.pictures("effects", columns=[name], at=_partner(subject, name))


def _partner(subject: Subject, name: str) -> dict[str, list[object]]:
    """A few values of a column that this one interacts with, so that it is not read alone."""
    terms = ([each for node in term for each in names_in(node)] for term in subject.fit.blueprint.terms.terms)
    described = subject.description.columns
    if subject.fit.preparation is not None:  # whose levels and units are not the table's
        return {}
    for other in (each for names in terms if name in names for each in names if each != name):
        found = described.get(other, {})
        if found.get("type") == "number" and other not in subject.factors:
            decimals = 2 - math.floor(math.log10(found["sd"] or 1))
            return {other: list(dict.fromkeys(round(found[share], decimals) for share in ("10%", "50%", "90%")))}
        if other in subject.factors and other not in subject.private:
            return {other: list(subject.factors[other].values[:4])}
    return {}
