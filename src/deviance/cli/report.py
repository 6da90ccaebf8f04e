"""The `report` command."""

import os
from typing import Any
lazy from dataclasses import replace

import click

from deviance.cli.data import data_options, read_options, table_from
from deviance.cli.models import model_from, model_options
from deviance.cli.running import check_apart, running
from deviance.runtime.errors import DevianceError
lazy from deviance.data.scan import is_several
lazy from deviance.report.page import check_target, write_report
lazy from deviance.report.page.code import Given, Origin
lazy from deviance.report.page.plan import resampling_for
lazy from deviance.validation.resampling import kfold


@click.command()
@click.argument("data")
@click.argument("formula")
@click.option("-o", "--output", required=True, metavar="FILE", help="The HTML page to write.")
@click.option("--language", type=click.Choice(["en", "ko"]), default="en", help="English or Korean.")
@click.option("--title", help="The page's heading.")
@click.option("--folds", type=int, metavar="K", help="Cross-validate in so many folds; by default the size decides.")
@click.option("--groups", metavar="COLUMN", help="In validation, keep rows with the same value on one side.")
@model_options
@data_options
@running()
def report(
    data: str,
    formula: str,
    output: str,
    language: str,
    title: str | None,
    folds: int | None,
    groups: str | None,
    **options: Any,
) -> None:
    """Fit FORMULA to DATA, validate it, and write a report as one HTML page."""
    check_apart(output, "data", data)
    check_apart(output, "model", formula)
    check_target(output)
    origin = _origin(data, read_options(dict(options)))
    folded = kfold(10 if folds is None else folds, seed=options["seed"], groups=groups)
    if is_several(data):
        raise DevianceError("A report needs the whole table in memory. Give it one file, with a sample if need be.")
    fit = model_from(formula, table_from(data, options), options, seed_has_use=True)._fit
    if groups is not None:
        fit.raw_table.require(str(folded.groups))
    usual = replace(resampling_for(fit), seed=folded.seed, groups=folded.groups)
    write_report(fit, output, language, usual if folds is None else folded, title, origin)


def _origin(data: str, given: dict[str, Any]) -> Any:
    """How the page's code reads the table. A database's address and query, and a file's folder, stay out of it."""
    if data.startswith("example:"):
        return Origin("dataset", data.removeprefix("example:"))
    if "query" in given or not os.path.isfile(data):
        hidden = {name: Given(name) for name in ("query", "params") if name in given}
        return Origin("read", Given("source"), given | hidden)
    return Origin("read", os.path.basename(data), given)
