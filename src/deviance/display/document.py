"""A result laid out once, then shown as text on a terminal or HTML in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from deviance.display.text import LINE_WIDTH, padded, printable, width, wrapped


@dataclass(frozen=True)
class Lines:
    lines: Sequence[str]

    def text(self) -> str:
        return "\n".join(
            wrapped(line, "", "    ") if width(line) > LINE_WIDTH else printable(line) for line in self.lines
        )

    def html(self) -> str:
        return f"<p>{'<br>'.join(escape(line.strip()) for line in self.lines)}</p>"


@dataclass(frozen=True)
class Bullets:
    title: str
    items: Sequence[str]

    def text(self) -> str:
        return "\n".join([self.title, *(wrapped(item, "- ", "  ") for item in self.items)])

    def html(self) -> str:
        items = "".join(f"<li>{escape(item)}</li>" for item in self.items)
        return f"<p><b>{escape(self.title)}</b></p><ul>{items}</ul>"


@dataclass(frozen=True)
class Grid:
    """Columns of text. One without a heading holds words and is set left; the others are set right."""

    title: str
    columns: Sequence[tuple[str, Sequence[str]]]
    footer: str = ""

    def text(self) -> str:
        columns = []
        for heading, cells in self.columns:
            texts = [printable(text) for text in (heading, *cells)]
            room = max(map(width, texts))
            columns.append([padded(text, room, left=not heading) for text in texts])
        lines = [printable(self.title), *(" ".join(row).rstrip() for row in zip(*columns, strict=True))]
        return "\n".join(line for line in [*lines, *(["---", self.footer] if self.footer else [])] if line)

    def html(self) -> str:
        head = "".join(f"<th>{escape(heading)}</th>" for heading, _ in self.columns)
        columns = [
            [f'<td style="text-align:{"right" if heading else "left"}">{escape(cell)}</td>' for cell in cells]
            for heading, cells in self.columns
        ]
        body = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        return f"<p><b>{escape(self.title)}</b></p>{table}<p><small>{escape(self.footer)}</small></p>"


Section = Lines | Bullets | Grid


class Document:
    """A base for results: they say what their sections are, and printing follows."""

    def _sections(self) -> Sequence[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(section.text() for section in self._sections())

    def _repr_html_(self) -> str:
        # The classes keep a notebook from reading the dollar signs in names as mathematics.
        body = "".join(section.html() for section in self._sections())
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
