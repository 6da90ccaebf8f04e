"""A fit without its rows, as JSON and arrays, and back. Only the listed records can be rebuilt."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from deviance.data.columns import Array
from deviance.fitting.base import BaseFit
from deviance.formula import nodes
from deviance.formula.parse import parse_expression
from deviance.runtime.errors import DevianceError, listing
from deviance.store.fingerprint import fingerprint_of
from deviance.store.fitters import print_summary
from deviance.store.reading import date_formats_of
from deviance.store.records import RECORDS, record_name, record_type, saved_fields, suits


def to_plain(fit: BaseFit) -> tuple[Any, dict[str, Array]]:
    """Strict JSON data, and the arrays that it names."""
    if fit.table is not None:  # the fit remembers what these need from the rows
        print_summary(fit)
        fingerprint_of(fit)
        date_formats_of(fit)
    arrays: dict[str, Array] = {}
    return _encoded(_without_unused_states(fit), arrays), arrays


def _without_unused_states(fit: BaseFit) -> BaseFit:
    """A search leaves what the terms that it rejected had learned, such as their levels."""
    terms = fit.blueprint.terms
    roots = [*terms.variables, *terms.offsets, *([terms.response] if terms.response else [])]
    used = {part.text for root in roots for part in nodes.walk(root)}
    states = {text: state for text, state in fit.blueprint.states.items() if text in used}
    return replace(fit, blueprint=replace(fit.blueprint, states=states))


def _encoded(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case float() if not math.isfinite(value):
            return {"number": str(value)}
        case None | str() | int() | float():
            return value
        case tuple():
            return [_encoded(item, arrays) for item in value]
        case list():
            return {"list": [_encoded(item, arrays) for item in value]}
        case dict():
            return {"pairs": [_encoded(pair, arrays) for pair in value.items()]}
        case np.ndarray():
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        case nodes.Name():
            return {"column": value.name}
        case nodes.Node():
            return {"expression": value.text}
    kind: type = type(value)
    if (record := record_name(kind)) is None:
        raise DevianceError(f"The model holds a {kind.__name__}, which cannot be saved. Give options as plain values.")
    fields = {field: _encoded(getattr(value, field), arrays) for field in saved_fields(kind)}
    return {"record": record, "fields": fields}


def from_plain(data: Any, arrays: Mapping[str, Array]) -> Any:
    """Raises a ValueError if the data are not what `to_plain` gives."""
    if isinstance(data, list):
        return tuple(from_plain(item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    match data:
        case {"record": str(name), "fields": dict(fields)} if name in RECORDS:
            return _record(name, {field: from_plain(item, arrays) for field, item in fields.items()})
        case {"number": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"list": list(items)}:
            return list(from_plain(items, arrays))
        case {"pairs": list(pairs)}:
            return dict(from_plain(pairs, arrays))
        case {"array": str(name)} if name in arrays:
            return arrays[name]
        case {"column": str(name)}:
            return nodes.name(name)
        case {"expression": str(text)}:
            return parse_expression(text)
    raise ValueError(f"it holds something unknown, {data!r:.60}")


def _record(name: str, fields: dict[str, Any]) -> Any:
    declared = saved_fields(kind := record_type(name))
    if fields.keys() != declared.keys():
        raise ValueError(f"its {name} has the wrong fields: {listing(sorted(fields.keys() ^ declared.keys())):.100}")
    for field, value in fields.items():
        if not suits(value, declared[field]):
            raise ValueError(f"the {field} of its {name} has the wrong type")
    return kind(**fields)
