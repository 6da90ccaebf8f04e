"""The model that a page is about, and the results that several of its sections share."""

import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Factor, Levels
from deviance.data.table import Table
from deviance.design.blueprint import as_weights
from deviance.explore.describe import Description, describe
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.formula.nodes import names_in
from deviance.inference import checks
from deviance.prepare.preparation import PreparedTable
from deviance.report import plots
from deviance.report.explain import Explanation, explain
from deviance.report.explaining.cautions import on_making
from deviance.report.explaining.outcome import outcome_of
from deviance.report.page import plan
from deviance.report.page.blocks import Block, Picture, Text
from deviance.report.page.notes import Note
from deviance.report.wording import Phrases, asset
from deviance.runtime.errors import DevianceError
from deviance.validation.resampling import Resampling, kfold
from deviance.validation.result import Validation
from deviance.validation.trials import table_to_resample
from deviance.validation.validate import validate

_MOST_DESCRIBED = 40
_FEWEST_IDENTIFIERS = 10


@cache
def words() -> dict[str, dict[str, str]]:
    """Each phrase of the page, in each language."""
    return tomllib.loads(asset("words.toml"))


class Subject:
    def __init__(self, fit: BaseFit, language: str, resampling: Resampling | None) -> None:
        self.fit = fit if fit.table is None else replace(fit, table=_numbered(fit.table))
        self.language, self.has_rows = language, fit.table is not None
        if resampling is not None and self.has_rows:
            resampling.check_labels(fit.raw_table)  # while the table has its own
        self.resampling = plan.resampling_for(fit) if resampling is None else replace(resampling, labels=())
        self._results: dict[str, Any] = {}

    def say(self, phrase: str, /, **values: Any) -> str:
        return words()[phrase][self.language].format(**values)

    def listed(self, names: Iterable[str], most: int = 8) -> str:
        names = list(names)
        shown = ", ".join(names[:most])
        return shown if len(names) <= most else self.say("and_more", shown=shown, count=len(names) - most)

    def attempt(self, what: str, make: Callable[[Subject], Iterable[Block]]) -> Iterator[Block]:
        """The blocks as far as they can be made, and then why the rest cannot."""
        try:
            yield from make(self)
        except Exception as error:
            reason = str(error) if isinstance(error, DevianceError) else f"{type(error).__name__}: {error}"
            yield Text(self.say("failure", what=self.say(what), reason=self.discreet(reason)), "failure")

    def need_rows(self) -> None:
        if not self.has_rows:
            raise DevianceError(self.say("no_rows"))

    def _once(self, name: str, compute: Callable[[], Any], needs_rows: bool = True) -> Any:
        """A failure is remembered too, since it may have taken as long."""
        if needs_rows:
            self.need_rows()
        if name not in self._results:
            try:
                self._results[name] = compute()
            except Exception as error:
                self._results[name] = error
        if isinstance(self._results[name], Exception):
            raise self._results[name]
        return self._results[name]

    @property
    def validation(self) -> Validation:
        return self._once("validation", lambda: validate(self.fit, self.resampling))

    @property
    def checks(self) -> checks.Checks:
        return self._once("checks", lambda: checks.check(self.likelihood))  # type: ignore[arg-type]

    @property
    def explanation(self) -> Explanation:
        return self._once("explanation", lambda: explain(self.fit, language=self.language), needs_rows=False)

    @cached_property
    def phrases(self) -> Phrases:
        """Those of `explain`."""
        return Phrases(f"explain/{self.language}.j2")

    @cached_property
    def on_making(self) -> list[str]:
        return list(on_making(self.fit, outcome_of(self.fit), self.phrases))

    @cached_property
    def cases(self) -> Table | None:
        """If the model's table is one of counts, the cases that it counts."""
        if not self.has_rows or self.fit.recipe.weights is None:
            return None
        table = table_to_resample(self.fit, kfold())
        return None if table is self.fit.raw_table else table

    @cached_property
    def described(self) -> Table:
        """The cases of a table of counts, if each can have a row: its own rows say nothing of their distribution."""
        cases, weights = self.cases, self.fit.recipe.weights
        if cases is not None and weights and (as_weights(cases.column(weights), weights) == 1).all():
            return cases
        return self.fit.raw_table

    @property
    def description(self) -> Description:
        """Of the response and the first of the predictors, as they were given."""

        def described() -> Description:
            table = self.described
            names = [*self.response_columns, *self.fit.columns[:_MOST_DESCRIBED]]
            return describe(replace(table, names={name: table.names[name] for name in names}))

        return self._once("description", described)

    @cached_property
    def response_columns(self) -> list[str]:
        response = self.fit.blueprint.terms.response
        return [name for name in (names_in(response) if response else ()) if name in self.fit.blueprint.kinds]

    @property
    def likelihood(self) -> Fit | None:
        """The fit, if it has standard errors."""
        return self.fit if isinstance(self.fit, Fit) and self.fit.net is None else None

    @cached_property
    def factors(self) -> dict[str, Levels]:
        """By the column that each is made of."""
        pairs = zip(self.fit.blueprint.terms.variables, self.fit.blueprint.codings, strict=True)
        return {name: coding for node, coding in pairs if isinstance(coding, Levels) for name in names_in(node)}

    @cached_property
    def private(self) -> dict[str, list[str]]:
        """The predictors whose levels look like identifiers, with the levels that the model could name."""

        def is_private(name: str, levels: Levels) -> bool:
            table = self.fit.raw_table if self.has_rows else None
            raw = table.column(name) if table is not None and name in table.names else None
            count = np.count_nonzero(raw.counts()) if isinstance(raw, Factor) else len(levels.values)  # before pooling
            return bool(count >= _FEWEST_IDENTIFIERS and count > 0.8 * self.fit.n)

        return {name: list(levels.labels) for name, levels in self.factors.items() if is_private(name, levels)}

    def masked(self, text: str) -> str:
        """Without the names of coefficients that quote an identifier."""
        names = self.fit.blueprint.layout.names if self.private and isinstance(self.fit, Fit) else ()
        for name in sorted((each for at, each in enumerate(names) if not self.is_public(at)), key=len, reverse=True):
            text = text.replace(name, self.say("an_identifier"))
        return text

    def noted(self, note: str) -> str:
        """One of the model's notes, in the page's language."""
        return self.discreet(self.masked(Note.of(note).said_in(self.language)))

    def discreet(self, text: str) -> str:
        """A message from elsewhere, unless it may quote an identifier."""
        is_risky = any(name in text and any(each in text for each in levels) for name, levels in self.private.items())
        return self.say("withheld_message") if is_risky else text

    @cached_property
    def private_coefficients(self) -> set[int]:
        """Columns of the design, for a fit that has one."""
        terms = self.fit.blueprint.terms.terms
        risky = [at for at, term in enumerate(terms) if any(n in self.private for v in term for n in names_in(v))]
        return set(self.fit.blueprint.layout.columns_of(risky))

    def is_public(self, coefficient: int) -> bool:
        return coefficient % self.fit.blueprint.layout.width not in self.private_coefficients

    @cached_property
    def kinds(self) -> list[str]:
        return plots.kinds(self.fit)

    def pictures(self, *kinds: str, is_panel: bool = True, **options: Any) -> Iterator[Block]:
        """Those of these figures that suit the model."""
        for kind in kinds:
            if kind in self.kinds:
                yield from self.drawn(lambda k=kind: plots.figure(self.fit, k, self.language, **options), is_panel)  # type: ignore[misc]

    def drawn(self, draw: Callable[[], Any], is_panel: bool = True) -> Iterator[Block]:
        return self.attempt("a_figure", lambda _: [Picture.of(draw(), is_panel)])


def _numbered(table: Table) -> Table:
    """With positions from 1 in place of its row labels, so that no figure or message can quote those."""
    if isinstance(table, PreparedTable):
        table = replace(table, raw=_numbered(table.raw))
    return replace(table, row_labels=pd.RangeIndex(1, table.size + 1))
