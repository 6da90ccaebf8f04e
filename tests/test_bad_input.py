"""Damaged model files, the stated limits, and what fuzzing has found."""

import errno
import hashlib
import io
import json
import os
import pickle
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from fuzzing import file_of, formula_table, try_damaged_file, try_edited_file, try_formula
from helpers import close, refuses
from saved_models import KINDS, model_of, rows

import deviance as dv
from deviance.store import archive


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.model"


def members_of(kind, path):
    with zipfile.ZipFile(io.BytesIO(file_of(kind, path))) as saved:
        return {name: saved.read(name) for name in saved.namelist()}


def rezip(path, members, reseal=False, method=zipfile.ZIP_DEFLATED, **header):
    if reseal:
        others = (name for name in members if name != "format.json")
        header["sha256"] = {name: hashlib.sha256(members[name]).hexdigest() for name in others}
    members = members | {"format.json": json.dumps(json.loads(members["format.json"]) | header)}
    with zipfile.ZipFile(path, "w", method) as file:
        for name, content in members.items():
            file.writestr(name, content)


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


@pytest.mark.parametrize("content", [b"", b"y,x\n1,2\n", pickle.dumps({}), b"PK\5\6" + bytes(18)])
def test_other_files_are_not_models(content, path):
    path.write_bytes(content)
    with refuses(str(path), "not a saved model"):
        dv.load(path)


def test_a_wrong_path_is_named(path):
    for wrong, words in ((path, "No such file"), (path.parent, "directory"), (None, "path of a file")):
        with refuses(words):
            dv.load(wrong)


def test_a_truncated_file_says_so(path):
    path.write_bytes(file_of("glm", path)[:-30])
    with refuses("damaged", "cut short"):
        dv.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    rezip(path, members_of("glm", path), version=archive.current_version() + 1, release="99.0", sha256=None)
    with refuses("newer deviance", "99.0", "Upgrade"):
        dv.load(path)


def test_a_file_that_another_tool_compressed_opens(path):
    rezip(path, members_of("glm", path))
    assert str(dv.load(path)) == str(model_of("glm"))


def test_an_edited_file_fails_its_checksum(path):
    members = members_of("glm", path)
    rezip(path, members | {"model.json": members["model.json"].replace(b'"threshold":0.3', b'"threshold":0.4')})
    with refuses("model.json has changed"):
        dv.load(path)
    rezip(path, members | {"run.py": b""})
    with refuses("added or removed"):
        dv.load(path)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"record":"recipe"', '"record":"os.getcwd"', "something unknown"),
        ('"threshold":0.3', '"threshold":"0.3"', "threshold of its fit has the wrong type"),
        ('"threshold":0.3', '"threshold":NaN', "NaN is not JSON"),
        ('"threshold":0.3', '"threshold":3', "threshold"),
        ('"threshold":0.3,', "", "wrong fields: threshold"),
        ('"threshold":0.3', '"threshold":0.3,"table":1', "wrong fields: table"),
        ('"threshold":0.3', '"threshold":' + "[" * 100_000, "damaged"),
        ('"classes":[0,1]', '"classes":[1,1]', "classes"),
        ('"fitter":"glm"', '"fitter":"network"', "recipe"),
        ('{"column":"x"}', '{"expression":"getcwd(x)"}', "cannot call getcwd"),
        ('{"column":"x"}', '{"expression":"cbind(x, x)"}', "transformations"),
    ],
    ids=lambda text: text[:30],
)
def test_wrong_contents_are_refused_even_with_the_right_checksums(old, new, words, path):
    members = members_of("glm", path)
    rezip(path, members | {"model.json": members["model.json"].replace(old.encode(), new.encode())}, reseal=True)
    with refuses("damaged", words):
        dv.load(path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (npy(np.array([{}], object)), "plain numbers"),
        (npy(np.zeros(1)).replace(b"(1,), }          ", b"(99999999999,), }"), "size that it declares"),
        (npy(np.zeros(2)), "basis"),
        (npy(np.full(5, np.nan)), "basis"),
    ],
    ids=range(4),
)
def test_wrong_arrays_are_refused(content, words, path):
    members = members_of("glm", path)
    name = re.search(r'"centres":{"array":"(\w+)"', members["model.json"].decode())[1]
    rezip(path, members | {f"{name}.npy": content}, reseal=True)
    with refuses("damaged", words):
        dv.load(path)


