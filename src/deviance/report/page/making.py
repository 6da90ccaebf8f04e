"""How the model was made: its data, their preparation, and the choice of terms and options."""

from collections.abc import Iterator
from typing import Any

from deviance.data.columns import as_factor
from deviance.data.table import GIVEN_FOLDS, GIVEN_WEIGHTS
from deviance.explore.summaries import summary_of, time_text
from deviance.fitting.updating import Updated
from deviance.prepare.impute import Impute
from deviance.prepare.step import Change, Step
from deviance.report.page import performance
from deviance.report.page.blocks import MOST_ROWS, Block, Bullets, Grid, Item, Text, figure_text
from deviance.report.page.plan import first_recipe, is_cheap, searches_of
from deviance.report.page.subject import Subject, words
from deviance.selection.stepwise import Stepwise
from deviance.selection.subsets import BestSubset
from deviance.validation.tune import Tuned, tuning_table

_MOST_LEVELS, _MOST_LETTERS, _MOST_CANDIDATES = 5, 30, 15


def data(subject: Subject) -> Iterator[Block]:
    say, fit = subject.say, subject.fit
    if not subject.has_rows:
        yield Text(say("data_unseen", used=fit.n, names=subject.listed(fit.columns, 40) or "–"))
    description = subject.description
    text = say("data_size", rows=fit.raw_table.size, used=fit.n, columns=len(fit.columns))
    if (weights := fit.recipe.weights) is not None:
        text += " " + (say("weighted") if weights == GIVEN_WEIGHTS else say("weighted_by", name=weights))
    used = {*fit.columns, *subject.response_columns, weights, GIVEN_FOLDS}
    if unused := [name for name in fit.raw_table.names if name not in used]:
        text += " " + say("data_unused", names=subject.listed(unused, 15))
    yield Text(text)
    rows = []
    for name, found in description.columns.items():
        is_coded = fit.response.kind == "classes" and name == fit.response_name
        if found["type"] == "number" and (is_coded or (name in subject.factors and found["distinct"] <= 50)):
            found = summary_of(as_factor(subject.described.column(name)))
        is_private = name in subject.private or (
            name in description.identifiers and name not in subject.response_columns
        )
        values = say("identifier_values", count=found["distinct"]) if is_private else _values(subject, found)
        shown = say("the_response", name=name) if name in subject.response_columns else name
        rows.append([shown, f"{found['missing']:,}", values])
    total = len({*subject.response_columns, *fit.columns})
    caption = say("data_caption" if subject.described is fit.raw_table else "data_cases", count=description.n)
    caption += f" {say('first_of', shown=len(rows), total=total)}" * (len(rows) < total)
    yield Grid([say("column"), say("gaps"), say("values")], rows, caption, (2,))


def _values(subject: Subject, found: dict[str, Any]) -> str:
    if not found["n"]:
        return "–"
    if "counts" in found:
        commonest = sorted(
            (text for text, count in found["counts"].items() if count), key=lambda t: -found["counts"][t]
        )
        shares = ", ".join(f"{_cut(text)} ({found['shares'][text]:.1%})" for text in commonest[:_MOST_LEVELS])
        rest = found["distinct"] - _MOST_LEVELS
        return subject.say("and_more", shown=shares, count=rest) if rest > 0 else shares
    if found["type"] != "number":
        return subject.say("time_values", low=time_text(found["min"]), high=time_text(found["max"]))
    keys = {"mean": "mean", "sd": "sd", "median": "50%", "low": "min", "high": "max"}
    return subject.say("number_values", **{name: figure_text(found[key]) for name, key in keys.items()})


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_LETTERS else text[:_MOST_LETTERS] + "…"


def preparation(subject: Subject) -> Iterator[Block]:
    fit = subject.fit
    if fit.preparation is None:
        return
    steps = fit.recipe.prepare or fit.start.prepare
    yield Text(subject.say("preparation_intro"))
    if not fit.recipe.prepare and any(isinstance(each, Tuned) for each in searches_of(fit)):  # it may have other steps
        yield Bullets([Item(subject.noted(note)) for note in fit.preparation.notes])
        return
    rows = [
        [step.name, _done(subject, step, change)] for step, change in zip(steps, fit.preparation.changes, strict=True)
    ]
    yield Grid([subject.say("step"), subject.say("what_it_did")], rows, wordy=(1,))


