"""What an emulator saw, and what both emulators need to report it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cffi

from treec.errors import ToolError
from treec.ir import Array
from treec.runtime.emulation.firmware import Firmware
from treec.templating import render
from treec.toolchain.compiler import build_library

UNWRITTEN = 0xA5  # fills results and the stack, to show what a function never wrote


@dataclass(frozen=True)
class Trace:
    """A function's results for some rows, and what it took to compute them."""

    results: Array  # a line for each row: bytes from an emulator, which `measure` gives their type
    counts: Array  # for each row: instructions, or cycles on AVR, from entry to return
    stack: int  # bytes, the most that any row used
    reached: Array  # for each byte of the image's code, whether execution began there


def failure(firmware: Firmware, what: str) -> ToolError:
    return ToolError(
        f"{firmware.entry.function} {what} on the emulated {firmware.chip.name}, "
        f"built by {firmware.compiler.name}; please report this with the model"
    )


def load_helper(template: str, declarations: str, libraries: Sequence[str] = ()) -> tuple[Any, Any]:
    """Build and open a piece of host C; return cffi's handle and the library.

    In `declarations`, each function starts with EXPORT, without which Windows would hide it.
    """
    files = {"helper.c": render(f"runtime/emulation/{template}", declarations=declarations)}
    path = build_library(files, ["-O2"], libraries)
    ffi = cffi.FFI()
    ffi.cdef(declarations.replace("EXPORT ", ""))
    return ffi, ffi.dlopen(str(path))
