"""Windows, macOS and containers, as far as Linux can stand in. scripts/wine.py goes further."""

import re
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import treec
from tests.support import ROOT, assert_same_bits, tool
from treec.cli import main
from treec.errors import ToolError, UnsupportedError
from treec.runtime import cpu, saved
from treec.runtime.emulation import trace, unicorn
from treec.toolchain.compiler import Compiler, find_compiler, find_zig

MODEL = ROOT / "examples/models/booster.json"
ROWS = np.random.default_rng(0).integers(1, 11, (100, 9)).astype(np.float32)


def write_program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_a_compiler_that_cannot_build_is_passed_over(tmp_path, monkeypatch):
    pytest.importorskip("ziglang")
    gcc = tool("gcc")
    write_program(tmp_path / "cc", "echo 'xcode-select: error: no developer tools' >&2; exit 1")
    write_program(tmp_path / "gcc", f'PATH=/usr/bin exec {gcc} -nostdinc "$@"')  # no C library
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_compiler() == find_zig()
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(ToolError, match=r"no C compiler works .*no developer tools.*\[compiler\]"):
        find_compiler()
    working = write_program(tmp_path / "clang", f'PATH=/usr/bin exec {gcc} "$@"')
    assert find_compiler() == Compiler((str(working),))


def test_clang_for_windows_builds_a_helper_that_exports_its_function(tmp_path, monkeypatch):
    """The linker is a stand-in, which keeps its arguments and the object file."""
    keep = f'echo "$@" > {tmp_path}/arguments; for a; do case $a in *.o) cp $a {tmp_path}/object;;'
    write_program(tmp_path / "lld-link", f"{keep} esac; done; exit 1")
    target = f"--target=x86_64-pc-windows-msvc -ffreestanding -fuse-ld=lld -B{tmp_path}"
    monkeypatch.setenv("CC", f"{tool('clang')} {target}")
    with pytest.raises(ToolError, match="linker command failed"):
        trace.load_helper("unicorn_counter.c.j2", unicorn._DECLARATIONS)
    arguments = (tmp_path / "arguments").read_text().split()
    assert "-dll" in arguments and "m.lib" not in arguments
    assert b"/EXPORT:block_hook" in (tmp_path / "object").read_bytes()


def test_for_mingw_no_vector_is_moved_as_if_it_were_aligned(tmp_path):
    treec.emit(MODEL, tmp_path, backend="batch")

    def aligned_moves(*flags):
        gcc = Compiler((tool("x86_64-linux-gnu-gcc"),))
        gcc.run(["-O0", "-mavx2", *flags, "-c", "booster.c"], tmp_path)
        listing = subprocess.check_output([tool("objdump"), "-d", tmp_path / "booster.o"])
        return re.findall(rb"vmov(aps|apd|dqa)", listing)

    assert aligned_moves()
    assert not aligned_moves("-D__MINGW64__")


V1_FILES = {"cpu,cpuacct/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "5000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/", {"cpu.max": "12800000 100000\n"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "400000 100000\n", "pod/app/cpu.max": "max 100000\n"}, 4),
        ("5:pids:/\n4:cpu,cpuacct:/a", V1_FILES | {"cpu,cpuacct/cpu.cfs_quota_us": "200000\n"}, 2),
        ("4:cpu,cpuacct:/", V1_FILES | {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, 64),
        (None, {}, 64),
    ],
)
def test_threads_keep_to_a_containers_quota(groups, files, cores, tmp_path, monkeypatch):
    for name, text in (files | ({"own": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cpu, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(cpu, "_CGROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64), raising=False)
    assert cpu.core_count() == cores


def save_on(c_library, compiler, path, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("CC", tool(compiler))
        elsewhere.setattr(saved, "c_library_name", lambda: c_library)
        fast = treec.Predictor.__new__(treec.Predictor)  # its code need not load here
        fast._ir, fast._saved, fast.backend = treec.load(MODEL).to_ir(), None, "branches"
        fast.save(path, "plain")


def test_a_predictor_for_musl_is_built_again_or_refused_by_name(tmp_path, monkeypatch):
    save_on("musl", "musl-gcc", tmp_path / "alpine.treec", monkeypatch)
    loaded = treec.Predictor.load(tmp_path / "alpine.treec")
    assert_same_bits(loaded.predict_raw(ROWS), treec.load(MODEL).predict_raw(ROWS))
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(UnsupportedError, match=r"built for musl; .* on glibc \d"):
        treec.Predictor.load(tmp_path / "alpine.treec")


def test_a_predictor_for_another_glibc_is_used_if_it_loads(tmp_path, monkeypatch):
    save_on("glibc 2.99", "gcc", tmp_path / "newer.treec", monkeypatch)
    monkeypatch.setenv("CC", "no-such-compiler")
    loaded = treec.Predictor.load(tmp_path / "newer.treec")
    assert_same_bits(loaded.predict_raw(ROWS), treec.load(MODEL).predict_raw(ROWS))


def test_the_compile_command_writes_a_predictor(tmp_path, monkeypatch):
    def run(model, output, *options):
        line = ["compile", str(model), "-o", str(output), "--backend", "branches", *options]
        return CliRunner().invoke(main, line)

    file = tmp_path / "booster.treec"
    assert run(MODEL, file, "--instructions", "plain").exit_code == 0
    assert "would overwrite" in run(file, file).output
    foreign = "avx2" if "neon" in cpu.present_sets() else "neon"
    for name in ("sse9", foreign):
        assert "choose from" in run(MODEL, tmp_path / "other", "--instructions", name).output
    assert list(tmp_path.iterdir()) == [file]
    monkeypatch.setenv("CC", "no-such-compiler")
    loaded = treec.Predictor.load(file)
    assert (loaded.instructions, loaded.backend) == ("plain", "branches")
    assert_same_bits(loaded.predict_raw(ROWS), treec.load(MODEL).predict_raw(ROWS))
