"""How the model does on rows that it has not seen."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from deviance.data.columns import label
from deviance.report.page.blocks import Block, Grid, Item, Text, Tiles, count_text, figure_text, share_text
from deviance.report.page.slider import slider
from deviance.report.page.subject import Subject, words
from deviance.validation.resampling import Resampling
from deviance.validation.trials import table_to_resample

_MOST_CROSSED, _MOST_CLASSES = 6, 30
_IN_UNITS = ("rmse", "mae")


def method(subject: Subject, plan: Resampling) -> str:
    say = subject.say
    text = say(f"by_{plan.kind}", parts=plan.parts, repeats=plan.repeats, train=100 * plan.train, time=plan.time)
    if plan.repeats > 1 and plan.kind in ("kfold", "holdout"):
        text = say("repeated", method=text, repeats=plan.repeats)
    if plan.groups is not None:
        text = say("grouped", method=text, groups=plan.groups if isinstance(plan.groups, str) else say("groups"))
    return text


def metric_name(subject: Subject, metric: str) -> str:
    return subject.say(f"metric_{metric}") if f"metric_{metric}" in words() else metric


def _score(metric: str, value: float) -> str:
    return figure_text(value, 4) if metric in _IN_UNITS or not abs(value) < 1000 else f"{value:z.3f}"


def _figures(subject: Subject) -> pd.DataFrame:
    """The summary, and the `headline` score. R² in a small fold is biased low, so for numbers the folds are pooled."""
    validation = subject.validation
    table = validation.summary()
    if subject.fit.response.classes or len(subject.resampling) == 1 or validation.is_pooled:
        return table.assign(headline=table["validated"])
    return table.assign(headline=validation.pooled.scores, pooled=validation.pooled.scores)


def headline(subject: Subject) -> Iterator[Block]:
    say, validation, classes = subject.say, subject.validation, len(subject.fit.response.classes)
    table, tiles = _figures(subject), []
    metrics = {0: ("r_squared", "rmse", "mae"), 2: ("auc", "accuracy", "sensitivity", "specificity")}
    for metric in metrics.get(classes, ("accuracy", "kappa", "auc")):
        remark = say("in_training", value=_score(metric, table["apparent"][metric]))
        if metric == "accuracy":
            remark = say("by_guessing", value=_score(metric, validation.confusion["no_information_rate"]))
        elif metric in ("sensitivity", "specificity"):
            remark = say("at_threshold", value=subject.fit.threshold)
        tiles.append((metric_name(subject, metric), _score(metric, table["headline"][metric]), remark))
    yield Tiles(tiles)
    yield Text(say("headline_method", method=method(subject, subject.resampling)), "aside")


def cautions(subject: Subject) -> list[Item]:
    say, validation, items = subject.say, subject.validation, []
    metric = "auc" if subject.fit.response.classes else "r_squared"
    validated, apparent = _figures(subject).loc[metric, ["headline", "apparent"]]
    scores = {"metric": metric_name(subject, metric), "validated": _score(metric, validated)}
    if validation.failed:
        items.append(Item(say("resamples_failed", count=validation.failed, total=len(subject.resampling)), True))
    unused = 1 - subject.fit.n / subject.fit.training_table.size  # which has its own caution
    if validation.unscored > (unused + 0.01) * (validation.unscored + validation.resamples["scored"].sum()):
        items.append(Item(say("unscored", count=validation.unscored)))
    if validated <= (0.55 if metric == "auc" else 0):
        items.append(Item(say("no_skill", **scores), True))
    elif validated > 0.999:
        items.append(Item(say("too_good", **scores)))
    elif apparent - validated > 0.1 and subject.fit.recipe.fitter != "forest":  # which always learns its rows by heart
        items.append(Item(say("overfitted", **scores, apparent=_score(metric, apparent))))
    if len(subject.fit.response.classes) == 2 and (rate := validation.confusion["sensitivity"]) < 0.25:
        items.append(Item(say("misses_events", rate=rate, threshold=subject.fit.threshold)))
    return items


def section(subject: Subject) -> Iterator[Block]:
    say, validation, fit = subject.say, subject.validation, subject.fit
    scored = validation.resamples["scored"].sum()
    text = say("validation_method", method=method(subject, subject.resampling), count=scored)
    repeats = fit.search is not None or fit.start.prepare or fit.recipe.fitter == "elastic_net"
    yield Text(f"{text} {say('validation_repeats') if repeats else ''}")
    yield _scores(subject)
    yield from _remarks(subject)
    if len(fit.response.classes) == 2:
        yield from subject.attempt("threshold_heading", slider)
    elif fit.response.classes:
        yield from _classes(subject)
    kinds = ("roc", "calibration") if len(fit.response.classes) > 2 else ("calibration", "predicted")
    for kind in kinds:
        if kind in validation.plot_kinds:
            yield from subject.drawn(partial(validation.plot, kind, subject.language))


def _scores(subject: Subject) -> Grid:
    table = _figures(subject)
    columns = [
        name
        for name in ("validated", "sd", "pooled", "apparent", "corrected")
        if name in table and table[name].notna().any()
    ]
    rows = [[metric_name(subject, name), *(_score(name, row[c]) for c in columns)] for name, row in table.iterrows()]
    caption = [subject.say("scores_sd")] * ("sd" in columns) + [subject.say("scores_pooled")] * ("pooled" in columns)
    if len(subject.fit.response.classes) == 2:
        caption.append(subject.say("scores_threshold", value=subject.fit.threshold))
    if subject.fit.recipe.weights is not None:
        caption.append(subject.say("scores_weighted"))
    return Grid([subject.say("metric"), *(subject.say(f"column_{name}") for name in columns)], rows, " ".join(caption))


def _remarks(subject: Subject) -> Iterator[Block]:
    """In English the validation's own notes, and in Korean the same facts."""
    validation, say = subject.validation, subject.say
    if subject.language == "en":
        remarks = [subject.discreet(note) for note in validation.notes]
    else:
        table, total = validation.resamples, len(subject.resampling)
        failures, doubts = table["problem"][table["failed"]], (table["problem"] != "") & ~table["failed"]
        remarks = [
            f"{say('resamples_failed', count=len(failures), total=total)} {subject.discreet(text)}"
            for text in failures[:1]
        ]
        remarks += [say("by_case")] * (table_to_resample(subject.fit, subject.resampling) is not subject.fit.raw_table)
        remarks += [say("unscored", count=validation.unscored)] * bool(validation.unscored)
        remarks += [say("resamples_warned", count=doubts.sum(), total=total)] * bool(doubts.any())
        if validation.is_pooled:
            remarks.append(say("pooled_scores"))
        elif validation.scores[table["scored"] > 0].isna().any(axis=None):
            remarks.append(say("undefined_scores"))
        remarks += [say("bootstrap_scores")] * (subject.resampling.kind == "bootstrap")
    yield from (Text(remark, "aside") for remark in remarks)


def _classes(subject: Subject) -> Iterator[Block]:
    say, confusion = subject.say, subject.validation.confusion
    names, counts = [label(name) for name in confusion.classes], confusion.table.to_numpy()
    if len(names) <= _MOST_CROSSED:
        rows = [[name, *map(count_text, row)] for name, row in zip(names, counts, strict=True)]
        yield Grid([say("predicted_by_actual"), *names], rows, say("confusion_caption"))
    totals, rates = counts.sum(axis=0), confusion.by_class[["sensitivity", "precision"]].to_numpy(float)
    shown = np.sort(np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), _MOST_CLASSES)])
    rows = [[names[at], count_text(totals[at]), *map(share_text, rates[at])] for at in shown]
    caption = say("commonest_classes", shown=len(shown), total=len(names)) * (len(shown) < len(names))
    yield Grid([say("class"), say("rows"), say("metric_sensitivity"), say("metric_precision")], rows, caption)
