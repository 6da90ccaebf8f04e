"""New rows read as a model's types, so that a small file is not guessed differently from the training file."""

import os
from collections.abc import Mapping
from typing import Any

from deviance.data.columns import Levels
from deviance.data.options import Options
from deviance.data.table import Table, as_table


def table_for(data: Any, kinds: Mapping[str, str | Levels], every_row: bool = True) -> Table:
    """Like `as_table`. `kinds` tells how columns were typed in training; a file need not have them all.

    Without `every_row`, rows of empty cells are dropped, as they were from the training file.
    """
    if not isinstance(data, str | os.PathLike):
        return as_table(data)
    from deviance.data.read import frame_of

    return as_table(frame_of(data, Options(kinds=kinds, every_row=every_row)))
