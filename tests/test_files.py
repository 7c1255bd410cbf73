import subprocess
import sys

import pytest

from treec.errors import FileError
from treec.files import replacing, write_files


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("model.json", "old")]


def test_when_space_runs_out_neither_file_of_a_pair_changes(tmp_path):
    pytest.importorskip("resource")
    write_files({tmp_path / "a.h": "old", tmp_path / "a.c": "old"})
    script = (
        "import resource, sys; from pathlib import Path; from treec.files import write_files\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); folder = Path(sys.argv[1])\n"
        "write_files({folder / 'a.h': 'new', folder / 'a.c': 'new' * 1000})"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert "FileError: cannot write" in done.stderr
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"a.h": "old", "a.c": "old"}


@pytest.mark.parametrize("place", ["file/inside.c", "folder"])
def test_a_place_that_cannot_be_written_is_named(tmp_path, place):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(FileError, match=f"cannot write .*{place}"):
        write_files({tmp_path / place: "text"})


def test_an_unchanged_file_is_not_touched(tmp_path):
    write_files({tmp_path / "a.c": "same"})
    before = (tmp_path / "a.c").stat()
    write_files({tmp_path / "a.c": "same"})
    assert (tmp_path / "a.c").stat().st_ino == before.st_ino


def test_a_link_and_the_permissions_survive(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.touch(0o600)
    link.symlink_to(real)
    write_files({link: "new"})
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )
