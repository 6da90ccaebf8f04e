"""Numbers as R prints them."""

import math
from collections.abc import Iterable

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
STAR_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


def column(values: Iterable[float], digits: int = 4) -> list[str]:
    """In one format, fixed unless scientific is narrower, that shows each to at least so many digits."""
    values = [float(value) + 0.0 for value in values]
    parts = [_significant(value, digits) for value in values if math.isfinite(value)] or [(1, 0)]
    decimals = max(max(count - exponent - 1 for count, exponent in parts), 0)
    mantissa = max(count for count, _ in parts) - 1
    fixed = max(max(exponent for _, exponent in parts), 0) + 1 + (decimals and decimals + 1)
    style = f".{decimals}f" if fixed <= 5 + (mantissa and mantissa + 1) else f".{mantissa}e"
    return [format(value, style) if math.isfinite(value) else _special(value) for value in values]


def number(value: float, digits: int = 4) -> str:
    return column([value], digits)[0]


def _significant(value: float, digits: int) -> tuple[int, int]:
    """How many digits the value needs, and its power of ten."""
    mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
    return max(len(mantissa.replace(".", "").rstrip("0")), 1), int(exponent)


def _special(value: float) -> str:
    return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def together(values: Iterable[float], digits: int = 4) -> list[str]:
    """Estimates and their errors, to the decimals that the smallest needs."""
    values = list(values)
    smallest = min((abs(value) for value in values if value and math.isfinite(value)), default=1)
    decimals = max(digits - 1 - math.floor(math.log10(smallest)), 1)
    return column([round(value, decimals) for value in values], digits)


def p_values(values: Iterable[float], digits: int = 3) -> list[str]:
    values = list(values)
    large = iter(column([p for p in values if not p < 1e-4], digits))
    small = iter(column([p for p in values if 2.2e-16 <= p < 1e-4], digits))
    tiny = "< 2e-16" if digits < 4 else "< 2.2e-16"
    return [tiny if p < 2.2e-16 else next(small if p < 1e-4 else large) for p in values]


def stars(p: float) -> str:
    return next((mark for limit, mark in _STARS if p <= limit), "")
