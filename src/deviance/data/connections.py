"""Running a query so that it changes nothing, and no failure shows a password."""

import os
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

lazy import sqlalchemy as sa

from deviance.data.statements import check_given, check_only_reads, for_binding
from deviance.runtime.errors import DevianceError, listing

Batch = tuple[list[str], Sequence[Sequence[Any]]]  # the columns' names, and some rows
FetchMany = Callable[[int], Sequence[Sequence[Any]]]

URL = re.compile(
    r"\s*(?!(https?|s?ftp|file|s3|gs)://)[\w+:-]{2,}://"
    # What is meant as one, so that it is never quoted as the name of a missing file.
    r"|\s*(postgres|postgresql|mysql|mariadb|mssql|oracle|sqlite)(\+\w+)?(:|//)|(.*[\s;?&])?(password|pwd)\s*=",
    re.IGNORECASE,
)
_FIRST_ROWS = 1_000
_BATCH_CELLS = 500_000
_POSTGRESQL_CHAR = 1042  # the code of the type
_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_PACKAGES = {"psycopg": '"psycopg[binary]"', "psycopg2": "psycopg2-binary", "MySQLdb": "mysqlclient"}
_SECRET_KEY = re.compile("pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_ODBC_PASSWORD = re.compile(r"(?:pwd|password)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|([^;]*))", re.IGNORECASE)
_BAD_URL = (
    "The database URL is not valid. Write it as postgresql://user:password@host:5432/name or sqlite:///file.db, "
    "with %40 for any other @."
)


def fetch(source: Any, query: Any, params: Any) -> Iterator[Batch]:
    """At least one batch, although it may have no rows."""
    secrets: list[str] = []
    stage = "The database cannot be opened"
    try:
        with ExitStack() as stack:
            check_given(query, params)
            connection = _opened(source, stack, secrets)
            stage = "The query failed"
            run = _in_sqlite if isinstance(connection, sqlite3.Connection) else _on_server
            yield from _batches(*run(connection, query, params, stack))
        return
    except DevianceError as error:
        message = str(error)
    except ImportError as error:
        package = _PACKAGES.get(error.name or "", error.name or "its package")
        message = f"The driver for this database is not installed. Run: pip install {package}"
    except Exception as error:  # each driver has errors of its own
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0].rstrip(".")
        message = _without(secrets, f"{stage}: {cause}.")
    raise DevianceError(message)  # out here, so that the driver's error is not even its context


