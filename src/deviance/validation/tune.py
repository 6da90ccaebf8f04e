"""Choosing a model's options by resampling, as a search that validation repeats."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import Array
from deviance.data.table import Table
from deviance.fitting.base import BaseFit, Recipe, Search
from deviance.fitting.preparing import checked_steps
from deviance.fitting.recipes import pinned
from deviance.formula import nodes
from deviance.formula.parse import parse
from deviance.formula.terms import substituted
from deviance.metrics.scores import LOSSES
from deviance.prepare.preparation import PreparedTable
from deviance.runtime.errors import DevianceError, check_choice, collecting_warnings, counted, suggestion, whole_number
from deviance.runtime.threads import Computing
from deviance.validation.compare import default_metric, failures_in, scored_by_all
from deviance.validation.draws import units_of
from deviance.validation.resampling import Resampling
from deviance.validation.trials import (
    OF_EACH_ROW,
    Entrant,
    Outcome,
    Plan,
    race,
    table_to_resample,
    to_average,
)
from deviance.validation.truth import truth_of

MAX_CANDIDATES = 10_000
_TUNING = "tuning"


@dataclass(frozen=True, eq=False)
class Tuned:
    start: Recipe
    before: Search | None
    grid: tuple[dict[str, Any], ...]
    resampling: Resampling
    metric: str
    threshold: float

    def with_start(self, start: Recipe) -> Tuned:
        return replace(self, start=start)

    def _plan(self, settings: Mapping[str, Any], start: Recipe) -> Plan:
        for name, value in settings.items():
            start = _with_option(start, name, value)
        return start if self.before is None else self.before.with_start(start)

    def fit(self, table: Table) -> Any:
        with Computing():
            judge = self._judge(table)
            rows = table_to_resample(judge, self.resampling)
            truth, start = truth_of(judge, rows, self.start.weights), pinned(judge, self.start)
            entrants = [Entrant(self._plan(each, start), truth, rows) for each in self.grid]
            results = dict(enumerate(race(entrants, self.resampling, keeps_predictions=False)))
            means, errors = self._scores(results)
            losses = means if self.metric in LOSSES else -means
            best = int(np.isclose(losses, np.nanmin(losses), rtol=1e-12, atol=0).argmax())  # rounding breaks no tie
            fit = self._final(self._plan(self.grid[best], self.start), table)
        notes = self._notes(best, results)
        memo = fit.memo | {_TUNING: {"means": means, "errors": errors, "best": best}}
        return replace(fit, search=self, notes=(*fit.notes, *notes), memo=memo)

    def _final(self, plan: Plan, table: Table) -> BaseFit:
        """The winner's own folds keep the groups together, as they did when it was scored."""
        if self.resampling.groups is None:
            return plan.fit(table)
        fit = plan.fit(replace(table, units=units_of(table, self.resampling.groups)))
        kept = fit.training_table
        kept = replace(kept, units=table.units, raw=table) if isinstance(kept, PreparedTable) else table
        return replace(fit, table=kept)

    def _scores(self, results: Mapping[int, Sequence[Outcome]]) -> Array:
        """Each candidate's score, and then its standard error."""
        # One that fails everywhere must not cost the others their resamples.
        among = {at: own for at, own in results.items() if any(each.scored for each in own)}
        whole, found = scored_by_all(among or results), np.full((2, len(results)), np.nan)
        for at, own in among.items():
            found[:, at] = self._score([own[resample] for resample in whole])
        if np.isnan(found[0]).all():
            raise DevianceError(
                f"{self.metric} is undefined in every resample. Use larger test sets or another metric."
            )
        return found

    def _score(self, outcomes: Sequence[Outcome]) -> tuple[float, float]:
        check_choice("metric", self.metric, outcomes[0].scores)
        if self.metric not in OF_EACH_ROW and all(each.scored == 1 for each in outcomes):
            raise DevianceError(f"{self.metric} means nothing on one row. Use larger test sets or another metric.")
        values = pd.Series(to_average(outcomes, self.metric))
        return values.mean(), values.sem()

    def _notes(self, best: int, results: Mapping[int, Sequence[Outcome]]) -> list[str]:
        notes = [
            f"Tuning chose {_spelled(self.grid[best])} from {counted(len(self.grid), 'candidate')}, by {self.metric} "
            f"in {self.resampling}. The winner's score there is optimistic; validate() repeats the search."
        ]
        if failures := failures_in(results):
            first = f"with {_spelled(self.grid[failures[0][0]])}: {failures[0][1]}"
            notes.append(f"{counted(len(failures), 'fit')} failed in tuning. First, {first}")
        if unscored := sum(each.unscored for each in results[best]):
            notes.append(
                f"Tuning left out {counted(unscored, 'held-out row')} that some candidate could not score, "
                "for a gap or an unseen level."
            )
        return notes

    def _judge(self, table: Table) -> BaseFit:
        """A model of the response alone, which knows its classes and event on these rows."""
        formula = substituted(parse(self.start.formula), "~ 1").text
        plain = replace(self.start, fitter="glm", formula=formula, link=None, baseline={}, prepare=(), learner=None)
        with collecting_warnings():
            return replace(plain.fit(table), threshold=self.threshold)


