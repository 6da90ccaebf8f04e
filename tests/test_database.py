import datetime
import socket
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing

import pyarrow as pa
import pytest
import sqlalchemy as sa
from conftest import PASSWORD
from helpers import refuses

from deviance.data import connections
from deviance.data.database import is_database, query_batches, read_query

ROWS = {"n": [1, 2, 3], "name": ["서울", "50% :off", None]}
SETUP = [
    "CREATE TABLE shops (n integer, name text)",
    "INSERT INTO shops VALUES (1, '서울'), (2, '50% :off'), (3, NULL)",
]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "가게 #1.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(";".join(SETUP))
    return path


@pytest.fixture(scope="module")
def server(postgresql):
    engine = sa.create_engine(postgresql.replace("postgresql", "postgresql+psycopg"))
    with engine.begin() as connection:
        for statement in [*SETUP, "CREATE SEQUENCE tickets"]:
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
    yield engine
    engine.dispose()


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    if request.param == "sqlite":
        return f"sqlite:///{request.getfixturevalue('file')}"
    return request.getfixturevalue("server") and request.getfixturevalue("postgresql")


@pytest.fixture
def engine(url):
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    yield engine
    engine.dispose()


def test_every_way_to_name_a_database(url, engine, file):
    with engine.connect() as connection, closing(sqlite3.connect(file)) as plain:
        plain.row_factory = lambda cursor, row: {"row": row}
        for source in (url, sa.make_url(url), engine, connection, file, str(file), plain):
            assert is_database(source)
            assert read_query(source, "SELECT * FROM shops ORDER BY n; -- all").to_pydict() == ROWS
        assert not connection.in_transaction()


def test_a_file_is_no_database_and_loads_no_sqlalchemy(file):
    assert not any(map(is_database, [__file__, "absent.csv", "C://data.csv", "-", {"x": [1]}, file.parent]))
    code = f"from deviance.data.database import *; is_database('a.csv'); read_query({str(file)!r}, 'SELECT 1')"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'sqlalchemy' not in sys.modules"], check=True)


def test_parameters_are_bound_and_literals_left_alone(url):
    query = """SELECT n AS "a:b", ' :n \\:x %s %(n)s ?' AS t /* it's :c */ FROM shops WHERE name LIKE '50% :off'"""
    expected = {"a:b": [2], "t": [" :n \\:x %s %(n)s ?"]}
    assert read_query(url, query).to_pydict() == expected
    assert read_query(url, f"{query} AND n=:n", {"n": 2}).to_pydict() == expected
    assert read_query(url, f"{query} AND n BETWEEN ? AND ?", [1, 2]).to_pydict() == expected
    assert read_query(url, "SELECT n FROM shops WHERE name = :name", {"name": "' OR ''='"}).num_rows == 0
    with refuses("year"):
        read_query(url, "SELECT :year", {"n": 1})


def test_postgresql_types(postgresql):
    query = """SELECT :x::numeric(6, 2) AS price, 12345678901234567890123::numeric AS code, 7::numeric AS whole,
        'NaN'::numeric AS gap, true AS flag, date '2024-02-29' AS day, timestamptz '2024-01-01 09:00+09' AS moment,
        '{"a": "가"}'::jsonb AS document, $$:x;$$ AS quoted, (ARRAY[1, 2, 3])[2:3] AS slice,
        'ab'::char(5) AS padded"""
    (row,) = read_query(postgresql, query, {"x": "0.1"}).to_pylist()
    assert str(row.pop("gap")) == "nan"
    assert row == {
        "price": 0.1,
        "code": "12345678901234567890123",
        "whole": 7,
        "flag": True,
        "day": datetime.date(2024, 2, 29),
        "moment": datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC),
        "document": '{"a": "가"}',
        "quoted": ":x;",
        "slice": "[2, 3]",
        "padded": "ab",
    }


def test_batches_share_their_types(url, monkeypatch):
    monkeypatch.setattr(connections, "_BATCH_CELLS", 5_000)
    monkeypatch.setattr("deviance.data.replay._HELD_IN_MEMORY", 1_000)
    loose = "'x'" if url.startswith("sqlite") else "0"
    query = f"""WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 3000)
        SELECT i, CASE WHEN i > 2500 THEN 'a' END AS late, CASE WHEN i < 3000 THEN i ELSE 0.5 END AS half,
        NULL AS never, CASE WHEN i < 3000 THEN i ELSE {loose} END AS loose FROM r"""
    batches = list(query_batches(url, query))
    assert [len(batch) for batch in batches] == [1000] * 3
    assert pa.concat_tables(batches) == read_query(url, query)
    assert batches[0].schema.types[:4] == [pa.int64(), pa.string(), pa.float64(), pa.float64()]
    assert batches[0]["loose"][0].as_py() == (1 if loose == "0" else "1")
    (empty,) = query_batches(url, "SELECT * FROM shops WHERE n > 9")
    assert (empty.column_names, len(empty)) == (["n", "name"], 0)


