"""A fit as one self-contained HTML page."""

import base64
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from deviance.data.columns import label
from deviance.display.languages import check_language
from deviance.fitting.base import BaseFit
from deviance.report.page import cautions, code, diagnostics, effects, estimates, making, performance
from deviance.report.page.blocks import Block, Bullets, Item
from deviance.report.page.subject import Subject
from deviance.report.wording import asset, environment
from deviance.runtime.errors import DevianceError, collecting_warnings
from deviance.runtime.files import checked_path, replacing
from deviance.validation.resampling import Resampling, checked

_MOST_LETTERS = 400  # of the formula in the heading; the code has it whole


def write_report(
    fit: BaseFit,
    path: Any,
    language: str = "en",
    resampling: Resampling | None = None,
    title: str | None = None,
    origin: code.Origin | None = None,
) -> None:
    """`origin` is how the table was read, if that is known."""
    check_language(language)
    if not isinstance(title, str | None):
        raise DevianceError(f"title must be text, not {title!r:.80}.")
    check_target(path)
    subject = Subject(fit, language, None if resampling is None else checked(resampling))
    # Opened first, so that a bad path is refused before the work. What would warn is said on the page.
    with replacing(path) as file, collecting_warnings(), np.errstate(all="ignore"):
        file.write(_page(subject, title, origin).encode(errors="backslashreplace"))


def check_target(path: Any) -> None:
    """Only a page may be replaced, so that a slip cannot cost the data or a saved model."""
    name = checked_path(path)
    if os.path.isfile(name) and os.access(name, os.R_OK) and not name.lower().endswith((".html", ".htm")):
        with open(name, "rb") as file:
            start = file.read(64).lstrip().lower()
        if start and not start.startswith(b"<!doctype html"):
            raise DevianceError(f"{name} exists and is not a page, so the report will not replace it. Use NAME.html.")


def _page(subject: Subject, title: str | None, origin: code.Origin | None) -> str:
    makers: dict[str, Callable[[Subject], Iterable[Block]]] = {
        "conclusions": _conclusions,
        "cautions": cautions.section,
        "data": making.data,
        "preparation": making.preparation,
        "selection": making.selection,
        "estimates": estimates.section,
        "diagnostics": diagnostics.section,
        "performance": performance.section,
        "effects": effects.section,
        "reproduce": partial(code.section, origin=origin),
    }
    sections = {name: list(subject.attempt(name, make)) for name, make in makers.items()}
    if any(item.is_grave for block in sections["cautions"] if isinstance(block, Bullets) for item in block.items):
        sections["conclusions"].insert(0, Bullets([Item(subject.say("read_cautions"), True)]))
    fit, formula = subject.fit, subject.fit.recipe.formula
    page = environment().get_template("page/page.html")
    return page.render(
        say=subject.say,
        language=subject.language,
        title=title or subject.say("title", model=subject.say(f"model_{_kind(fit)}"), response=fit.response_name),
        formula=formula[:_MOST_LETTERS] + " …" * (len(formula) > _MOST_LETTERS),
        particulars=list(_particulars(subject)),
        sections={name: blocks for name, blocks in sections.items() if blocks},
        style=_inline("style.css"),
        script=_inline("slider.js"),
    ).lstrip()


def _conclusions(subject: Subject) -> Iterator[Block]:
    if subject.has_rows:
        yield from subject.attempt("performance", performance.headline)
    yield from subject.attempt("explanation", effects.main_findings)


def _kind(fit: BaseFit) -> str:
    if fit.recipe.fitter == "elastic_net":
        return {1: "lasso", 0: "ridge"}.get(fit.recipe.learner.alpha, "elastic_net")  # type: ignore[union-attr]
    if fit.recipe.fitter not in ("lm", "glm", "multinom"):
        return fit.recipe.fitter
    if fit.family.leading:
        return "multinomial"
    return "linear" if fit.family.is_least_squares else "logistic" if fit.link_name == "logit" else "glm"


def _particulars(subject: Subject) -> Iterator[str]:
    say, fit, response = subject.say, subject.fit, subject.fit.response
    yield say("rows_used", count=fit.n)
    if not fit.blueprint.keeps_gaps:
        yield say("family", family=fit.family_name, link=fit.link_name)
    if response.event is not None:
        other = label(response.classes[response.reference])
        yield say("event", response=fit.response_name, event=label(response.event), other=other)
    elif response.classes:
        yield say("class_count", count=len(response.classes))


def _inline(name: str) -> dict[str, str]:
    """With the hash by which the page's security policy allows this text, and nothing else."""
    text = asset(name)
    return {"text": text, "digest": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}
