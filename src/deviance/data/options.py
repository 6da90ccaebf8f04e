"""The options of `read`, checked."""

import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pandas.api.types import is_list_like

from deviance.data.columns import Levels, column_name, label
from deviance.runtime.errors import DevianceError, check_choice, suggestion, whole_number

_TYPES = ("number", "text", "logical", "date", "factor")
_FOR_SOME = ("sheet", "query", "params", "header", "skip", "separator", "encoding")


@dataclass(frozen=True)
class Options:
    sheet: str | int | None = None
    query: str | None = None
    params: Any = None
    columns: Sequence[str] | None = None
    header: bool | None = None
    skip: int | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    missing: Sequence[str] | None = None
    merge_case: bool = False
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    kinds: Mapping[str, str | Levels] | None = None  # when scoring, how the model's columns were typed
    magnitude: Callable[[str], int] | None = None  # and the power of ten of a column's typical number
    date_formats: Mapping[str, str] = field(default_factory=dict)  # and how the training file wrote its dates
    every_row: bool = False  # rows of empty cells are kept, so that predictions line up with the file

    @staticmethod
    def checked(**given: Any) -> Options:
        options = Options(**{name: value for name, value in given.items() if value is not None})
        _check_shapes(options)
        if options.decimal is not None:
            check_choice("decimal", options.decimal, (".", ","))
        if options.skip is not None:
            whole_number("skip", options.skip, 0)
        for kind in options.types.values():
            if not isinstance(kind, str) or "%" not in kind:
                check_choice("A column's type", kind, _TYPES)
        missing: Any = options.missing
        return replace(
            options,
            columns=None if options.columns is None else [column_name(name) for name in options.columns],
            types={column_name(name): kind for name, kind in options.types.items()},
            levels={column_name(name): list(levels) for name, levels in options.levels.items()},
            missing=None if missing is None else list(map(label, missing if is_list_like(missing) else [missing])),
        )

    @property
    def scoring(self) -> bool:
        return self.kinds is not None

    @cached_property
    def demanded(self) -> dict[str, str]:
        """The type of each column that is not to be guessed."""
        trained = {name: _type_of(kind) for name, kind in (self.kinds or {}).items() if kind != "duration"}
        return trained | dict.fromkeys(self.levels, "text") | dict(self.types)

    @property
    def given_formats(self) -> dict[str, str]:
        return {name: kind for name, kind in self.types.items() if "%" in kind}

    def check_named(self, names: Collection[str]) -> None:
        for name in (*self.types, *self.levels):
            if name not in names:
                raise DevianceError(f"The data has no column {name!r}. {suggestion(name, names)}")

    def only(self, names: Collection[str]) -> Options:
        """Those that concern these columns."""
        types = {name: kind for name, kind in self.types.items() if name in names}
        levels = {name: each for name, each in self.levels.items() if name in names}
        return replace(self, types=types, levels=levels)

    def allow(self, what: str, *applicable: str) -> None:
        """Refuses an option that would be ignored."""
        for name in _FOR_SOME:
            if name not in applicable and getattr(self, name) is not None:
                raise DevianceError(f"{name}= does not apply to {what}. Leave it out.")


def _is_sequence(value: Any) -> bool:
    return is_list_like(value, allow_sets=False) and not isinstance(value, Mapping)


def _check_shapes(options: Options) -> None:
    levels = options.levels
    shapes = {
        'columns=["x", "g"]': options.columns is None or _is_sequence(options.columns),
        'types={"x": "text"}': isinstance(options.types, Mapping),
        'levels={"g": ["a", "b"]}': isinstance(levels, Mapping) and all(map(_is_sequence, levels.values())),
        "header=True": isinstance(options.header, bool | None),
        "merge_case=True": isinstance(options.merge_case, bool),
        'sheet="Data"': isinstance(options.sheet, str | numbers.Integral | None),
        'encoding="cp949"': isinstance(options.encoding, str | None),
    }
    for example, is_right in shapes.items():
        if not is_right:
            name = example.partition("=")[0]
            raise DevianceError(f"{name} cannot be {getattr(options, name)!r:.60}. Write it as in {example}.")


def _type_of(kind: str | Levels) -> str:
    if not isinstance(kind, Levels):
        return kind
    found = set(map(type, kind.values))
    return "logical" if found == {bool} else "number" if found and found <= {int, float} else "text"
