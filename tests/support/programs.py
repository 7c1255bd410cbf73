"""Generated C as a program of its own, so that any compiler, sanitizer or emulator can run it."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.support import tool
from treec.codegen.answer_kinds import BATCH_KINDS
from treec.reference import Answers
from treec.runtime.host import glue
from treec.runtime.library import signature_of
from treec.toolchain.compiler import Compiler, build

WARNINGS = ("-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror")
SANITIZERS = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
DIALECTS = {
    "gcc": ("-std=c99",),
    "clang": ("-std=c99",),
    "g++": ("-x", "c++"),
    "clang++": ("-x", "c++"),
}


def assert_no_warnings(sources, *flags, compilers=DIALECTS):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in sources.files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        for compiler in compilers:
            command = [tool(compiler), *DIALECTS[compiler], *WARNINGS, *flags, "-S", "-o", "out.s"]
            done = subprocess.run(
                [*command, f"{sources.name}.c"], cwd=folder, capture_output=True, text=True
            )
            assert (done.returncode, done.stderr) == (0, ""), f"{compiler}: {done.stderr[:3000]}"


def program_runner(compiler="gcc", flags=("-O1", *SANITIZERS), launcher=()):
    """A `run` for `verification.checking.check`. The flags are all that the compiler gets."""

    def run(sources, rows):
        signature = signature_of(sources)
        driver = Path(__file__).with_name("driver.c").read_text()
        files = {**sources.files, "host-glue.c": glue(sources), "test-driver.c": driver}
        defines = [f"-DHAS_BATCH={int(signature.has_batch)}", f"-DSLOTS={rows.shape[1]}"]
        program = build(Compiler((tool(compiler),)), files, [*flags, *defines], "", ["-lm"])
        shapes = [signature.answers.get(kind, (0, "u1")) for kind in BATCH_KINDS]
        sizes = [rows[0].nbytes, *(width * np.dtype(dtype).itemsize for width, dtype in shapes)]
        command = [*launcher, program, str(len(rows)), *map(str, sizes)]
        done = subprocess.run(command, input=rows.tobytes(), capture_output=True, timeout=300)
        assert (done.returncode, done.stderr) == (0, b""), done.stderr.decode()[:3000]
        paths, start = {}, 0
        for path in ["one row", "batch"][: 1 + signature.has_batch]:
            arrays = {}
            for kind in filter(signature.answers.get, BATCH_KINDS):
                width, dtype = signature.answers[kind]
                array = np.frombuffer(done.stdout, dtype, len(rows) * width, start)
                arrays[kind], start = array.reshape(len(rows), width), start + array.nbytes
            paths[path] = Answers(**arrays)
        return paths

    return run
