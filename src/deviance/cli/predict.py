"""The `predict` command."""

import sys
from typing import Any

import click

import deviance
from deviance.cli.data import data_options, example, read_options
from deviance.cli.running import check_apart, running
lazy from deviance.data.options import Options
lazy from deviance.store.scoring import Scoring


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
@running()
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
    output, given = None if output == "-" else output, read_options(options)
    for noun, source in (("model", model), ("data", data)):
        check_apart(output or sys.stdout, noun, source)
    loaded, table = deviance.load(model), example(data, given)
    loaded = loaded if threshold is None else loaded.with_threshold(threshold)
    Scoring(loaded._fit, data if table is None else table, Options.checked(**given), unseen, prefix).write(output, bom)
