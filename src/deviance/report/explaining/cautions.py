"""What the way a model was made means for any explanation of it."""

from collections.abc import Iterator
from itertools import compress

from deviance.design.blueprint import as_weights
from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.fitting.notes import OPTIMISM
from deviance.formula import nodes
from deviance.prepare.best import KeepBest
from deviance.prepare.impute import Fills
from deviance.report.explaining.outcome import Outcome
from deviance.report.wording import Phrases

_OVERDISPERSED = 1.5  # Pearson's statistic over its degrees of freedom


def is_selected(fit: BaseFit) -> bool:
    return any(OPTIMISM in note for note in fit.notes) or any(isinstance(step, KeepBest) for step in fit.start.prepare)


def is_imputed(fit: BaseFit) -> bool:
    changes = fit.preparation.changes if fit.preparation else ()
    return any(isinstance(change, Fills) and change.notes for change in changes)


def lost_rows(fit: BaseFit) -> int:
    """Those that the fit could not use. A row of weight 0, such as an empty cell of a table of counts, is no loss."""
    table, weights = fit.raw_table, fit.recipe.weights
    if weights is None or fit.n == table.size or table.is_streamed:
        return table.size - fit.n
    return table.size - fit.n - int((as_weights(table.column(weights), weights) == 0).sum())


def on_making(fit: BaseFit, outcome: Outcome, say: Phrases) -> Iterator[str]:
    """The gravest first."""
    has_intervals = isinstance(fit, Fit) and fit.net is None
    if isinstance(fit, Fit):
        yield from _on_estimates(fit, say)
    if is_selected(fit):
        yield say("selected")
    if is_imputed(fit):
        yield say("imputed", has_intervals)
    if fit.table is not None and (lost := lost_rows(fit)):
        yield say("unused_rows", lost, fit.table.size)
    if offsets := fit.blueprint.terms.offsets:
        varied = {name for node in fit.blueprint.terms.variables for name in nodes.names_in(node)}
        is_held = varied.isdisjoint(name for node in offsets for name in nodes.names_in(node))
        yield say("offset", [node.text for node in offsets], is_held and outcome.measure == "rate")
    if not outcome.is_chance and not outcome.logged and not isinstance(fit.blueprint.terms.response, nodes.Name):
        yield say("transformed", outcome.name)


def _on_estimates(fit: Fit, say: Phrases) -> Iterator[str]:
    estimates, layout = fit.estimates, fit.blueprint.layout
    if not estimates.converged:
        yield say("not_converged")
    if not layout.intercept and not any(all(part.coding == "dummies" for part in parts) for parts in layout.terms):
        yield say("no_intercept")
    if fit.net is not None:
        yield say("shrunk")
        return
    if fit.separated.any():
        yield say("separated", list(compress(fit.names, fit.separated)), fit.link_name == "logit")
    if estimates.on_boundary:
        yield say("on_boundary")
    if fit.family.estimates_dispersion and (fit.df_residual <= 0 or fit.is_exact):
        yield say("exact")
    if fit.aliased.any():
        yield say("aliased", fit.aliased_columns)
    if len(estimates.basis.nearly_collinear):
        yield say("collinear", [layout.names[at] for at in estimates.basis.nearly_collinear])
    is_counted = fit.family_name == "poisson" or (fit.family_name == "binomial" and fit.response.kind != "classes")
    if is_counted and fit.robust is None and estimates.pearson > _OVERDISPERSED * fit.df_residual > 0:
        yield say("overdispersed", estimates.pearson / fit.df_residual, fit.family_name)
    if fit.is_penalised:
        yield say("firth")
    if fit.robust is not None:
        yield say("robust", fit.robust)
