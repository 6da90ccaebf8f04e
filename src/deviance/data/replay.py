"""Tables that wait in a nameless temporary file, when the last can change what is to be done with the first."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from deviance.runtime.errors import DevianceError

_HELD_IN_MEMORY = 32 << 20  # bytes


def replayed(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same tables, but all have been made before the first is given."""
    with temporary_room(), tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY) as file:
        sizes = [file.write(_packed(table)) for table in tables]
        file.seek(0)
        for size in sizes:
            yield pa.ipc.open_stream(file.read(size)).read_all()


def _packed(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table)
    return sink.getvalue()


@contextmanager
def temporary_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DevianceError(
            f"The rows cannot be kept in a temporary file: {error.strerror}. Set TMPDIR to a folder with more room."
        ) from None