def test_postgresql_keeps_the_rows_behind_a_cursor(postgresql):
    assert read_query(postgresql, "SELECT count(*) AS n FROM pg_cursors WHERE name <> ''")["n"][0].as_py() == 1


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM shops RETURNING n",
        "DROP TABLE shops",
        "SELECT 1; COMMIT; DELETE FROM shops",
        "WITH a AS (SELECT 1) DELETE FROM shops RETURNING n",
        "WITH a AS (DELETE FROM shops RETURNING n) SELECT * FROM a",
        "SELECT * INTO copied FROM shops",
        "SELECT nextval('tickets')",
        "SELECT absent FROM shops",
    ],
)
def test_reading_leaves_the_callers_transaction_as_it_was(engine, query):
    with engine.connect() as connection:
        connection.exec_driver_sql("INSERT INTO shops VALUES (4, 'new')")
        with refuses("query"):
            read_query(connection, query)
        assert read_query(connection, "SELECT * FROM shops").num_rows == 4
        connection.exec_driver_sql("INSERT INTO shops VALUES (5, 'still writable')")
        connection.rollback()
    assert read_query(engine, "SELECT * FROM shops ORDER BY n").to_pydict() == ROWS


def test_a_connection_that_commits_by_itself(engine):
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for _ in range(2):
            assert read_query(connection, "SELECT * FROM shops").num_rows == 3
            connection.exec_driver_sql("SELECT 1")


def test_bad_input_says_what_to_do(file, tmp_path, monkeypatch):
    absent = tmp_path / "typo.db"
    for source in (absent, f"sqlite:///{absent}", sa.create_engine(f"sqlite:///{absent}")):
        with refuses("no SQLite file", "typo.db"):
            read_query(source, "SELECT 1")
    assert not absent.exists()
    with refuses("query=", "--query"):
        read_query(file, None)
    with refuses("no such table: shop"):
        read_query(file, "SELECT * FROM shop")
    with refuses("'n'", "AS"):
        read_query(file, "SELECT n, n FROM shops")
    with refuses("params={"):
        read_query(file, "SELECT :n", 3)
    with refuses("not a database"):
        read_query(__file__, "SELECT * FROM shops")
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with refuses("pip install", "psycopg[binary]"):
        read_query(f"postgresql:///name?host={tmp_path}", "SELECT 1")


@pytest.mark.parametrize(
    "pattern",
    [
        "postgresql://analyst:{secret}-wrong@{server}/postgres",
        "postgresql://analyst:{secret}@{server}/{secret}",
        "postgresql://analyst:{secret}@{closed}/postgres",
        "postgresql://analyst:{secret}@{server}/postgres",
        "postgresql://{server}/postgres?user=analyst&password={secret}",
        "postgresql://{server}/postgres?user=analyst&password={secret}&nonsense=1",
        "postgresql://{server}/postgres?user=analyst&password=a@{secret}",
        "postgresql://analyst:a@{secret}@{server}/postgres",
        "postgresql://127.0.0.1:{secret}/postgres",
        "postgresql:/analyst:{secret}@{server}/postgres",
        "jdbc:postgresql://{server}/postgres?password={secret}",
        "unheard+of://analyst:{secret}@{server}/postgres",
        "host=127.0.0.1 password={secret}",
    ],
)
def test_no_error_shows_a_password(postgresql, pattern):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        ports = {"server": sa.make_url(postgresql).port, "closed": deaf.getsockname()[1]}
        source = pattern.format(secret=PASSWORD, **{name: f"127.0.0.1:{port}" for name, port in ports.items()})
        assert is_database(source)
        with refuses() as caught:
            read_query(source, f"SELECT '{PASSWORD}'::integer")
    assert caught.value.__context__ is None
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_a_file_cut_short_gives_no_rows_of_gaps(file):
    file.write_bytes(file.read_bytes()[:-1_000])
    with refuses("cut short"):
        read_query(file, "SELECT * FROM shops")
