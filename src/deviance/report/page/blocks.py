"""What a page is made of. All their text is plain, and the template escapes it."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

lazy import matplotlib
lazy from matplotlib.figure import Figure

from deviance.display import numbers
from deviance.display.text import width as text_width

MOST_ROWS = 60  # of a table
_MOST_KEYS = 4  # in the legend of a panel
_PANEL = (4.6, 3.3)  # inches, at which a figure's text can be read on a phone
_SVG = {
    "svg.fonttype": "path",
    "svg.image_inline": True,
    "svg.hashsalt": "deviance",
    "savefig.bbox": None,
}  # outlines need no font


class Block:
    @property
    def kind(self) -> str:
        """The template's macro for it."""
        return type(self).__name__.lower()


@dataclass(frozen=True)
class Text(Block):
    text: str
    role: str = ""  # "aside", "heading", "failure" or "code"


@dataclass(frozen=True)
class Item:
    text: str
    is_grave: bool = False


@dataclass(frozen=True)
class Bullets(Block):
    items: Sequence[Item]


@dataclass(frozen=True)
class Tiles(Block):
    """A few headline figures, each as its name, its value and a remark."""

    figures: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Grid(Block):
    """The first cell of a row names it. The columns in `wordy` hold words, and the others numbers."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    wordy: Sequence[int] = ()
    marked: Sequence[int] = ()  # rows to draw the eye to


@dataclass(frozen=True)
class Picture(Block):
    title: str
    note: str
    source: str
    width: int  # pixels
    is_panel: bool

    @classmethod
    def of(cls, figure: Figure, is_panel: bool) -> Picture:
        """The title and notes leave the figure, to wrap as the page's own text. A panel takes half the page's width."""
        title, note = figure.get_suptitle(), figure.get_supxlabel().replace("\n", " ")
        for text in figure.texts:
            if text.get_text() in (title, figure.get_supxlabel()):
                text.set(visible=False, in_layout=False)
        width, height = figure.get_size_inches()
        has_room = len(figure.axes) == 1 and all(len(legend.get_texts()) <= _MOST_KEYS for legend in figure.legends)
        if is_panel := is_panel and has_room:
            figure.set_size_inches(_PANEL[0] + 0.9 * bool(figure.legends), max(_PANEL[1], height - 1.3))
        else:
            if has_room and figure.axes[0].axison:  # a list of names needs only their width
                longest = max((text_width(each.get_text()) for each in figure.axes[0].get_yticklabels()), default=0)
                width = min(width, 4.4 + 0.07 * longest)
            figure.set_size_inches(width, max(height - 0.5, 1.6))
        drawing = io.BytesIO()
        with matplotlib.rc_context(_SVG):  # type: ignore[arg-type]
            figure.savefig(
                drawing, format="svg", dpi=160, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
            )
        source = "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
        return cls(title, note, source, round(110 * figure.get_figwidth()), is_panel)


def figure_text(value: float, digits: int = 3) -> str:
    """A number for a reader, with a dash for what is missing."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if 10 ** (digits - 1) <= abs(value) < 1e12 or (value % 1 == 0 and abs(value) < 1e12):
        return f"{value:z,.0f}"
    return format(value, f"#.{digits}g")


def p_text(p: float) -> str:
    return "–" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def share_text(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.1%}"


def count_text(count: float) -> str:
    """Weights can make a count fractional."""
    return f"{count:,.0f}" if abs(count - round(count)) < 1e-9 * count or not count else numbers.number(count, 6)
