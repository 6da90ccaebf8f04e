"""A fit's coefficients, with their intervals if they have any."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from deviance.data.columns import Array, label
from deviance.display.figures import estimates, marks, style
from deviance.display.figures.kinds import Drawings
from deviance.display.figures.words import Say
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.inference import profile, ratios, wald
from deviance.prepare.scale import Standardised
from deviance.report import net
from deviance.report.explaining.cautions import is_selected
from deviance.report.figures.effects import interacts, subject
from deviance.report.intervals import interval_method
from deviance.runtime.errors import DevianceError, check_level, whole_number


def suited_to(fit: BaseFit) -> Drawings:
    if not isinstance(fit, Fit) or (fit.net is None and not fit.blueprint.terms.labels):
        return {}
    if fit.net is not None:
        return {"coefficients": _shrunk}
    ratio = {"logit": "odds_ratios", "log": "ratios"}.get(fit.link_name)
    return {**({ratio: partial(_forest, True)} if ratio else {}), "coefficients": partial(_forest, False)}


def slopes(fit: Fit, count: int) -> Array:
    """A mask of the coefficients that are not intercepts."""
    return np.arange(count) % fit.blueprint.layout.width >= fit.blueprint.layout.intercept


def _forest(
    as_ratios: bool,
    fit: Fit,
    say: Say,
    *,
    level: float = 0.95,
    method: str | None = None,
    per: Mapping[str, float] | None = None,
    top: int = estimates.MOST_ROWS,
) -> Figure:
    top = whole_number("top", top, 1, 200)
    if not isinstance(per, Mapping | None):
        raise DevianceError('per must map columns to steps, as in per={"age": 10}.')
    if per is not None and not as_ratios:
        raise DevianceError("per is for odds ratios and ratios. Leave it out.")
    check_level(level)
    method = interval_method(fit, level) if method is None else method
    table = limits = profile.intervals(fit, level, method)
    if as_ratios:
        table = ratios.ratios(fit, fit.link_name, per, lambda: limits)
        table.index = _with_units(fit, per or {})
    else:
        table = limits.assign(estimate=fit.coefficients)[["estimate", "lower", "upper"]]
    wanted = slopes(fit, len(table)) & ~fit.aliased
    # A rare level that separates is weak evidence, so it ranks as barely significant.
    strength = np.where(fit.separated, 2, np.nan_to_num(np.abs(fit.coefficients / wald.standard_errors(fit))))
    shown = np.sort(marks.largest(np.where(wanted, strength, np.nan), top))
    intervals = say("{:g}% profile-likelihood intervals.", 100 * level)
    if fit.family.is_least_squares:
        intervals = say("With {:g}% confidence intervals.", 100 * level)
    elif method == "wald":
        intervals = say("{:g}% Wald intervals.", 100 * level)
    notes = [
        intervals,
        say("The standard errors are robust.") * (fit.robust is not None),
        say("They ignore that the terms were selected.") * is_selected(fit),
        say("A term that interacts is read where the others are 0 or at their baseline.") * interacts(fit),
        say("Scaled columns are in standard deviations, unless marked with a step.") * _is_scaled(fit),
        say("The {:,} of {:,} coefficients with the strongest evidence.", top, wanted.sum()) * int(top < wanted.sum()),
        say("Aliased coefficients are left out.") * bool(fit.aliased.any()),
        say("Under separation, some estimates are not finite.") * bool(fit.separated.any()),
    ]
    name = say("Coefficient") if not as_ratios else say("Odds ratio") if fit.link_name == "logit" else say("Ratio")
    if len(fit.response.classes) > 2:
        notes.append(
            say("Each class is set against {}.", style.short(label(fit.response.classes[fit.response.reference])))
        )
    scale = say("{} (log scale)", name) if as_ratios else name
    return estimates.forest(say, table.iloc[shown], f"{name}: {subject(fit)}", scale, notes, as_ratios)


def _is_scaled(fit: BaseFit) -> bool:
    changes = fit.preparation.changes if fit.preparation else ()
    return any(isinstance(change, Standardised) and change.scales for change in changes)


def _with_units(fit: Fit, per: Mapping[str, float]) -> list[str]:
    units, columns = {name.strip("`"): size for name, size in per.items()}, fit.blueprint.layout.names
    sizes = [units.get(columns[at % len(columns)].strip("`")) for at in range(len(fit.names))]
    return [name if size is None else f"{name} ({size:+g})" for name, size in zip(fit.names, sizes, strict=True)]


def _shrunk(fit: Fit, say: Say, *, top: int = estimates.MOST_ROWS) -> Figure:
    values = net.coefficients(fit)
    values = values[slopes(fit, len(values)) & (values != 0)].sort_values(key=np.abs, ascending=False)
    note = say("Those that are not 0, in the columns' own units.")
    if _is_scaled(fit):
        note = say("Those that are not 0. Scaled columns are in standard deviations.")
    title = f"{say('Coefficient')}: {subject(fit)}"
    return estimates.bars(say, values, title, say("Coefficient"), [note], whole_number("top", top, 1, 200))
