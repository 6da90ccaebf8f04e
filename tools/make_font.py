"""Makes the figures' font: `python tools/make_font.py NanumBarunGothic.ttf`."""

import sys
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont

NAMES = {1: "Deviance Sans", 2: "Regular", 3: "DevianceSans", 4: "Deviance Sans", 6: "DevianceSans"}
NAMES[13] = "This Font Software is licensed under the SIL Open Font License, Version 1.1."

font = TTFont(sys.argv[1], recalcTimestamp=False)
options = subset.Options(hinting=False, layout_features=[], name_IDs=[0], notdef_outline=True)
options.drop_tables += ["FFTM", "GSUB", "GPOS", "vhea", "vmtx"]
subsetter = subset.Subsetter(options)
subsetter.populate(unicodes=font.getBestCmap())
subsetter.subset(font)
for table in font["cmap"].tables:
    table.cmap.setdefault(0x2212, table.cmap[0x2013])  # the minus sign of tick labels, as an en dash
for number, text in NAMES.items():
    font["name"].setName(text, number, 3, 1, 0x409)
font.save(Path(__file__).parents[1] / "src/deviance/display/figures/font/DevianceSans.ttf")
