"""Makes the figures' font: `python tools/make_font.py NanumBarunGothic.ttf`."""

import sys
import unicodedata
from pathlib import Path

from fontTools import subset
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont

NAMES = {1: "Deviance Sans", 2: "Regular", 3: "DevianceSans", 4: "Deviance Sans", 6: "DevianceSans"}
NAMES[13] = "This Font Software is licensed under the SIL Open Font License, Version 1.1."
# The original has no minus sign, draws < and > as brackets, and draws a backslash as the won sign.
LOOKS = {"−": "-", "<": "＜", ">": "＞", "\\": "＼"}
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", "`´^~˘˙¨˚˝ˇ¸˛", strict=True)
)


def accented(font, letter, accent):
    """Adds a glyph of the letter with the accent centred above or below it, and returns its name."""
    glyphs, names, em = font["glyf"], font.getBestCmap(), font["head"].unitsPerEm
    is_below = accent in "¸˛"
    base, mark = names[ord("ı" if letter == "i" and not is_below else letter)], names[ord(accent)]
    own, its = glyphs[base], glyphs[mark]
    scale = min(1, 0.36 * em / (its.xMax - its.xMin))
    across = (own.xMin + own.xMax - scale * (its.xMin + its.xMax)) / 2
    up = -scale * its.yMax if is_below else own.yMax + 0.06 * em - scale * its.yMin
    pen, name = TTGlyphPen(glyphs), f"{base}_{mark}"
    pen.addComponent(base, (1, 0, 0, 1, 0, 0))
    pen.addComponent(mark, (scale, 0, 0, scale, round(across), round(up)))
    glyphs[name] = glyph = pen.glyph()
    glyph.recalcBounds(glyphs)
    font["hmtx"][name] = font["hmtx"][base][0], glyph.xMin
    return name


font = TTFont(sys.argv[1], recalcTimestamp=False)
options = subset.Options(hinting=False, layout_features=[], name_IDs=[0], notdef_outline=True)
options.drop_tables += ["FFTM", "GSUB", "GPOS", "vhea", "vmtx"]
subsetter = subset.Subsetter(options)
subsetter.populate(unicodes=font.getBestCmap())
subsetter.subset(font)
added = {ord(character): font.getBestCmap()[ord(look)] for character, look in LOOKS.items()}
for code in range(0xC0, 0x180):
    if (parts := unicodedata.normalize("NFD", chr(code)))[-1] in ACCENTS:
        added[code] = accented(font, parts[0], ACCENTS[parts[-1]])
font.setGlyphOrder(font["glyf"].glyphOrder)
for table in font["cmap"].tables:
    table.cmap |= added
font["hmtx"][font.getBestCmap()[ord(" ")]] = (font["head"].unitsPerEm * 3 // 10, 0)  # so that small words stay apart
for number, text in NAMES.items():
    font["name"].setName(text, number, 3, 1, 0x409)
font.save(Path(__file__).parents[1] / "src/deviance/display/figures/font/DevianceSans.ttf")