def tune(fit: BaseFit, grid: Any, resampling: Resampling, metric: str | None) -> Any:
    start = pinned(fit, fit.start)
    if not isinstance(metric := default_metric(fit) if metric is None else metric, str):
        raise DevianceError(f'metric must be a name, such as "rmse" or "auc", not {metric!r}.')
    search = Tuned(start, fit.search, _candidates(grid), resampling, metric, fit.threshold)
    for settings in search.grid:
        search._plan(settings, start)  # refuse a wrong name or value before any work
    return replace(search.fit(fit.raw_table), threshold=fit.threshold)


def _candidates(grid: Any) -> tuple[dict[str, Any], ...]:
    if isinstance(grid, pd.DataFrame):
        grid = grid.astype(object).where(grid.notna(), None).to_dict("records")
    elif isinstance(grid, Mapping) and all(map(pd.api.types.is_list_like, grid.values())):
        choices = [list(values) for values in grid.values()]
        if math.prod(map(len, choices)) > MAX_CANDIDATES:
            raise DevianceError(f"The grid has more than the limit of {MAX_CANDIDATES:,} candidates.")
        grid = [dict(zip(grid, values, strict=True)) for values in itertools.product(*choices)]
    if not isinstance(grid, list | tuple) or not grid or not all(isinstance(each, Mapping) and each for each in grid):
        raise DevianceError(
            'The grid must list values for each option, as in {"alpha": [0, 0.5, 1]}, or be a list of settings.'
        )
    return tuple({str(name): _frozen(value) for name, value in each.items()} for each in grid)


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _with_option(recipe: Recipe, name: str, value: Any) -> Recipe:
    """An option of the fitter, or of a step, as in "KeepBest.k" or just "k"."""
    own = [field.name for field in fields(recipe.learner)] if recipe.learner else []  # type: ignore[arg-type]
    if name in own:
        value = whole_number(name, value, 0) if name == "folds" and not isinstance(value, str) else value
        return replace(recipe, learner=replace(recipe.learner, **{name: value}))  # type: ignore[type-var]
    if name == "prepare":
        return replace(recipe, prepare=checked_steps(value))
    if name == "formula":
        old, new = parse(recipe.formula), parse(value)
        if new.response not in (None, old.response):
            raise DevianceError(f"Tuning needs one response, and {value} has another.")
        gone = _calls_in(old.predictors) - _calls_in(new.predictors)
        baseline = {text: level for text, level in recipe.baseline.items() if text not in gone}
        return replace(recipe, formula=replace(new, response=old.response).text, baseline=baseline)
    if name == "link" and recipe.fitter == "glm":
        return replace(recipe, link=value)
    options = {f"{step.name}.{field.name}": at for at, step in enumerate(recipe.prepare) for field in fields(step)}
    found = [key for key in options if name in (key, key.partition(".")[2])]
    if len(found) != 1:
        known = found or [*own, "formula", "prepare", *["link"] * (recipe.fitter == "glm"), *options]
        raise DevianceError(
            f"The model has {'more than one' if found else 'no'} option {name!r} to tune. {suggestion(name, known)}"
        )
    steps, at = list(recipe.prepare), options[found[0]]
    steps[at] = replace(steps[at], **{found[0].partition(".")[2]: value})
    return replace(recipe, prepare=tuple(steps))


def _calls_in(node: nodes.Node) -> set[str]:
    return {part.text for part in nodes.walk(node) if isinstance(part, nodes.Call)}


def _spelled(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())


def tuning_table(fit: BaseFit) -> pd.DataFrame:
    if not isinstance(fit.search, Tuned) or _TUNING not in fit.memo:
        raise DevianceError("Only a model from tune() has a table of its tuning.")
    found, grid = fit.memo[_TUNING], fit.search.grid
    figures = {fit.search.metric: found["means"], "se": found["errors"], "best": np.arange(len(grid)) == found["best"]}
    return pd.DataFrame(list(grid)).assign(**figures)
