"""Whether the parts of a loaded fit agree, so that what is wrong shows at once and not in a prediction."""

import math
from typing import Any

import numpy as np

from deviance.data.columns import Column, Factor, Levels, Numbers
from deviance.data.source import Source
from deviance.data.table import Chunk, Table
from deviance.design.bases import Knots, Polynomials, Scaling
from deviance.design.blueprint import Blueprint, evaluate
from deviance.design.factors import Breaks
from deviance.fitting.base import BaseFit
from deviance.fitting.predict import predict
from deviance.fitting.preparing import formula_of
from deviance.fitting.response import MAX_CLASSES
from deviance.runtime.errors import collecting_warnings
from deviance.store.faults import require
from deviance.store.fingerprint import MEMO, Fingerprint
from deviance.store.fitters import FITTERS, print_summary
from deviance.store.learned import check_learned
from deviance.store.reading import date_formats_of
from deviance.store.records import record_name, suits

_KINDS = ("number", "logical", "date", "duration", "text")


def checked(fit: Any) -> BaseFit:
    """Raises an error, as a rule a ValueError that names the part, unless the fit is sound."""
    require(isinstance(fit, BaseFit), "contents")
    with collecting_warnings(), np.errstate(all="ignore"):
        _check_shared(fit)
        _check_blueprint(fit.blueprint)
        check_learned(fit)
        for change in fit.preparation.changes if fit.preparation else ():
            check_learned(change)
        # Only now, with every index known to be in range, is it safe to try it out.
        _check_variables(fit.blueprint)
        predict(fit, _table({name: _column(fit.kind_of(name)) for name in fit.columns}), "response", "missing")
        print_summary(fit)
    return fit


def _are_levels(values: tuple[Any, ...]) -> bool:
    plain = all(isinstance(value, str | int | float) for value in values)
    return plain and len(set(Levels(values).labels)) == len(values)


def _check_shared(fit: BaseFit) -> None:
    response, family, count = fit.response, fit.family, len(fit.response.classes)
    formula_of(fit.recipe), formula_of(fit.start)
    made = FITTERS.get(fit.recipe.fitter, ())[:2]
    require(made == (record_name(type(fit)), record_name(type(fit.recipe.learner))), "recipe")
    require(fit.n > 0 and 0 <= fit.threshold <= 1, "number of rows or threshold")
    require(response.kind in ("numbers", "proportions", "classes", "counts"), "response")
    require((2 <= count <= MAX_CLASSES) if response.kind in ("classes", "counts") else not count, "classes")
    require(all(isinstance(each, str | int | float) for each in response.classes), "classes")
    require(response.kind != "classes" or _are_levels(response.classes), "classes")
    require(0 <= response.reference < max(count, 1), "reference class")
    require(count >= 2 if family.leading else count == 0 or (count == 2 and "binomial" in family.name), "family")
    require(family.link.name == fit.link_name, "link")
    require(isinstance(fit.memo.get(MEMO), Fingerprint), "fingerprint")
    require(suits(date_formats_of(fit), dict[str, str]), "date formats")
    require(fit.preparation is None or all(kind in _KINDS for kind in fit.preparation.kinds.values()), "preparation")


def _check_blueprint(blueprint: Blueprint) -> None:
    terms = blueprint.terms
    require(terms.response is not None and all(terms.terms) and len(blueprint.codings) == len(terms.variables), "terms")
    require(len(set(map(frozenset, terms.terms))) == len(terms.terms), "terms")
    require(all(isinstance(kind, Levels) or kind in _KINDS for kind in blueprint.kinds.values()), "types of columns")
    require(all(_are_levels(each.values) for each in blueprint.codings if isinstance(each, Levels)), "levels")
    require(all(map(_is_state, blueprint.states.values())), "transformations")


def _is_state(state: Any) -> bool:
    match state:
        case float():
            return math.isfinite(state)
        case Levels(values):
            return _are_levels(values)
        case Breaks(values):
            return len(values) > 1 and bool((np.array(values[1:]) >= values[:-1]).all())
        case Scaling(centres, scales):
            return len(centres) == len(scales) and bool(np.isfinite(centres).all()) and min(scales) > 0
        case Polynomials(origins, shifts, norms):
            parts = zip(origins, shifts, norms, strict=True)
            return all(len(sizes) == len(moves) + 1 and np.isfinite([at, *moves]).all() for at, moves, sizes in parts)
        case Knots(inner, (low, high)):
            return -math.inf < low < high < math.inf and bool((np.diff([low, *inner, high]) >= 0).all())
    return False


def _check_variables(blueprint: Blueprint) -> None:
    """That each makes the columns that the estimates are for."""
    columns = {name: _column(blueprint.kinds[name]) for name in blueprint.columns}
    chunk = Chunk(1, 0, columns.__getitem__)
    rows = evaluate(blueprint.terms, chunk, chunk.fetch, blueprint.kinds, blueprint.states, "missing", False)
    for column, coding in zip(rows.variables, blueprint.codings, strict=True):
        if isinstance(coding, Levels):
            require(isinstance(column, Factor) or column.kind == "logical", "levels")
        else:
            require(isinstance(column, Numbers) and (column.suffixes or ()) == coding, "transformations")


def _column(kind: str | Levels) -> Column:
    if isinstance(kind, Levels):
        return Factor(np.full(1, -1), kind.values, True, kind.ordered)
    return Factor(np.full(1, -1), ()) if kind == "text" else Numbers(np.ones(1), kind)


def _table(columns: dict[str, Column]) -> Table:
    return Table({name: at for at, name in enumerate(columns)}, Source([Chunk(1, 0, columns.__getitem__)]), 1)
