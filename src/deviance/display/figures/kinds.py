"""Choosing one of a result's figures by name."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from deviance.display.figures.words import translator
from deviance.runtime.errors import DevianceError, check_choice, listing

# By kind, the default first. Each is called with a translator, and its keyword-only parameters are its options.
type Drawings = Mapping[str, Callable[..., Figure]]


def drawn(drawings: Drawings, kind: str | None, language: str, options: Mapping[str, Any]) -> Figure:
    say = translator(language)
    if kind is None:
        kind = next(iter(drawings))
    elif isinstance(kind, str):
        kind = kind.lower().replace("-", "_").replace(" ", "_")
    check_choice("kind", kind, drawings)
    parameters = inspect.signature(drawings[kind]).parameters.values()
    known = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    if unknown := [name for name in options if name not in known]:
        offer = f"Choose from: {listing(known)}." if known else "It takes none."
        raise DevianceError(f"The {kind} figure has no option {unknown[0]!r}. {offer}")
    with np.errstate(all="ignore"):
        return drawings[kind](say, **options)


class Plottable:
    """A base for results: they say what their figures are, and `plot` follows."""

    def _drawings(self) -> Drawings:
        raise NotImplementedError

    @property
    def plot_kinds(self) -> list[str]:
        """What `plot` can draw, the default first."""
        return list(self._drawings())

    def plot(self, kind: str | None = None, language: str = "en", **options: Any) -> Figure:
        """A matplotlib figure of one of `plot_kinds`, worded in English ("en") or Korean ("ko")."""
        return drawn(self._drawings(), kind, language, options)
