"""Functions as bytes for a cluster's workers, which have this library too."""

import io
import marshal
from importlib import import_module
from types import CellType, FunctionType
from typing import Any

import cloudpickle


def pickled(value: Any) -> bytes:
    """For `pickle.loads`."""
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    """Our own inner functions go without their globals, the search for which took a quarter of a pass."""

    def reducer_override(self, value: Any) -> Any:
        if not (isinstance(value, FunctionType) and "<locals>" in value.__code__.co_qualname):
            return super().reducer_override(value)
        if not (module := value.__globals__.get("__name__", "")).startswith("deviance."):
            return super().reducer_override(value)
        # The state comes afterwards, since it may refer to the function itself.
        state = value.__closure__ or (), value.__defaults__, value.__kwdefaults__
        return _function, (module, marshal.dumps(value.__code__)), state, None, None, _fill


def _function(module: str, marshalled: bytes) -> FunctionType:
    code = marshal.loads(marshalled)
    return FunctionType(code, vars(import_module(module)), closure=tuple(CellType() for _ in code.co_freevars))


def _fill(function: Any, state: tuple[Any, Any, Any]) -> None:
    cells, function.__defaults__, function.__kwdefaults__ = state
    for own, given in zip(function.__closure__ or (), cells, strict=True):
        if given != CellType():  # a variable that was never assigned
            own.cell_contents = given.cell_contents
