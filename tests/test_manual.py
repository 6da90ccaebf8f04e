"""The code in the README and the manual runs and prints what they show, and the API reference is complete."""

import inspect
import pkgutil
import re
from importlib import import_module

import pytest
from manual import ROOT, Reader

import deviance as dv
from deviance.cli.main import main
from deviance.design.functions import FUNCTIONS
from deviance.display.document import Document
from deviance.models.model import Model

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if "```" in text_of(page)], ids=lambda page: page.stem)
def test_a_page_can_be_followed(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    text = text_of(page)
    if 'environ["BANK_DATABASE"]' in text:
        monkeypatch.setenv("BANK_DATABASE", request.getfixturevalue("postgresql"))
    Reader(page).follow(text)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nprint(0.51)\n```\n```text\n0.52\n```", "the code printed"),
        ("```text\n0.52\n```", "no code printed"),
        ("- item\n  ```python\n  1 / 0\n  ```", "would not be run"),
        ("```sh\nls\n```", "cannot be checked"),
        ("```sh\ndeviance fit example:iris 'nothing ~ .'\n```", "nothing"),
        ("```python\nimport deviance as dv\ndv.glm('y ~ x', dict(x=[1, 2], y=[0, 1]))\n```", "hides a warning"),
    ],
)
def test_a_page_that_is_wrong_fails(text, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError, match=complaint):
        Reader(DOCS / "wrong.md").follow(text)


def test_the_readme_links_to_files_that_exist():
    links = re.findall(r"\]\(([^#)]*)", text_of(ROOT / "README.md"))
    assert links and [link for link in links if not (ROOT / link).exists()] == []


def test_every_make_target_that_is_named_exists():
    targets = set(re.findall(r"`make ([\w-]+)", "".join(map(text_of, PAGES))))
    assert "docs" in targets and targets <= set(re.search(r"\.PHONY:(.*)", text_of(ROOT / "Makefile"))[1].split())


def test_every_function_of_a_formula_and_every_flag_is_documented():
    assert [name for name in FUNCTIONS if not re.search(rf"`{name}[`(]", text_of(DOCS / "formulas.md"))] == []
    written = set(re.findall(r"-[\w-]+", text_of(DOCS / "command-line.md")))
    flags = [each.opts for command in main.commands.values() for each in command.params if each.opts[0][0] == "-"]
    assert [spellings for spellings in flags if written.isdisjoint(spellings)] == []


# A phrase of limits.md, and the constant in the source that it states.
LIMITS = {
    "{:,} characters": "formula.parse.MAX_LENGTH",
    "Nesting | {:,} levels": "formula.nodes.MAX_NESTING",
    "{:,} terms": "formula.terms.MAX_TERMS",
    "`model_matrix` | {:,} cells": "design.matrix.MAX_CELLS",
    "without a penalty | {:,} coefficients": "design.layout.MAX_COEFFICIENTS",
    "An elastic net | {:,} columns": "design.layout.MAX_COLUMNS",
    "A response | {:,} classes": "fitting.response.MAX_CLASSES",
    "{:,} weights": "fitting.network_training.MAX_WEIGHTS",
    "inputs | {:,} cells": "fitting.network_inputs.MAX_INPUT_CELLS",
    "`describe(by=)` | {:,} groups": "explore.describe.MOST_GROUPS",
    "{:,} resamples": "validation.resampling.MAX_RESAMPLES",
    "{:,} candidates": "validation.tune.MAX_CANDIDATES",
    "`model_matrix` | {:,} rows": "data.table.MOST_GATHERED",
}


def test_the_main_limits_are_those_of_the_source():
    phrases = [phrase.format(pkgutil.resolve_name(f"deviance.{name}")) for phrase, name in LIMITS.items()]
    assert [phrase for phrase in phrases if phrase not in text_of(DOCS / "limits.md")] == []


def referenced():
    paths = re.findall(r"^::: (\S+)", "".join(map(text_of, DOCS.glob("reference/*.md"))), re.MULTILINE)
    return {path: pkgutil.resolve_name(path) for path in paths}


def descendants(kind):
    return {kind}.union(*map(descendants, kind.__subclasses__()))


def test_the_reference_has_every_public_name():
    assert {f"deviance.{name}" for name in dv.__all__} - set(referenced()) == set()


def test_the_reference_has_every_kind_of_model_and_result():
    for module in pkgutil.walk_packages(dv.__path__, "deviance."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    listed = [each for each in referenced().values() if inspect.isclass(each)]
    kinds = {kind for kind in descendants(Model) | descendants(Document) if kind.__module__.startswith("deviance.")}
    # A base shows through the members that its subclasses inherit, and a streamed result is a variant of a listed one.
    unlisted = [kind for kind in kinds if not any(issubclass(each, kind) for each in listed)]
    assert [kind for kind in unlisted if not (kind.__name__.startswith("Streamed") and kind.__base__ in listed)] == []


def test_everything_in_the_reference_has_a_docstring():
    bare = {path for path, each in referenced().items() if not each.__doc__}
    for kind in filter(inspect.isclass, referenced().values()):
        for base in (base for base in kind.__mro__ if base.__module__.startswith("deviance.")):
            for name, member in vars(base).items():
                if not name.startswith("_") and hasattr(member, "__get__") and not inspect.getdoc(getattr(base, name)):
                    bare.add(f"{base.__name__}.{name}")
    assert bare <= {"Confusion.counts_shown", "Step.name", "Step.suitable"}  # internal, and left out of the pages
