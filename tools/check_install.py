"""Installs the project as a user would and runs the README's first examples: `python tools/check_install.py wheel git`.

Each way gets a clean environment outside the checkout, with no extras. `git` installs the last commit.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*command, folder):
    """The command's output. Without PYTHONPATH, it can import only what is installed."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{done.stdout}Failed: {shlex.join(map(str, command))}")
    return done.stdout


def wheel(folder):
    """A wheel built from the source archive. It must hold the files under src that git tracks, and no others."""
    run(*UV, "build", "--out-dir", "dist", ROOT, folder=folder)
    (built,) = folder.glob("dist/*.whl")
    with zipfile.ZipFile(built) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    tracked = set(run("git", "ls-files", folder=ROOT / "src").splitlines())
    if held != tracked:
        sys.exit(f"The wheel lacks {sorted(tracked - held)}, and holds {sorted(held - tracked)} that git does not.")
    return built


def git(folder):
    return f"git+{ROOT.as_uri()}@{run('git', 'rev-parse', 'HEAD', folder=ROOT).strip()}"


def run_readme(programs, folder):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    example = re.search(r"^```python\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)[1]
    shell = "".join(re.findall(r"^```sh\n(.*?)^```", readme, re.MULTILINE | re.DOTALL))
    arguments = shlex.split(re.search(r"^deviance (.*)", shell, re.MULTILINE)[1], comments=True)
    if not run(programs / "python", "-c", example, folder=folder):
        sys.exit("The README's example printed nothing.")
    before = set(folder.iterdir())
    if not run(programs / "deviance", *arguments, folder=folder) and set(folder.iterdir()) == before:
        sys.exit("The README's command printed nothing and wrote nothing.")


def check(way):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(*UV, "venv", "--python", sys.executable, "environment", folder=folder)
        run(*UV, "pip", "install", "--python", "environment", way(folder), folder=folder)
        programs = folder / "environment" / "bin"
        run_readme(programs, folder)
        version = run(programs / "deviance", "--version", folder=folder).strip()
    print(f"From {way.__name__}: {version} runs the README's first example and command.")


if __name__ == "__main__":
    for each in sys.argv[1:] or ["wheel", "git"]:
        check({"wheel": wheel, "git": git}[each])
