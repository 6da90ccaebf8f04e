"""Fitting `lm`, `glm`, `multinom` and `firth` recipes."""

from dataclasses import replace

import numpy as np

from deviance.data.columns import Array
from deviance.data.source import Source
from deviance.data.table import Table
from deviance.design.blueprint import Blueprint
from deviance.design.layout import MAX_COEFFICIENTS, Layout, too_many_coefficients
from deviance.design.learn import Frame, learn
from deviance.design.rows import Rows
from deviance.fitting import notes
from deviance.fitting.fit import Fit, Recipe, family_of
from deviance.fitting.response import Observed, Response, class_family, implied_family, learn_response
from deviance.formula import nodes
from deviance.formula.parse import parse
from deviance.runtime.errors import DevianceError, counted, warn
from deviance.runtime.threads import Computing
from deviance.solve.estimate import estimate, estimate_penalised
from deviance.solve.families import family_named
from deviance.solve.family import Family
from deviance.solve.sample import Part

_DOUBLE_ROUNDING, _SINGLE_ROUNDING = 1e-14, 1.2e-7


def fit_likelihood(recipe: Recipe, table: Table) -> Fit:
    formula = parse(recipe.formula)
    if formula.response is None:
        raise DevianceError(f'The formula needs a response before the ~, as in "y {formula.text}".')
    if recipe.family not in (None, "multinomial"):
        family_named(recipe.family, recipe.link)  # refuse a wrong name before any work
    with Computing():
        frame = learn(formula, table, recipe.weights, recipe.baseline, recipe.contrasts)
        observed = Observed(formula.response, with_weight(frame.rows), table)
        name, remarks = _family_name(recipe, observed)
        response = learn_response(observed, name, recipe.positive, recipe.reference)
        family = family_of(name, recipe.link, response)
        _check_multinomial(family, recipe, frame)
        parts = parts_of(observed.rows, response, family)
        solver = estimate_penalised if recipe.fitter == "firth" else estimate
        estimates = solver(parts, frame.blueprint.layout, family, precision_of(frame.blueprint, frame.blueprint.layout))
        remarks += frame.notes + notes.on_counts(family, parts, recipe.weights is not None)
    if estimates.n < frame.size:
        remarks.append(f"{counted(frame.size - estimates.n, 'row')} with no weight or no trials not counted in n.")
    fit = Fit(recipe, frame.blueprint, response, name, family.link.name, estimates, tuple(remarks), table=table)
    grave, lesser = notes.invalidating(fit), notes.on_design(fit)
    if grave:
        warn(" ".join(grave))
    return replace(fit, notes=(*grave, *remarks, *lesser)) if grave or lesser else fit


def with_weight(rows: Source[Rows]) -> Source[Rows]:
    """Without the rows of weight 0, or the chunks that have no rows."""

    def kept(part: Rows) -> list[Rows]:
        if part.weights is not None and not part.weights.all():
            part = part.taken(np.flatnonzero(part.weights))
        return [part] if len(part) else []

    rows = rows.split(kept)
    if rows.is_empty:
        raise DevianceError("No rows are left: every weight is 0. Give some rows a weight above 0.")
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
    width = frame.blueprint.layout.width
    if (count := family.leading[0] * width) > MAX_COEFFICIENTS:
        raise too_many_coefficients(count, f"Each of {family.leading[0]} classes has {width:,}. ")


def parts_of(rows: Source[Rows], response: Response, family: Family) -> Source[Part]:
    """Rows with their outcomes, less those that have no trials."""

    def paired(part: Rows) -> list[Part]:
        outcome = response.outcome(part, bool(family.leading), "The response")
        if outcome.weights is None or outcome.weights.all():
            return [(part, outcome)] if len(part) else []
        kept = np.flatnonzero(outcome.weights)
        return [(part.taken(kept), outcome.taken(kept))] if len(kept) else []

    return rows.split(paired)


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
