"""Seeded random formulas and damaged model files. For a long run: python tests/fuzzing.py formulas|files SEEDS."""

import contextlib
import copy
import io
import random
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import quietly
from saved_models import KINDS, model_of, rows

import deviance as dv
from deviance.design.functions import FUNCTIONS
from deviance.formula import nodes
from deviance.formula.parse import parse, parse_expression
from deviance.formula.terms import expand, substituted, updated
from deviance.store.archive import read_archive, write_archive

NAMES = ["x", "z", "g", "k", "ok", "day", "나이", "`a b`", "`\\``", "`if`", "`.`", ".", "pi", "T", "y"]
CONSTANTS = ["0", "1", "2", "3", "0.5", "1e308", "1e999", "1e-320", "0x1F", "2L", "TRUE", "NA", "NULL", "Inf", "NaN"]
CONSTANTS += ['"a"', "'b\"'", '""', '"2024-01-05"', "c(1, 2)", "c()", 'c("a", "b")', "1:3", "0.1000000000000001"]
OPERATORS = [*"+++-*/:^<&|", "**", "%in%", "%%", "%/%", "==", "!=", ">=", "&&"]
NOISE = [*"()`'\"\\~,=.$#;[]{}%!-+ \n\t\0", "\u1112\u1161", "\u0301", "\ud800", "²", "٣", "\u00a0", "_", "1e", "0x"]


def formula_table():
    draw = np.random.default_rng(0)
    numbers = {name: draw.uniform(0.1, 3, 24) for name in ["y", "x", "z", "나이", "a b", "`", "if", "."]}
    others = {"g": [*"abc"] * 8, "k": [1, 2, 3, 4] * 6, "ok": draw.random(24) < 0.5}
    frame = pd.DataFrame({**numbers, **others, "day": pd.date_range("2024-01-01", periods=24)})
    return frame.assign(z=frame.z.mask(frame.index == 5))


def expression(draw, depth):
    kind = draw.random() if depth else 0
    if kind < 0.25:
        return draw.choice(NAMES[:4] if draw.random() < 0.5 else NAMES if draw.random() < 0.6 else CONSTANTS)
    if kind < 0.55:
        return f"{expression(draw, depth - 1)} {draw.choice(OPERATORS)} {expression(draw, depth - 1)}"
    if kind < 0.68:
        return draw.choice(["({})", "({})", "({})", "-{}", "+{}", "(!{})", "I({})"]).format(expression(draw, depth - 1))
    name = draw.choice(sorted(FUNCTIONS))
    arguments = [expression(draw, depth - 1)]
    for parameter in FUNCTIONS[name].parameters.split()[1:]:
        if parameter[0] == "*" or draw.random() < 0.3:
            value = expression(draw, depth - 1) if parameter[0] == "*" else draw.choice(CONSTANTS)
            arguments.append(value if parameter == "..." else f"{parameter.strip('*?')} = {value}")
    return f"{name}({', '.join(arguments)})"


def random_formula(draw):
    text = f"{'y' if draw.random() < 0.8 else expression(draw, 2)} ~ {expression(draw, draw.randint(1, 4))}"
    while draw.random() < 0.15:
        at = draw.randrange(len(text) + 1)
        text = text[:at] + draw.choice([*NOISE, ""]) + text[at + draw.randint(0, 1) :]
    return text


def shape(node):
    """The whole tree, where nodes themselves compare only by text."""
    if isinstance(node, nodes.Call | nodes.Sum):
        return getattr(node, "function", None) or node.signs, [shape(part) for part in node.arguments]
    return node and (node.text, repr(getattr(node, "value", None)))


def meaning(terms):
    parts = sorted(sorted(repr(shape(variable)) for variable in term) for term in terms.terms)
    return shape(terms.response), parts, terms.intercept, [shape(offset) for offset in terms.offsets]


def reread(text, read=parse):
    try:
        return read(text)
    except dv.DevianceError as error:
        raise AssertionError(f"our own text {text!r} does not parse") from error


def try_formula(seed, frame, path):
    """Whatever text we write for it means the same when read again, and if it can be fitted it can be saved."""
    draw = random.Random(seed)
    text, change = random_formula(draw), f"{draw.choice(['', '', '. * 2', '-.', '.^2'])} ~ {expression(draw, 2)}"
    with contextlib.suppress(dv.DevianceError):
        formula = parse(text)
        for node in nodes.walk(formula.predictors):
            assert shape(reread(node.text, parse_expression)) == shape(node), text
        terms = expand(formula, ("x", "a b"))
        assert meaning(expand(reread(terms.text))) == meaning(terms), text
        changed, written = updated(terms, change), substituted(formula, change)
        assert meaning(expand(reread(changed.text))) == meaning(changed), (text, change)
        assert shape(reread(written.text).predictors) == shape(written.predictors), (text, change)
    try:
        model = quietly(dv.lm, text, frame)
    except dv.DevianceError:
        return False
    model.save(path)
    expected, found = (quietly(each.predict, frame, unseen="missing") for each in (model, dv.load(path, frame)))
    assert found.equals(expected), text
    return True


