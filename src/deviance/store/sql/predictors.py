"""A fit's linear predictors in SQL."""

import itertools
import math
from functools import reduce
from operator import mul

import numpy as np

from deviance.data.columns import Array, Levels
from deviance.design.bases import Knots
from deviance.design.layout import Part, polynomial_contrasts
from deviance.fitting.fit import Fit
from deviance.runtime.errors import DevianceError
from deviance.store.sql.arithmetic import size
from deviance.store.sql.dialects import Sql
from deviance.store.sql.labels import code_among
from deviance.store.sql.query import Query, every, expression, looked_up, total, when
from deviance.store.sql.steps import prepared_columns
from deviance.store.sql.variables import Variables, columns_of

_MOST_NUMBERS = 250_000


class Predictors:
    def __init__(self, query: Query, fit: Fit) -> None:
        self.query, self.estimates, self.layout = query, fit.estimates, fit.blueprint.layout
        self._check_size()
        blueprint = fit.blueprint
        variables = Variables(query, blueprint, prepared_columns(query, fit))

        def finite(value: object) -> list[Sql]:
            return list(map(variables.math.finite, columns_of(value)))

        # For each variable: a factor's code, or the columns of numbers. A gap in any leaves the row unscored.
        self.columns = [
            [code_among(query, variables.value(node), coding)]
            if isinstance(coding, Levels)
            else finite(variables.value(node))
            for node, coding in zip(blueprint.terms.variables, blueprint.codings, strict=True)
        ]
        self.offsets = [finite(variables.value(node))[0] for node in blueprint.terms.offsets]
        splines = {text for text, state in blueprint.states.items() if isinstance(state, Knots)}
        self.spline_columns = self.layout.columns_of(
            at for at, term in enumerate(blueprint.terms.terms) if any(node.text in splines for node in term)
        )

    def finite_parts(self) -> list[Sql]:
        """For each modelled class, without what separation drives to infinity. NULL where `predict` has a gap."""
        basis, found = self.estimates.basis, []
        # A spline that is exactly 0 at a knot is here a polynomial, which is 0 there only to within rounding.
        tolerances = basis.alias_tolerances + 1e-13 * np.abs(basis.aliases[:, self.spline_columns]).sum(axis=1)
        bounds = zip(basis.aliases, tolerances.tolist(), strict=True)
        determined = every(size(total(self._parts(alias, set()))) <= most for alias, most in bounds)
        gate = self.query.named(when((determined, 0.0)))
        for coefficients in np.atleast_2d(basis.centred(self.estimates.coefficients)):
            used: set[Sql] = set()
            parts = self._parts(coefficients, used) + self.offsets
            unused = [0.0 * column for columns in self.columns for column in columns if column not in used]
            found.append(self.query.named(expression(total(parts + unused + [gate] * (determined is not True)))))
        return found

    def drifts(self) -> list[Sql]:
        """How fast separation drives each to infinity."""
        assert self.estimates.divergence is not None
        directions = np.atleast_2d(self.estimates.basis.centred(self.estimates.divergence.direction))
        return [self.query.named(total(self._parts(direction, set()))) for direction in directions]

    def _check_size(self) -> None:
        estimates = self.estimates
        count = estimates.coefficients.size + np.count_nonzero(estimates.basis.aliases)
        if count > _MOST_NUMBERS:
            raise DevianceError(
                f"The SQL would hold {count:,} coefficients, and the limit is {_MOST_NUMBERS:,}. "
                "Drop aliased terms, pool rare levels, or score with predict."
            )

    def _parts(self, coefficients: Array, used: set[Sql]) -> list[Sql]:
        """What adds up to the centred design times these. `used` gains the columns whose NULL carries through."""
        centres, parts = self.estimates.basis.centres, []
        intercept = float(coefficients[0]) if self.layout.intercept else 0.0
        for term, span in zip(self.layout.terms, self.layout.spans, strict=True):
            own, shifts = coefficients[span.start : span.stop], centres[span.start : span.stop]
            numeric = [self.columns[part.variable] for part in term if part.coding == "numbers"]
            factors = [part for part in term if part.coding != "numbers"]
            products = [choice[::-1] for choice in itertools.product(*numeric[::-1])]
            if factors:
                intercept -= float(own @ shifts)
            for at, (columns, weights) in enumerate(zip(products, _by_cell(term, own).tolist(), strict=True)):
                if not any(weights):
                    continue
                used.update(columns, (self.columns[part.variable][0] for part in factors))
                if factors:
                    parts.append(reduce(mul, columns, looked_up(self._cell(factors), weights)))
                else:  # centred, or a timestamp would cancel against the intercept
                    product = reduce(mul, columns)
                    parts.append(weights[0] * (product - float(shifts[at]) if shifts[at] else product))
        return [intercept] * bool(intercept) + parts

    def _cell(self, factors: list[Part]) -> Sql:
        """A number for each combination of levels, the first factor varying fastest."""
        cell = self.columns[factors[-1].variable][0]
        for part in factors[-2::-1]:
            cell = cell * _level_count(part) + self.columns[part.variable][0]
        return cell


def _level_count(part: Part) -> int:
    return len(part.suffixes) + (part.coding != "dummies")


def _by_cell(term: tuple[Part, ...], coefficients: Array) -> Array:
    """A row for each product of the term's numbers, with its coefficient in each cell of the factors."""
    grid = coefficients.reshape([len(part.suffixes) for part in term], order="F")
    for axis, part in enumerate(term):
        if part.coding == "treatment":
            grid = np.insert(grid, 0, 0.0, axis)
        elif part.coding == "polynomial":
            grid = np.moveaxis(np.tensordot(grid, polynomial_contrasts(_level_count(part)), (axis, 0)), -1, axis)
    grid = grid.transpose(np.argsort([part.coding != "numbers" for part in term], kind="stable"))
    return grid.reshape((math.prod(len(part.suffixes) for part in term if part.coding == "numbers"), -1), order="F")
