"""As much of a query's text as must be understood: whether it only reads, and where its parameters are."""

import re
from collections.abc import Mapping
from typing import Any

from deviance.runtime.errors import DevianceError, listing

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_NAME = r'"[^"]*"|`[^`]*`'
_STANDARD = rf"{_NAME}|\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)"
_MYSQL = r"""`[^`]*`|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\#[^\n]*"""
_BRACKETS = rf"{_STANDARD}|\[[^\]]*\]"
_QUOTED = {"mysql": _MYSQL, "mariadb": _MYSQL, "mssql": _BRACKETS, "sqlite": _BRACKETS}
_READING = {"select", "with", "values", "table"}
_WRITING = {"into", "delete", "update"}


def _tokens(query: str, dialect: str) -> list[str]:
    """They add up to the query. A literal, a quoted name or a comment is one."""
    pattern = rf"{_COMMENT}|{_QUOTED.get(dialect, _STANDARD)}|::|(?<![\w\])]):[^\W\d]\w*|\w[\w$]*|\s+|."
    return [found[0] for found in re.finditer(pattern, query, re.DOTALL)]


def check_given(query: Any, params: Any) -> None:
    if not isinstance(query, str) or not query.strip():
        raise DevianceError(
            'A database needs a query as text. Pass query="SELECT * FROM name", or --query on the command line.'
        )
    if not isinstance(params, Mapping | list | tuple | None):
        raise DevianceError('Write the parameters as in query="... WHERE year = :year", params={"year": 2024}.')


def check_only_reads(query: str, dialect: str) -> None:
    words = [token.lower() for token in _tokens(query, dialect) if not re.match(r"\s|--|/\*|#.", token)]
    first = next((word for word in words if word != "("), "")
    outermost, depth = set(), 0
    for before, word in zip(["", *words], words, strict=False):
        depth += (word == "(") - (word == ")")
        if depth == 0 and before not in (".", "as", "for"):
            outermost.add(word)
    if first not in _READING or outermost & _WRITING or ";" in words[:-1]:
        raise DevianceError('The query must be one SELECT, which changes nothing, such as "SELECT * FROM name".')


def for_binding(query: str, params: Any, dialect: str) -> tuple[str, dict[str, Any]]:
    """The query as SQLAlchemy's `text` wants it, where every other colon is escaped, and its values by name."""
    by_position = isinstance(params, list | tuple) and len(params) > 0
    values = {f"p{at}": value for at, value in enumerate(params)} if by_position else dict(params or {})
    pieces, wanted = [], list[str]()
    for token in _tokens(query, dialect):
        if (by_position and token == "?") or re.match(r":\w", token):
            wanted.append(token[1:] or f"p{len(wanted)}")
            pieces.append(f" :{wanted[-1]} ")
        else:
            pieces.append(token.replace(":", r"\:"))
    if by_position and wanted != list(values):
        raise DevianceError(f"params lists {len(values)} values, so the query needs as many ? marks, and no :name.")
    if absent := [f":{name}" for name in wanted if name not in values]:
        raise DevianceError(f"The query has {listing(absent)}, but params gives no value for that.")
    return "".join(pieces), values
