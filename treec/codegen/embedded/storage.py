"""Constant tables that stay in flash. All hold integers, so that one macro can read them."""

import functools
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from treec.codegen.common.literals import CArray, c_type, narrowest_type, table
from treec.ir import Array
from treec.targets import Cpu

AVR_LARGEST_OBJECT = 32_760  # bytes; avr-gcc refuses 32 KB
AVR_NEAR_BYTES = 60_000  # what 16-bit addresses reach, less room for the user's own tables


@dataclass(frozen=True, eq=False)
class Stored:
    stem: str  # its identifier, after the model's prefix
    values: Array

    @property
    def size(self) -> int:
        return self.values.nbytes

    @property
    def bits(self) -> int:
        return 8 * self.values.itemsize

    @property
    def type(self) -> str:
        return c_type(self.values.dtype)

    @functools.cached_property
    def whole(self) -> CArray:
        return table(self.values, self.values.dtype)

    @property
    def parts(self) -> list[CArray]:
        """Pieces that are small enough for AVR, and of even size, as code may follow them."""
        values = np.pad(self.values, (0, self.size % 2 if self.size else 2))
        step = AVR_LARGEST_OBJECT // values.itemsize
        return [table(values[at : at + step], values.dtype) for at in range(0, len(values), step)]


def store(stem: str, values: Any, dtype: Any = None) -> Stored:
    """Integers get the narrowest type unless told; floats are kept as their bits."""
    array = np.asarray(values, dtype).ravel()
    if array.dtype.kind == "f":
        return Stored(stem, array.view(f"u{array.itemsize}"))
    if dtype is None:
        array = array.astype(narrowest_type(int(array.min(initial=0)), int(array.max(initial=0))))
    return Stored(stem, array)


def tables_in(*plans: Any) -> list[Stored]:
    """Every table that these plans hold, at any depth."""
    found, pending = [], list(plans)
    for plan in pending:
        if isinstance(plan, Stored):
            found.append(plan)
        elif is_dataclass(plan):
            pending += [getattr(plan, field.name) for field in fields(plan)]
    return list(dict.fromkeys(found))


def needs_far_addresses(target: Cpu, tables: list[Stored]) -> bool:
    sizes = [stored.size for stored in tables]
    is_large = sum(sizes) > AVR_NEAR_BYTES or max(sizes, default=0) > AVR_LARGEST_OBJECT
    return target.family == "avr" and is_large


def count_type(most: int) -> str:
    """For a counter: `unsigned` is the fastest type everywhere, but may have only 16 bits."""
    return "unsigned" if most < 1 << 16 else "uint32_t" if most < 1 << 32 else "uint64_t"
