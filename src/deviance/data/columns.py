"""The two kinds of column that the rest of the library sees."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from deviance.formula.nodes import number_text

Array = np.ndarray

_MARKS = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # in Unicode's collation order, where all come before the digits
_MARKS_FIRST = str.maketrans({mark: chr(at + 1) for at, mark in enumerate(_MARKS)})


@dataclass(slots=True)
class Numbers:
    """Numbers of any NumPy type, with NaN for a gap. Logicals are 0 and 1; dates are days since 1970."""

    values: Array  # with `suffixes`, a matrix that has a row for each
    kind: str = "number"  # or "logical", "date", "duration"
    suffixes: tuple[str, ...] | None = None

    def floats(self) -> Array:
        return self.values.astype(np.float64, copy=False)


@dataclass(slots=True)
class Factor:
    """Labels as codes into `levels`, with -1 for a gap."""

    codes: Array
    levels: tuple[Any, ...]
    declared: bool = False  # the user chose the levels and their order; otherwise it is mere text
    ordered: bool = False

    @property
    def labels(self) -> list[str]:
        return _labels(self.levels)

    def looked_up(self, by_level: Sequence[Any] | Array, gap: Any, dtype: Any = np.float64) -> Array:
        """A value for each row, given one for each level."""
        return np.array([*by_level, gap], dtype).take(self.codes)

    def positions_in(self, labels: Sequence[str]) -> list[int]:
        """Where each level stands among the labels, or -1."""
        position = {text: index for index, text in enumerate(labels)}
        return [position.get(text, -1) for text in self.labels]

    def first_with(self, text: str) -> Array:
        """The first row that has this label, as an array that is empty if none has."""
        return np.flatnonzero(self.looked_up([each == text for each in self.labels], False, bool))[:1]

    def counts(self) -> Array:
        """How often each level occurs."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=len(self.levels) + 1)[1:]


Column = Numbers | Factor


@dataclass(frozen=True)
class Levels:
    """Levels learned from training rows."""

    values: tuple[Any, ...]
    ordered: bool = False

    @property
    def labels(self) -> list[str]:
        return _labels(self.values)


def column_name(given: object) -> str:
    """As a table knows it. macOS writes Hangul and accents decomposed, and keyboards do not."""
    return unicodedata.normalize("NFC", str(given))


def label(value: Any) -> str:
    """A level as it appears in a coefficient's name. Levels with the same label are the same level."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        return f"{value + 0.0:.0f}" if value.is_integer() and abs(float(value)) < 1e17 else number_text(float(value))
    return str(value)


def _labels(values: tuple[Any, ...]) -> list[str]:
    if set(map(type, values)) == {str} and unicodedata.is_normalized("NFC", "\n".join(values)):
        return list(values)
    return list(map(label, values))


def as_number(value: Any) -> float:
    """The number that a level spells, or NaN."""
    try:
        return math.nan if isinstance(value, str) and "_" in value else float(value)
    except TypeError, ValueError:
        return math.nan


def sorted_levels(levels: Iterable[Any]) -> list[Any]:
    """Numbers by value, and text as R sorts English: marks first and without regard to case, whatever the locale."""
    by_label = {label(level): level for level in levels}
    if all(not math.isnan(as_number(level)) for level in by_label.values()):
        return sorted(by_label.values(), key=lambda level: (as_number(level), label(level)))
    texts = sorted(by_label, key=lambda text: (text.casefold().translate(_MARKS_FIRST), text.swapcase()))
    return [by_label[text] for text in texts]


def as_factor(column: Column) -> Factor:
    """The column with each distinct value as a level."""
    if isinstance(column, Factor):
        return column
    if column.kind == "logical":
        codes = np.where(np.isnan(column.values), -1, column.values).astype(np.int8)
        return Factor(codes, (False, True), declared=True)
    codes, distinct = pd.factorize(column.values.ravel(), sort=True)
    codes = codes.reshape(column.values.shape)  # a constant in a formula has no dimensions
    if column.kind == "date":
        moments = pd.to_datetime(np.round(distinct * 86_400e3), unit="ms")
        return Factor(codes, tuple(str(moment).removesuffix(" 00:00:00") for moment in moments))
    if distinct.dtype == np.float32:
        distinct = distinct.astype(str).astype(float)  # 0.1, and not 0.100000001490116
    return Factor(codes, tuple(distinct.tolist()))


def gaps_in(column: Column) -> Array:
    if isinstance(column, Factor):
        return column.codes < 0
    gaps: Any = np.isnan(column.values) if column.values.dtype.kind == "f" else np.zeros(column.values.shape, bool)
    return gaps if gaps.ndim == 1 else gaps.any(axis=0)


def taken(column: Column, rows: Array | slice) -> Column:
    if isinstance(column, Factor):
        return replace(column, codes=column.codes[rows])
    return replace(column, values=column.values[..., rows])
