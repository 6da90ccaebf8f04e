"""The options that shape a factor as it is read: its levels, and the merging of letter case."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deviance.data.columns import label, sorted_levels
from deviance.data.numerals import USUAL_GAPS, is_number
from deviance.data.strings import TEXT, Cells, is_text
from deviance.runtime.errors import DevianceError, listing


def holds_labels(kind: pa.DataType) -> bool:
    return is_text(kind.value_type if pa.types.is_dictionary(kind) else kind)


def with_case_merged(column: Cells, known: Iterable[Any]) -> Cells:
    """Each level in its known spelling, or else in its commonest."""
    counts = Counter({each["values"]: each["counts"] for each in pc.value_counts(column.cast(TEXT)).to_pylist()})
    counts.pop(None, None)
    known = dict.fromkeys(map(label, known))
    ranked = [*known, *sorted(counts, key=lambda text: (-counts[text], label(text)))]
    best = {label(text).casefold(): text for text in reversed(ranked)}
    return relabelled(column, lambda text: text if label(text) in known else best.get(label(text).casefold(), text))


def relabelled(column: Cells, change: Callable[[str], str | None]) -> Cells:
    """With each label changed, to None for a gap. A factor keeps its order."""
    is_factor, texts = pa.types.is_dictionary(column.type), column.cast(TEXT)
    before = column.unify_dictionaries().combine_chunks().dictionary.cast(TEXT) if is_factor else pc.unique(texts)
    before = before.drop_null()
    after = pa.array(map(change, before.to_pylist()), TEXT)
    changed = pc.take(after, pc.index_in(texts, before))
    if not is_factor:
        return changed
    levels = pc.unique(after).drop_null()
    codes = pc.index_in(changed, levels).combine_chunks()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels, ordered=column.type.ordered)])


def declared(column: pd.Series, levels: Sequence[Any] | None, usual_gaps: bool) -> pd.Categorical:
    """With `usual_gaps`, marks such as ? are gaps among numeric codes, unless `levels` lists them."""
    if levels is None and isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    codes, found = pd.factorize(column)
    marks = [value for value in found if isinstance(value, str) and value in USUAL_GAPS and value not in (levels or ())]
    if usual_gaps and marks and all(is_number(label(value)) for value in levels or found if value not in marks):
        codes, found = pd.factorize(column.mask(column.isin(marks)))
    levels = sorted_levels(found) if levels is None else list(levels)
    position = {label(level): index for index, level in enumerate(levels)}
    if len(position) < len(levels):
        raise DevianceError(f"The levels of {column.name} list one twice.")
    if strangers := [repr(value) for value in found if label(value) not in position]:
        raise DevianceError(f"Column {column.name} holds {listing(strangers)}, which its levels do not list.")
    lookup = pd.Index([*(position[label(value)] for value in found), -1])
    return pd.Categorical.from_codes(lookup.take(codes), levels)
