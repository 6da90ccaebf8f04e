"""Fitting `lm`, `glm`, `multinom` and `firth` recipes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source, not_in_memory
from deviance.data.table import MOST_GATHERED, Table
from deviance.design.blueprint import Blueprint
from deviance.design.layout import MAX_COEFFICIENTS, Layout, too_many_coefficients, widest_term
from deviance.design.learn import Frame, learn
from deviance.design.rows import Rows
from deviance.fitting import notes
from deviance.fitting.base import Recipe, family_of
from deviance.fitting.fit import Fit
from deviance.fitting.preparing import prepared, with_extra_terms
from deviance.fitting.response import Observed, Response, class_family, implied_family, learn_response
from deviance.formula import nodes
from deviance.formula.terms import Terms
from deviance.prepare.preparation import PreparedTable
from deviance.runtime.errors import DevianceError, counted, warn
from deviance.runtime.threads import Computing
from deviance.solve.estimate import Estimates, estimate, estimate_penalised
from deviance.solve.families import family_named
from deviance.solve.family import Family
from deviance.solve.sample import Part

_DOUBLE_ROUNDING, _SINGLE_ROUNDING = 1e-14, 1.2e-7


@dataclass
class Setup:
    """A recipe's rows, evaluated and ready for a solver."""

    recipe: Recipe
    table: Table
    blueprint: Blueprint
    response: Response
    family: Family
    parts: Source[Part]
    notes: list[str]
    rows: int

    def only(self, terms: Terms) -> Setup:
        """Other terms in some of these variables, on the same rows and with all that was learned."""
        old = self.blueprint
        position = {node: at for at, node in enumerate(old.terms.variables)}
        chosen = [position[node] for node in terms.variables]
        needed = {*terms.predictor_names, *(nodes.names_in(terms.response) if terms.response else ())}
        kinds = {name: kind for name, kind in old.kinds.items() if name in needed}
        blueprint = replace(old, terms=terms, kinds=kinds, codings=tuple(old.codings[at] for at in chosen))
        parts = self.parts.map(lambda p: (replace(p[0], variables=[p[0].variables[at] for at in chosen]), p[1]))
        return replace(
            self, recipe=replace(self.recipe, formula=terms.text, prepare=()), blueprint=blueprint, parts=parts
        )

    def prepared_by(self, keep: Callable[[Array], Array]) -> tuple[Recipe, Table]:
        """All the rows, prepared by what only some of them teach, as a fit's own cross-validation needs.

        `keep` makes a mask from row numbers.
        """
        assert isinstance(self.table, PreparedTable)
        recipe, raw = replace(self.recipe, family=self.family.name), self.table.raw
        learned = prepared(recipe, raw.where(lambda part: keep(part.numbers)))
        assert isinstance(learned, PreparedTable)
        return recipe, learned.preparation.apply(raw)

    def estimates(self, signs: bool = True) -> Estimates:
        layout = self.blueprint.layout
        check_size(self.blueprint, self.family)
        problem = self.parts, layout, self.family, precision_of(self.blueprint, layout)
        if self.recipe.fitter == "firth":
            return estimate_penalised(*problem)
        return estimate(*problem, signs and self.table.whole is None)  # a resample needs only predictions

    @property
    def shared(self) -> dict[str, Any]:
        """The fields of a `BaseFit`."""
        return {
            "recipe": self.recipe,
            "blueprint": self.blueprint,
            "response": self.response,
            "family_name": self.family.name,
            "link_name": self.family.link.name,
            "n": self.rows,
            "notes": tuple(self.notes),
            "preparation": self.table.preparation if isinstance(self.table, PreparedTable) else None,
            "table": self.table,
        }

    def fit(self, estimates: Estimates) -> Fit:
        return Fit(**self.shared, estimates=estimates)


def set_up(recipe: Recipe, table: Table) -> Setup:
    """Learns the preparation, unless the table has had it, and then the design and the response."""
    if table.is_streamed and recipe.fitter in ("tree", "forest", "network"):
        raise not_in_memory(f"A {recipe.fitter}")
    table = prepared(recipe, table)
    formula = with_extra_terms(recipe, table)
    assert formula.response is not None
    if recipe.family not in (None, "multinomial"):
        family_named(recipe.family, recipe.link)  # refuse a wrong name before any work
    whole = recipe.learner is not None and recipe.learner.whole_columns
    frame = learn(formula, table, recipe.weights, recipe.baseline, recipe.contrasts, recipe.aside, whole)
    observed = Observed(formula.response, with_weight(frame.rows), table)
    name, remarks = _family_name(recipe, observed)
    response = learn_response(observed, name, recipe.positive, recipe.reference)
    family = family_of(name, recipe.link, response)
    _check_multinomial(family, recipe, frame)
    parts = parts_of(observed.rows, response, family)
    remarks += table.preparation.notes if isinstance(table, PreparedTable) else []
    remarks += frame.notes + notes.on_counts(family, parts, recipe.weights is not None)
    weighted = recipe.weights is not None or response.kind == "counts"
    rows = parts.reduce(lambda part: len(part[0])) if weighted else frame.size
    if idle := frame.size - rows:
        remarks.append(f"{counted(idle, 'row')} with no weight or no trials not counted in n.")
    return Setup(recipe, table, frame.blueprint, response, family, parts, remarks, rows)


