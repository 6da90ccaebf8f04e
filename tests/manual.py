"""Follows a page of the manual as a reader would, in the current folder. docs/contributing.md gives the conventions."""

import doctest
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import warnings
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

import deviance as dv
from deviance.cli.main import main

ROOT = Path(__file__).parents[1]
FENCED = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    language: str
    path: str | None  # the file that it makes or edits
    text: str
    line: int


def blocks_of(text):
    found = [Block(*match.groups(), text.count("\n", 0, match.start()) + 1) for match in FENCED.finditer(text)]
    assert len(re.findall("```|~~~", text)) == 2 * len(found), "A block is fenced in a way that would not be run."
    return found


def shows(shown, printed):
    """Spacing is free, and `...` stands for anything."""
    return doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)


class Reader:
    def __init__(self, page):
        self.page = page
        self.names = {}
        self.printed = None

    def follow(self, text):
        blocks = blocks_of(text)
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            where = f"{self.page.name}, line {block.line}"
            if block.path is not None:
                self.write(block, where)
            elif block.language == "text":
                assert self.printed is not None, f"{where}: no code printed this."
                assert shows(block.text, self.printed), f"{where}: the code printed\n{self.printed}"
            else:
                self.printed = {"python": self.python, "sh": self.shell}[block.language](block)
                if "Warning: " in self.printed:
                    assert following and "Warning: " in following.text, f"{where} hides a warning:\n{self.printed}"

    def write(self, block, where):
        path, text = Path(block.path), block.text
        if path.parts[0] == "src" and not Path("src").exists():
            shutil.copytree(Path(dv.__file__).parent, "src/deviance", ignore=shutil.ignore_patterns("__pycache__"))
        if block.language == "diff":
            text = path.read_text(encoding="utf-8")
            for hunk in block.text.split("@@\n"):
                lines = hunk.splitlines()
                old, new = ("".join(f"{line[1:]}\n" for line in lines if line[:1] != sign) for sign in "+-")
                assert text.count(old) == 1, f"{where}: {path} must hold these lines once:\n{old}"
                text = text.replace(old, new)
        path.write_text(text, encoding="utf-8")

    def python(self, block):
        if Path("src").exists():
            return self.in_edited_source(block.text)
        with redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
            warnings.simplefilter("always", dv.DevianceWarning)
            warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
            exec(compile("\n" * block.line + block.text, self.page, "exec"), self.names)
        return printed.getvalue()

    def in_edited_source(self, code):
        environment = os.environ | {"PYTHONPATH": str(Path("src").resolve())}
        command = [sys.executable, "-Xutf8", "-Werror", "-c", code]
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def shell(self, block):
        return "".join(self.command(shlex.split(line, comments=True)) for line in block.text.splitlines())

    def command(self, words):
        match words:
            case ["deviance", *arguments, "<", source]:
                return run_deviance(arguments, Path(source).read_bytes())
            case ["deviance", *arguments]:
                return run_deviance(arguments)
            case ["cat", path]:
                return Path(path).read_text(encoding="utf-8")
            case ["make", target]:  # this and the next are what CI itself runs, so only their names are checked
                assert f"\n{target}:" in (ROOT / "Makefile").read_text(encoding="utf-8")
            case ["pip", "install", wanted]:
                project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
                assert wanted in [".", *(f".[{extra}]" for extra in project["optional-dependencies"])]
            case _:
                raise AssertionError(f"{self.page.name} has a command that cannot be checked: {words}")
        return ""


def run_deviance(arguments, given=None):
    result = CliRunner().invoke(main, arguments, input=given, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output
