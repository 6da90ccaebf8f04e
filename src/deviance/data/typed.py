"""New rows read as a model's types, so that a small file is not guessed differently from the training file."""

import os
from collections.abc import Mapping
from typing import Any

from deviance.data.columns import Levels
from deviance.data.table import Table, as_table


def table_for(data: Any, kinds: Mapping[str, str | Levels]) -> Table:
    """Like `as_table`. `kinds` tells how columns were typed in training."""
    if not isinstance(data, str | os.PathLike):
        return as_table(data)
    from deviance.data.read import read

    if os.fspath(data).endswith(".parquet"):
        return as_table(data)
    types = {name: "text" if isinstance(kind, Levels) else kind for name, kind in kinds.items() if kind != "duration"}
    return as_table(read(data, types=types))
