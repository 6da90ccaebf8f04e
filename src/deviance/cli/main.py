"""The `deviance` command. It imports the library only once there is work, so `--help` is quick."""

import json
import math
import sys
import warnings
from collections.abc import Callable
from typing import Any

import click

import deviance
from deviance.runtime.errors import DevianceError, DevianceWarning

_NET = ("family", "positive", "penalty", "seed")
_FITTER_OPTIONS = {
    "lm": (),
    "glm": ("family", "link", "positive"),
    "multinom": ("reference",),
    "firth": ("positive", "reference"),
    "lasso": _NET,
    "ridge": _NET,
    "elastic_net": (*_NET, "alpha"),
}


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


def _pairs(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str] | None:
    if not all("=" in value for value in values):
        raise click.BadParameter(f"write it as {option.metavar}")
    return dict(value.split("=", 1) for value in values) or None


def _data_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option("--columns", metavar="A,B,...", help="Column names, for a file without a header."),
        click.option("--header/--no-header", default=None, help="Whether a row names the columns, if it is unclear."),
        click.option(
            "--types",
            multiple=True,
            callback=_pairs,
            metavar="COLUMN=TYPE",
            help="number, text, logical, date, factor, or a date format.",
        ),
        click.option(
            "--levels",
            multiple=True,
            callback=_pairs,
            metavar="COLUMN=A,B,...",
            help="A factor's levels, in order.",
        ),
        click.option("--missing", multiple=True, metavar="TEXT", help="What marks a gap, in place of the usual marks."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        click.option("--separator", metavar="CHARACTER", help="What separates the cells."),
        click.option("--encoding", metavar="NAME", help="Such as utf-8 or cp949."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def _table(data: str, options: dict[str, Any]) -> Any:
    """Takes the options of `read` out of `options`."""
    names = ("columns", "header", "types", "levels", "missing", "decimal", "separator", "encoding")
    given = {name: value for name in names if (value := options.pop(name)) not in (None, ())}
    if data.startswith("example:"):
        if given:
            raise DevianceError(f"--{next(iter(given))} is for files; an example table needs no options.")
        return deviance.dataset(data.removeprefix("example:"))
    if "columns" in given:
        given["columns"] = given["columns"].split(",")
    if "levels" in given:
        given["levels"] = {name: levels.split(",") for name, levels in given["levels"].items()}
    return deviance.read(sys.stdin.buffer if data == "-" else data, **given)


@main.command()
@click.argument("data")
@click.argument("formula")
@click.option("--model", type=click.Choice(list(_FITTER_OPTIONS)), help="By default, the one that suits the response.")
@click.option("--family", help="gaussian, binomial, poisson, gamma, quasibinomial or quasipoisson.")
@click.option("--link", help="Such as probit or log.")
@click.option("--weights", metavar="COLUMN", help="The column of weights.")
@click.option("--positive", metavar="CLASS", help="The event; by default the second class.")
@click.option("--reference", metavar="CLASS", help="The class that multinom compares the others with.")
@click.option("--baseline", multiple=True, callback=_pairs, metavar="COLUMN=LEVEL", help="A factor's baseline.")
@click.option("--contrasts", type=click.Choice(["polynomial", "treatment"]), help="For ordered factors.")
@click.option("--step", is_flag=True, help="Drop terms stepwise, by AIC where the model has one.")
@click.option("--alpha", type=float, help="For elastic_net: 1 is the lasso and 0 is ridge.")
@click.option("--penalty", type=float, help="glmnet's lambda; by default it is cross-validated.")
@click.option("--seed", type=int, help="For the folds of cross-validation.")
@_data_options
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def fit(data: str, formula: str, model: str | None, step: bool, as_json: bool, **options: Any) -> None:
    """Fit FORMULA to DATA and print the summary.

    DATA is a CSV or Parquet file, - for standard input, or an example such as example:german.
    """
    table = _table(data, options)
    given = {name: value for name, value in options.items() if value is not None}
    model = model or ("multinom" if "reference" in given else "glm")
    for name in ("family", "link", "positive", "reference", "alpha", "penalty", "seed"):
        if name in given and name not in _FITTER_OPTIONS[model]:
            raise DevianceError(f"--{name} does not apply to the {model} model.")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DevianceWarning)
        fitted = getattr(deviance, model)(formula, table, **given)
        criterion = "p" if given.get("family", "").lower().startswith("quasi") else None
        summary = (deviance.step(fitted, criterion=criterion) if step else fitted).summary()
    text = json.dumps(_strict(summary.to_dict()), ensure_ascii=False, indent=2) if as_json else str(summary)
    click.echo(text.encode())  # UTF-8, whatever the locale
    for warning in caught:
        click.echo(f"Warning: {warning.message}", err=True)


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
