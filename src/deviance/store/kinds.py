"""What saving needs to know of each kind of fit."""

from deviance.fitting.base import BaseFit
from deviance.fitting.fit import Fit
from deviance.report import net, summary
from deviance.runtime.errors import collecting_warnings


def print_summary(fit: BaseFit) -> str:
    with collecting_warnings():
        assert isinstance(fit, Fit)
        return repr(summary.summarise(fit) if fit.net is None else net.summarise(fit))
