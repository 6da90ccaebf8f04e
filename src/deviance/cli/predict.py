"""The `predict` command."""

import os
import re
import stat
import sys
from typing import Any

import click

import deviance
from deviance.cli.data import data_options, example, read_options
from deviance.runtime.errors import DevianceError


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="A .csv, .tsv, .csv.gz or .parquet; by default standard output.")
@click.option("--threshold", type=float, help="Predict the event when its probability is at least this.")
@click.option(
    "--unseen",
    type=click.Choice(["error", "missing"]),
    default="error",
    help="What a level that the model has not seen gives.",
)
@click.option("--prefix", default="", metavar="TEXT", help="Put before the names of the new columns.")
@click.option("--bom", is_flag=True, help="Mark the CSV as UTF-8, which Excel needs in order to show Hangul.")
@data_options
def predict(
    model: str,
    data: str,
    output: str | None,
    threshold: float | None,
    unseen: str,
    prefix: str,
    bom: bool,
    **options: Any,
) -> None:
    """Add the predictions of a saved MODEL to the rows of DATA.

    DATA is a file, folder or glob, - for standard input, a database URL with --query, or an example such as
    example:german.
    The new columns are predicted and, for classes, p_CLASS.
    """
    from deviance.data.options import Options
    from deviance.store.scoring import Scoring

    output, given = None if output == "-" else output, read_options(options)
    _check_apart(output, model, data)
    loaded, table = deviance.load(model), example(data, given)
    loaded = loaded if threshold is None else loaded.with_threshold(threshold)
    Scoring(loaded._fit, data if table is None else table, Options.checked(**given), unseen, prefix).write(output, bom)


def _check_apart(output: str | None, model: str, data: str) -> None:
    from deviance.data.scan import files_of, is_several

    target = _file_at(sys.stdout if output is None else output)
    data_file = sys.stdin if data == "-" else re.sub(r"^sqlite[\w+]*:///([^?]*).*", r"\1", data)
    data_files = files_of(data)[1] if is_several(data) else [data_file]
    for noun, source in (("model", model), *(("data", each) for each in data_files)):
        if target is not None and target == _file_at(source):
            raise DevianceError(f"The output would replace the {noun}. Write it to another file.")


def _file_at(place: Any) -> tuple[int, int] | None:
    """What identifies the ordinary file behind a path or a stream, if there is one."""
    try:
        found = os.stat(os.path.expanduser(place) if isinstance(place, str) else place.fileno())
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
