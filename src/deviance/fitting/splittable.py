"""Rows as trees take them: a matrix of whole columns, gaps included. And what the fits of trees and forests share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from deviance.data.columns import Array, Factor, Levels
from deviance.data.source import Source
from deviance.data.table import Table
from deviance.design.blueprint import Blueprint
from deviance.design.rows import Rows
from deviance.fitting.base import BaseFit, Recipe
from deviance.fitting.likelihood import Setup, positions_of, set_up
from deviance.fitting.predict import labelled
from deviance.fitting.preparing import formula_of
from deviance.fitting.response import Response
from deviance.fitting.training import training_parts
from deviance.formula import nodes
from deviance.runtime.errors import DevianceError, check_choice, listing
from deviance.runtime.threads import Computing
from deviance.solve.sample import Part


@dataclass(frozen=True)
class Predictor:
    """A column of the matrix. A term has one, unless it is a matrix itself, as `poly(x, 2)` is."""

    name: str
    term: int
    levels: Levels | None

    @property
    def unordered_levels(self) -> int:
        """0 if it is split by a cut, as logical and ordered columns are."""
        if self.levels is None or self.levels.ordered or isinstance(self.levels.values[0], bool):
            return 0
        return len(self.levels.values)


def predictors_of(blueprint: Blueprint) -> list[Predictor]:
    found = []
    for term, (node, coding) in enumerate(zip(blueprint.terms.variables, blueprint.codings, strict=True)):
        if isinstance(coding, Levels):
            found.append(Predictor(node.text, term, coding if coding.values else None))
        else:
            found += [Predictor(node.text + suffix, term, None) for suffix in coding or ("",)]
    return found


def level_counts(blueprint: Blueprint) -> Array:
    return np.array([predictor.unordered_levels for predictor in predictors_of(blueprint)], np.int64)


def matrix_of(rows: Rows) -> Array:
    """A row for each predictor. Factors are their codes, and every gap is NaN."""
    columns = [
        np.where(column.codes < 0, np.nan, column.codes) if isinstance(column, Factor) else column.values
        for column in rows.variables
    ]
    return np.ascontiguousarray(np.vstack(columns, dtype=np.float64))


def row_by_row(rows: Source[Rows], score: Callable[[Array], Array]) -> tuple[Array, Array]:
    """The rows' positions, and the scores of their matrix."""
    positions, scores = rows.reduce(lambda part: ([part.numbers], [score(matrix_of(part))]))
    return np.concatenate(positions), np.concatenate(scores)


@dataclass(frozen=True)
class Training:
    positions: Array  # in the table
    x: Array
    y: Array  # numbers, or positions in the response's classes
    weights: Array

    @staticmethod
    def of(parts: Source[Part], response: Response) -> Training:
        held = parts.collect()
        matrices = [matrix_of(rows) for rows, _ in held]
        y = np.concatenate([outcome.values for _, outcome in held])
        return Training(
            positions_of(parts),
            matrices[0] if len(held) == 1 else np.hstack(matrices),
            (np.array(response.order)[y.astype(np.intp)] if response.classes else y).astype(np.float64),
            np.concatenate([outcome.weighted(np.ones(len(rows))) for rows, outcome in held]),
        )

    def taken(self, rows: Array) -> Training:
        return Training(self.positions[rows], self.x.take(rows, axis=1), self.y[rows], self.weights[rows])

    def part(self, shares: Array) -> Training:
        """This share of each row's weight, without the rows that have none."""
        return replace(self, weights=self.weights * shares).taken(np.flatnonzero(shares))


def set_up_splits(recipe: Recipe, table: Table) -> Setup:
    """Refuses what a tree cannot do."""
    kind = recipe.fitter
    if recipe.family is not None:
        check_choice(f"A {kind}'s family", recipe.family, ("gaussian", "binomial", "multinomial"))
    if any(
        isinstance(node, nodes.Call) and node.function == "offset" for node in nodes.walk(formula_of(recipe).predictors)
    ):
        raise DevianceError(
            f"A {kind} has no linear predictor to add an offset to. Make it a predictor, or take it from the response."
        )
    setup = set_up(recipe, table)
    terms = setup.blueprint.terms
    if crossed := [label for label, term in zip(terms.labels, terms.terms, strict=True) if len(term) > 1]:
        raise DevianceError(f"A {kind} finds interactions by itself. Leave out {listing(crossed)}.")
    if not terms.terms:
        raise DevianceError(f"A {kind} needs at least one predictor to split on.")
    if setup.response.kind not in ("numbers", "classes"):
        raise DevianceError(
            f"A {kind} needs one class or number in each row, not {setup.response.kind}. Give each case its own row, "
            'or model the proportion with family="gaussian" and the trials as weights.'
        )
    return setup


@dataclass(frozen=True, eq=False)
class SplitFit(BaseFit):
    def predictions(self, x: Array) -> Array:
        """For each row: its mean, or its chance of each class. Of two classes, the second's may stand alone."""
        raise NotImplementedError

    def training(self) -> Training:
        with Computing():
            return Training.of(training_parts(self), self.response)

    def in_training(self, training: Training) -> Array:
        """The predictions that stand as fitted values."""
        return self.predictions(training.x)

    @property
    def used(self) -> Array:
        """The predictors on which the predictions depend."""
        raise NotImplementedError

    @cached_property
    def predictors(self) -> list[Predictor]:
        return predictors_of(self.blueprint)

    @property
    def chosen_terms(self) -> tuple[str, ...]:
        return tuple(self.blueprint.terms.labels[at] for at in sorted({self.predictors[k].term for k in self.used}))

    def as_means(self, predictions: Array) -> Array:
        """Predictions in the form that `means` gives."""
        values = predictions.T
        if not self.response.classes:
            return values[0]
        values = np.vstack([1 - values, values]) if len(values) == 1 else values
        return values[self.response.order if self.family.leading else self.response.order[1]]

    def means(self, rows: Source[Rows], size: int, link: bool = False) -> tuple[Array, Array]:
        if link and self.response.classes:
            raise DevianceError(f'A {self.recipe.fitter} has no linear predictor. Use type="response" or "class".')
        positions, predictions = row_by_row(rows, self.predictions)
        return positions, self.as_means(predictions)

    def by_term(self, values: Array) -> pd.Series:
        """The sums of a value for each predictor, largest first."""
        sums = np.bincount([predictor.term for predictor in self.predictors], values)
        ranked = pd.Series(sums, list(self.blueprint.terms.labels), name="importance")
        return ranked.sort_values(ascending=False, kind="stable")


def fitted(fit: SplitFit) -> pd.Series | pd.DataFrame:
    training = fit.training()
    return labelled(fit, fit.as_means(fit.in_training(training)), fit.training_table.index_at(training.positions))


def residuals(fit: SplitFit, type: str) -> pd.Series | pd.DataFrame:
    check_choice(f"The type of a {fit.recipe.fitter}'s residuals", type, ("response",))
    training, classes = fit.training(), len(fit.response.classes)
    observed = (training.y[:, None] == np.arange(classes)) * 1.0 if classes else training.y[:, None]
    differences = fit.as_means(observed) - fit.as_means(fit.in_training(training))
    result = labelled(fit, differences, fit.training_table.index_at(training.positions))
    return result.rename(type) if isinstance(result, pd.Series) else result
