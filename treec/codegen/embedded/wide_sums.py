"""The source library's running sum of floats, held exactly in one wide integer.

Every leaf, and so every partial sum, is a whole number of `2 ** -shift`. To add as a float does is
then to add integers, and to round away the bits below the sum's first 24 or 53. That takes a few
instructions and no loop, where soft float must unpack, align and normalize.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.embedded.storage import each_as, store
from treec.ir import Array

_MOST_SPARE_BITS = 31  # so that one 32-bit mask covers all the bits that rounding can drop
_MOST_ODD_DIVISOR = 1 << 14  # up to here, 32 bits tell one remainder from the next
_FINEST_FLOAT_SHIFT = 58  # beyond this, scaling a 32-bit float's sum could make it subnormal
LIMB_BITS = 16


@dataclass(frozen=True)
class WideTable:
    bits: CArray
    tails: CArray | None


@dataclass(frozen=True)
class WideFormat:
    """64 `bits`, in two's complement if signed, and perhaps a `tail` of 32 more below them."""

    precision: int  # bits in the mantissa of the library's floats
    shift: int
    length: int  # bits in the largest magnitude
    is_signed: bool

    @property
    def has_tail(self) -> bool:
        return self.length + self.is_signed > 64

    @property
    def tail_bits(self) -> int:
        return 32 if self.has_tail else 0

    @property
    def spare_bits(self) -> int:
        """The most bits that rounding can drop."""
        return max(0, self.length - self.precision)

    @property
    def fits(self) -> bool:
        is_too_fine = self.precision < 32 and self.shift > _FINEST_FLOAT_SHIFT
        return self.spare_bits <= _MOST_SPARE_BITS and not is_too_fine

    @property
    def smears(self) -> list[int]:
        """The shifts that copy a mask's highest bit into all those below it."""
        return [step for step in (1, 2, 4, 8, 16) if step < self.spare_bits]

    @property
    def least(self) -> int:
        return -(1 << self.length) if self.is_signed else 0

    def whole(self, value: float) -> int:
        """A number in this format's units, rounded down."""
        return math.floor(Fraction(value) * Fraction(2) ** self.shift)

    def words(self, whole: int) -> tuple[int, int]:
        """Its bits and its tail."""
        return (whole >> self.tail_bits) % (1 << 64), whole % (1 << self.tail_bits)

    def literal(self, prefix: str, whole: int) -> str:
        bits, tail = self.words(whole)
        return f"{prefix}__make({bits:#x}u, {tail:#x}u)" if self.has_tail else f"{bits:#x}u"

    def table(self, prefix: str, stem: str, values: list[float]) -> WideTable:
        bits, tails = zip(*(self.words(self.whole(value)) for value in values), strict=True)
        return WideTable(
            store(prefix, stem, bits, np.uint64, each_as(str, values)),
            store(prefix, f"{stem}_tails", tails, np.uint32) if self.has_tail else None,
        )


def fraction_bits(values: Array) -> int:
    """The least shift at which these are all whole numbers."""
    mantissas, exponents = np.frexp(values[values != 0].astype(np.float64))
    whole = np.ldexp(mantissas, 53).astype(np.int64)
    lowest_bits = np.frexp((whole & -whole).astype(np.float64))[1] - 1
    return int(np.max(53 - exponents - lowest_bits, initial=-1100))


@dataclass(frozen=True)
class Division:
    """Says whether two neighbouring floats give the same quotient, without dividing.

    Scale the divisor to N, between 1 and 2, and call the lower float's mantissa M. Below
    `least_mantissa` the quotients are spaced more finely than the sums, and never merge. From there
    on they merge if M / N and (M + 1) / N round to the same whole number. The fraction of
    M / N + 1/2 decides that: it is the total of M's limbs times `factors`, modulo 2 ** 32.
    """

    divisor: int
    least_mantissa: int
    factors: list[int]  # for the limbs from the lowest up
    merges_below: int


def plan_division(divisor: float, precision: int) -> Division | None:
    """None for a power of two, which rounds nothing. `is_plain_divisor` must hold."""
    odd = _odd_part(divisor)
    if odd == 1:
        return None
    places = odd.bit_length() - 1
    limbs = range(0, precision, LIMB_BITS)
    return Division(
        divisor=int(divisor),
        least_mantissa=odd << precision - 1 - places,
        factors=[round(Fraction((1 << at + places) % odd << 32, odd)) for at in limbs],
        merges_below=round(Fraction(odd - (1 << places) << 32, odd)),
    )


def is_plain_divisor(divisor: float) -> bool:
    """Whether it is a power of two, or a whole number such as a count of trees."""
    odd = _odd_part(divisor)
    return odd == 1 or (float(divisor).is_integer() and 1 < odd < _MOST_ODD_DIVISOR)


def _odd_part(value: float) -> int:
    numerator = Fraction(value).numerator
    return numerator // (numerator & -numerator)
