"""The only types that a saved model can hold, and whether a value suits a field's declared type."""

import dataclasses
from functools import cache
from importlib import import_module
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from deviance.fitting.base import Learner, Search

# A file has the name on the left for ever. The class on the right may move or be renamed, and loads when first needed.
RECORDS = {
    "fit": "fitting.fit.Fit",
    "recipe": "fitting.base.Recipe",
    "response": "fitting.response.Response",
    "fingerprint": "store.fingerprint.Fingerprint",
    "column_mark": "store.fingerprint.Mark",
    "r_seed": "runtime.seeds.RSeed",
    "blueprint": "design.blueprint.Blueprint",
    "terms": "formula.terms.Terms",
    "levels": "data.columns.Levels",
    "breaks": "design.factors.Breaks",
    "scaling": "design.bases.Scaling",
    "polynomials": "design.bases.Polynomials",
    "knots": "design.bases.Knots",
    "estimates": "solve.estimate.Estimates",
    "basis": "solve.basis.Basis",
    "divergence": "solve.estimate.Divergence",
    "robust": "fitting.fit.Robust",
    "net": "fitting.fit.Net",
    "net_options": "fitting.penalty.Penalty",
    "tree_fit": "fitting.tree.TreeFit",
    "tree_options": "fitting.tree_options.TreeOptions",
    "forest_fit": "fitting.forest.ForestFit",
    "forest_options": "fitting.tree_options.ForestOptions",
    "forest_tree": "solve.trees.bagging.Member",
    "network_fit": "fitting.network.NetworkFit",
    "network_options": "fitting.network_options.NetworkOptions",
    "network_scales": "fitting.network_inputs.Scales",
    "network_weights": "solve.trainers.Trained",
    "stepwise": "selection.stepwise.Stepwise",
    "best_subset": "selection.subsets.BestSubset",
    "updated": "fitting.updating.Updated",
    "tuned": "validation.tune.Tuned",
    "resampling": "validation.resampling.Resampling",
    "preparation": "prepare.preparation.Preparation",
    "change": "prepare.step.Change",
    "impute": "prepare.impute.Impute",
    "fills": "prepare.impute.Fills",
    "donors": "prepare.neighbours.Donors",
    "scale": "prepare.scale.Scale",
    "standardised": "prepare.scale.Standardised",
    "pool_rare": "prepare.pool.PoolRare",
    "pools": "prepare.pool.Pools",
    "keep_best": "prepare.best.KeepBest",
    "drop_near_zero_variance": "prepare.filters.DropNearZeroVariance",
    "drop_correlated": "prepare.filters.DropCorrelated",
    "principal_components": "prepare.components.PrincipalComponents",
    "projection": "prepare.components.Projection",
}
_NAMES = {f"deviance.{home}": name for name, home in RECORDS.items()}
_PROTOCOLS = {Learner: "whole_columns", Search: "with_start"}  # each with a member that tells it apart
_OF_ROWS = ("table", "usable")  # fields of every fit


@cache
def record_type(name: str) -> type:
    module, _, kind = RECORDS[name].rpartition(".")
    return getattr(import_module(f"deviance.{module}"), kind)


def record_name(kind: type) -> str | None:
    return _NAMES.get(f"{kind.__module__}.{kind.__qualname__}")


def row_fields(kind: type) -> list[str]:
    """The fields that have a value for each training row, and so are never saved."""
    return [each.name for each in dataclasses.fields(kind) if each.metadata.get("rows") or each.name in _OF_ROWS]


@cache
def saved_fields(kind: type) -> dict[str, Any]:
    """Each with its declared type."""
    hints, left_out = get_type_hints(kind), row_fields(kind)
    return {each.name: hints[each.name] for each in dataclasses.fields(kind) if each.init and each.name not in left_out}


def suits(value: Any, declared: Any) -> bool:
    if declared is Any:
        return True
    origin, parts = get_origin(declared), get_args(declared)
    if origin in (Union, UnionType):
        return any(suits(value, part) for part in parts)
    if origin is None:
        if declared in _PROTOCOLS:
            return hasattr(value, _PROTOCOLS[declared])
        return isinstance(value, (int, float) if declared is float else declared)
    if not isinstance(value, origin):
        return False
    if isinstance(value, dict):
        return all(suits(key, parts[0]) and suits(item, parts[1]) for key, item in value.items())
    if origin is tuple and parts[-1] is not Ellipsis:
        return len(value) == len(parts) and all(map(suits, value, parts, strict=True))
    return all(suits(item, parts[0]) for item in value)
