"""The DATA argument, and the options of `read` as flags."""

import os
import re
from collections.abc import Callable
from typing import Any

import click

import deviance
from deviance.runtime.errors import DevianceError
lazy from deviance.data.options import Options
lazy from deviance.data.read import frame_of
lazy from deviance.data.scan import Scan, should_stream


def pairs(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str] | None:
    if not all("=" in value for value in values):
        raise click.BadParameter(f"write it as {option.metavar}")
    return dict(value.split("=", 1) for value in values) or None


def _named(metavar: str, help: str) -> dict[str, Any]:
    return {"multiple": True, "callback": pairs, "metavar": metavar, "help": help}


_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "sheet": ("--sheet", {"metavar": "NAME", "help": "A workbook's sheet, or a table in an .RData file."}),
    "query": ("--query", {"metavar": "SQL", "help": "What to select, when DATA is a database."}),
    "params": ("--param", _named("NAME=VALUE", "A value for :NAME in the query. '5' in quotes is text.")),
    "columns": ("--columns", {"metavar": "A,B,...", "help": "Column names, for a file without a header."}),
    "header": ("--header/--no-header", {"default": None, "help": "Whether one row names the columns, if unclear."}),
    "skip": ("--skip", {"type": int, "metavar": "LINES", "help": "How many lines stand above the table."}),
    "types": ("--types", _named("COLUMN=TYPE", "number, text, logical, date, factor, or a date format.")),
    "levels": ("--levels", _named("COLUMN=A,B,...", "A factor's levels, in order.")),
    "missing": ("--missing", {"multiple": True, "metavar": "TEXT", "help": "What marks a gap, in place of the usual."}),
    "merge_case": ("--merge-case", {"is_flag": True, "default": None, "help": "Merge levels such as Yes and yes."}),
    "decimal": ("--decimal", {"type": click.Choice([".", ","]), "help": "The decimal mark."}),
    "separator": ("--separator", {"metavar": "CHARACTER", "help": "What separates the cells."}),
    "encoding": ("--encoding", {"metavar": "NAME", "help": "Such as utf-8 or cp949."}),
}


def data_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, (flag, settings) in reversed(_FLAGS.items()):
        command = click.option(flag, name, **settings)(command)
    return command


def read_options(options: dict[str, Any]) -> dict[str, Any]:
    """Takes the flags of `data_options` out of `options`, and gives them as arguments for `read`."""
    given = {name: value for name in _FLAGS if (value := options.pop(name)) not in (None, ())}
    if "columns" in given:
        given["columns"] = given["columns"].split(",")
    if "levels" in given:
        given["levels"] = {name: levels.split(",") for name, levels in given["levels"].items()}
    if "params" in given:
        given["params"] = {name: _parameter(text) for name, text in given["params"].items()}
    return given


def _parameter(text: str) -> Any:
    """A number where it is spelled as one, since SQLite ranks any text above every number."""
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?", text):
        return float(text) if "." in text else int(text)
    return text[1:-1] if re.fullmatch("'.*'", text) else text


def example(data: str, given: dict[str, Any]) -> Any:
    """The example table that DATA names, or None."""
    if not data.startswith("example:"):
        return None
    if given:
        flag = _FLAGS[next(iter(given))][0].split("/")[0]
        raise DevianceError(f"{flag} is for files; an example table needs no options.")
    return deviance.dataset(data.removeprefix("example:"))


def table_from(data: str, options: dict[str, Any], streams: bool = False) -> Any:
    """The table that DATA names. Takes the flags of `data_options` and `scale_options` out of `options`.

    `streams` says that the job can work in passes, as it then does on several files or a large one.
    """
    given, scheduler, asked = read_options(options), options.pop("scheduler", None), options.pop("stream", False)
    if scheduler is not None:
        click.get_current_context().with_resource(_client(scheduler))
    if (table := example(data, given)) is not None:
        return table
    if asked or (data != "-" and (streams or not os.path.isfile(data)) and should_stream(data)):
        return Scan(data, Options.checked(**given), on_cluster=scheduler is not None, asked=asked)
    return frame_of(data, Options.checked(**given), read_only=True)


def scale_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--scheduler", metavar="ADDRESS", help="A Dask cluster, such as tcp://host:8786.")(command)
    stream = click.option("--stream", is_flag=True, help="Work in passes, as for a large file; also for a query.")
    return stream(command)


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise DevianceError('--scheduler needs Dask. Install it: pip install "dask[dataframe,distributed]"') from None
    try:
        return Client(address)
    except (OSError, ValueError) as error:
        raise DevianceError(f"No Dask scheduler answers at {address}: {error}") from None