def fit_likelihood(recipe: Recipe, table: Table) -> Fit:
    with Computing():
        setup = set_up(recipe, table)
        return with_doubts(setup.fit(setup.estimates()))


def with_doubts(fit: Fit) -> Fit:
    """The fit with notes on its estimates, and a warning if any invalidates them."""
    grave, lesser = notes.invalidating(fit), notes.on_design(fit)
    if grave:
        warn(" ".join(grave))
    return replace(fit, notes=(*grave, *fit.notes, *lesser)) if grave or lesser else fit


def check_size(blueprint: Blueprint, family: Family) -> None:
    layout, classes = blueprint.layout, math.prod(family.leading)
    if classes * layout.width > MAX_COEFFICIENTS:
        cause = f"Each of {classes} classes has {layout.width:,}. " if classes > 1 else ""
        widths = [len(span) for span in layout.spans]
        raise too_many_coefficients(classes * layout.width, cause + widest_term(blueprint.terms, widths))


def with_weight(rows: Source[Rows]) -> Source[Rows]:
    """Without the rows of weight 0, or the chunks that have no rows."""

    def kept(part: Rows) -> list[Rows]:
        if part.weights is not None and not part.weights.all():
            part = part.taken(np.flatnonzero(part.weights))
        return [part] if len(part) else []

    rows = rows.split(kept)
    if rows.is_empty:
        raise DevianceError("No rows are left: every weight is zero. Give some rows a weight above 0.")
    return rows


def _family_name(recipe: Recipe, observed: Observed) -> tuple[str, list[str]]:
    if recipe.family is not None:
        return recipe.family, []
    if recipe.fitter == "firth":
        return class_family(observed), []
    name, reason = implied_family(observed)
    return name, [f"The family is {name} because {observed.node.text} {reason}. Pass family= to choose another."]


def _check_multinomial(family: Family, recipe: Recipe, frame: Frame) -> None:
    if not family.leading:
        return
    if recipe.link not in (None, "logit"):
        raise DevianceError(f"A multinomial model has only the logit link, not {recipe.link!r}.")
    if frame.blueprint.terms.offsets:
        raise DevianceError("A multinomial model cannot take an offset, since it is unclear which class it is for.")


def parts_of(rows: Source[Rows], response: Response, family: Family) -> Source[Part]:
    """Rows with their outcomes, less those that have no trials."""

    def paired(part: Rows) -> list[Part]:
        outcome = response.outcome(part, bool(family.leading))
        if outcome.weights is None or outcome.weights.all():
            return [(part, outcome)] if len(part) else []
        kept = np.flatnonzero(outcome.weights)
        return [(part.taken(kept), outcome.taken(kept))] if len(kept) else []

    return rows.split(paired)


def check_gatherable(rows: Source[Rows]) -> None:
    """Before holding a few numbers for every row."""
    if rows.is_streamed and rows.reduce(len) > MOST_GATHERED:
        raise not_in_memory(f"Past {MOST_GATHERED:,} rows, this")


def positions_of(parts: Source[Part]) -> Array:
    """Where the rows stand in their table."""
    check_gatherable(parts.view(lambda part: part[0]))
    return np.concatenate(parts.reduce(lambda part: [part[0].numbers]))


def precision_of(blueprint: Blueprint, layout: Layout) -> Array | float:
    """The relative rounding in each column of the layout, which may have only some of the terms."""
    if not blueprint.coarse:
        return _DOUBLE_ROUNDING
    precision = np.full(layout.width, _DOUBLE_ROUNDING)
    for parts, span in zip(layout.terms, layout.spans, strict=True):
        numeric = [blueprint.terms.variables[part.variable] for part in parts if part.coding == "numbers"]
        if any(name in blueprint.coarse for node in numeric for name in nodes.names_in(node)):
            precision[span.start : span.stop] = _SINGLE_ROUNDING
    return precision
