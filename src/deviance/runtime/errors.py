"""The one error and the one warning that users meet, and help with wording them."""

import difflib
import numbers
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType


class DevianceError(ValueError):
    """Bad input. The message names the cause and what to do about it."""


class DevianceWarning(UserWarning):
    """A result was returned, but something invalidates part of it."""


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """This thread's warnings go into a list instead. `warnings.catch_warnings` would affect every thread."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the library the doubt arose."""
    if (collected := _collected.get()) is not None:
        collected.append(message)
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("deviance."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DevianceWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 6) -> str:
    """The items separated by commas, cut short when there are many."""
    words = [str(item) for item in items]
    if len(words) <= most:
        return ", ".join(words)
    return f"{', '.join(words[:most])} and {len(words) - most:,} more"


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(wrong: str, known: Collection[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_lower_case = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(wrong.casefold(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from: {listing(known, 30)}."


def is_within(value: object, low: float, high: float) -> bool:
    return isinstance(value, numbers.Real) and low <= float(value) <= high


def whole_number(option: str, value: object, low: int, high: int = 10**9) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        limits = f"from {low:,} " + ("up" if high == 10**9 else f"to {high:,}")
        raise DevianceError(f"{option} must be a whole number {limits}, not {value!r}.")
    return int(value)


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise DevianceError(f"{option} cannot be {value!r}. Choose from: {listing(choices, 30)}.")


def check_flag(option: str, value: object) -> None:
    if hasattr(value, "__len__") or value not in (True, False):
        raise DevianceError(f"{option} must be True or False, not {value!r}.")


def check_level(level: object) -> None:
    if not is_within(level, 0, 1) or level in (0, 1):
        raise DevianceError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
