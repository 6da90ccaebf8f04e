import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

PASSWORD = "s3cret-Pa55"


@pytest.fixture(scope="session")
def postgresql():
    """The URL of a throwaway PostgreSQL on loopback."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        (pytest.fail if os.environ.get("DEVIANCE_NEEDS_POSTGRESQL") else pytest.skip)("needs Debian's postgresql")
    owner = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:

        def run(program, *arguments):
            command = [installed[-1].with_name(program), "-D", "cluster", *arguments]
            subprocess.run(command, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(folder, owner)
            shutil.chown(Path(folder, "password"), owner)
        run("initdb", "--username=analyst", "--pwfile=password", "--auth=scram-sha-256", "-EUTF8", "--no-locale", "-N")
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql://analyst:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, which calls nobody."""
    if (program := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("DEVIANCE_NEEDS_CHROMIUM") else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=[f"--disable-{each}" for each in quiet])
        yield chromium
        chromium.close()
