"""Constant tables that stay in flash. All hold integers, so that one macro can read them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from treec.codegen.common.arrays import CArray, table
from treec.targets import Cpu

AVR_LARGEST_OBJECT = 32_760  # bytes; avr-gcc refuses 32 KB
AVR_NEAR_BYTES = 60_000  # what 16-bit addresses reach, less room for the user's own tables
_MOST_DESCRIBED = 1 << 19  # values; nobody reads a larger table, and its comments would take long


# It gives the lines of a table: how many values each has, and what they mean.
Describer = Callable[[], Iterable[tuple[int, str]]]


@dataclass(frozen=True, eq=False)
class FlashTable(CArray):
    describe: Describer | None = None

    @property
    def described_lines(self) -> list[tuple[str, str]]:
        """Each line's values, and its comment. Empty where there is none to give."""
        if not self.describe or not 0 < len(self.values) <= _MOST_DESCRIBED:
            return []
        form = f"{{:#0{2 + 2 * self.values.itemsize}x}}u" if self.values.dtype.kind == "u" else "{}"
        cells = map(form.format, self.values.tolist())
        return [(", ".join(islice(cells, count)), text) for count, text in self.describe()]


def store(
    prefix: str,
    stem: str,
    values: ArrayLike,
    dtype: DTypeLike | None = None,
    describe: Describer | None = None,
) -> CArray:
    """Without a `dtype`, integers get the narrowest type. Floats are kept as their bits."""
    array = np.asarray(values, dtype).ravel()
    if array.dtype.kind == "f":
        dtype, describe = f"u{array.itemsize}", describe or each_as(str, array)
        array = array.view(dtype)
    plain, name, macro = table(array, dtype), f"{prefix}__{stem}", f"{prefix.upper()}__READ"
    return FlashTable(plain.type, plain.values, name=name, read_macro=macro, describe=describe)


def each_as(show: Callable[[Any], str], meanings: Iterable[Any]) -> Describer:
    """One value to a line, beside its meaning."""
    return lambda: ((1, show(meaning)) for meaning in meanings)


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
