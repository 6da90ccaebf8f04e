"""Reading a file as a fit's training file was read."""

from dataclasses import replace
from functools import partial
from typing import Any

from deviance.data.options import Options
from deviance.data.table import Table, as_table
from deviance.data.typed import file_table, is_path
from deviance.fitting.base import BaseFit
lazy from deviance.store.fingerprint import magnitude_of

DATE_FORMATS = "date formats"  # in a fit's memo, if it has any


def date_formats_of(fit: BaseFit) -> dict[str, str]:
    if fit.table is not None and DATE_FORMATS not in fit.memo:
        table = fit.raw_table.whole or fit.raw_table
        known = {name: str(form) for name, form in table.date_formats.items() if fit.kinds.get(name) == "date"}
        fit.memo.update({DATE_FORMATS: known} if known else {})
    return fit.memo.get(DATE_FORMATS, {})


def as_trained(fit: BaseFit, options: Options) -> Options:
    """For scoring. What the fit knows of its columns settles what the file's own cells leave open."""
    magnitude = partial(magnitude_of, fit)
    return replace(options, kinds=fit.kinds, magnitude=magnitude, date_formats=date_formats_of(fit), every_row=True)


def new_table(fit: BaseFit, data: Any) -> Table:
    return file_table(data, as_trained(fit, Options())) if is_path(data) else as_table(data)
