"""Files of SPSS, Stata and SAS."""

import os
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from deviance.data.arrow import is_numeric
from deviance.data.cells import without_codes
from deviance.data.columns import column_name, label
from deviance.data.opening import Input
from deviance.data.options import Options
from deviance.data.strings import TEXT, Cells, is_text, trimmed, without
from deviance.runtime.errors import DevianceError

READERS = {"SPSS": "read_sav", "Stata": "read_dta", "SAS": "read_sas7bdat", "SAS transport": "read_xport"}
_RECORD = 80  # bytes, in a transport file


def read_statistical(source: Input, options: Options) -> pa.Table:
    """The file's own missing codes become gaps."""
    reader, file = getattr(source.needs("pyreadstat", "statistical"), READERS[source.format]), source.seekable()
    if _is_cut_short(file, source.format):
        raise DevianceError(f"{source.name} is cut short. Copy or save it again.")
    file.seek(0)
    with source.parsing():
        cells, meta = reader(file, encoding=options.encoding, output_format="dict")
        table = pa.table({name: pa.array(values, from_pandas=True) for name, values in cells.items()})
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type == pa.null():
            column = column.cast(TEXT if meta.readstat_variable_types[name] == "string" else pa.float64())
        if is_text(column.type):  # which has no gap but the blank
            column = without(trimmed(column.cast(TEXT)), ())
        columns.append(labelled(column, meta.variable_value_labels.get(name, {}), name, options))
    return pa.table(columns, table.column_names)


def _is_cut_short(file: Any, kind: str) -> bool:
    """Where the reader would not notice: a transport file has no count of rows, and Stata's labels come last."""
    is_tagged, size = file.read(11) == b"<stata_dta>", file.seek(0, os.SEEK_END)
    file.seek(max(size - _RECORD, 0))
    return b"</stata_dta>" not in file.read() if is_tagged else kind == "SAS transport" and size % _RECORD > 0


def labelled(codes: Cells, labels: Mapping[Any, str], name: str, options: Options) -> Cells:
    """An unordered factor in the order of the codes, if each has a label or a factor is asked for."""
    kind = options.demanded.get(column_name(name))
    text = is_text(codes.type)
    labels = {code: title for code, title in labels.items() if isinstance(code, str) == text}
    if not labels or kind not in (None, "text", "factor") or not (text or is_numeric(codes.type)):
        return codes
    codes = without(codes.cast(TEXT), options.missing or ()) if text else without_codes(codes, options.missing)
    found = pc.unique(codes).drop_null().to_pylist()
    if kind is None and not (found and all(code in labels for code in found)):
        return codes
    titles = {code: labels.get(code) or label(code) for code in sorted(found)}
    levels = {title: at for at, title in enumerate(dict.fromkeys(titles.values()))}
    positions = pa.array([levels[title] for title in titles.values()], pa.int32())
    indices = positions.take(pc.index_in(codes.combine_chunks(), pa.array(titles, codes.type)))
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, pa.array(levels, TEXT))])
