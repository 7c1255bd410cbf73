"""From C sources to one small program for each function that is to be run."""

import functools
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from treec.errors import ModelError, ToolError, option
from treec.files import write_files
from treec.runtime.emulation.image import HARNESS, Image, read_image
from treec.targets import Chip
from treec.templating import render
from treec.toolchain.cache import cached, make_key
from treec.toolchain.cross import CrossCompiler, find_cross_compiler

# Where flash and RAM start. qemu's boards have memory there too, so they can run the same image.
_MEMORY = {"arm": (0x1000, 0x2000_0000), "riscv": (0x8000_1000, 0x8400_0000)}

# The linker is told of more memory than any part has, so that an overflow can be measured.
_AVR_LINK = (
    "-Wl,--defsym=__TEXT_REGION_LENGTH__=0x7f0000",
    "-Wl,--defsym=__DATA_REGION_LENGTH__=0xff00",
)

# These keep the harness one function that calls no other, whatever flags came before them.
_PLAIN_HARNESS = ("-Os", "-fno-lto", "-ffunction-sections", "-w")
_NO_HELPERS = {"avr": ("-mno-call-prologues",), "riscv": ("-mno-save-restore",)}


class TooBigError(ModelError):
    """A program needs more flash or RAM than the chip has."""

    def __init__(self, message: str, shortfall: str = "") -> None:
        super().__init__(message)
        self.shortfall = shortfall  # the message in a few words, for a table


@dataclass(frozen=True)
class Entry:
    """A function of one row: `result f(row)`, or with a width, `void f(row, result[width])`."""

    header: str
    function: str
    dtype: DTypeLike = np.int32
    width: int | None = None
    returns_first: bool = False  # it returns the first of its results, and writes the rest

    @property
    def result_size(self) -> int:
        return np.dtype(self.dtype).itemsize * (self.width or 1)


@dataclass(frozen=True)
class Firmware:
    """A linked program: one function, and a harness that calls it for each row."""

    entry: Entry
    row_size: int  # bytes
    compiler: CrossCompiler
    image: Image

    @property
    def chip(self) -> Chip:
        return self.compiler.chip

    def check_flash(self) -> None:
        # The harness stands in for start-up code, which every real program has.
        self._check("flash", self.image.flash + self.image.harness.size, self.chip.flash)

    def check_ram(self, stack: int) -> None:
        needed = self.image.ram + stack + self.row_size + self.entry.result_size
        self._check("RAM", needed, self.chip.ram)

    def _check(self, memory: str, needed: int, available: int | None) -> None:
        if available is not None and needed > available:
            over = f"{needed - available:,}"
            raise TooBigError(
                f"{self.entry.function} needs {needed:,} bytes of {memory}, {over} more than the "
                f"{self.chip.name} has; use a smaller model or encoding, "
                f"or choose a larger chip with {option('cpu')}",
                shortfall=f"{over} bytes over the chip's {memory}",
            )


def build_firmware(
    files: Mapping[str, str],
    entries: Sequence[Entry],
    cpu: str,
    row_size: int,
    flags: Sequence[str] = (),
) -> list[Firmware]:
    """Compile the .c and .cpp files once, at -Os unless `flags` differ; link once per entry."""
    compiler = find_cross_compiler(cpu)
    files = {**files, **_support_files(compiler)}
    tools = (compiler.compiler.description, *compiler.compile_flags, *compiler.link_flags)
    settings = make_key(*tools, *flags, *files, *files.values())

    @functools.cache
    def objects(folder: Path) -> list[str]:
        write_files({folder / name: text for name, text in files.items()})
        sources = [name for name in files if name.endswith((".c", ".cpp"))]
        return [compiler.compile(folder, source, flags) for source in sources]

    def build(entry: Entry, shared: Path) -> Firmware:
        harness = _harness(entry, row_size)
        elf = cached(
            make_key(settings, harness),
            ".elf",
            lambda cache: _link(compiler, shared, objects(shared), harness, flags, cache),
        )
        return Firmware(entry, row_size, compiler, read_image(elf.read_bytes()))

    with tempfile.TemporaryDirectory() as shared:
        return [build(entry, Path(shared)) for entry in entries]


def _support_files(compiler: CrossCompiler) -> dict[str, str]:
    files = {}
    if compiler.chip.family != "avr":  # avr-gcc has a layout of its own for each part
        flash, ram = _MEMORY[compiler.chip.family]
        files["layout.ld"] = render(
            "runtime/emulation/layout.ld.j2", harness=HARNESS, flash=hex(flash), ram=hex(ram)
        )
    if not compiler.has_memset:
        files["treec-memory.c"] = render("runtime/emulation/memory.c.j2")
    return files


def _harness(entry: Entry, row_size: int) -> str:
    dtype = np.dtype(entry.dtype)
    return render(
        "runtime/emulation/harness.c.j2",
        harness=HARNESS,
        entry=entry,
        row_size=row_size,
        result_type={"f": "float", "d": "double"}.get(dtype.char, f"{dtype.name}_t"),
    )


def _link(
    compiler: CrossCompiler,
    folder: Path,
    objects: list[str],
    harness: str,
    given: Sequence[str],
    cache: Path,
) -> Path:
    write_files({folder / "treec-harness.c": harness})
    # The given flags may change how functions are called, so the harness needs them too.
    plain = (*given, *_PLAIN_HARNESS, *_NO_HELPERS.get(compiler.chip.family, ())) if given else ()
    objects = [*objects, compiler.compile(folder, "treec-harness.c", plain)]
    elf = cache / "image.elf"
    layout = _AVR_LINK if compiler.chip.family == "avr" else ("-Wl,-T,layout.ld",)
    flags = (*given, f"-Wl,-e,{HARNESS}", *layout)
    try:
        compiler.link(folder, objects, flags, elf)
    except ToolError:
        if compiler.chip.flash is None:
            raise
        # Far past the end of flash, addresses no longer fit their instructions.
        compiler.link(folder, objects, (*flags, "-Wl,--noinhibit-exec"), elf)
        if read_image(elf.read_bytes()).flash <= compiler.chip.flash:
            raise
    return elf