def _batches(names: list[str], fetch_many: FetchMany) -> Iterator[Batch]:
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise DevianceError(f"The query gives more than one column called {listing(repeated)}. Rename them with AS.")
    yield names, fetch_many(_FIRST_ROWS)
    while rows := fetch_many(_BATCH_CELLS // max(len(names), 5)):
        yield names, rows


def _opened(source: Any, stack: ExitStack, secrets: list[str]) -> Any:
    """A connection of sqlite3's or SQLAlchemy's. The stack closes what was opened here."""
    if isinstance(source, sqlite3.Connection):
        return source
    if isinstance(source, str | os.PathLike) and (os.path.isfile(source) or not URL.match(os.fspath(source))):
        return stack.enter_context(closing(_sqlite_file(source)))
    if isinstance(source, sa.Engine | sa.Connection):
        secrets += _secrets_in(source.engine.url)
    elif isinstance(source, str | os.PathLike | sa.URL):
        url = source if isinstance(source, sa.URL) else _parsed(os.fspath(source))
        secrets += _secrets_in(url)
        if url.get_backend_name() == "sqlite":
            path = url.database or ":memory:"
            return stack.enter_context(closing(_sqlite_file(path.removeprefix("file:"))))
        source = sa.create_engine(url.set(drivername=_DRIVERS.get(url.drivername, url.drivername)))
        stack.callback(source.dispose)
    else:
        raise DevianceError(
            "A query needs a database URL, an SQLite file, an SQLAlchemy engine or connection, "
            f"or an sqlite3 connection, not a {type(source).__name__}."
        )
    if source.dialect.name == "sqlite":
        return _sqlite_behind(source, stack)
    return stack.enter_context(source.connect()) if isinstance(source, sa.Engine) else source


def _sqlite_behind(source: Any, stack: ExitStack) -> Any:
    if source is not source.engine:
        return source.connection.driver_connection
    path = source.url.database
    if path and path != ":memory:" and "uri" not in source.url.query:
        _existing(path)
    return stack.enter_context(closing(source.raw_connection())).driver_connection


def _existing(name: Any) -> Path:
    path = Path(name).expanduser()
    if not path.is_file():
        shown = "of that name" if re.search("[@=]", str(name)) else os.fspath(name)
        raise DevianceError(f"There is no SQLite file {shown}. Check the path, or give a database URL.")
    return path


def _sqlite_file(name: Any) -> sqlite3.Connection:
    path = _existing(name)
    connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
    # SQLite fills a short last page with zeros, which it then reads as rows of NULL.
    if path.stat().st_size % connection.execute("PRAGMA page_size").fetchone()[0]:
        connection.close()
        raise DevianceError("The SQLite file is cut short, or is not a database. Copy it again.")
    return connection


def _parsed(text: str) -> Any:
    # After a stray @, part of the password would be taken for the host, and sent to a name server.
    rest = text.partition("://")[2]
    if not text.startswith("sqlite") and re.search(r":.*@.*@|\?.*=.*@", rest, re.DOTALL):
        raise DevianceError(_BAD_URL)
    try:
        return sa.make_url(text.strip())
    except sa.exc.ArgumentError, ValueError:
        raise DevianceError(_BAD_URL) from None


def _secrets_in(url: Any) -> list[str]:
    found = [str(url.password or "")]
    for key, values in url.normalized_query.items():
        for value in values:
            found += [value] if _SECRET_KEY.search(key) else []
            found += [braced or bare for braced, bare in _ODBC_PASSWORD.findall(value)]
    return [form for text in found if text for form in (text, quote(text, ""), quote_plus(text), repr(text)[1:-1])]


def _without(secrets: list[str], message: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        # Blotting one or two letters out of every word would spell them out.
        message = re.sub(re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message


def _in_sqlite(
    connection: sqlite3.Connection, query: str, params: Any, stack: ExitStack
) -> tuple[list[str], FetchMany]:
    check_only_reads(query, "sqlite")
    cursor = stack.enter_context(closing(connection.cursor()))
    cursor.row_factory = None
    values = dict(params) if isinstance(params, Mapping) else tuple(params or ())
    cursor.execute(query, values)
    return [column[0] for column in cursor.description], cursor.fetchmany


def _on_server(connection: Any, query: str, params: Any, stack: ExitStack) -> tuple[list[str], FetchMany]:
    check_only_reads(query, connection.dialect.name)
    _begin_what_is_undone(connection, stack)
    statement, values = for_binding(query, params, connection.dialect.name)
    result = connection.execute(sa.text(statement), values, execution_options={"stream_results": True})
    stack.callback(result.close)
    names = list(result.keys())
    padded = [column[1] == _POSTGRESQL_CHAR for column in result.cursor.description]
    if connection.dialect.name != "postgresql" or not any(padded):
        return names, result.fetchmany
    return names, lambda count: [_unpadded(row, padded) for row in result.fetchmany(count)]


def _unpadded(row: Sequence[Any], padded: list[bool]) -> list[Any]:
    """The spaces that fill a char(n) are no part of its value, to PostgreSQL or to `to_sql`."""
    return [value.rstrip(" ") if strip and value else value for value, strip in zip(row, padded, strict=True)]


def _begin_what_is_undone(connection: Any, stack: ExitStack) -> None:
    """A transaction, or a savepoint within the caller's, which a failed query would otherwise spoil."""
    is_callers = connection.in_transaction()
    if not is_callers:
        stack.callback(connection.begin().rollback)
    if connection.dialect.driver == "psycopg":  # which also serves a connection that commits by itself
        stack.enter_context(connection.connection.driver_connection.transaction(force_rollback=True))
    elif is_callers:
        stack.callback(connection.begin_nested().rollback)
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
