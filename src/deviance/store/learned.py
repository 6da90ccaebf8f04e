"""Whether what each kind of fit or step learned has the right shapes, and every index is in range."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from deviance.fitting.fit import Fit, Net
from deviance.solve.basis import Basis
from deviance.store.faults import has_floats, has_positions, require
from deviance.store.learned_trees import check_forest, check_tree
from deviance.store.records import record_name


def check_learned(record: Any) -> None:
    CHECKS[record_name(type(record))](record)


def _check_linear(fit: Fit) -> None:
    estimates, width, leading = fit.estimates, fit.blueprint.layout.width, fit.family.leading
    require(not fit.blueprint.keeps_gaps and (fit.net is None) == (fit.recipe.learner is None), "recipe")
    _check_basis(estimates.basis, width)
    shape = (*leading, len(estimates.basis.kept))
    require(has_floats(estimates.coefficients, *shape, finite=estimates.converged), "coefficients")
    rank = fit.rank if fit.net is None else 0
    covariances = [estimates.covariance, *([fit.robust.covariance] if fit.robust else [])]
    require(all(has_floats(each, rank, rank, finite=False) for each in covariances), "covariance")
    if (divergence := estimates.divergence) is not None:
        require(has_floats(divergence.direction, *shape) and divergence.tolerance >= 0, "separation")
        require(has_floats(divergence.limits, *leading, width, finite=False), "separation")
    limits = (value for name, value in fit.memo.items() if name.startswith("limits"))
    require(all(has_floats(each, len(fit.names), 2, finite=False) for each in limits), "intervals")
    if fit.net is not None:
        _check_net(fit.net, width * (len(fit.response.classes) if leading else 1))


def _check_basis(basis: Basis, width: int) -> None:
    lists = basis.kept, basis.combined, basis.nearly_collinear
    require(all(has_positions(each, width) and (each[1:] > each[:-1]).all() for each in lists), "basis")
    aliased = width - len(basis.kept)
    require(has_floats(basis.centres, width) and np.isin(basis.combined, basis.kept).all(), "basis")
    require(has_floats(basis.combinations, len(basis.combined), width), "basis")
    require(has_floats(basis.aliases, aliased, width) and has_floats(basis.alias_tolerances, aliased), "basis")


def _check_net(net: Net, size: int) -> None:
    count, (steps, places, values) = net.penalties.size, net.path
    require(has_floats(net.coefficients, size, finite=False), "coefficients")
    require(all(has_floats(each, count, finite=False) for each in (net.penalties, net.explained)), "path")
    require(has_positions(steps, count) and has_positions(places, size) and len(steps) == len(places), "path")
    require(has_floats(values, len(steps), finite=False), "path")
    require(net.errors is None or has_floats(net.errors, 2, count, finite=False), "path")


def _check_network(fit: Any) -> None:
    scales, trained, layout = fit.scales, fit.trained, fit.blueprint.layout
    require(not fit.blueprint.keeps_gaps, "recipe")
    require(layout.intercept and has_floats(trained.weights, fit.architecture.count), "weights")
    require(has_floats(scales.centres, layout.width) and math.isfinite(scales.response_centre), "scaling")
    require(has_floats(scales.spreads, layout.width, finite=False) and (scales.spreads > 0).all(), "scaling")
    require(0 <= scales.response_spread < math.inf, "scaling")
    curves = [trained.curve, *([] if trained.held_out is None else [trained.held_out])]
    require(all(has_floats(curve, trained.curve.size, finite=False) for curve in curves), "loss curve")


def _check_fills(fills: Any) -> None:
    require(all(isinstance(value, str | int | float) and value == value for value in fills.values.values()), "imputing")
    if (donors := fills.donors) is None:
        return
    width, count = len(donors.names), donors.values.shape[-1]
    require(len(set(donors.names)) == width and set(donors.names) <= set(fills.values), "neighbours")
    require(has_floats(donors.values, width, count) and 1 <= donors.k <= count, "neighbours")
    require(has_floats(donors.scales, width) and (donors.scales > 0).all(), "neighbours")
    for name, levels in donors.levels.items():
        codes = donors.values[donors.names.index(name)]
        require(np.isin(codes, np.arange(len(levels.values))).all(), "neighbours")


def _check_pools(pools: Any) -> None:
    require(pools.pools.keys() == pools.levels.keys(), "pooling")
    require(all(0 <= at < len(pools.levels[name].values) for name, at in pools.pools.items()), "pooling")


def _check_standardised(change: Any) -> None:
    require(
        change.centres.keys() == change.scales.keys() and all(map(math.isfinite, change.centres.values())), "scaling"
    )
    require(all(0 < scale < math.inf for scale in change.scales.values()), "scaling")


def _check_projection(change: Any) -> None:
    count = len(change.names)
    require(has_floats(change.centre, count) and has_floats(change.scale, count) and change.scale.all(), "components")
    require(has_floats(change.loadings, count, len(change.components)), "components")


# By the record's name, so that no kind's code loads before a file needs it.
CHECKS: dict[str | None, Callable[[Any], None]] = {
    "fit": _check_linear,
    "network_fit": _check_network,
    "tree_fit": check_tree,
    "forest_fit": check_forest,
    "change": lambda change: None,  # it has only names, whose types have been checked
    "fills": _check_fills,
    "projection": _check_projection,
    "pools": _check_pools,
    "standardised": _check_standardised,
}
