"""The design spelled out, for users who want to see it. No fit needs this."""

import numpy as np
import pandas as pd

from deviance.data.table import MOST_GATHERED, Table
from deviance.design.builder import Builder
from deviance.design.learn import Frame
from deviance.runtime.errors import DevianceError

MAX_CELLS = 1_000_000_000


def spelled_out(frame: Frame, table: Table) -> pd.DataFrame:
    layout = frame.blueprint.layout
    if frame.size > MOST_GATHERED:
        table.require_in_memory(f"Past {MOST_GATHERED:,} rows, a model matrix")
    if frame.size * layout.width > MAX_CELLS:
        raise DevianceError(
            f"The matrix would have {frame.size:,} rows and {layout.width:,} columns, past the limit of "
            f"{MAX_CELLS:,} cells. Fitting does not need it; to look at it, pass fewer rows."
        )
    builder = Builder(layout, all_dense=True)
    parts = frame.rows.reduce(lambda rows: [(rows.numbers, builder.build(rows).dense)])
    values = parts[0][1] if len(parts) == 1 else np.concatenate([dense for _, dense in parts], axis=1)
    index = table.index_at(np.concatenate([rows for rows, _ in parts]))
    return pd.DataFrame(values.T, index, list(layout.names), copy=False)
