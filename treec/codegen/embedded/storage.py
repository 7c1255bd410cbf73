"""Constant tables that stay in flash. All hold integers, so that one macro can read them."""

from dataclasses import fields, is_dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from treec.codegen.common.arrays import CArray, table
from treec.targets import Cpu

AVR_LARGEST_OBJECT = 32_760  # bytes; avr-gcc refuses 32 KB
AVR_NEAR_BYTES = 60_000  # what 16-bit addresses reach, less room for the user's own tables


def store(prefix: str, stem: str, values: ArrayLike, dtype: DTypeLike | None = None) -> CArray:
    """Without a `dtype`, integers get the narrowest type. Floats are kept as their bits."""
    array = np.asarray(values, dtype).ravel()
    if array.dtype.kind == "f":
        dtype = f"u{array.itemsize}"
        array = array.view(dtype)
    read_macro = f"{prefix.upper()}__READ"
    return replace(table(array, dtype), name=f"{prefix}__{stem}", read_macro=read_macro)


class FirstUse:
    """Lets the templates print a table or a function only where it is first needed."""

    def __init__(self) -> None:
        self._printed: set[str] = set()

    def __call__(self, name: str) -> bool:
        is_new = name not in self._printed
        self._printed.add(name)
        return is_new


def tables_in(*plans: object) -> list[CArray]:
    """Every table in the fields of these dataclasses, at any depth."""
    found, pending = [], list(plans)
    for plan in pending:
        if isinstance(plan, CArray):
            found.append(plan)
        elif isinstance(plan, list) and plan and is_dataclass(plan[0]):
            pending += plan
        elif is_dataclass(plan):
            pending += [getattr(plan, field.name) for field in fields(plan)]
    return list({array.name: array for array in found}.values())


def far_tables(target: Cpu, tables: list[CArray]) -> dict[str, list[list[str]]]:
    """The lines of each table's parts, by its name. Empty unless an AVR needs 24-bit addresses."""
    sizes = [array.size for array in tables]
    is_large = sum(sizes) > AVR_NEAR_BYTES or max(sizes, default=0) > AVR_LARGEST_OBJECT
    if target.family != "avr" or not is_large:
        return {}
    return {array.name: _parts(array) for array in tables}


def _parts(array: CArray) -> list[list[str]]:
    """Each part is small enough for avr-gcc, and of even size, as code may follow it."""
    values = np.pad(array.values, (0, array.size % 2 if array.size else 2))
    step = AVR_LARGEST_OBJECT // values.itemsize
    return [CArray(array.type, values[at : at + step]).lines for at in range(0, len(values), step)]


def count_type(most: int) -> str:
    """For a counter: `unsigned` is the fastest type everywhere, but may have only 16 bits."""
    return "unsigned" if most < 1 << 16 else "uint32_t" if most < 1 << 32 else "uint64_t"
