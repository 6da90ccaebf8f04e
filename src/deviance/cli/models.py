"""The flags that describe a model, shared by the commands that fit one."""

import inspect
import os
from collections.abc import Callable
from typing import Any

import click

import deviance
from deviance.cli.data import pairs
from deviance.runtime.errors import DevianceError


def _sizes(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(int(size) for size in text.split(",") if size.strip())
    except ValueError:
        raise click.BadParameter(f"write it as {option.metavar}") from None


_OPTIONS = (
    click.option(
        "--model", type=click.Choice(deviance.FITTERS), help="By default, the regression that suits the response."
    ),
    click.option("--family", help="gaussian, binomial, poisson, gamma, quasibinomial or quasipoisson."),
    click.option("--link", help="Such as probit or log."),
    click.option("--weights", metavar="COLUMN", help="The column of weights."),
    click.option("--positive", metavar="CLASS", help="The event; by default the second class."),
    click.option("--reference", metavar="CLASS", help="The class that multinom compares the others with."),
    click.option("--baseline", multiple=True, callback=pairs, metavar="COLUMN=LEVEL", help="A factor's baseline."),
    click.option("--contrasts", type=click.Choice(["polynomial", "treatment"]), help="For ordered factors."),
    click.option(
        "--impute",
        type=click.Choice(["median", "mean", "knn"]),
        is_flag=False,
        flag_value="median",
        help="Fill gaps in the predictors, by default with the median.",
    ),
    click.option("--pool-rare", is_flag=True, help="Pool rare levels, and score unseen ones with them."),
    click.option("--step", is_flag=True, help="Drop terms stepwise, by AIC where the model has one."),
    click.option("--alpha", type=float, help="For elastic_net: 1 is the lasso and 0 is ridge."),
    click.option("--penalty", type=float, help="glmnet's lambda; by default it is cross-validated."),
    click.option("--cp", type=float, help="For a tree: the least gain that a split must bring."),
    click.option("--trees", type=int, help="For a forest: how many."),
    click.option("--hidden", callback=_sizes, metavar="N,N,...", help="For a network: the units in each layer."),
    click.option("--epochs", type=int, help="For a network: the most passes over the rows."),
    click.option("--seed", type=int, help="For whatever is random."),
)


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def can_stream(formula: str, options: dict[str, Any]) -> bool:
    """A saved model might be of any kind."""
    return "~" in formula and options["model"] not in ("tree", "forest", "network") and options["impute"] != "knn"


def model_from(formula: str, data: Any, options: dict[str, Any], seed_has_use: bool = False) -> Any:
    """FORMULA may be a saved model, whose recipe is then repeated on the data."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    if "~" not in formula or os.path.isfile(formula):
        return _refitted(formula, data, {name for name in given if name != "seed" or not seed_has_use})
    name = given.pop("model", "multinom" if "reference" in given else "glm")
    steps: list[Any] = [deviance.Impute(given.pop("impute"))] if "impute" in given else []
    steps += [deviance.PoolRare()] if given.pop("pool_rare", False) else []
    stepwise = given.pop("step", False)
    takes = set(inspect.signature(getattr(deviance, "elastic_net" if name in ("lasso", "ridge") else name)).parameters)
    if seed_has_use and "seed" not in takes:
        given.pop("seed", None)
    for option in (*given, *["step"] * stepwise):
        if option not in takes and (option != "step" or name not in ("lm", "glm", "multinom", "firth")):
            raise DevianceError(f"--{option} does not apply to the {name} model.")
    model = getattr(deviance, name)(formula, data, prepare=steps, **given)
    return deviance.step(model, criterion="p" if model.family.startswith("quasi") else None) if stepwise else model


def _refitted(path: str, data: Any, flags: set[str]) -> Any:
    if not os.path.exists(path):
        raise DevianceError(f'{path!r} is neither a saved model nor a formula, which has a ~, as in "y ~ x".')
    if flags:
        raise DevianceError(f"--{min(flags).replace('_', '-')} cannot change a saved model. Give a formula instead.")
    return deviance.load(path).refit(data)
