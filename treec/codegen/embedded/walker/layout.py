"""Where each field of a node lies, and the C that reads it.

A node is a big-endian run of bytes: the feature, perhaps a bit for the branch that NaN takes, then
the threshold and the jump in either order. A first byte from `limit` up starts something else: a
leaf, or at 255 a long jump.
"""

import math
from dataclasses import dataclass

from treec.codegen.embedded.storage import count_type

LONG_JUMP = 255
_MIN_JUMP_BITS = 3  # enough to jump over a long jump


@dataclass(frozen=True)
class BitField:
    """A number within the bytes at the C's cursor `at`."""

    offset: int  # bits from the start
    width: int

    @property
    def type(self) -> str:
        return count_type((1 << self.width) - 1)

    @property
    def cost(self) -> int:
        """Instructions to read it, roughly. Whole bytes are the cheapest, above all on AVR."""
        shifts = sum(shift % 8 != 0 for shift in self._shifts().values())
        masks = 1 if self.offset % 8 else 0
        return len(self._shifts()) + shifts * (2 if self.width > 16 else 1) + masks

    def read(self, prefix: str, first_byte: str | None = None) -> str:
        """The C for its value, as one operand. `first_byte` names a variable with `at`'s byte."""
        shifts = self._shifts()
        places = {byte: f"at + {byte}u" if byte else "at" for byte in shifts}
        loads = {b: f"({self.type}){prefix.upper()}__BYTE({at})" for b, at in places.items()}
        if self.offset % 8 == 0 and self.width == 16:
            return f"{prefix}__two_bytes({places[self.offset // 8]})"
        if first_byte:
            loads[0] = first_byte if self.width <= 16 else f"({self.type}){first_byte}"
        terms = [_shifted(loads[byte], shift) for byte, shift in shifts.items()] or ["0u"]
        value = f"({' | '.join(terms)})" if len(terms) > 1 else terms[0]
        return f"({value} & {(1 << self.width) - 1:#x}u)" if self.offset % 8 and shifts else value

    def _shifts(self) -> dict[int, int]:
        """For each byte that holds some of it, how far to shift that left, or right if negative."""
        end = self.offset + self.width
        spanned = range(self.offset // 8, math.ceil(end / 8)) if self.width else ()
        return {byte: end - 8 * byte - 8 for byte in spanned}


def _shifted(value: str, shift: int) -> str:
    if shift == 0:
        return value
    return f"({value} << {shift}u)" if shift > 0 else f"({value} >> {-shift}u)"


@dataclass(frozen=True)
class NodeLayout:
    """The fields of every node of one walker."""

    size: int  # bytes
    limit: int  # a node's first byte is below this
    feature: BitField
    missing_right: BitField
    operand: BitField
    jump: BitField

    @property
    def reach(self) -> int:
        """The longest jump that a node can hold."""
        return (1 << self.jump.width) - 1

    @property
    def cost(self) -> int:
        return self.feature.cost + self.operand.cost + self.jump.cost

    def without_jump(self, feature: int, missing_right: bool, operand: int) -> int:
        """A node as one number, with a jump of 0."""
        flag = missing_right and self.missing_right.width > 0
        values = ((self.feature, feature), (self.missing_right, flag), (self.operand, operand))
        return sum(self.pack(field, value) for field, value in values)

    def pack(self, field: BitField, value: int) -> int:
        """Shifts a value to where its field lies in a node."""
        return value << 8 * self.size - field.offset - field.width


def layouts(
    feature_count: int, flag_bits: int, operand_bits: int, leaf_bytes: int
) -> list[NodeLayout]:
    """The best layout of each size, from the smallest to one whose fields are whole bytes.

    Each leaves `leaf_bytes` values of the first byte free for leaves.
    """
    feature_bits = (feature_count - 1).bit_length()
    while _limit(feature_count, feature_bits) + leaf_bytes > LONG_JUMP:
        feature_bits += 1
    padded_feature = _padded(feature_bits + flag_bits) - flag_bits
    smallest = _padded(feature_bits + flag_bits + operand_bits + _MIN_JUMP_BITS) // 8
    largest = (padded_feature + flag_bits + _padded(operand_bits)) // 8 + 1
    found = []
    for size in range(smallest, largest + 1):
        choices = [
            _layout(size, feature_count, feature, flag_bits, operand, jump_first)
            for feature in (feature_bits, padded_feature)
            for operand in (operand_bits, _padded(operand_bits))
            for jump_first in (False, True)
            if 8 * size - feature - flag_bits - operand >= _MIN_JUMP_BITS
        ]
        found.append(min(choices, key=lambda layout: (-min(layout.jump.width, 8), layout.cost)))
    return found


def _layout(
    size: int, feature_count: int, feature: int, flag: int, operand: int, jump_first: bool
) -> NodeLayout:
    """`feature`, `flag` and `operand` are widths. The jump gets the bits that are left."""
    start = feature + flag
    jump = 8 * size - start - operand
    return NodeLayout(
        size=size,
        limit=_limit(feature_count, feature),
        feature=BitField(0, feature),
        missing_right=BitField(feature, flag),
        operand=BitField(start + jump if jump_first else start, operand),
        jump=BitField(start if jump_first else start + operand, jump),
    )


def _limit(feature_count: int, feature_bits: int) -> int:
    return math.ceil(256 * feature_count / 2**feature_bits)


def _padded(bits: int) -> int:
    return 8 * math.ceil(bits / 8)
