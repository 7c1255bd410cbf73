import os
import shutil
import signal
import subprocess
import sys

import pytest

from treec.errors import FileError, ToolError
from treec.toolchain import cache, compiler
from treec.toolchain.compiler import build_library, find_compiler

SOURCE = {"one.c": "int one(void) { return 1; }\n"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEC_CACHE", str(tmp_path))
    return tmp_path / "builds"


def store(key, content):
    def build(work):
        (work / "made").write_bytes(content)
        return work / "made"

    return cache.cached(key, ".bin", build)


def test_an_entry_is_built_once_in_a_private_folder(folder):
    assert store("key", b"first") == store("key", b"second")
    assert [path.read_bytes() for path in folder.iterdir()] == [b"first"]
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_user_with_no_home_gets_a_temporary_folder(monkeypatch, tmp_path):
    pwd = pytest.importorskip("pwd")
    for name in ("TREEC_CACHE", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    monkeypatch.chdir(tmp_path)
    assert store("homeless", b"built").read_bytes() == b"built"


def test_a_damaged_entry_is_built_again(folder):
    store("key", b"sound").write_bytes(b"sou")
    assert store("key", b"sound").read_bytes() == b"sound"


def test_a_folder_that_others_can_write_is_not_trusted(folder):
    planted = store("key", b"planted")
    folder.chmod(0o777)
    found = store("key", b"ours")
    assert found.read_bytes() == b"ours" and found.parent != planted.parent


def test_the_oldest_entries_go_when_it_is_full(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 250)
    for age, key in enumerate("ab"):
        os.utime(store(key, bytes(100)), (age, age))
    store("a", b"")
    store("c", bytes(100))
    assert sorted(path.name[0] for path in folder.iterdir()) == ["a", "c"]


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "No space"), FileError)],
)
def test_a_failed_build_leaves_nothing(folder, fault, raised):
    def build(work):
        (work / "half").write_text("half")
        raise fault

    with pytest.raises(raised):
        cache.cached("key", ".bin", build)
    assert not list(folder.iterdir())


def test_processes_can_build_one_library_at_once(folder):
    script = (
        "import ctypes; from treec.toolchain.compiler import build_library\n"
        f"print(ctypes.CDLL(str(build_library({SOURCE!r}))).one())"
    )
    runs = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in "abc"]
    assert [run.communicate()[0].strip() for run in runs] == [b"1"] * 3
    # The other is the library with which the compiler was tried.
    assert [path.suffix for path in folder.iterdir()] == [compiler.LIBRARY_SUFFIX] * 2


def test_a_library_for_another_cpu_is_not_found(monkeypatch):
    here = build_library(SOURCE)
    macros = find_compiler().macros(compiler.NATIVE_FLAGS)
    monkeypatch.setattr(compiler.Compiler, "macros", lambda *_: macros + "#define __NEW_UNIT__ 1\n")
    assert build_library(SOURCE) != here


def test_with_no_compiler_the_error_says_how_to_get_one(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(ToolError, match=r"install gcc or clang.*\[compiler\]"):
        build_library(SOURCE)


def test_a_compiler_that_fails_is_quoted_in_one_line():
    with pytest.raises(ToolError, match=r"^[^\n]* failed: [^\n]*broken[^\n]*$"):
        build_library({"bad.c": "#error broken\n"})


@pytest.mark.skipif(os.name != "posix" or not shutil.which("gcc"), reason="needs gcc and signals")
def test_a_signal_during_a_build_leaves_no_temporary_files(tmp_path):
    spool, pipe = tmp_path / "spool", tmp_path / "pipe.h"
    spool.mkdir()
    os.mkfifo(pipe)
    script = (
        "import sys; from treec.cli.process import *; from treec.toolchain.compiler import *\n"
        "with signals_as_exits(): build_library({'one.c': sys.argv[1]})"
    )
    process = subprocess.Popen(
        [sys.executable, "-c", script, f'#include "{pipe}"\n'],
        env=os.environ | {"TMPDIR": str(spool), "CC": "gcc"},
    )
    with pipe.open("w"):  # opens once the compiler is reading, and keeps it waiting
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert not [*spool.iterdir(), *(tmp_path / "builds").iterdir()]
