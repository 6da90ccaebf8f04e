"""A fit without its rows, as JSON and arrays, and back. Only the listed types can be rebuilt."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from deviance.data.columns import Array, Levels
from deviance.design.bases import Knots, Polynomials, Scaling
from deviance.design.blueprint import Blueprint
from deviance.design.factors import Breaks
from deviance.fitting.base import BaseFit, Recipe
from deviance.fitting.fit import Fit, Net, Robust
from deviance.fitting.penalty import Penalty
from deviance.fitting.recipes import Updated
from deviance.fitting.response import Response
from deviance.formula.nodes import Node
from deviance.formula.parse import parse_expression
from deviance.formula.terms import Terms
from deviance.prepare.preparation import Preparation
from deviance.report.summary import summarise
from deviance.runtime.seeds import RSeed
from deviance.selection.stepwise import Stepwise
from deviance.selection.subsets import BestSubset
from deviance.solve.basis import Basis
from deviance.solve.estimate import Divergence, Estimates

_RECORDS = {
    kind.__name__: kind
    for kind in (
        *(Fit, Recipe, Robust, Penalty, Net, Stepwise, BestSubset, Updated, RSeed, Preparation),
        *(Response, Estimates, Basis, Divergence),
        *(Blueprint, Terms, Levels, Breaks, Scaling, Polynomials, Knots),
    )
}


def to_plain(fit: BaseFit) -> tuple[Any, dict[str, Array]]:
    """Strict JSON data, and the arrays that it names."""
    arrays: dict[str, Array] = {}
    if isinstance(fit, Fit) and fit.net is None:
        repr(summarise(fit))  # so that the fit remembers what its summary needs from the rows
    return _encoded(dataclasses.replace(fit, table=None, usable=None), arrays), arrays


def _encoded(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = value
        return {"type": "array", "value": name}
    if isinstance(value, Node):
        return {"type": "expression", "value": value.text}
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "number", "value": str(value)}
    if isinstance(value, tuple):
        return [_encoded(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"type": "mapping", "value": {key: _encoded(item, arrays) for key, item in value.items()}}
    if dataclasses.is_dataclass(value):
        fields = {field.name: _encoded(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, "value": fields}
    return value


def from_plain(data: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(data, list):
        return tuple(from_plain(item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    match data["type"]:
        case "array":
            return arrays[data["value"]]
        case "expression":
            return parse_expression(data["value"])
        case "number":
            return float(data["value"])
    fields = {key: from_plain(item, arrays) for key, item in data["value"].items()}
    return fields if data["type"] == "mapping" else _RECORDS[data["type"]](**fields)
