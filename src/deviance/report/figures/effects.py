"""What each column does to the predictions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deviance.data.columns import label
from deviance.display.figures import effects as drawing
from deviance.display.figures import estimates, marks, style
from deviance.display.figures.kinds import Drawings
from deviance.display.figures.words import Say
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.formula.nodes import names_in
from deviance.inference.dependence import partial_dependence
from deviance.inference.effects import effects, is_discrete, predictor_named
from deviance.inference.importance import permutation_importance
from deviance.report.wording import figure
from deviance.runtime.errors import DevianceError, whole_number
lazy from deviance.report import tree

_MOST_PANELS, _MOST_NAMED = 9, 24


def suited_to(fit: BaseFit) -> Drawings:
    return {"effects": _effects, "importance": _importance} if fit.columns else {}


def interacts(fit: BaseFit) -> bool:
    return any(len(term) > 1 for term in fit.blueprint.terms.terms)


def subject(fit: BaseFit) -> str:
    name, event = style.short(fit.response_name, 24), fit.response.event
    return name if event is None else f"{name} = {style.short(label(event), 16)}"


def _importance(
    fit: BaseFit, say: Say, *, values: pd.Series | None = None, seed: Any = 0, top: int = estimates.MOST_ROWS
) -> Figure:
    """`values` are importances that the caller already has."""
    top, scale, note = whole_number("top", top, 1, 200), say("Importance"), ""
    if values is None:
        values, scale, note = _ranked(fit, say, seed, 5)
    elif not isinstance(values, pd.Series) or not pd.api.types.is_numeric_dtype(values):
        raise DevianceError("values must be a Series of numbers by name, such as importance() gives.")
    if len(values) > top and (values == 0).any():
        values, note = values[values != 0], f"{note} {say('Those of no importance are left out.')}".strip()
    title = f"{say('Importance')}: {style.short(fit.response_name)}"
    return estimates.bars(say, values.sort_values(ascending=False, kind="stable"), title, scale, [note], top)


def _ranked(fit: BaseFit, say: Say, seed: Any, repeats: int) -> tuple[pd.Series, str, str]:
    """What the model's own `importance` gives, with its scale and a note."""
    if fit.recipe.fitter == "tree":
        return tree.importance(fit, "rpart"), say("Fall in impurity, with surrogates"), ""  # type: ignore[arg-type]
    if fit.recipe.fitter == "forest" and fit.has_oob:  # type: ignore[attr-defined]
        rises = fit.by_term(fit.rises)  # type: ignore[attr-defined]
        return rises, say("Rise in error when shuffled"), say("On out-of-bag rows.")
    return (
        permutation_importance(fit, None, repeats, seed),
        say("Rise in error when shuffled"),
        say("On the training rows."),
    )


def _effects(
    fit: BaseFit, say: Say, *, columns: Any = None, at: Mapping[str, Any] | None = None, level: float = 0.95
) -> Figure:
    """A list of values in `at` gives a line for each."""
    if not isinstance(at, Mapping | None):
        raise DevianceError('at must map columns to values, as in at={"Education": "low"}.')
    given = {predictor_named(name, fit.columns): value for name, value in (at or {}).items()}
    names, notes = _columns(fit, say, columns, given)
    varied = [name for name in fit.columns if pd.api.types.is_list_like(given.get(name))]
    held: dict[str, Any] = {}
    found, classes = [], fit.response.classes if len(fit.response.classes) > 2 else ()
    for name in names:
        fixed = {key: value for key, value in held.items() if key != name} | given
        frame = (
            effects(fit, name, None, fixed, level)
            if isinstance(fit, Fit)
            else partial_dependence(fit, name, None, fixed)
        )
        others = frame.iloc[:, frame.shape[1] - (len(fit.columns) - 1 if isinstance(fit, Fit) else len(given)) :]
        held |= {key: values.iloc[0] for key, values in others.items()}  # so that each is worked out once
        found.append(_effect(fit, name, frame.iloc[:, : frame.shape[1] - others.shape[1]], len(classes) or 1))
    settings = others[varied].iloc[:: len(found[-1].values)]
    groups = list(zip(*(_brief(settings[name]) for name in varied), strict=True)) or [()]
    series = [", ".join([*group, *map(label, own)]) for group in groups for own in [[c] for c in classes] or [[]]]
    if len(series) > len(style.COLOURS):
        moves = sum(np.nan_to_num(np.ptp(each.curves[0], axis=1)) for each in found)
        kept = np.sort(marks.largest(np.asarray(moves), len(style.COLOURS)))
        notes.append(say("The {:,} of {:,} lines that move most.", len(kept), len(series)))
        found = [drawing.Effect(each.name, each.values, each.curves[:, kept]) for each in found]
        series = [series[place] for place in kept]
    legend = ", ".join(varied + [fit.response_name] * bool(classes))
    scale = say("Predicted probability") if fit.response.classes else say("Predicted value")
    title = f"{say('Effects')}: {subject(fit)}"
    return drawing.effects(
        say, found, series, legend, title, scale, [*_how_held(fit, say, given, varied, level), *notes]
    )


