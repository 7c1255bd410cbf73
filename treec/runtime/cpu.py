"""The instruction sets that a predictor can be built for, and which of them this CPU has."""

import os
import platform
from pathlib import Path
from typing import NamedTuple

# numpy asks the CPU and the operating system at import, so no compiler is needed to find out.
from numpy._core._multiarray_umath import __cpu_features__

from treec.errors import OptionError
from treec.toolchain.compiler import Compiler


class InstructionSet(NamedTuple):
    flags: tuple[str, ...]
    features: tuple[str, ...]  # as numpy names them

    @property
    def is_present(self) -> bool:
        return all(__cpu_features__.get(feature) for feature in self.features)


# The fastest first.
INSTRUCTION_SETS = {
    "avx512": InstructionSet(("-mavx512f", "-mavx512bw"), ("AVX512F", "AVX512BW")),
    "avx2": InstructionSet(("-mavx2",), ("AVX2",)),
    "neon": InstructionSet((), ("ASIMD",)),
    "plain": InstructionSet((), ()),
}


def present_sets() -> list[str]:
    return [name for name, entry in INSTRUCTION_SETS.items() if entry.is_present]


def flags_for(name: str, compiler: Compiler) -> tuple[str, ...]:
    """They allow this set and nothing more, so its features are all that a CPU must have."""
    if name not in INSTRUCTION_SETS:
        raise OptionError(
            f"unknown instructions {name!r}; choose from {', '.join(INSTRUCTION_SETS)}"
        )
    is_zig = any(Path(word).stem in ("zig", "ziglang") for word in compiler.command)
    baseline = ("-mcpu=baseline",) * is_zig  # it alone assumes this very CPU unless told
    return ("-O2", *baseline, *INSTRUCTION_SETS[name].flags)


def choose_set(wanted: str | None) -> str:
    present = present_sets()
    if wanted and wanted not in present:
        raise OptionError(f"this CPU cannot run {wanted!r}; choose from {', '.join(present)}")
    return wanted or present[0]


def system_name() -> str:
    """What a library must have been built on to load here."""
    return f"{platform.system()} {platform.machine()}"


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
