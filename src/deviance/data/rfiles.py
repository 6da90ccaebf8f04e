"""The data frame in an .rds or .RData file. Nothing else in the file is converted, let alone run."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from deviance.data.excel import chosen
from deviance.data.header import ROW_NAMES
from deviance.data.opening import Input
from deviance.data.options import Options
from deviance.data.statistical import labelled
from deviance.data.strings import TEXT
from deviance.runtime.errors import DevianceError, listing

_LATIN1, _UTF8 = 1 << 2, 1 << 3  # marks on a string
_SECONDS = {"secs": 1, "mins": 60, "hours": 3_600, "days": 86_400, "weeks": 604_800}


def read_r(source: Input, options: Options) -> pa.Table:
    parser, data = source.needs("rdata.parser", "statistical"), source.stream.read()
    is_workspace = data.startswith(b"RD")
    with source.parsing(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        parsed = parser.parse_data(data, extension=".rda" if is_workspace else ".rds")
        top = _Object(parsed.object, options.encoding or parsed.extra.encoding or "utf-8")
        return _table(_frame_in(top, source.name, options.sheet), options)


@dataclass(frozen=True)
class _Object:
    node: Any
    encoding: str  # of the strings that have no mark

    @property
    def type(self) -> str:
        return self.node.info.type.name

    @property
    def classes(self) -> list[Any]:
        return self.texts("class")

    def child(self, node: Any) -> _Object:
        return _Object(node.referenced_object or node, self.encoding)

    def pairs(self) -> Iterator[tuple[Any, _Object]]:
        """The named members of a workspace, of a list of attributes, or of an ordinary list."""
        if self.type == "VEC":
            names = self.texts("names") or [str(at + 1) for at in range(len(self.node.value))]
            yield from zip(names, map(self.child, self.node.value), strict=True)
        rest = self
        while rest.type == "LIST":
            yield self._text(self.child(rest.node.tag).node.value), self.child(rest.node.value[0])
            rest = self.child(rest.node.value[1])

    def attribute(self, name: str) -> _Object | None:
        return dict(self.child(self.node.attributes).pairs()).get(name) if self.node.attributes else None

    def texts(self, attribute: str) -> list[Any]:
        found = self.attribute(attribute)
        return found.values().to_pylist() if found else []

    def _text(self, node: Any) -> str | None:
        encoding = "utf-8" if node.info.gp & _UTF8 else "cp1252" if node.info.gp & _LATIN1 else self.encoding
        return None if node.value is None else node.value.decode(encoding)

    def values(self) -> pa.Array:
        if self.type == "STR":
            return pa.array(map(self._text, self.node.value), TEXT)
        values = self.node.value
        plain = np.ma.getdata(values).astype({"LGL": bool, "INT": np.int64, "REAL": np.float64}[self.type])
        return pa.array(plain, mask=np.ma.getmaskarray(values) | (plain != plain))


def _frame_in(top: _Object, name: str, wanted: Any) -> _Object:
    if "data.frame" in top.classes:
        if wanted is not None:
            raise DevianceError(f"{name} holds one data frame, so sheet= does not apply. Leave it out.")
        return top
    is_container = not top.classes  # and not a fitted model, say, which keeps a frame of its own
    frames = {key: each for key, each in top.pairs() if is_container and "data.frame" in each.classes}
    if not frames:
        raise DevianceError(f"{name} holds no data frame. In R, save one with saveRDS(as.data.frame(x), file).")
    if wanted is None and len(frames) > 1:
        raise DevianceError(f"{name} holds several data frames: {listing(frames, 30)}. Choose one with sheet=.")
    return frames[chosen(wanted or 1, list(frames), name, "data frame")]


def _table(frame: _Object, options: Options) -> pa.Table:
    columns = [pair for name, vector in frame.pairs() for pair in _columns(name, vector, options)]
    row_names = frame.attribute("row.names")
    if row_names is not None and row_names.type == "STR":
        columns.insert(0, (ROW_NAMES, row_names.values()))
    return pa.table([values for _, values in columns], [name for name, _ in columns])


def _columns(name: str, vector: _Object, options: Options) -> list[tuple[str, Any]]:
    """Several for a matrix, named as in R's printed frame. What `scale` returns has only one."""
    if vector.type not in ("LGL", "INT", "REAL", "STR"):
        raise DevianceError(f"Column {name} is not a plain vector. Drop or convert it in R, and save the table again.")
    values, shape = _converted(name, vector, options), vector.texts("dim")
    if len(shape) < 2 or shape[1] == 1:
        return [(name, values)]
    names = vector.attribute("dimnames")
    titles = names.child(names.node.value[1]) if names else None
    suffixes = titles.values().to_pylist() if titles and titles.type == "STR" else range(1, shape[1] + 1)
    return [(f"{name}.{each}", values[at * shape[0] : (at + 1) * shape[0]]) for at, each in enumerate(suffixes)]


def _converted(name: str, vector: _Object, options: Options) -> Any:
    classes = vector.classes
    if "integer64" in classes:
        numbers = np.asarray(np.ma.getdata(vector.node.value), np.float64).view(np.int64)
        return pa.array(numbers, mask=numbers == np.iinfo(np.int64).min)
    values = vector.values()
    if "factor" in classes:
        levels = ["NA" if level is None else level for level in vector.texts("levels")]
        codes = np.nan_to_num(values.to_numpy(zero_copy_only=False)).astype(np.int32) - 1
        return pa.DictionaryArray.from_arrays(codes, pa.array(levels, TEXT), codes < 0, "ordered" in classes)
    if "Date" in classes or "POSIXct" in classes:
        return _microseconds(values, 86_400 if "Date" in classes else 1).cast(pa.timestamp("us"))
    if "difftime" in classes:
        return _microseconds(values, _SECONDS[vector.texts("units")[0]]).cast(pa.duration("us"))
    if (labels := vector.attribute("labels")) is not None and "haven_labelled" in classes:
        titles = dict(zip(labels.values().to_pylist(), labels.texts("names"), strict=True))
        titles.pop(None, None)
        return labelled(pa.chunked_array([_without_missing_codes(values, vector)]), titles, name, options)
    return values


def _microseconds(values: pa.Array, seconds_each: int) -> pa.Array:
    counts = np.round(values.to_numpy(zero_copy_only=False) * (1e6 * seconds_each))
    gaps = ~np.isfinite(counts)
    return pa.array(np.where(gaps, 0, counts).astype(np.int64), mask=gaps)


def _without_missing_codes(values: pa.Array, vector: _Object) -> pa.Array:
    """Those that haven brought from SPSS."""
    codes, ends = vector.texts("na_values"), vector.texts("na_range")
    plain = values.to_numpy(zero_copy_only=False)
    gaps = np.isin(plain, codes) | ((ends[0] <= plain) & (plain <= ends[1]) if ends else False)
    return values.take(pa.array(np.arange(len(values)), mask=gaps))
