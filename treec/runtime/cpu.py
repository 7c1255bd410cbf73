"""The instruction sets that a predictor can be built for, and which of them this CPU has."""

import math
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# numpy asks the CPU and the operating system at import, so no compiler is needed to find out.
from numpy._core._multiarray_umath import __cpu_features__

from treec.errors import OptionError
from treec.toolchain.compiler import Compiler

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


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
    is_arm = INSTRUCTION_SETS["neon"].is_present
    known = ["neon", "plain"] if is_arm else [name for name in INSTRUCTION_SETS if name != "neon"]
    if name not in known:
        listed = ", ".join(known)
        raise OptionError(f"unknown instructions {name!r} for this CPU; choose from {listed}")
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


def c_library_name() -> str:
    """On Linux, the C library that this process has loaded, as in "glibc 2.36"; else nothing."""
    if platform.system() != "Linux":
        return ""
    with suppress(OSError, ValueError):
        return os.confstr("CS_GNU_LIBC_VERSION") or "musl"
    return "musl"


def core_count() -> int:
    """The cores that this process may run on, or fewer if its container has a CPU quota."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *map(math.ceil, _cpu_quotas())])


def _cpu_quotas() -> Iterator[float]:
    """In cores, the quota of this process's control group and of each group above it."""
    with suppress(OSError, ValueError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            # Version 1 has a folder for each controller, and keeps the two numbers apart.
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                files = (_CGROUPS / controllers / folder / name for name in names)
                with suppress(OSError, ValueError):  # "max" is no number, and means no quota
                    quota, period = (int(n) for file in files for n in file.read_text().split())
                    if quota > 0:
                        yield quota / period
