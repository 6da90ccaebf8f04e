"""A fit with linear predictors as one SELECT."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from deviance.data.columns import label
from deviance.fitting.fit import Fit
from deviance.runtime.errors import DevianceError, check_choice, listing
from deviance.store.sql import means
from deviance.store.sql.arithmetic import Arithmetic
from deviance.store.sql.dialects import DIALECTS, Sql
from deviance.store.sql.query import Query, when


def to_sql(fit: Fit, dialect: str, table: str | Sequence[str] = "data", keep: str | Iterable[str] = ()) -> str:
    """A SELECT of the columns in `keep`, then `predicted`, and for classes each one's `p_CLASS`.

    `table` is "name", "schema.name", or a tuple of those parts if one holds a dot.
    """
    name = dialect.lower().replace(" ", "") if isinstance(dialect, str) else dialect
    check_choice("dialect", name, DIALECTS)
    *schema, table = _names(table.split(".") if isinstance(table, str) else table, 'table must be a name, as in "data"')
    keep = _names([keep] if isinstance(keep, str) else keep or (), 'keep must list columns, as in ["id"]', least=0)
    query = Query(DIALECTS[name], table, ".".join(schema) or None)
    kept = {column: query.named(query.source(column)) for column in keep}
    results = _classes(query, fit) if fit.response.classes else {"predicted": means.mean(query, fit)}
    added = {column.casefold() for column in results}
    if clashes := [repr(column) for column in keep if column.casefold() in added]:
        raise DevianceError(f"keep lists {listing(clashes)}, which the SELECT adds itself. Leave it out.")
    return query.text(kept | results)


def _names(given: Any, rule: str, least: int = 1) -> list[str]:
    names = list(given) if isinstance(given, Iterable) else [given]
    if len(names) < least or not all(isinstance(name, str) and name for name in names):
        raise DevianceError(f"{rule}, not {given!r}.")
    return names


def _classes(query: Query, fit: Fit) -> dict[str, Sql]:
    response = fit.response
    if fit.family.leading:
        found = means.chances(query, fit)
    else:
        event = means.mean(query, fit)
        found = [1.0 - event, event]
    chances = [found[response.order.index(at)] for at in range(len(found))]
    classes = _class_values(query, response.classes)
    if len(classes) == 2:
        other, chosen = (classes[at] for at in response.order)
        predicted = when((found[1] >= float(fit.threshold), chosen), (found[1] < float(fit.threshold), other))
    else:
        best = query.named(Arithmetic(query).extreme(chances, operator.ge))
        predicted = when(*((chance == best, value) for chance, value in zip(chances, classes, strict=True)))
    names = [f"p_{label(each)}" for each in response.classes]
    return {"predicted": predicted} | dict(zip(names, chances, strict=True))


def _class_values(query: Query, classes: Sequence[Any]) -> list[Sql]:
    if any(isinstance(each, str) for each in classes):
        return [query.dialect.string(label(each)) for each in classes]
    return [sa.literal(int(each) if isinstance(each, float) and each.is_integer() else each) for each in classes]
