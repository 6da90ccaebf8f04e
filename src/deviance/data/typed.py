"""New rows read as a model's types, so that a small file is not guessed differently from the training file."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from deviance.data.columns import Levels
from deviance.data.options import Options
from deviance.data.table import Table, as_table


def table_for(
    data: Any, kinds: Mapping[str, str | Levels], every_row: bool = True, magnitude: Callable[[str], int] | None = None
) -> Table:
    """Like `as_table`. `kinds` tells how columns were typed in training; a file need not have them all.

    Without `every_row`, rows of empty cells are dropped, as they were from the training file. `magnitude` gives
    the power of ten of a column's typical number in training, which can put a lone 1.234 in doubt.
    """
    if not isinstance(data, str | os.PathLike):
        return as_table(data)
    from deviance.data.read import frame_of
    from deviance.data.scan import Scan, should_stream

    if should_stream(data):
        return Scan(data, Options(kinds=kinds, every_row=every_row, magnitude=magnitude)).table()
    return as_table(frame_of(data, Options(kinds=kinds, magnitude=magnitude, every_row=every_row)))
