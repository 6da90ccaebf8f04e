import errno
import os
import stat
import subprocess
import sys

import pytest

from deviance import DevianceError
from deviance.runtime.files import replacing


def write(path, content=b"new", error=None):
    with replacing(path) as file:
        file.write(content)
        if error:
            raise error


def test_a_file_appears_only_when_whole(tmp_path):
    with replacing(tmp_path / "모형") as file:
        file.write(b"new")
        assert not (tmp_path / "모형").exists()
        assert [stat.S_IMODE(each.stat().st_mode) for each in tmp_path.iterdir()] == [0o700]
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]


@pytest.mark.parametrize(
    ("error", "raised", "words"),
    [(OSError(errno.ENOSPC, "full"), DevianceError, "disk is full"), (KeyboardInterrupt(), KeyboardInterrupt, None)],
)
def test_a_failure_keeps_the_old_file_and_leaves_nothing(tmp_path, error, raised, words):
    write(tmp_path / "out", b"old")
    with pytest.raises(raised, match=words):
        write(tmp_path / "out", error=error)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_permissions_are_the_usual_ones_or_the_old_files(tmp_path):
    (tmp_path / "usual").touch()
    write(tmp_path / "out")
    assert (tmp_path / "out").stat().st_mode == (tmp_path / "usual").stat().st_mode
    (tmp_path / "out").chmod(0o640)
    write(tmp_path / "out")
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o640


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write(tmp_path / "pipe")
    assert os.read(reader, 10) == b"new"
    os.close(reader)


def test_redirected_standard_output_is_added_to(tmp_path):
    (tmp_path / "log").write_bytes(b"old ")
    code = "from deviance.runtime.files import replacing\nwith replacing('/dev/stdout') as file: file.write(b'new')"
    with open(tmp_path / "log", "ab") as log:
        subprocess.run([sys.executable, "-c", code], stdout=log, check=True)
    assert (tmp_path / "log").read_bytes() == b"old new"


@pytest.mark.parametrize(
    ("name", "words"), [("no/out", "folder does not exist"), (".", "a folder"), ("no/", "a folder")]
)
def test_a_wrong_place_is_named(tmp_path, name, words):
    with pytest.raises(DevianceError, match=words):
        write(f"{tmp_path}/{name}")
    assert not list(tmp_path.iterdir())
