"""What goes into a regression table: the estimates of several fits, their statistics, and notes on them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deviance.data.columns import label
from deviance.display import numbers
from deviance.fitting.fit import Fit
from deviance.inference import profile, wald
from deviance.report.explaining.cautions import is_imputed, is_selected
from deviance.report.explaining.outcome import outcome_of
from deviance.report.intervals import interval_method
from deviance.report.published import Cell, RegressionTable
from deviance.report.wording import Phrases
from deviance.runtime.errors import DevianceError, check_choice, check_level, whole_number

STATISTICS = {
    "n": "Observations",
    "r_squared": "R-squared",
    "adj_r_squared": "Adjusted R-squared",
    "sigma": "Residual standard error",
    "mcfadden_r_squared": "McFadden's R-squared",
    "nagelkerke_r_squared": "Nagelkerke's R-squared",
    "deviance": "Deviance",
    "dispersion": "Dispersion",
    "loglik": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "penalty": "Penalty",
}
_ON_REQUEST = ("nagelkerke_r_squared", "deviance")


@dataclass(frozen=True)
class Options:
    uncertainty: str
    level: float
    ratios: bool
    stars: bool
    digits: int
    statistics: list[str] | None

    def __post_init__(self) -> None:
        check_choice("uncertainty", self.uncertainty, ("se", "interval"))
        check_level(self.level)
        whole_number("digits", self.digits, 0, 15)
        for name in self.statistics or ():
            check_choice("A statistic", name, STATISTICS)
        if self.ratios and self.uncertainty == "se":
            raise DevianceError('The uncertainty of a ratio is not symmetric about it. Use uncertainty="interval".')

    def method_for(self, fit: Fit) -> str:
        return interval_method(fit, self.level, only_if_quick=False)

    def has_ratios(self, fit: Fit) -> bool:
        return self.ratios and fit.link_name in ("logit", "log")


def side_by_side(fits: dict[str, Fit], options: Options) -> RegressionTable:
    if options.ratios and not any(map(options.has_ratios, fits.values())):
        raise DevianceError("Ratios need a logit or log link, and no model here has one. Leave out ratios=True.")
    table = pd.concat([_estimates(name, fit, options) for name, fit in fits.items()], ignore_index=True)
    figures = pd.DataFrame({name: _statistics(fit) for name, fit in fits.items()}, dtype=float)
    usual = [name for name in STATISTICS if name in figures.index and name not in _ON_REQUEST]
    figures = figures.reindex(usual if options.statistics is None else list(dict.fromkeys(options.statistics)))
    columns: dict[tuple[str, str], dict[str, Any]] = {}
    for name, fit in fits.items():
        columns |= {(name, group): {} for group in _groups(fit)}
    for group, record in zip(table["class"], table.itertuples(), strict=True):
        columns[record.model, group][record.term] = record
    shown = set(table["term"][table["state"] != "zero"])
    terms = [term for term in dict.fromkeys(table["term"]) if term in shown]
    body = [row for term in terms for row in _rows(term, [each.get(term) for each in columns.values()], options)]
    firsts = [(name, group == _groups(fits[name])[0]) for name, group in columns]
    foot = [
        [Cell(STATISTICS[key]), *(_statistic(key, row[name], options) if first else Cell() for name, first in firsts)]
        for key, row in figures.iterrows()
    ]
    head = ["", *(f"{name}: {group}" if group else name for name, group in columns)]
    notes = list(_notes(fits, options, table["term"].nunique() - len(terms)))
    return RegressionTable(table, figures, notes, head, body, foot)


def _groups(fit: Fit) -> list[str]:
    """The classes that have a column each."""
    if not fit.family.leading:
        return [""]
    return list(map(label, fit.response.modelled if fit.net is None else fit.response.classes))


def _estimates(name: str, fit: Fit, options: Options) -> pd.DataFrame:
    terms, groups = fit.blueprint.layout.names, _groups(fit)
    figures = dict.fromkeys(("estimate", "se", "lower", "upper", "p"), np.full(len(terms) * len(groups), np.nan))
    if fit.net is not None:
        figures["estimate"] = fit.net.coefficients
        state = np.where(figures["estimate"] == 0, "zero", "estimated")
    else:
        tables = [profile.coefficient_table(fit)]
        if options.uncertainty == "interval":
            tables.append(profile.intervals(fit, options.level, options.method_for(fit)))
        figures |= {key: values.to_numpy() for table in tables for key, values in table.items() if key in figures}
        state = np.select([fit.aliased, fit.separated], ["aliased", "separated"], "estimated")
    if options.has_ratios(fit):
        with np.errstate(over="ignore"):
            figures |= {key: np.exp(figures[key]) for key in ("estimate", "lower", "upper")}
        figures["se"] = np.full(len(state), np.nan)
    names = {"model": name, "class": np.repeat(groups, len(terms)), "term": list(terms) * len(groups)}
    return pd.DataFrame({**names, **figures, "state": state})


def _statistics(fit: Fit) -> dict[str, float]:
    found = {"n": fit.n, "deviance": fit.estimates.deviance}
    if fit.net is not None:
        return found | {"penalty": fit.net.penalty}
    if not fit.family.is_quasi:
        found |= {name: fit.criterion(name) for name in ("loglik", "aic", "bic")}
    if fit.family.is_least_squares:
        return found | wald.linear_statistics(fit)
    return found | ({"dispersion": fit.dispersion} if fit.family.estimates_dispersion else wald.pseudo_r_squared(fit))


def _number(value: float, digits: int, before: str = "", after: str = "", stars: str = "") -> Cell:
    """To so many decimals, or as many as keep a small number from showing as 0."""
    if not math.isfinite(value):
        return Cell(f"{before}{numbers.number(value)}{after}", stars)
    if value and not 1e-8 <= abs(value) < 1e15:
        return Cell(f"{before}{value:.2e}{after}", stars, value, f'"{before}"0.00E+00"{after}{stars}"')
    if 0 < abs(value) < 0.5 * 10.0**-digits:
        digits = 1 - math.floor(math.log10(abs(value)))
    style = f'"{before}"0{"." * bool(digits)}{"0" * digits}"{after}{stars}"'
    return Cell(f"{before}{value + 0.0:.{digits}f}{after}", stars, value, style)


def _statistic(key: str, value: float, options: Options) -> Cell:
    return Cell() if math.isnan(value) else _number(value, 0 if key == "n" else options.digits)


def _rows(term: str, records: list[Any], options: Options) -> list[list[Cell]]:
    """The estimates, and under them their uncertainty if any has one."""
    above, below = zip(*(_cells(record, options) for record in records), strict=True)
    return [[Cell(term), *above], [Cell(), *below]][: 1 + any(cell.text for cell in below)]


def _cells(record: Any, options: Options) -> tuple[Cell, Cell]:
    if record is None:
        return Cell(), Cell()
    digits = options.digits
    if record.state == "aliased":
        return Cell("aliased"), Cell()
    marks = numbers.stars(record.p).strip(".") if options.stars else ""
    above = Cell("separated") if record.state == "separated" else _number(record.estimate, digits, stars=marks)
    if options.uncertainty == "se":
        return above, Cell() if math.isnan(record.se) else _number(record.se, digits, "(", ")")
    limits = f"[{_number(record.lower, digits).text}, {_number(record.upper, digits).text}]"
    return above, Cell() if limits == "[NA, NA]" else Cell(limits)


def _notes(fits: dict[str, Fit], options: Options, hidden: int) -> Iterator[str]:
    say = Phrases("tables/notes.j2")
    if any(fit.net is None for fit in fits.values()):
        yield say("legend", options)
    by_note: dict[str, list[str]] = {}
    for name, fit in fits.items():
        doubts = {"selected": is_selected(fit), "imputed": is_imputed(fit)}
        note = say("model", fit, outcome_of(fit), options, options.method_for(fit), **doubts)
        by_note.setdefault(note, []).append(name)
    yield from (say("about", names, note) for note, names in by_note.items())
    if len({(fit.n, fit.response_name) for fit in fits.values()}) > 1 and options.statistics != []:
        yield say("incomparable")
    if hidden:
        yield say("hidden", hidden)
