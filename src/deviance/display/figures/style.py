"""The one style. It is set on the artists, so that it holds whenever the figure is drawn and touches nothing else."""

import io
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import get_data_path, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, get_font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text

from deviance.display.text import printable, width, wrapped

# Okabe and Ito's colours, which stay apart under colour blindness. Markers and dashes repeat the distinction in print.
BLUE, RED, INK, GREY, PALE = "#0072B2", "#D55E00", "#222222", "#777777", "#E4E4E4"
COLOURS = (BLUE, RED, "#009E73", "#E69F00", "#CC79A7", "#56B4E9", INK, "#999999")
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*")
DASHES: tuple[Any, ...] = ("-", "--", "-.", ":") * 2
SMALL, NORMAL, LARGE = 8.5, 9.5, 11.5  # points
WIDE, SQUARE, PANEL = (6.8, 4.4), (5.4, 5.2), (3.9, 3.1)  # inches

_FONTS = (Path(__file__).with_name("font") / "DevianceSans.ttf", Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
_LETTERS_AN_INCH = 14.5  # of a note


class Chart(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def chart(size: tuple[float, float]) -> Chart:
    figure = Chart(size, dpi=110, facecolor="white", layout=ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.06))
    FigureCanvasAgg(figure)
    return figure


def styled(axes: Axes, ticks: int = 5) -> Axes:
    axes.set_facecolor("white")
    axes.grid(False)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set(color=GREY, linewidth=0.7)
    axes.tick_params(color=GREY, labelcolor=INK, labelsize=SMALL, length=3, width=0.7)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(ticker.MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(ticker.ScalarFormatter(useOffset=False, useMathText=False, usetex=False))
        axis.get_offset_text().set_fontsize(SMALL)
    return axes


def single(size: tuple[float, float] = WIDE) -> Axes:
    return styled(chart(size).add_subplot())


def panels(count: int, size: tuple[float, float] = PANEL, alone: tuple[float, float] = WIDE) -> list[Axes]:
    """In a grid up to three wide; one alone is larger."""
    if count == 1:
        return [single(alone)]
    columns = 2 if count in (2, 4) else 3
    rows, shrink = math.ceil(count / columns), 0.85 if columns == 3 else 1
    figure = chart((columns * size[0] * shrink, rows * size[1] * shrink + 0.7))
    grid = figure.add_gridspec(rows, columns)
    return [styled(figure.add_subplot(grid[at])) for at in range(count)]


def starts_a_row(axes: Any) -> bool:
    return bool(axes.get_subplotspec().is_first_col())


def listed(count: int, across: float = WIDE[0]) -> Axes:
    """As tall as so many named rows need."""
    return single((across, 1.7 + 0.22 * max(count, 3)))


def labelled(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    axes.set_xlabel(x, fontsize=NORMAL, color=INK)
    axes.set_ylabel(y, fontsize=NORMAL, color=INK)
    axes.set_title(title, loc="left", fontsize=NORMAL + 0.5, color=INK)


def named_rows(axes: Axes, names: Iterable[Any], room: int = 34) -> np.ndarray:
    """Names down the side, from the top. Returns their positions."""
    texts = shortened(names, room)
    axes.set_yticks(range(len(texts)), texts)
    axes.set_ylim(max(len(texts), 1) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    return np.arange(len(texts))


def named_columns(axes: Axes, names: Iterable[Any], level: int, room: int = 18) -> np.ndarray:
    """Names along the bottom, slanted unless they fit in `level` letters."""
    texts = shortened(names, room)
    is_crowded = len(texts) * (max(map(width, texts), default=0) + 1) > level
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    if 3.2 * len(texts) > level:
        slant = {"rotation": 90}
    axes.set_xticks(range(len(texts)), texts, **slant if is_crowded else {})
    return np.arange(len(texts))


def whole_numbers(axis: Axis, most: int = 6) -> None:
    axis.set_major_locator(ticker.MaxNLocator(most, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))


def logarithmic(axes: Axes, low: float, high: float) -> None:
    """The horizontal axis, with plain numbers as its ticks."""
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    decades = abs(math.log10(high) - math.log10(low))
    steps = ticker.LogLocator(subs=(1, 2, 5)) if decades < 3 else ticker.LogLocator(numticks=7)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]) if decades < 0.9 else steps)
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def guide(axes: Axes, x: float | None = None, y: float | None = None) -> None:
    """A line to judge against: upright at x, level at y, or else the diagonal."""
    look: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": ":", "zorder": 1.5}
    if x is not None:
        axes.axvline(x, **look)
    elif y is not None:
        axes.axhline(y, **look)
    else:
        middle = sum(axes.get_xlim()) / 2
        axes.axline((middle, middle), slope=1, **look)


def remark(axes: Axes, text: str, at: tuple[Any, Any], shift: tuple[float, float] = (0, 0), **look: Any) -> Any:
    """Small text, so many points away from a place in the data."""
    usual: dict[str, Any] = {"fontsize": SMALL, "color": INK, "va": "center", "textcoords": "offset points"}
    return axes.annotate(text, at, xytext=shift, **usual | look)


def empty(axes: Axes, reason: str) -> None:
    axes.text(0.5, 0.5, reason, transform=axes.transAxes, ha="center", va="center", fontsize=NORMAL, color=GREY)
    axes.set(xticks=[], yticks=[])


def key(axes: Axes, names: Sequence[str], title: str = "", of: str = "lines") -> None:
    """The legend of "lines", "points", "both" or "bars", beside the panels so that it hides nothing."""
    markers = {"lines": [""] * len(MARKERS), "bars": ["s"] * len(MARKERS)}.get(of, MARKERS)
    handles = [
        Line2D([], [], color=colour, marker=marker, linestyle=dash * (of in ("lines", "both")), markersize=5.5)
        for colour, marker, dash, _ in zip(COLOURS, markers, DASHES, names, strict=False)
    ]
    look: dict[str, Any] = {"frameon": False, "fontsize": SMALL, "title_fontsize": SMALL, "alignment": "left"}
    figure: Any = axes.figure
    legend = figure.legend(handles, shortened(names, 30), title=short(title, 24), loc="outside right center", **look)
    if figure.get_figwidth() > 7.7 and len(figure.axes) > 1:  # the panels keep their size
        figure.set_figwidth(figure.get_figwidth() + 0.8)
    for text in legend.findobj(Text):
        text.set_color(INK)


def finished(axes: Axes, title: str, notes: Iterable[str] = ()) -> Figure:
    """The figure of these axes, with a title above, notes below, and all its text literal and in our font."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    inches = figure.get_figwidth()
    figure.suptitle(short(title, int(inches * 11)), x=0.012, ha="left", fontsize=LARGE, color=INK)
    if note := " ".join(filter(None, dict.fromkeys(notes))):
        note = wrapped(note, room=int(inches * _LETTERS_AN_INCH))
        figure.supxlabel(note, x=0.012, ha="left", fontsize=SMALL - 0.5, color="#555555")
    for text in figure.findobj(Text):  # ticks that are made later copy the first
        font = FontProperties(fname=_font_for(text.get_text()), size=text.get_fontsize())
        text.set(fontproperties=font, parse_math=False, usetex=False)
    return figure


@cache
def _characters(font: Path) -> frozenset[str]:
    return frozenset(map(chr, get_font(font).get_charmap()))


def _font_for(text: str) -> Path:
    """A font given by its file has no second choice, so each text takes the one that lacks least of it."""
    return _FONTS[0] if text.isascii() else min(_FONTS, key=lambda font: len(set(text) - _characters(font)))


def short(name: Any, room: int = 34) -> str:
    """Cut in the middle, since names often differ only at their ends."""
    text = printable(unicodedata.normalize("NFC", str(name)))
    if width(text) <= room:
        return text
    head, tail = (sum(used < room / 2 for used in accumulate(map(width, each))) for each in (text, text[::-1]))
    return f"{text[:head]}…{text[len(text) - tail :]}"


def shortened(names: Iterable[Any], room: int) -> list[str]:
    """Names that differ are numbered if they would look alike."""
    names = list(map(str, names))
    texts = {name: short(name, room) for name in names}
    alike, seen = Counter(texts.values()), Counter[str]()
    for name, text in texts.items():
        seen[text] += 1
        texts[name] += f" ({seen[text]})" * (alike[text] > 1)
    return [texts[name] for name in names]
