"""Any format to Arrow columns in two steps: the cells as they stand, and then their types."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
lazy import pyarrow.parquet

from deviance.data import quick
from deviance.data.arrow import as_floats, is_numeric, with_plain_factors
from deviance.data.blocks import blocks_of
from deviance.data.cells import FEW_ROWS, Spelling, typed_columns, without_codes
from deviance.data.columns import Levels, label
from deviance.data.decoding import utf8
from deviance.data.delimited import check_cells, layout_of
from deviance.data.excel import read_sheet
from deviance.data.header import named, renamed
from deviance.data.levels import holds_labels, relabelled, with_case_merged
from deviance.data.opening import Input
from deviance.data.options import Options
from deviance.data.rfiles import read_r
from deviance.data.statistical import READERS, read_statistical
from deviance.data.strings import Cells, as_text, trimmed
from deviance.data.totals import check_no_bare_total, labelled_total, without_row
from deviance.runtime.threads import ordered_map, thread_count

_NOT_DATES = ("text", "number", "logical")
_APPLICABLE = {
    "text": ("header", "skip", "separator", "encoding"),
    "Excel": ("header", "skip", "sheet"),
    "R": ("sheet", "encoding"),
    **dict.fromkeys(READERS, ("encoding",)),
}


@dataclass(frozen=True)
class Contents:
    name: str
    table: pa.Table
    spelling: Spelling
    has_types: bool  # whether the format stores them

    def typed(self, options: Options, wanted: Collection[str] | None = None) -> pa.Table:
        """The columns that are `wanted`, or all."""
        options.check_named(self.table.column_names)
        if self.has_types:
            table = (
                self.table if wanted is None else self.table.select([n for n in self.table.column_names if n in wanted])
            )
            if options.demanded or options.missing is not None or any(map(pa.types.is_decimal, table.schema.types)):
                table = _changed(table, partial(_retyped, options=options, spelling=self.spelling))
        else:
            table = typed_columns(self.table, options.demanded, self.spelling, wanted, options.scoring)
            if not options.scoring:
                check_no_bare_total(table, self.name)
        return _changed(table, partial(_case_merged, options=options)) if options.merge_case else table


def check_options(source: Input, options: Options) -> None:
    options.allow(f"a file in {source.format} format", *_APPLICABLE.get(source.format, ()))


def contents_of(source: Input, options: Options) -> Contents:
    check_options(source, options)
    if source.format in ("text", "Excel"):
        table, spelling = (_read_text if source.format == "text" else read_sheet)(source, options)
        table = without_row(table, labelled_total(table, source.name, spelling, options.every_row))
        return Contents(source.name, table, spelling, has_types=False)
    reader = {"Parquet": _read_parquet, "Feather": _read_feather, "R": read_r}.get(source.format, read_statistical)
    return with_own_types(reader(source, options), source.name, options)


def with_own_types(table: pa.Table, name: str, options: Options) -> Contents:
    table = renamed(with_plain_factors(table), options.columns, name)
    return Contents(name, table, Spelling.of(options), has_types=True)


def _read_text(source: Input, options: Options) -> tuple[pa.Table, Spelling]:
    data = utf8(source.whole(), source.name, options.encoding)
    layout = layout_of(data, source.name, options)
    spelling = Spelling.of(options, layout.separator == ";")
    columns = quick.columns_of(blocks_of(data, layout), layout, options, spelling)
    check_cells(columns, layout)
    return named(columns, layout.names, source.name), spelling


def _read_parquet(source: Input, options: Options) -> pa.Table:
    with source.parsing(), source.for_arrow() as file:
        return pyarrow.parquet.ParquetFile(file, pre_buffer=False).read(use_threads=thread_count() > 1)


def _read_feather(source: Input, options: Options) -> pa.Table:
    with source.parsing(), source.for_arrow() as file:
        table = pa.ipc.open_file(file).read_all()
        # The reader trusts the file's offsets.
        list((ordered_map if len(table) > FEW_ROWS else map)(lambda column: column.validate(full=True), table.columns))
        table.validate()
        return table


def _changed(table: pa.Table, change: Callable[[Cells, str], Cells]) -> pa.Table:
    for at, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if (changed := change(column, name)) is not column:
            table = _without_pandas_type(table.set_column(at, name, changed), name)
    return table


def _without_pandas_type(table: pa.Table, name: str) -> pa.Table:
    """Or pandas would turn the column back into what it was."""
    if (notes := table.schema.pandas_metadata) is None:
        return table
    for column in notes["columns"]:
        if column["name"] == name:
            column.update(numpy_type="object", pandas_type="object", metadata=None)
    return table.replace_schema_metadata({"pandas": json.dumps(notes)})


def _retyped(column: Cells, name: str, options: Options, spelling: Spelling) -> Cells:
    """A column that came with a type, after the options."""
    if pa.types.is_decimal(column.type):
        column = as_floats(column)
    is_number = is_numeric(column.type)
    is_date = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
    if (missing := options.missing) is not None and holds_labels(column.type):
        column = relabelled(column, lambda text: None if label(text) in ("", *missing) else text)
    elif is_number:
        column = without_codes(column, missing)
    kind = options.demanded.get(name)
    if name not in options.types and (kind == "text" or not holds_labels(column.type)):
        return column  # a model converts these itself
    if kind in (None, "factor") or (is_number and kind == "number") or (is_date and kind not in _NOT_DATES):
        return column
    if kind == "text":
        return as_text(column)
    spelling = spelling if holds_labels(column.type) else replace(spelling, decimal=".")
    text = as_text(column.cast(pa.int8()) if column.type == pa.bool_() and kind == "number" else column)
    return typed_columns(pa.table({name: trimmed(text)}), options.demanded, spelling)[name]


def _case_merged(column: Cells, name: str, options: Options) -> Cells:
    trained = (options.kinds or {}).get(name)
    known = options.levels.get(name, trained.values if isinstance(trained, Levels) else ())
    return with_case_merged(column, known) if holds_labels(column.type) else column
