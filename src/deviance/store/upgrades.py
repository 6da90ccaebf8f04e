"""How a file from an earlier release becomes one of today's."""

from collections.abc import Callable
from typing import Any

from deviance.data.columns import Array

# The first takes version 1 to version 2, and so on. Each returns the new JSON data, and may alter the arrays.
# They see only plain data, never a class, so that once written they need no upkeep.
UPGRADES: list[Callable[[Any, dict[str, Array]], Any]] = []