def _brief(values: Iterable[Any]) -> list[str]:
    """Fractions get four digits, or as many as tell them apart."""
    values = list(values)
    for digits in range(4, 16):
        texts = [figure(each, digits) if isinstance(each, float) and each % 1 else label(each) for each in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def exposures(fit: BaseFit) -> set[str]:
    """The columns that only an offset uses. They have no estimated effect, and would dwarf the others."""
    terms = fit.blueprint.terms
    offsets, varied = ({name for node in each for name in names_in(node)} for each in (terms.offsets, terms.variables))
    return offsets - varied if varied else set()


def _columns(fit: BaseFit, say: Say, columns: Any, given: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    if columns is not None:
        names = [
            predictor_named(each, fit.columns)
            for each in (columns if pd.api.types.is_list_like(columns) else [columns])
        ]
    else:
        left_out = {*given, *exposures(fit)}
        names = [name for name in fit.columns if name not in left_out]
    if columns is None and len(names) > _MOST_PANELS:
        rises = permutation_importance(fit, None, 1, 0).loc[lambda each: each.index.isin(names)]
        ranked = list(rises.index[rises != 0][:_MOST_PANELS]) or names[:1]
        return ranked, [say("The {:,} most important of {:,} columns.", len(ranked), len(names))]
    if not 0 < len(names) <= _MOST_NAMED:
        raise DevianceError(f"Effects need from 1 to {_MOST_NAMED} columns that vary, not {len(names)}. Set columns=.")
    return names, []


def _effect(fit: BaseFit, name: str, frame: pd.DataFrame, classes: int) -> drawing.Effect:
    """The frame has the column, then for each class its estimate and perhaps its error and limits."""
    values = frame.iloc[:, 0].drop_duplicates()
    figures = frame.iloc[:, 1:].to_numpy(float).reshape(len(frame) // len(values), len(values), -1, classes)
    figures = figures.transpose(2, 0, 3, 1).reshape(figures.shape[2], -1, len(values))
    curves = figures[[0, 2, 3]] if len(figures) > 1 else figures * [[[1]], [[np.nan]], [[np.nan]]]
    if is_discrete(fit, name):
        return drawing.Effect(name, list(map(label, values)), curves)
    return drawing.Effect(
        name, (values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values).to_numpy(), curves
    )


def _how_held(fit: BaseFit, say: Say, given: Mapping[str, Any], varied: list[str], level: float) -> list[str]:
    fixed = [style.short(f"{name} = {_brief([value])[0]}") for name, value in given.items() if name not in varied]
    notes = [say("At {}.", ", ".join(fixed)) * bool(fixed)]
    if not isinstance(fit, Fit):
        return [*notes, say("Partial dependence: predictions averaged over the training rows.")]
    return [
        *notes,
        say("Other columns are at their mean or commonest level.") * (len(fit.columns) > 1 + len(given)),
        say("The model has interactions, so effects differ at other values.") * interacts(fit),
        say("Under separation, some estimates are not finite.") * bool(fit.separated.any()),
        say("With {:g}% confidence intervals.", 100 * level) * (fit.net is None),
    ]
