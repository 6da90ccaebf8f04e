"""A fit to a file and back, with or without its training rows."""

from dataclasses import replace
from typing import Any

from deviance.data.columns import Array
from deviance.data.opening import local_path
from deviance.data.options import Options
from deviance.data.table import GIVEN_FOLDS, GIVEN_WEIGHTS, Chunk, Table, as_table, with_array
from deviance.data.typed import file_table, is_path
from deviance.fitting.base import BaseFit
from deviance.runtime.errors import DevianceError, collecting_warnings
from deviance.runtime.files import replacing
from deviance.runtime.threads import Computing
from deviance.store.archive import Refusal, read_archive, write_archive
from deviance.store.checks import checked
from deviance.store.fingerprint import fingerprint_of, recognised, searches
from deviance.store.plain import from_plain, to_plain
from deviance.store.reading import date_formats_of


def save(fit: BaseFit, path: Any, with_rows: bool = False) -> None:
    local_path(path)
    if with_rows is not True:
        _check_shareable(fit)
    data, arrays = to_plain(fit)
    checked(from_plain(data, arrays))  # better to fail now than to write what will not open
    with replacing(path) as file:
        write_archive(file, data, arrays)


def _check_shareable(fit: BaseFit) -> None:
    if fit.preparation and any(change.holds_rows for change in fit.preparation.changes):
        raise DevianceError(
            "The model imputes from nearest neighbours, so its file would hold training rows that anyone can read. "
            "Pass with_rows=True if they may be shared, or impute with the median."
        )
    if any(isinstance(search.resampling.groups, Array) for search in searches(fit) if hasattr(search, "resampling")):
        raise DevianceError(
            "The model was tuned with groups as an array, so its file would show which training rows go together. "
            "Pass with_rows=True if that may be shared, or give groups= as a column name."
        )


def read_fit(path: Any) -> BaseFit:
    name = local_path(path)
    try:
        file = open(name, "rb")  # noqa: SIM115
    except OSError as error:
        raise DevianceError(f"Cannot open the model {name}: {error.strerror}. Check the path.") from None
    try:
        with file:
            return checked(from_plain(*read_archive(file)))
    except Refusal as refusal:
        raise DevianceError(f"{name} {refusal}") from None
    except MemoryError:
        raise DevianceError(f"There is not enough memory to open the model {name}.") from None
    except ImportError:
        raise
    except Exception as error:  # zip, JSON and NumPy each fail in many ways, and all mean the same here
        reason = f"{error!s:.200}".rstrip(".") if isinstance(error, ValueError) else "its parts do not fit together"
        raise DevianceError(
            f"The model file {name} is damaged: {reason}. Get a fresh copy, or save it again."
        ) from error


def with_training(fit: BaseFit, data: Any, weights: Any = None, folds: Any = None) -> BaseFit:
    """The fit as it was before it was saved. `weights` and `folds` are needed only if they were arrays."""
    known = fingerprint_of(fit)
    kinds = {name: mark.kind for name, mark in known.marks.items() if name != GIVEN_WEIGHTS}
    options = Options(kinds=kinds, date_formats=date_formats_of(fit))
    table = file_table(data, options) if is_path(data) else as_table(data)
    if table.size == known.rows:
        table = _with_arrays(fit, table, weights, folds)
    with Computing(), collecting_warnings():
        raw = table = recognised(known, table)
        if fit.preparation is not None:
            table = fit.preparation.apply(raw, (name for change in fit.preparation.changes for name in change.reads))
        # Which rows a search could use depends on terms that it went on to reject.
        return replace(fit, table=table, usable=fit.plan.fit(raw).usable if known.masked else None)


def _with_arrays(fit: BaseFit, table: Table, weights: Any, folds: Any) -> Table:
    start = fit.start
    if start.weights == GIVEN_WEIGHTS and weights is None:
        raise DevianceError("The model's weights were an array, which is not saved. Pass it too, as weights=.")
    arrays = (("weights", weights, GIVEN_WEIGHTS, start.weights), ("folds", folds, GIVEN_FOLDS, start.aside))
    for option, given, column, used in arrays:
        if given is not None and used == column:
            table = with_array(table, column, given)
        elif given is not None and not (isinstance(given, str) and given == used):
            raise DevianceError(f"The model's {option} were not an array, so leave out {option}=.")
    return _lacking_folds(table) if start.aside == GIVEN_FOLDS and folds is None else table


def _lacking_folds(table: Table) -> Table:
    """Only fitting these rows again needs the folds, so that is when to ask for them."""

    def fetch(chunk: Chunk, name: str) -> Any:
        if name == GIVEN_FOLDS:
            raise DevianceError("This needs the model's array of folds. Load it with load(path, data=, folds=).")
        return chunk[name]

    chunks = table.chunks.map(lambda chunk: Chunk(chunk.size, chunk.start, lambda name: fetch(chunk, name)))
    return replace(table, names={**table.names, GIVEN_FOLDS: len(table.names)}, chunks=chunks)
