"""All that differs between databases: how a column is read, and how a value is spelled."""

import math
import re
from functools import reduce
from operator import add
from typing import Any

import sqlalchemy as sa
from sqlalchemy import func
from sqlalchemy.dialects import mssql, mysql, postgresql, sqlite

from deviance.runtime.errors import DevianceError

Sql = Any  # an expression of SQLAlchemy's, or a Python number
_DAY = 86_400.0
# A backslash means what the server's settings say, and drivers take the other two for parameters.
_UNSAFE = re.compile(r"([\\%:\0])")


class Dialect:
    title: str
    library: Any
    fence: str  # a limit that leaves every row
    most_columns = 4_096  # of a select
    infinity = "NULL"
    minds_underflow = False  # whether a product too small to hold is an error

    def compiled(self, select: Any) -> str:
        dialect, float_text = self.library(paramstyle="named"), self.float_text

        class Compiler(dialect.statement_compiler):  # type: ignore[name-defined]
            def render_literal_value(self, value: Any, type_: Any) -> str:
                if not isinstance(value, float):
                    return super().render_literal_value(value, type_)
                return f"(-{float_text(-value)})" if value < 0 else float_text(abs(value))

            def visit_truediv_binary(self, binary: Any, operator: Any, **options: Any) -> str:
                """Without SQLAlchemy's cast to a decimal type, since every operand is a double."""
                return f"{self.process(binary.left, **options)} / {self.process(binary.right, **options)}"

        return str(Compiler(dialect, select, compile_kwargs={"literal_binds": True}))

    def float_text(self, value: float) -> str:
        """Without an exponent it would be a decimal, with other rules for arithmetic."""
        text = repr(float(value))
        return self.infinity if math.isinf(value) else text if "e" in text else f"{text.removesuffix('.0')}e0"

    def string(self, text: str) -> Sql:
        pieces = [piece for piece in _UNSAFE.split(text) if piece] or [""]
        parts = (self.character(ord(piece)) if _UNSAFE.match(piece) else piece for piece in pieces)
        return reduce(add, (sa.type_coerce(part, sa.Unicode) for part in parts))

    def character(self, code: int) -> Sql:
        return func.char(code)

    def number(self, column: Sql) -> Sql:
        return sa.cast(column, sa.Double)

    def text(self, column: Sql) -> Sql:
        return sa.cast(column, sa.Text)

    def exact(self, text: Sql) -> Sql:
        """A form of the text that equals no other, whatever the column's collation."""
        raise NotImplementedError

    def exact_string(self, text: str) -> Sql:
        return self.string(text)

    def days(self, column: Sql) -> Sql:
        """Since 1970."""
        raise NotImplementedError

    def duration(self, column: Sql) -> Sql:
        raise DevianceError(
            f"{column.name} is a duration, for which {self.title} has no type. Fit on it as a number of days."
        )

    def ln(self, value: Sql) -> Sql:
        return func.ln(value)

    def fenced(self, select: Any) -> Any:
        """So that the planner cannot paste its expressions into every use, which multiplies at each level."""
        return select.suffix_with(self.fence)


class SQLite(Dialect):
    title, library, most_columns, infinity = "SQLite", sqlite.base.SQLiteDialect, 2_000, "9e999"
    fence = "LIMIT -1 OFFSET 0"

    def float_text(self, value: float) -> str:
        # Its parser can miss by a bit where the shortest spelling lies near the middle of two doubles.
        return f"{value:.16e}" if len(repr(float(value))) > 7 else super().float_text(value)

    def number(self, column: Sql) -> Sql:
        """Any column can hold text, which a bare cast would take for 0."""
        return sa.case((column == sa.cast(column, sa.Numeric), sa.cast(column, sa.REAL)))

    def exact(self, text: Sql) -> Sql:
        return text.collate("binary")

    def days(self, column: Sql) -> Sql:
        milliseconds = func.round((func.julianday(column) - 2_440_587.5) * (1e3 * _DAY))
        return sa.case((func.typeof(column) == "text", milliseconds / (1e3 * _DAY)))


class PostgreSQL(Dialect):
    title, library, most_columns, infinity = "PostgreSQL", postgresql.base.PGDialect, 1_664, "'Infinity'"
    fence, minds_underflow = "OFFSET 0", True

    def float_text(self, value: float) -> str:
        return f"{super().float_text(value).removesuffix('e0')}::float8"

    def character(self, code: int) -> Sql:
        return func.chr(code)

    def number(self, column: Sql) -> Sql:
        return func.nullif(super().number(column), sa.literal_column("'NaN'"))

    def exact(self, text: Sql) -> Sql:
        return text.collate("C")

    def days(self, column: Sql) -> Sql:
        return sa.cast(sa.extract("epoch", column), sa.Double) / _DAY

    duration = days


class MySQL(Dialect):
    title, library, fence = "MySQL", mysql.base.MySQLDialect, f"LIMIT {2**63 - 1}"

    def character(self, code: int) -> Sql:
        return sa.literal_column(f"char({code} USING utf8mb4)")

    def number(self, column: Sql) -> Sql:
        return column + 0.0

    def text(self, column: Sql) -> Sql:
        return sa.cast(column, mysql.CHAR(charset="utf8mb4"))

    def exact(self, text: Sql) -> Sql:
        return sa.cast(text, sa.LargeBinary)

    def exact_string(self, text: str) -> Sql:
        return self.string(text) if text.isascii() else self.exact(self.text(self.string(text)))

    def days(self, column: Sql) -> Sql:
        return func.timestampdiff(sa.literal_column("MICROSECOND"), "1970-01-01", column) / (1e6 * _DAY)


class SQLServer(Dialect):
    title, library, fence = "SQL Server", mssql.base.MSDialect, f"TOP ({2**63 - 1})"

    def character(self, code: int) -> Sql:
        return func.nchar(code)

    def text(self, column: Sql) -> Sql:
        return sa.cast(column, mssql.NVARCHAR)

    def exact(self, text: Sql) -> Sql:
        """Bytes, because even a binary collation ignores trailing spaces."""
        return sa.cast(text, mssql.VARBINARY)

    def exact_string(self, text: str) -> Sql:
        return self.exact(self.string(text))

    def days(self, column: Sql) -> Sql:
        return func.datediff_big(sa.literal_column("microsecond"), "19700101", column) / (1e6 * _DAY)

    def ln(self, value: Sql) -> Sql:
        return func.log(value)

    def fenced(self, select: Any) -> Any:
        return select.prefix_with(self.fence)


DIALECTS = {
    "sqlite": SQLite(),
    "postgresql": PostgreSQL(),
    "postgres": PostgreSQL(),
    "mysql": MySQL(),
    "mariadb": MySQL(),
    "mssql": SQLServer(),
    "sqlserver": SQLServer(),
}
