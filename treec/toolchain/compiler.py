"""Finding the host's C compiler, and building shared libraries with it."""

import functools
import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from treec.errors import ToolError
from treec.toolchain.cache import cached, make_key

EXACT_FLAGS = ("-std=c99", "-ffp-contract=off")
LIBRARY_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
_CAUSE = re.compile("error|undefined|no space", re.IGNORECASE)
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
NATIVE_FLAGS = ("-O2", "-march=native" if _IS_X86 else "-mcpu=native")
_TRIAL = {"trial.c": "#include <math.h>\ndouble trial(double x) { return exp(x); }\n"}


@dataclass(frozen=True)
class Compiler:
    """A C compiler that takes gcc's options."""

    command: tuple[str, ...]

    def run(self, arguments: Sequence[str], folder: Path | None = None) -> str:
        """Its standard output. A failure is reported by its first error."""
        name = shlex.join(self.command)
        # A compiler that is killed leaves its temporary files, so they go where the build's do.
        temporary = dict.fromkeys(("TMPDIR", "TMP"), str(folder.absolute())) if folder else {}
        try:
            done = subprocess.run(
                [*self.command, *arguments],
                cwd=folder,
                env=os.environ | temporary,
                input="",
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise ToolError(
                f"cannot run {name}: {error.strerror}; set CC to a C compiler"
            ) from error
        if done.returncode:
            lines = done.stderr.splitlines() or [f"exit code {done.returncode}"]
            cause = next((line for line in lines if _CAUSE.search(line)), lines[0])
            raise ToolError(f"{name} failed: {cause.strip()}") from RuntimeError(done.stderr)
        return done.stdout

    @property
    def description(self) -> str:
        return _ask(self, ("--version",)).partition("\n")[0]

    def macros(self, flags: Sequence[str]) -> str:
        """Its predefined macros, which spell out its version and the CPU features it will use."""
        return _ask(self, (*flags, "-dM", "-E", "-x", "c", "-"))


@functools.cache
def _ask(compiler: Compiler, arguments: tuple[str, ...]) -> str:
    return compiler.run(arguments)


def find_zig() -> Compiler | None:
    found = importlib.util.find_spec("ziglang")
    return Compiler((sys.executable, "-m", "ziglang", "cc")) if found else None


def find_compiler() -> Compiler:
    """$CC, else the first of cc, gcc and clang on the path that works, else the ziglang package."""
    if chosen := os.environ.get("CC", "").strip():
        return Compiler(_split_command(chosen))
    faults = []
    for path in filter(None, map(shutil.which, ("cc", "gcc", "clang"))):
        compiler = Compiler((os.path.abspath(path),))
        if not (fault := _find_fault(compiler)):
            return compiler
        faults.append(fault)
    if zig := find_zig():
        return zig
    problem = f"no C compiler works ({faults[0]})" if faults else "no C compiler was found"
    raise ToolError(
        f'{problem}: install gcc or clang, or run pip install ".[compiler]" in the treec folder'
    )


def _split_command(text: str) -> tuple[str, ...]:
    if os.path.isfile(text):
        return (text,)
    # On Windows a backslash is part of a path, not an escape.
    return tuple(shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text))


@functools.cache
def _find_fault(compiler: Compiler) -> str | None:
    """Why it cannot build a small library. macOS has a `cc` that only offers to install one."""
    try:
        build_library(_TRIAL, (), compiler=compiler)
    except ToolError as error:
        return str(error)
    return None


def build(
    compiler: Compiler,
    files: Mapping[str, str],
    flags: Sequence[str],
    suffix: str = "",
    libraries: Sequence[str] = (),
    identity: str | None = None,
) -> Path:
    """Compile and link the .c files among `files`, or find the result in the cache.

    `identity` stands for the compiler and target in the key; by default, the compiler's version.
    """

    def compile_in(folder: Path) -> Path:
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        sources = [name for name in files if name.endswith(".c")]
        compiler.run([*flags, *sources, "-o", f"built{suffix}.out", *libraries], folder)
        return folder / f"built{suffix}.out"

    settings = [*compiler.command, identity or compiler.description, *flags, *libraries]
    return cached(make_key(*settings, *files, *files.values()), suffix, compile_in)


def build_library(
    files: Mapping[str, str],
    flags: Sequence[str] = NATIVE_FLAGS,
    libraries: Sequence[str] = (),
    compiler: Compiler | None = None,
) -> Path:
    """A shared library for this machine, keyed by its source, the compiler and the CPU."""
    compiler = compiler or find_compiler()
    macros, options = compiler.macros(flags), [*EXACT_FLAGS, *flags, "-shared"]
    # LLVM's clang for Windows imitates Microsoft's compiler, which has no -fPIC and no libm.
    if "#define _MSC_VER " not in macros:
        options, libraries = [*options, "-fPIC"], [*libraries, "-lm"]
    return build(compiler, files, options, LIBRARY_SUFFIX, libraries, macros)
