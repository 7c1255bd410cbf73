"""Where each field of a node lies, and the C that reads it.

A node is a big-endian run of bytes: the feature, perhaps a bit for the way that NaN goes, then the
threshold and the jump in either order. A first byte from `limit` up starts something else: a leaf,
or at 255 a long jump.
"""

from dataclasses import dataclass

from treec.codegen.embedded.storage import count_type

LONG_JUMP = 255
MIN_JUMP_BITS = 3  # enough to jump over a long jump


@dataclass(frozen=True)
class Field:
    offset: int  # bits from the start
    width: int

    @property
    def type(self) -> str:
        return count_type((1 << self.width) - 1)

    @property
    def terms(self) -> list[tuple[int, int]]:
        """Each byte that holds some of it, and how far to shift that left, or right if negative."""
        end = self.offset + self.width
        spanned = range(self.offset // 8, (end + 7) // 8) if self.width else ()
        return [(byte, end - 8 * byte - 8) for byte in spanned]

    @property
    def mask(self) -> int | None:
        return (1 << self.width) - 1 if self.offset % 8 else None

    @property
    def cost(self) -> int:
        """Instructions, roughly. Whole bytes are the cheapest to shift, above all on AVR."""
        shifts = sum(shift % 8 != 0 for _, shift in self.terms)
        return len(self.terms) + shifts * (1 + (self.width > 16)) + (self.mask is not None)


@dataclass(frozen=True)
class Layout:
    size: int  # bytes
    limit: int
    feature: Field
    missing_right: Field
    operand: Field
    jump: Field

    @property
    def reach(self) -> int:
        return (1 << self.jump.width) - 1

    @property
    def cost(self) -> int:
        return self.feature.cost + self.operand.cost + self.jump.cost

    def without_jump(self, feature: int, missing_right: bool, operand: int) -> int:
        flag = missing_right and self.missing_right.width > 0
        values = ((self.feature, feature), (self.missing_right, flag), (self.operand, operand))
        return sum(self.place(field, value) for field, value in values)

    def place(self, field: Field, value: int) -> int:
        return value << 8 * self.size - field.offset - field.width


def layouts(feature_count: int, flag_bits: int, operand_bits: int, heads: int) -> list[Layout]:
    """From the smallest to one of whole bytes. Each leaves `heads` first bytes free for leaves."""
    feature_bits = (feature_count - 1).bit_length()
    while _limit(feature_count, feature_bits) + heads > LONG_JUMP:
        feature_bits += 1
    padded_feature = _whole(feature_bits + flag_bits) - flag_bits
    smallest = _whole(feature_bits + flag_bits + operand_bits + MIN_JUMP_BITS) // 8
    largest = (padded_feature + flag_bits + _whole(operand_bits)) // 8 + 1
    found = []
    for size in range(smallest, largest + 1):
        choices = [
            _layout(size, feature_count, feature, flag_bits, operand, jump_first)
            for feature in (feature_bits, padded_feature)
            for operand in (operand_bits, _whole(operand_bits))
            for jump_first in (False, True)
            if 8 * size - feature - flag_bits - operand >= MIN_JUMP_BITS
        ]
        found.append(min(choices, key=lambda layout: (-min(layout.jump.width, 8), layout.cost)))
    return found


def _layout(
    size: int, feature_count: int, feature: int, flag: int, operand: int, jump_first: bool
) -> Layout:
    start = feature + flag
    jump = 8 * size - start - operand
    return Layout(
        size=size,
        limit=_limit(feature_count, feature),
        feature=Field(0, feature),
        missing_right=Field(feature, flag),
        operand=Field(start + jump * jump_first, operand),
        jump=Field(start + operand * (not jump_first), jump),
    )


def _limit(feature_count: int, feature_bits: int) -> int:
    return -(-(feature_count << 8) >> feature_bits)


def _whole(bits: int) -> int:
    return -(-bits // 8) * 8
