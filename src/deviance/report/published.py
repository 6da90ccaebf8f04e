"""A regression table as text, Markdown, HTML, LaTeX and Excel. In each, a name is only ever text."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from deviance.display.document import Document, Grid, Lines, Section
from deviance.display.text import printable
from deviance.report.wording import environment
from deviance.runtime.errors import DevianceError, check_choice
from deviance.runtime.files import checked_path, replacing

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*-'"},  # no ligatures, and no option for the \\ before them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}


@dataclass(frozen=True)
class Cell:
    text: str = ""
    stars: str = ""
    number: float | None = None  # for a spreadsheet,
    style: str = ""  # with the format that shows it as the text


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#^@{}]|:(?=/)|(?<=www)\.", r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def _latex_figure(text: str) -> str:
    return re.sub(r"(?<!e)-", "$-$", text)


@dataclass(frozen=True, repr=False, eq=False)
class RegressionTable(Document):
    """Models side by side. `table` has a row for each coefficient, and `statistics` a column for each model."""

    table: pd.DataFrame
    statistics: pd.DataFrame
    notes: list[str]
    _head: list[str]
    _body: list[list[Cell]]
    _foot: list[list[Cell]]

    def _sections(self) -> list[Section]:
        rows = [*self._body, [Cell()] * len(self._head), *self._foot]
        columns = [
            (f" {heading}" if at else "", [row[at].text + (f"{row[at].stars:3}" if at else "") for row in rows])
            for at, heading in enumerate(self._head)
        ]
        return [Grid("", columns), Lines(self.notes)]

    def _repr_html_(self) -> str:
        return self.to_html()

    def _rendered(self, template: str, **helpers: Callable[[str], str]) -> str:
        parts = {"head": self._head, "body": self._body, "foot": self._foot, "notes": self.notes}
        return environment().get_template(f"tables/{template}").render(parts | helpers) + "\n"

    def to_markdown(self) -> str:
        """A pipe table, then the notes."""
        return self._rendered("table.md", text=_markdown)

    def to_html(self) -> str:
        """A fragment to put in a page."""
        return self._rendered("table.html")

    def to_latex(self) -> str:
        """A `tabular`, then the notes. It needs no package, except one for any Hangul."""
        return self._rendered("table.tex", text=_latex, figure=_latex_figure)

    def to_excel(self, path: Any) -> None:
        """One sheet, in which estimates are numbers at full precision."""
        try:
            import xlsxwriter
        except ImportError:
            raise DevianceError("Writing Excel files needs XlsxWriter. Install it: pip install xlsxwriter") from None
        with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
            self._fill(book, book.add_worksheet("Regression"))
        _write(path, content.getvalue())

    def _fill(self, book: Any, sheet: Any) -> None:
        rows = [list(map(Cell, self._head)), *self._body, *self._foot, *([Cell(note)] for note in self.notes)]
        ruled = {0, len(self._body), len(self._body) + len(self._foot)}
        styles: dict[tuple[Any, ...], Any] = {}
        for down, row in enumerate(rows):
            for across, cell in enumerate(row):
                look = {"num_format": cell.style or "@", "bold": not down, "bottom": int(down in ruled)}
                look["align"] = "center" if across else "left"
                if (key := tuple(look.values())) not in styles:
                    styles[key] = book.add_format(look)
                if cell.number is None:
                    sheet.write_string(down, across, cell.text + cell.stars, styles[key])
                else:
                    sheet.write_number(down, across, cell.number, styles[key])
        sheet.set_column(0, 0, min(max((len(row[0].text) for row in self._body), default=0), 60) + 22)
        sheet.set_column(1, len(self._head) - 1, 20)

    def save(self, path: Any) -> None:
        """In the format that the extension names: .md, .html, .tex, .xlsx or .txt."""
        texts = {
            ".md": self.to_markdown,
            ".html": lambda: f'<!doctype html>\n<meta charset="utf-8">\n<title>Regression</title>\n{self.to_html()}',
            ".tex": self.to_latex,
            ".txt": lambda: f"{self!r}\n",
        }
        extension = Path(checked_path(path)).suffix.lower()
        check_choice("The file's extension", extension, [*texts, ".xlsx"])
        if extension == ".xlsx":
            self.to_excel(path)
        else:
            _write(path, texts[extension]().encode())


def _write(path: Any, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
