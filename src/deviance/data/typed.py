"""A file as a table. New rows take a model's types, lest a few be guessed otherwise than the training file."""

import os
from collections.abc import Mapping
from typing import Any

from deviance.data.columns import Levels
from deviance.data.options import Options
from deviance.data.table import Table, as_table
lazy from deviance.data.read import frame_of
lazy from deviance.data.scan import Scan, should_stream


def table_for(data: Any, kinds: Mapping[str, str | Levels]) -> Table:
    """Like `as_table`. `kinds` tells how columns were typed in training; a file need not have them all."""
    return file_table(data, Options(kinds=kinds, every_row=True)) if is_path(data) else as_table(data)


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def file_table(path: Any, options: Options | None = None) -> Table:
    options = options or Options()
    return (
        Scan(path, options, asked=False)._table()
        if should_stream(path)
        else as_table(frame_of(path, options, read_only=True))
    )