def test_a_full_disk_keeps_the_old_model(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = file_of("glm", path)
    monkeypatch.setattr(os, "fsync", full)
    with refuses("disk is full"):
        model_of("lm").save(path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [before]


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_JSON_BYTES"])
def test_what_is_too_large_to_load_is_not_saved(limit, path, monkeypatch):
    before = file_of("glm", path)
    monkeypatch.setattr(archive, limit, 1_000)
    with refuses("too large", "limit is 1,000"):
        dv.load(path)
    with refuses("too large to save"):
        model_of("lm").save(path)
    assert path.read_bytes() == before


CAPPED = """
import resource, sys
import numpy as np, pandas as pd
import deviance as dv
dv.set_threads(1)
wide = pd.DataFrame(np.random.default_rng(0).random((100, 400))).add_prefix("x").rename(columns={"x0": "y"})
dv.lm("y ~ x1", wide).save(sys.argv[1] + "2")
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**27,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
formulas = ["x1 + " * 200_000, "(" * 999_000, "-" * 999_000, "x1:" * 300_000, "`" + "a" * 999_000, ".^9"]
formulas += ["a" + "\\u0301\\u0316" * 400_000, "factor(x1):factor(x2):factor(x3):factor(x4):factor(x5)"]
for attempt in [*(lambda text=text: dv.lm("y ~ " + text, wide) for text in formulas), lambda: dv.load(sys.argv[1])]:
    try:
        attempt()
    except dv.DevianceError as error:
        print(ascii(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_the_limits_hold_under_a_cap_on_memory_and_time(path):
    rezip(path, members_of("glm", path) | {"array0.npy": bytes(2**27)})
    run = subprocess.run([sys.executable, "-c", CAPPED, path], capture_output=True, text=True)
    expected = ["longer than 1,000,000", *["nested more than 100"] * 3, "syntax error", "more than 50,000 terms"]
    expected += ["accents", "limit is 5,000", "would unpack to"]
    assert run.returncode == 0, run.stderr
    assert all(words in line for words, line in zip(expected, run.stdout.splitlines(), strict=True)), run.stdout


@pytest.mark.parametrize("kind", KINDS)
def test_fuzzed_files(kind, path):
    sound, frame = file_of(kind, path), rows()
    for seed in range(12):
        try_damaged_file(f"{kind}{seed}", sound, path)
        try_edited_file(f"{kind}{seed}", sound, path, frame)


def test_fuzzed_formulas(path):
    frame = formula_table()
    assert sum(try_formula(seed, frame, path) for seed in range(250)) > 40


@pytest.mark.parametrize("term", ["(x > 1)", "(!ok)", "(k %/% 2):x", "(x > 1):g"])
def test_an_operator_stays_whole_through_an_update(term):
    frame = formula_table()
    close(dv.lm(f"y ~ {term}", frame).update("~ . + z").fitted, dv.lm(f"y ~ {term} + z", frame).fitted)


def test_an_operator_stays_whole_through_a_search():
    frame = formula_table().assign(y=lambda d: d.y + 9 * (d.x > 1) + 9 * d.k)
    assert dv.step(dv.lm("y ~ k", frame), "~ (x > 1) + k").terms == ["k", "x > 1"]


def test_text_can_be_compared_with_a_number():
    assert dv.model_matrix("~ I(g == 1)", {"g": ["1", "a", "b"]}).iloc[:, 1].tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "call", ["cbind(" + "bs(x, df=1000), " * 201 + "x)", "I(x %in% c(" + "1:99999, " * 11 + "1))"], ids=range(2)
)
def test_a_formula_cannot_make_endless_columns_or_constants(call):
    with refuses("more than"):
        dv.lm(f"y ~ {call}", formula_table())


def test_a_sum_stays_whole_as_the_dot_of_a_response():
    assert dv.lm("y + x ~ k", formula_table()).update(". * 2 ~ .").formula == "(y + x) * 2 ~ k"


def test_a_function_name_begins_with_a_letter():
    with refuses("cannot call ²log"):
        dv.lm("y ~ ²log(x)", formula_table())
