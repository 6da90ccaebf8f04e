"""The checks on a model's assumptions, and the figures that show how its fit went."""

import math
from collections.abc import Iterator

from deviance.inference.assumptions import Residuals
from deviance.inference.checks import Verdict, inflation_per_df
from deviance.report.page.blocks import Block, Grid, Item, Text, figure_text, p_text
from deviance.report.page.subject import Subject, words

_WEIGHT_MATTERS = ("overdispersion", "influential rows", "goodness of fit")


def section(subject: Subject) -> Iterator[Block]:
    if subject.likelihood is None:
        yield Text(subject.say("no_checks"))
        yield from subject.pictures("oob", "loss")
    subject.need_rows()
    if subject.likelihood is not None:
        yield from subject.attempt("checks", _verdicts)
    if "binned" in subject.kinds:
        yield from subject.pictures("binned", "cooks")
    else:
        yield from subject.pictures("residuals", "qq", "scale_location", "leverage")
    if "cooks" in subject.kinds or ("residuals" in subject.kinds and "binned" not in subject.kinds):
        yield Text(subject.say("row_numbers"), "aside")


def _verdicts(subject: Subject) -> Iterator[Block]:
    say, verdicts = subject.say, subject.checks.verdicts
    rows = [
        (_name(subject, each), say(each.verdict), _test(subject, each), figure_text(each.statistic), p_text(each.p))
        for each in verdicts
    ]
    marked = [at for at, each in enumerate(verdicts) if each.verdict != "ok"]
    if rows:
        yield Grid(
            [say("check"), say("verdict"), say("test"), say("statistic"), "p"], rows, say("checks_rule"), (1, 2), marked
        )


def _phrase(subject: Subject, prefix: str, verdict: Verdict, otherwise: str, **values: str) -> str:
    key = f"{prefix}_{verdict.check.replace(' ', '_')}"
    return subject.say(key, **values) if subject.language in words().get(key, ()) else otherwise


def _name(subject: Subject, verdict: Verdict) -> str:
    return _phrase(subject, "check", verdict, verdict.check.capitalize())


def _test(subject: Subject, verdict: Verdict) -> str:
    return _phrase(subject, "test", verdict, verdict.test.rstrip(":"))


def cautions(subject: Subject) -> list[Item]:
    """The checks that failed, less those that repeat a note on the estimates."""
    if subject.likelihood is None:
        return []
    failed = [each for each in subject.checks.verdicts if each.verdict != "ok" and each.check != "estimates"]
    return [
        Item(f"{_name(subject, each)}: {_advice(subject, each)}", each.verdict == "serious")
        for each in failed
        if not (each.check == "collinearity" and math.isinf(each.statistic))  # which is aliasing
        and not (each.check == "influential rows" and subject.cases is not None)  # a row is then many cases
    ]


def _advice(subject: Subject, verdict: Verdict) -> str:
    fit, about = subject.likelihood, ""
    assert fit is not None
    if subject.language == "en":
        return verdict.advice
    if verdict.check == "linearity" and (finding := Residuals(fit).curvature()):
        about = finding.subject if finding.subject in fit.blueprint.terms.labels else subject.say("fitted_values")
    elif verdict.check == "collinearity":
        about = inflation_per_df(fit).idxmax()
    advice = _phrase(subject, "advice", verdict, verdict.advice, about=about, value=figure_text(verdict.effect))
    is_doubtful = fit.recipe.weights is not None and verdict.check in _WEIGHT_MATTERS
    return f"{advice} {subject.say('unless_frequencies')}" if is_doubtful else advice
