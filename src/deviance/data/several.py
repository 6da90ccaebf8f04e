"""The files of a folder or a glob as one series of batches, for scoring."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from deviance.data.batches import Batch, batch_rows, batches, typed_batches
from deviance.data.options import Options
from deviance.data.parquet import RowGroups, row_groups
from deviance.data.scan import files_of, format_of, shared_names, with_content
from deviance.runtime.errors import DevianceError


def batches_of_files(source: str, options: Options) -> Iterator[Batch]:
    """Rows are numbered through all the files."""
    root, paths = files_of(source)
    if any(format_of(path) == "Parquet" for path in paths):
        options.allow("Parquet files")
        names, partitions = row_groups(paths, root, Options(kinds={}))
        if not partitions:
            raise DevianceError("The table has no rows.")
        yield from typed_batches(_alike(partitions, shared_names(names)), source, options)
        return
    start, columns = 0, None
    for path in with_content(paths):
        for batch in batches(path, options):
            if batch.cells.column_names != (columns := columns or batch.cells.column_names):
                raise DevianceError(f"{path} has other columns than the files before it, or has them in another order.")
            yield replace(batch, start=start)
            start += len(batch.cells)


def _alike(partitions: Sequence[RowGroups], names: list[str]) -> Iterator[pa.Table]:
    """With one schema, though a column be of whole numbers in one file and not in another."""

    def tables(partition: RowGroups, rows: int) -> Iterator[pa.Table]:
        return (pa.table({name: run.values(name) for name in names}) for run in partition.runs(names, rows))

    schema = None
    for partition in partitions:
        for head in islice(tables(partition, 1), 1):
            try:
                schema = pa.unify_schemas([schema or head.schema, head.schema], promote_options="permissive")
            except pa.ArrowException as error:
                raise DevianceError(f"{partition.name} has other types than the files before it: {error}.") from None
    for partition in partitions:
        yield from (table.cast(schema, safe=False) for table in tables(partition, batch_rows(len(names))))
