"""The templates that hold every word of explanations, published tables and reports."""

import math
import re
from functools import cache
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape


@cache
def environment() -> Environment:
    """It loads from `templates/`, and escapes values in files named *.html. A value is never read as a template."""
    made = Environment(
        loader=PackageLoader("deviance.report"),
        autoescape=select_autoescape(("html", "html.j2")),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"figure": figure, "ratio": ratio, "percent": percent}
    return made


def asset(name: str) -> str:
    """A file of the page's."""
    return resources.files("deviance.report").joinpath("templates", "page", name).read_text("utf-8")


class Phrases:
    """The macros of one template, each called for a line of text."""

    def __init__(self, template: str) -> None:
        self._macros = environment().get_template(template).module

    def __call__(self, macro: str, /, *arguments: Any, **values: Any) -> str:
        return re.sub(r"\n\s*", " ", getattr(self._macros, macro)(*arguments, **values)).strip()


def figure(value: float, digits: int = 3) -> str:
    """For a sentence: so many significant digits, but every digit before the point."""
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if not 1e-7 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    text = f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def ratio(value: float, digits: int = 3) -> str:
    """With two digits of its distance from 1, so that it is never rounded to no difference."""
    near = 1e-12 < abs(value - 1) < 0.1
    return figure(value, max(1 + (value > 1) - math.floor(math.log10(abs(value - 1))) if near else 0, digits))


def percent(share: float) -> str:
    """Never rounded up to certainty."""
    if 0.9995 <= share < 1:
        return ">99.9%"
    return "<0.001%" if 0 < share < 1e-5 else f"{figure(100 * share)}%"
