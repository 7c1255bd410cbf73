"""How the combiner's C computes on a host. `embedded.soft_float` has the version for chips."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from treec.codegen.common.arrays import CArray, table
from treec.codegen.common.literals import c_type, number


@dataclass(frozen=True)
class Floats:
    """Builds C expressions on one float type, with C's own operators."""

    prefix: str
    bits: int
    counter: str = "int"  # the type that counts trees and scores
    math_prefix: str = ""  # of `exp` and the like; empty for the C library's

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(f"f{self.bits // 8}")

    @property
    def type(self) -> str:
        return c_type(self.dtype)

    @property
    def wide(self) -> Self:
        """The same operations on 64-bit floats."""
        return replace(self, bits=64)

    def table(self, stem: str, values: ArrayLike, dtype: DTypeLike | None = None) -> CArray:
        return replace(table(values, dtype), name=f"{self.prefix}__{stem}")

    def literal(self, value: float) -> str:
        return number(value, self.dtype)

    def apply(self, operation: str, a: str, b: str) -> str:
        """`operation` is "add", "multiply", "divide" or "greater"."""
        if operation == "multiply":  # a function, which keeps it from being fused with an addition
            return f"{self.prefix}__multiply{self.bits}({a}, {b})"
        operator = {"add": "+", "divide": "/", "greater": ">"}[operation]
        return f"{a} {operator} {b}"

    def is_nan(self, value: str) -> str:
        return f"isnan({value})"

    def narrow(self, wide: str) -> str:
        """Rounds a 64-bit float to this type."""
        return f"({self.type}){wide}"

    def widen(self, feature: str) -> str:
        """A value of the row as a 64-bit float."""
        return f"(double){feature}"

    def is_missing(self, feature: str) -> str | None:
        """Tests a value of the row; None if it cannot be missing."""
        return self.is_nan(self.widen(feature))
