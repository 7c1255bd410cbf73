import os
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


def test_a_failed_write_takes_away_the_folders_that_it_made(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(FileError):
        write_files({tmp_path / "new/deep/a.h": "text", tmp_path / "folder": "text"})
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_descriptor_is_written_where_it_stands(tmp_path):
    with (tmp_path / "log").open("a") as log:
        (tmp_path / "link").symlink_to(f"/dev/fd/{log.fileno()}")
        for _ in range(2):
            write_files({tmp_path / "link": "line\n"})
    assert (tmp_path / "log").read_text() == "line\nline\n"


def test_a_private_file_is_private_while_it_is_written(tmp_path):
    (tmp_path / "scores.csv").touch(0o600)
    with replacing(tmp_path / "scores.csv") as scratch:
        scratch.write_text("new")
        assert scratch.stat().st_mode & 0o777 == 0o600


def test_a_read_only_file_is_kept(tmp_path, monkeypatch):
    (tmp_path / "model.json").write_text("old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to any real file
    with pytest.raises(FileError, match="read-only"):
        write_files({tmp_path / "model.json": "new"})
    assert (tmp_path / "model.json").read_text() == "old"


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