def _done(subject: Subject, step: Step, change: Change) -> str:
    if change.notes:
        return " ".join(map(subject.noted, change.notes))
    say = subject.say
    purpose = [say(f"step_{step.name}")] if f"step_{step.name}" in words() else []
    method = [say(f"impute_{step.method}", k=step.k)] if isinstance(step, Impute) else []
    columns = say("step_columns", names=subject.listed(change.reads)) if change.reads else say("step_idle")
    return " ".join([*purpose, *method, columns])


def selection(subject: Subject) -> Iterator[Block]:
    say, fit, searches = subject.say, subject.fit, searches_of(subject.fit)
    for search in searches:
        if isinstance(search, Stepwise):
            criterion = (
                say("by_p", enter=search.enter, stay=search.stay)
                if search.criterion == "p"
                else search.criterion.upper()
            )
            yield Text(
                say(
                    "stepwise", way=say(f"way_{search.direction}"), criterion=criterion, start=first_recipe(fit).formula
                )
            )
        elif isinstance(search, BestSubset):
            yield Text(say("subsets", criterion=search.criterion.upper(), start=first_recipe(fit).formula))
        elif isinstance(search, Updated):
            yield Text(say("updated", change=search.change))
        elif isinstance(search, Tuned):
            how = performance.method(subject, search.resampling)
            yield Text(
                say("tuned", count=len(search.grid), metric=performance.metric_name(subject, search.metric), method=how)
            )
    if isinstance(fit.search, Tuned):
        yield _candidates(subject, fit.search)
    if (net := getattr(fit, "net", None)) is not None:
        rule = "penalty_given" if net.errors is None else f"penalty_{fit.recipe.learner.rule}"  # type: ignore[union-attr]
        yield Text(say(rule, penalty=figure_text(net.penalty), folds=net.folds))
        yield from subject.pictures("cv", *["path"] * (not subject.private))
    if "pruning" in subject.kinds:
        yield Text(say("pruned" if fit.recipe.learner.prune else "unpruned"))  # type: ignore[union-attr]
        yield from subject.pictures("pruning")
    if subject.has_rows and is_cheap(fit):  # a trace walks the search again
        yield from subject.pictures("trace", is_panel=False)
    if subject.has_rows and (searches or net is not None or any(step.drops for step in fit.start.prepare)):
        yield from subject.attempt("stability", _stability)


def _candidates(subject: Subject, search: Tuned) -> Grid:
    table = tuning_table(subject.fit)
    best = int(table["best"].argmax())
    distances = (table[search.metric] - table[search.metric][best]).abs()
    shown = distances.sort_values(kind="stable").index[:_MOST_CANDIDATES]
    rows = [
        [
            ", ".join(f"{name}={value!r}" for name, value in search.grid[at].items()),
            *(figure_text(table[column][at], 4) for column in (search.metric, "se")),
        ]
        for at in shown
    ]
    headings = [subject.say("settings"), performance.metric_name(subject, search.metric), subject.say("se")]
    caption = subject.say("best_first") + f" {subject.say('first_of', shown=len(rows), total=len(table))}" * (
        len(rows) < len(table)
    )
    return Grid(headings, rows, caption)


def _stability(subject: Subject) -> Iterator[Block]:
    """How often the search, repeated on other rows, chose each term."""
    say, chosen, shares = subject.say, set(subject.fit.chosen_terms), subject.validation.selected
    shares = shares[(shares > 0) | shares.index.isin(chosen)]
    if len(subject.resampling) < 2 or shares.empty:
        return
    always = [term for term, share in shares.items() if share == 1 and term in chosen]
    if always:
        yield Text(say("always_chosen", names=subject.listed(always, 30)))
    others = shares.drop(always)
    rows = [
        [term, say("yes" if term in chosen else "no"), f"{share:.0%}"]
        for term, share in others.head(MOST_ROWS // 2).items()
    ]
    caption = say("stability_caption") + f" {say('first_of', shown=len(rows), total=len(others))}" * (
        len(rows) < len(others)
    )
    if rows:
        yield Grid([say("term"), say("in_model"), say("share_chosen")], rows, caption)
