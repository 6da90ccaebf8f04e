"""The page knows a model's notes by their wording, so these fail when the two drift apart."""

import ast
import re
import string
from pathlib import Path

import numpy as np
import pytest
from helpers import quietly, random_table

import deviance as dv
from deviance.fitting.notes import OPTIMISM
from deviance.report.page.notes import Note, wordings

ROWS = random_table(150)
GAPPY = ROWS.assign(x=ROWS["x"].mask(ROWS.index % 10 == 0))
COLUMNS = GAPPY[["number", "x", "z", "u", "v", "many"]].assign(one=1, twin=ROWS["z"])
ODD = ROWS[["number", "few"]].assign(
    few=ROWS["few"].cat.as_ordered(), blank=["", "a"] * 75, name=list(map("n{}".format, range(150)))
)


def outline(node):
    """A string of the source, with empty braces for its values."""
    if isinstance(node, ast.JoinedStr):
        return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) else None


def fields(text):
    return {name for _, name, *_ in string.Formatter().parse(text) if name}


def test_every_known_note_is_still_worded_so_in_the_source():
    files = Path(dv.__file__).parent.rglob("*.py")
    written = {outline(node) for file in files for node in ast.walk(ast.parse(file.read_text("utf-8")))}
    stale = [kind for kind, each in wordings().items() if re.sub(r"\{\w+\}", "{}", each["en"]) not in written]
    assert stale == [], "Reword these in report/templates/page/notes.toml as the source now has them."


@pytest.mark.parametrize("kind", wordings())
def test_a_note_is_taken_for_no_other_and_its_korean_has_only_its_values(kind):
    each = wordings()[kind]
    assert Note.of(each["en"].format(**dict.fromkeys(fields(each["en"]), "12"))).kind == kind
    assert fields(each.get("ko", "")) <= fields(each["en"])


@pytest.mark.parametrize(
    "fit",
    [
        lambda: dv.lm("number ~ .", ODD),
        lambda: dv.lm("number ~ number + x^2 + log(v)", GAPPY, weights=np.arange(150) % 9).robust(cluster="few"),
        lambda: dv.glm("cost ~ x", ROWS, family="poisson"),
        lambda: dv.lm("number ~ .", COLUMNS, prepare=[dv.DropNearZeroVariance(), dv.DropCorrelated(), dv.KeepBest(2)]),
        lambda: dv.lm("number ~ . + log(u)", COLUMNS.drop(columns=["one", "twin"]), prepare=[dv.Impute(), dv.Scale()]),
        lambda: dv.lm("number ~ x + many + few", GAPPY, prepare=[dv.Impute("knn"), dv.PoolRare(0.1)]),
        lambda: dv.lm("number ~ .", COLUMNS, prepare=[dv.PrincipalComponents(2)]),
        lambda: dv.step(dv.lm("number ~ x + z", ROWS, prepare=[dv.DropCorrelated()])),
    ],
)
def test_the_notes_of_real_fits_have_korean(fit):
    notes = [Note.of(text) for text in quietly(fit).notes if OPTIMISM not in text or "KeepBest" in text]
    korean = [note.said_in("ko") for note in notes if not note.is_worded_elsewhere]
    assert korean and [text for text in korean if re.search(r"[a-z]+ [a-z]+|\d [a-z]", text)] == []


def test_counts_listings_and_phrases_are_put_into_korean():
    note = Note.of("DropCorrelated dropped 1,200 columns for correlations over 0.9: 키, b and 1,198 more.")
    assert note.said_in("ko") == "높은 상관(0.9 초과) 때문에 변수 1,200개를 제거했습니다: 키, b 외 1,198개."
    assert note.said_in("en") == note.text


def test_a_note_of_another_version_stays_as_it_is():
    note = Note.of("Something {new}.")
    assert (note.said_in("ko"), note.is_grave, note.is_worded_elsewhere) == ("Something {new}.", False, False)
