"""Sentences on a model that has linear predictors: the comparisons with the strongest evidence."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deviance.fitting.fit import Fit
from deviance.prepare.components import Projection
from deviance.prepare.impute import Fills
from deviance.prepare.pool import PoolRare, Pools
from deviance.report.explaining.contrasts import Contrast, Contrasts
from deviance.report.explaining.measures import Effect, Measures
from deviance.report.explaining.outcome import Outcome
from deviance.report.explaining.quantities import Quantity
from deviance.report.wording import Phrases

_MOST_SENTENCES, _MOST_FOR_A_COLUMN = 24, 8
_MOST_LOADINGS = 4


@dataclass
class Findings:
    sentences: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)  # the figures in the sentences


def linear_findings(fit: Fit, outcome: Outcome, say: Phrases) -> Findings:
    contrasts, found = Contrasts(fit), Findings()
    quantities, measures = contrasts.quantities, Measures(fit, outcome, contrasts.quantities)
    ranked, partial, unread = _ranked(contrasts)
    effects: list[Effect] = []
    untold = []
    for name, own in ranked.items():
        if len(effects) >= _MOST_SENTENCES:
            untold.append(name)
            continue
        partial += [name] * (len(own) > _MOST_FOR_A_COLUMN and name not in partial)
        strongest = sorted(own, key=lambda each: -_strength(each, quantities[name]))[:_MOST_FOR_A_COLUMN]
        for contrast in (each for each in own if each in strongest):
            effects.append(effect := measures.of(contrast))
            words = _words(contrast, contrasts, outcome)
            adjusted = len(effects) == 1 and len(contrasts.terms_with) > 1 + len(contrast.at) and not contrast.tied
            found.sentences.append(say("finding", outcome, contrast, effect, words, adjusted))
            found.records.append(_record(contrast, effect, words))
        found.sentences += _glosses(fit, name, say)
    dropped = [
        name for name in contrasts.columns_in(*fit.blueprint.terms.variables) if name not in contrasts.terms_with
    ]
    lists = {"untold": untold, "partial": [name for name in partial if name not in untold], "dropped": dropped}
    lists["unread" if fit.table is not None else "needs_rows"] = unread
    found.sentences += [say(macro, names) for macro, names in lists.items() if names]
    found.sentences = found.sentences or [say("no_terms", outcome)]
    found.cautions = _on_reading(fit, effects, found.records, measures.method, say)
    return found


def _ranked(contrasts: Contrasts) -> tuple[dict[str, list[Contrast]], list[str], list[str]]:
    """Contrasts by column, the strongest first; the columns that these do not cover; and those that have none."""
    found, partial, unread = {}, [], []
    for name in list(contrasts.terms_with):
        own, whole = contrasts.of(name)
        told = [each for each in own if each.estimate != 0 or contrasts.fit.net is None]
        if told:
            found[name] = told
            partial += [name] * (not whole or len(told) < len(own))
        else:
            unread.append(name)
    strengths = {name: max(_strength(each, contrasts.quantities[name]) for each in found[name]) for name in found}
    return {name: found[name] for name in sorted(found, key=lambda name: -strengths[name])}, partial, unread


def _strength(contrast: Contrast, quantity: Quantity) -> float:
    """The estimate over its standard error; without one, the change for about two standard deviations."""
    if contrast.state != "finite":
        return 0.0 if contrast.state == "separated" else -1.0
    if contrast.se > 0:
        return abs(contrast.estimate) / contrast.se
    change, marks = contrast.change, quantity.landmarks if contrast.change.kind == "times" else []
    if change.kind == "step":
        return abs(contrast.estimate) * 2 * quantity.spread / (change.after - change.before)
    return abs(contrast.estimate) * (math.log(marks[-1] / marks[0], change.size) if marks else 1)


def _words(contrast: Contrast, contrasts: Contrasts, outcome: Outcome) -> dict[str, Any]:
    quantities, change = contrasts.quantities, contrast.change
    own, stated = quantities[contrast.name], change.kind == "values"
    return {
        "before": own.text(change.before) if stated else None,
        "after": own.text(change.after) if stated else None,
        "is_date": own.kind == "date",
        "at": {name: quantities[name].text(value) for name, value in contrast.at.items()},
        "group": outcome.classes[contrast.group + 1] if outcome.classes else "",
    }


def _record(contrast: Contrast, effect: Effect, words: dict[str, Any]) -> dict[str, Any]:
    change = contrast.change
    sign = {"step": "+", "times": "*"}.get(change.kind)
    return {
        "column": contrast.name,
        "change": f"{sign}{change.size:g} {change.unit}".strip() if sign else f"{words['after']} - {words['before']}",
        "at": words["at"],
        "class": words["group"] or None,
        **{name: getattr(effect, name) for name in ("measure", "estimate", "lower", "upper")},
    }


def _glosses(fit: Fit, name: str, say: Phrases) -> list[str]:
    """What a column or level is, if a preparation step made it."""
    found = []
    pool_names = [step.other.rstrip("_") for step in fit.start.prepare if isinstance(step, PoolRare)]
    for change in fit.preparation.changes if fit.preparation else ():
        if isinstance(change, Projection) and name in change.components:
            loadings = change.loadings[:, change.components.index(name)]
            largest = np.argsort(-np.abs(loadings), kind="stable")[:_MOST_LOADINGS]
            found.append(say("component", name, [(change.names[k], loadings[k]) for k in largest], len(loadings)))
        elif isinstance(change, Fills) and name in change.indicators:
            found.append(say("indicator", name, change.indicators[name]))
        elif isinstance(change, Pools) and name in change.pools:
            pool = change.levels[name].labels[change.pools[name]]
            found += [say("pooled", name, pool)] * (pool.rstrip("_") in pool_names)
    return found


def _on_reading(fit: Fit, effects: list[Effect], records: list[dict[str, Any]], method: str, say: Phrases) -> list[str]:
    measures = {effect.measure for effect in effects}
    applies = {
        "interacts": any(record["at"] for record in records),
        "unclear": any(effect.is_unclear for effect in effects),
        "odds_are_not_chances": "odds" in measures,
        "against_reference": bool(effects) and len(fit.response.classes) > 2,
        "geometric": "geometric" in measures,
        "averaged": any(effect.averaged for effect in effects),
        "on_link": "link" in measures,
        "wald": method == "wald" and fit.robust is None and any(e.has_interval and not e.averaged for e in effects),
        "held": len(fit.blueprint.columns) > 1 and bool(effects),
    }
    return [say(macro) for macro, holds in applies.items() if holds]
