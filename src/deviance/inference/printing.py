"""Tables of tests that print as R's do, and are otherwise plain data frames."""

import pandas as pd

from deviance.display import numbers
from deviance.display.document import Grid

_MOST_ROWS = 200


class TestTable(pd.DataFrame):
    """Every column is shown, with rounded figures and blanks. What is derived from it is a plain `DataFrame`."""

    __test__ = False

    def __repr__(self) -> str:
        figures = self.select_dtypes("number")
        if not 0 < len(self) <= _MOST_ROWS:
            return super().__repr__()
        columns = [("", list(map(str, self.index)))]
        for name, values in figures.items():
            cells = numbers.p_values(values, 4) if name == "p" else numbers.column(values, 5)
            columns.append((str(name), ["" if cell == "NA" else cell for cell in cells]))
        columns += [(str(name), list(map(str, self[name]))) for name in self.columns if name == "change"]
        return Grid(str(self.columns.name or ""), columns).text()
