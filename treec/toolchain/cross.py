"""Compilers for microcontrollers: the user's cross-gcc, or else zig from the ziglang package."""

import functools
import importlib.metadata
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from treec.errors import ToolError
from treec.targets import Chip, Family, find_chip
from treec.toolchain.compiler import Compiler, find_zig

# For each family: the Debian packages that bring its gcc, then the names that the gcc may have.
_GCC: dict[Family, tuple[str, ...]] = {
    "arm": ("gcc-arm-none-eabi", "arm-none-eabi-gcc"),
    "riscv": (
        "gcc-riscv64-unknown-elf",
        "riscv32-unknown-elf-gcc",
        "riscv64-unknown-elf-gcc",
        "riscv-none-elf-gcc",
        "riscv64-elf-gcc",
    ),
    "avr": ("gcc-avr and avr-libc", "avr-gcc"),
}
_COMPILE = ("-Os", "-ffreestanding", "-ffunction-sections", "-fdata-sections")
_ZIG_COMPILE = ("-g0", "-fno-unwind-tables", "-fomit-frame-pointer", "-fno-sanitize=all")


@dataclass(frozen=True)
class CrossCompiler:
    """A compiler with the flags for one chip."""

    chip: Chip
    name: str  # the program and its version, for reports
    compiler: Compiler
    compile_flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    has_memset: bool

    def compile(self, folder: Path, source: str, flags: Sequence[str] = ()) -> str:
        """Compile one C or C++ file in `folder`; return the object file's name."""
        arguments = [*self.compile_flags, *flags, "-I.", "-c", f"./{source}", "-o", f"{source}.o"]
        self.compiler.run(arguments, folder)
        return f"{source}.o"

    def link(self, folder: Path, objects: Sequence[str], flags: Sequence[str], elf: Path) -> None:
        """Link without start-up code, dropping all that the entry point does not use."""
        arguments = [*objects, "-Wl,--gc-sections", *self.link_flags, *flags, "-o", str(elf)]
        self.compiler.run(arguments, folder)


def find_cross_compiler(cpu: str) -> CrossCompiler:
    """The compiler that TREEC_CROSS_CC names (a gcc, or "zig"), else gcc on the PATH, else zig."""
    chip = find_chip(cpu)
    packages, *names = _GCC[chip.family]
    chosen = os.environ.get("TREEC_CROSS_CC")
    if chosen != "zig":
        for name in [chosen] if chosen else names:
            if path := shutil.which(name):
                return _gcc(chip, os.path.abspath(path))
        if chosen:
            raise ToolError(f"TREEC_CROSS_CC names {chosen}, which is not a program; correct it")
    if chip.zig_flags and (zig := find_zig()):
        return _zig(chip, zig)
    remedy = f"install {names[0]} (on Debian: {packages})"
    if chip.zig_flags:
        remedy += ", or run pip install ziglang"
    raise ToolError(f"no compiler for {cpu} was found: {remedy}")


@functools.cache
def _gcc(chip: Chip, path: str) -> CrossCompiler:
    gcc = Compiler((path,))
    name = f"{Path(path).stem} {gcc.run(['-dumpversion']).strip()}"
    target = chip.gcc_flags.split()
    has_libc, has_nano = (
        os.path.isabs(gcc.run([*target, f"-print-file-name={file}"]))
        for file in ("libc.a", "libc_nano.a")
    )
    libraries = ["-nostartfiles", "-lm"] if has_libc else ["-nostdlib", "-lgcc"]
    if has_nano:
        libraries.append("--specs=nano.specs")
    # With a C library, -fbuiltin gives the code of a usual build, in which a loop may call memset.
    compile_flags = (*target, *_COMPILE, "-fbuiltin" if has_libc else "-fno-builtin")
    return CrossCompiler(chip, name, gcc, compile_flags, (*target, *libraries), has_libc)


@functools.cache
def _zig(chip: Chip, zig: Compiler) -> CrossCompiler:
    name, target = f"zig {importlib.metadata.version('ziglang')}", chip.zig_flags.split()
    # At the link, -Os is for zig's own helpers, and -g keeps the symbols.
    link_flags = (*target, "-Os", "-g")
    compile_flags = (*target, *_COMPILE, *_ZIG_COMPILE)
    return CrossCompiler(chip, name, zig, compile_flags, link_flags, has_memset=True)
