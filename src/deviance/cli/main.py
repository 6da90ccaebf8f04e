"""The `deviance` command. It imports the library only once there is work, so `--help` is quick."""

import json
import math
import sys
from typing import Any

import click

import deviance
from deviance.cli.data import data_options, scale_options, table_from
from deviance.cli.models import can_stream, model_from, model_options
from deviance.cli.predict import predict
from deviance.cli.report import report
from deviance.cli.running import check_apart, running
from deviance.runtime.errors import DevianceError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DevianceError as error:
            click.echo(f"Error: {error}", err=True)
        except MemoryError:
            click.echo("Error: The job needs more memory than there is. Use fewer rows or terms.", err=True)
        sys.exit(2)


@click.group(cls=_Commands)
@click.version_option(package_name="deviance", prog_name="deviance")
def main() -> None:
    """Regression and classification from R formulas, with R's numbers."""


main.add_command(predict)
main.add_command(report)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")


@main.command()
@click.argument("data")
@click.argument("formula")
@model_options
@data_options
@scale_options
@click.option("--save", metavar="FILE", help="Save the model, for predict.")
@click.option("--save-rows", is_flag=True, help="Let the file hold the training rows that --impute knn needs.")
@_json_option
@running()
def fit(data: str, formula: str, save: str | None, save_rows: bool, as_json: bool, **options: Any) -> None:
    """Fit FORMULA to DATA and print the summary.

    DATA is a file, - for standard input, a database URL with --query, or an example such as example:german.
    A saved model in place of FORMULA is fitted afresh.
    """
    if save is not None:
        check_apart(save, "data", data)
    model = model_from(formula, table_from(data, options, can_stream(formula, options)), options)
    if save is not None:
        model.save(save, with_rows=save_rows)
    _show(model.summary(), as_json)


@main.command()
@click.argument("data")
@click.option("--by", metavar="COLUMN", help="Describe each of this column's groups.")
@data_options
@scale_options
@_json_option
@running("deviance.explore.describe")
def describe(data: str, by: str | None, as_json: bool, **options: Any) -> None:
    """Summarise each column of DATA, and point out those that need a look."""
    _show(deviance.describe(table_from(data, options, True), by=by), as_json)


@main.command()
@click.argument("data")
@click.argument("formula")
@click.option("--folds", type=int, metavar="K", help="Cross-validate in so many folds; by default 10.")
@click.option("--repeats", type=int, default=1, metavar="N", help="Repeat the cross-validation.")
@click.option("--bootstrap", type=int, metavar="N", help="Use so many bootstrap samples instead.")
@click.option("--groups", metavar="COLUMN", help="Keep rows with the same value on one side.")
@model_options
@data_options
@scale_options
@_json_option
@running()
def validate(
    data: str,
    formula: str,
    folds: int | None,
    repeats: int,
    bootstrap: int | None,
    groups: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score FORMULA on held-out rows of DATA, repeating any preparation and selection in each resample."""
    shared = {"seed": options["seed"], "groups": groups}
    if bootstrap is None:
        resampling = deviance.kfold(10 if folds is None else folds, repeats, **shared)
    elif folds is None and repeats == 1:
        resampling = deviance.bootstrap(bootstrap, **shared)
    else:
        raise DevianceError("Choose --bootstrap, or --folds and --repeats, but not both.")
    table = table_from(data, options, bootstrap is None and can_stream(formula, options))
    _show(deviance.validate(model_from(formula, table, options, seed_has_use=True), resampling), as_json)


def _show(result: Any, as_json: bool) -> None:
    text = json.dumps(_strict(result.to_dict()), ensure_ascii=False, indent=2) if as_json else str(result)
    click.echo(text.encode())  # UTF-8, whatever the locale


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