ODD_VALUES = [None, True, 0, -1, 1, 2, 10**12, 10**400, 0.5, -1e308, "", "x", "text", [], [[]], ["x"], [0], {}]
ODD_VALUES += [{"number": "nan"}, {"number": "inf"}, {"pairs": []}, {"list": []}, {"array": "array0"}]
ODD_VALUES += [{"column": "nowhere"}, {"expression": "poly(x, 3)"}, {"expression": "1"}, {"expression": "f(x)"}]


def places(data):
    """Every container and key in some JSON data."""
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from places(data[key])


def edit_json(draw, data):
    every = list(places(data))
    (holder, key), (other, other_key) = draw.choices(every, k=2)
    kind, value = draw.random(), holder[key]
    if kind < 0.15:
        del holder[key]
    elif kind < 0.25 and isinstance(holder, list):
        holder.insert(key, value)
    elif kind < 0.5 and type(value) in (int, float, bool):
        holder[key] = not value if isinstance(value, bool) else value + draw.choice([-1, 1])
    else:
        holder[key] = copy.deepcopy(other[other_key] if kind < 0.65 else draw.choice(ODD_VALUES))


def edit_array(draw, array):
    if array.size and draw.random() < 0.6:
        whole = [-2, -1, 0, 1, 2, 100, len(array), 2**31 - 1, *(array.flat[draw.randrange(array.size)],) * 3]
        value = draw.choice([np.nan, np.inf, -1, 0, 0.5, 1e30] if array.dtype.kind == "f" else whole)
        array.flat[draw.randrange(array.size)] = np.array(value).astype(array.dtype)
        return array
    with np.errstate(invalid="ignore"):
        retyped = [array.astype(kind) for kind in ("f4", "f8", "i8", "i1", "u8", "?")]
    reshaped = [array[1:], array[:0], array[..., :-1], array.T, array[None], array[::-1], np.array(1.0)]
    return draw.choice([*retyped, *reshaped, np.concatenate([array, array])])


def try_edited_file(seed, sound, path, frame):
    """With checksums made to match, the file is refused or gives a model that never crashes."""
    draw = random.Random(seed)
    data, arrays = read_archive(io.BytesIO(sound))
    if draw.random() < 0.6:
        edit_json(draw, data)
    else:
        name = draw.choice(sorted(arrays))
        arrays[name] = edit_array(draw, arrays[name])
    with open(path, "wb") as file:
        write_archive(file, data, arrays)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            model = dv.load(path)
        except dv.DevianceError:
            return
        uses = [lambda: model.predict(frame, "class"), lambda: dv.load(path, frame), model.summary().to_dict]
        for use in (lambda: model.predict(frame, unseen="missing"), *uses):
            with contextlib.suppress(dv.DevianceError):
                use()


def try_damaged_file(seed, sound, path):
    """The file is refused, unless the damage missed all that matters."""
    draw, content = random.Random(seed), bytearray(sound)
    at = draw.randrange(len(sound)) if draw.random() < 0.5 else draw.randrange(len(sound) - 900, len(sound))
    content[at : at + draw.choice([0, 1, 1, 1, 4, len(sound)])] = draw.randbytes(draw.choice([0, 1, 1, 1, 4]))
    path.write_bytes(content)
    try:
        model = dv.load(path)
    except dv.DevianceError:
        return
    model.save(path, with_rows=True)
    assert path.read_bytes() == sound


def file_of(kind, path):
    model_of(kind).save(path, with_rows=True)
    return path.read_bytes()


def long_run(target, seeds, path):
    frame = formula_table() if target == "formulas" else rows()
    files = [] if target == "formulas" else [file_of(kind, path) for kind in KINDS]
    for seed in range(seeds):
        try:
            if target == "formulas":
                try_formula(seed, frame, path)
            else:
                try_damaged_file(seed, files[seed % len(files)], path)
                try_edited_file(seed, files[seed % len(files)], path, frame)
        except Exception:
            print(f"Seed {seed}:", traceback.format_exc(-2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        long_run(sys.argv[1], int(sys.argv[2]), Path(folder, "fuzzed.model"))
