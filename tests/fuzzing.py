"""Seeded random formulas and damaged model files. For a long run: python tests/fuzzing.py formulas|files SEEDS."""

import random
import sys
import traceback
import warnings

import numpy as np
import pandas as pd

import deviance as dv
from deviance.design.functions import FUNCTIONS
from deviance.formula import nodes
from deviance.formula.parse import parse, parse_expression
from deviance.formula.terms import expand, substituted, updated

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


def try_formula(seed, frame):
    """It is refused in words, or else whatever text we write for it means the same when read again."""
    draw = random.Random(seed)
    text, change = random_formula(draw), f"{draw.choice(['', '', '. * 2', '-.', '.^2'])} ~ {expression(draw, 2)}"
    try:
        formula = parse(text)
        for node in nodes.walk(formula.predictors):
            assert shape(reread(node.text, parse_expression)) == shape(node), text
        terms = expand(formula, ("x", "a b"))
        assert meaning(expand(reread(terms.text))) == meaning(terms), text
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", dv.DevianceWarning)
            model = dv.lm(text, frame)
            model.predict(frame, unseen="missing")
        changed, written = updated(terms, change), substituted(formula, change)
        assert meaning(expand(reread(changed.text))) == meaning(changed), (text, change)
        assert shape(reread(written.text).predictors) == shape(written.predictors), (text, change)
    except dv.DevianceError:
        return None
    return model
