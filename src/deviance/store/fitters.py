"""What saving needs to know of each fitter."""

from importlib import import_module

from deviance.fitting.base import BaseFit
from deviance.runtime.errors import collecting_warnings

# The records of its fit and of its options, and the module of `report` that summarises it.
FITTERS = {
    **dict.fromkeys(("lm", "glm", "multinom", "firth"), ("fit", None, "summary")),
    "elastic_net": ("fit", "net_options", "net"),
    "tree": ("tree_fit", "tree_options", "tree"),
    "forest": ("forest_fit", "forest_options", "forest"),
    "network": ("network_fit", "network_options", "network"),
}


def print_summary(fit: BaseFit) -> str:
    with collecting_warnings():
        return repr(import_module(f"deviance.report.{FITTERS[fit.recipe.fitter][2]}").summarise(fit))
