"""Which figures suit a fit, and drawing one of them."""

from functools import partial
from typing import Any

lazy from matplotlib.figure import Figure

from deviance.display.figures.kinds import Drawings, drawn
from deviance.fitting.base import BaseFit
lazy from deviance.report.figures import coefficients, diagnostics, effects, learners, scores, searches

_DEFAULTS = ("diagnostics", "path", "coefficients", "tree", "network", "importance")


def kinds(fit: BaseFit) -> list[str]:
    """The default comes first."""
    return list(_drawings(fit))


def figure(fit: BaseFit, kind: str | None = None, language: str = "en", **options: Any) -> Figure:
    return drawn(_drawings(fit), kind, language, options)


def _drawings(fit: BaseFit) -> Drawings:
    groups = (learners, diagnostics, coefficients, effects, searches)
    found = {kind: partial(draw, fit) for group in groups for kind, draw in group.suited_to(fit).items()}
    first = [kind for kind in _DEFAULTS if kind in found][:1]
    return {kind: found[kind] for kind in [*first, *found]} | dict(scores.bound_to(fit))
