"""Machine words that are only partly known, and arithmetic on them.

A known word is an `int`. Every operation gives a result that covers all that its operands allow.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Partial(NamedTuple):
    """A word that lies in an interval and has some known bits. The interval may wrap past zero."""

    low: int
    span: int  # the interval ends at low + span
    ones: int  # the bits known to be set
    unknown: int  # the bits that are not known
    mask: int  # every bit of the word


Value = int | Partial
Interval = tuple[int, int]  # from and to, inclusive, with no wrapping

BOOLEAN = Partial(0, 1, 0, 1, 0xFF)
_remembered = functools.lru_cache(1 << 16)  # a program does the same few things to unknown words


def mask_of(size: int) -> int:
    """Every bit of a word of so many bytes."""
    return (1 << 8 * size) - 1


def size_of(mask: int) -> int:
    return mask.bit_length() // 8


@functools.cache
def anything(mask: int) -> Partial:
    return Partial(0, mask, 0, mask, mask)


def as_partial(value: Value, mask: int) -> Partial:
    return Partial(value, 0, value, 0, mask) if isinstance(value, int) else value


def within(low: int, span: int, mask: int) -> Partial:
    return Partial(low & mask, span, 0, mask, mask) if span < mask else anything(mask)


def with_bits(ones: int, unknown: int, mask: int) -> Partial:
    return Partial(0, mask, ones & ~unknown & mask, unknown & mask, mask)


def limits(a: Partial) -> Interval:
    """The least and the greatest value, unsigned."""
    return (a.low, a.low + a.span) if a.low + a.span <= a.mask else (0, a.mask)


def possibilities(a: Partial, limit: int) -> list[int] | None:
    """Every value that the word can have, if a short search shows that there are few.

    It is None for a word of which nothing is known.
    """
    if a.span == a.unknown == a.mask:
        return None
    if 1 << a.unknown.bit_count() <= limit:
        found = [a.ones]
        for place in range(a.unknown.bit_length()):
            if a.unknown >> place & 1:
                found += [value | 1 << place for value in found]
    elif a.span < limit:
        found = [a.low + offset & a.mask for offset in range(a.span + 1)]
    else:
        return None
    return [v for v in found if v - a.low & a.mask <= a.span and v & ~a.unknown == a.ones]


@_remembered
def join(a: Value, b: Value, mask: int) -> Value:
    """A value that covers both."""
    x, y = as_partial(a, mask), as_partial(b, mask)
    bits = with_bits(x.ones, x.unknown | y.unknown | x.ones ^ y.ones, mask)
    return _both(_hull(_intervals(x) + _intervals(y), mask), bits)


@_remembered
def meet(a: Partial, b: Partial) -> Value | None:
    """A value that covers what both allow. None if they allow nothing."""
    if (a.ones ^ b.ones) & ~(a.unknown | b.unknown):
        return None
    ones, unknown = a.ones | b.ones, a.unknown & b.unknown
    overlaps = [
        (max(x[0], y[0], ones), min(x[1], y[1], ones | unknown))
        for x in _intervals(a)
        for y in _intervals(b)
    ]
    overlaps = [(low, high) for low, high in overlaps if low <= high]
    if not overlaps:
        return None
    hull = _hull(overlaps, a.mask)
    low, high = limits(hull)
    varying = (1 << (low ^ high).bit_length()) - 1  # the bits above these are those of `low`
    if (low ^ ones) & ~(varying | unknown):
        return None
    ones, unknown = ones | low & ~varying, unknown & varying
    return Partial(hull.low, hull.span, ones, unknown, a.mask) if unknown else ones


def _both(a: Partial, b: Partial) -> Value:
    """Combine two descriptions of one result."""
    value = meet(a, b)
    return a if value is None else value  # they contradict only on a path that no row takes


def _intervals(a: Partial) -> list[Interval]:
    high = a.low + a.span
    return [(a.low, high)] if high <= a.mask else [(0, high & a.mask), (a.low, a.mask)]


def _hull(intervals: Iterable[Interval], mask: int) -> Partial:
    """The shortest wrapping interval around them all: it leaves out their widest gap."""
    (first, reach), *others = sorted(intervals)
    gaps = []
    for low, high in others:
        gaps.append((low - reach, low))
        reach = max(reach, high)
    width, low = max([(first + mask + 1 - reach, first), *gaps], key=lambda gap: gap[0])
    return within(low, mask + 1 - width, mask)


def _signed(a: int, mask: int) -> int:
    return a - mask - 1 if a > mask >> 1 else a


def _signed_limits(a: Partial) -> Interval:
    half = a.mask // 2 + 1
    low, high = limits(within(a.low + half, a.span, a.mask))
    return low - half, high - half


def _truth(can_be_true: bool, can_be_false: bool) -> Value:
    return BOOLEAN if can_be_true and can_be_false else int(can_be_true)


def _add(a: Partial, b: Partial) -> Value:
    least = a.ones + b.ones
    unknown = (least + a.unknown + b.unknown) ^ least | a.unknown | b.unknown
    return _both(within(a.low + b.low, a.span + b.span, a.mask), with_bits(least, unknown, a.mask))


def _subtract(a: Partial, b: Partial) -> Value:
    known = a.ones - b.ones
    unknown = (known + a.unknown) ^ (known - b.unknown) | a.unknown | b.unknown
    interval = within(a.low - b.low - b.span, a.span + b.span, a.mask)
    return _both(interval, with_bits(known, unknown, a.mask))


def _multiply(a: Partial, b: Partial) -> Value:
    (a_low, a_high), (b_low, b_high) = limits(a), limits(b)
    interval = within(a_low * b_low, a_high * b_high - a_low * b_low, a.mask)
    x, y = a.ones | a.unknown, b.ones | b.unknown
    return _both(interval, with_bits(0, -((x & -x) * (y & -y)), a.mask))  # trailing zeros add up


def _and(a: Partial, b: Partial) -> Value:
    ones, possible = a.ones & b.ones, (a.ones | a.unknown) & (b.ones | b.unknown)
    interval = within(0, min(limits(a)[1], limits(b)[1]), a.mask)
    for x, y in ((a, b), (b, a)):
        if not (x.ones | x.unknown) & ~y.ones:  # y clears none of x's bits
            interval = x
    return _both(interval, with_bits(ones, possible ^ ones, a.mask))


def _or(a: Partial, b: Partial) -> Value:
    if not (a.ones | a.unknown) & (b.ones | b.unknown):
        return _add(a, b)
    ones, low = a.ones | b.ones, max(limits(a)[0], limits(b)[0])
    bits = with_bits(ones, (a.unknown | b.unknown) & ~ones, a.mask)
    return _both(within(low, a.mask - low, a.mask), bits)


def _xor(a: Partial, b: Partial) -> Value:
    if b.ones == b.mask:
        return _subtract(b, a)
    return _both(anything(a.mask), with_bits(a.ones ^ b.ones, a.unknown | b.unknown, a.mask))


def _shift_left(a: Partial, n: int) -> Value:
    interval = within(a.low << n, a.span << n, a.mask)
    return _both(interval, with_bits(a.ones << n, a.unknown << n, a.mask))


def _shift_right(a: Partial, n: int) -> Value:
    low, high = (limit >> n for limit in limits(a))
    return _both(within(low, high - low, a.mask), with_bits(a.ones >> n, a.unknown >> n, a.mask))


def _shift_right_signed(a: Partial, n: int) -> Value:
    low, high = (limit >> n for limit in _signed_limits(a))
    ones, unknown = _signed(a.ones, a.mask) >> n, _signed(a.unknown, a.mask) >> n
    return _both(within(low, high - low, a.mask), with_bits(ones, unknown, a.mask))


def _by_any_amount(shift: Callable[[Partial, int], Value]) -> Callable[[Partial, Partial], Value]:
    def by_each(a: Partial, amount: Partial) -> Value:
        least, most = (min(limit, a.mask.bit_length()) for limit in limits(amount))
        shifted = (shift(a, n) for n in range(least, most + 1))
        return functools.reduce(lambda x, y: join(x, y, a.mask), shifted)

    return by_each


def _resize(a: Partial, to: Partial) -> Value:
    mask = to.ones
    low, high = limits(a) if mask > a.mask else (a.low, a.low + a.span)
    return _both(within(low, high - low, mask), with_bits(a.ones, a.unknown, mask))


def _extend_sign(a: Partial, to: Partial) -> Value:
    (low, high), mask = _signed_limits(a), to.ones
    bits = with_bits(_signed(a.ones, a.mask), _signed(a.unknown, a.mask), mask)
    return _both(within(low, high - low, mask), bits)


def _less(a: Interval, b: Interval) -> Value:
    return _truth(a[0] < b[1], a[1] >= b[0])


def _overflows(low: int, high: int, mask: int) -> Value:
    least, most = ~(mask >> 1), mask >> 1
    return _truth(low < least or high > most, high >= least and low <= most)


def _add_overflows(a: Partial, b: Partial) -> Value:
    x, y = _signed_limits(a), _signed_limits(b)
    return _overflows(x[0] + y[0], x[1] + y[1], a.mask)


def _subtract_overflows(a: Partial, b: Partial) -> Value:
    x, y = _signed_limits(a), _signed_limits(b)
    return _overflows(x[0] - y[1], x[1] - y[0], a.mask)


def _carry(a: Partial, b: Partial) -> Value:
    low, high = map(operator.add, limits(a), limits(b))
    return _truth(high > a.mask, low <= a.mask)


def _leading_zeros(a: Partial, _: Partial) -> Value:
    low, high = (limit.bit_length() for limit in limits(a))
    return _both(within(a.mask.bit_length() - high, high - low, a.mask), anything(a.mask))


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _divide_signed(a: int, b: int, mask: int) -> Value:
    return _quotient(_signed(a, mask), _signed(b, mask)) & mask if b else anything(mask)


def _remainder_signed(a: int, b: int, mask: int) -> Value:
    return a - b * _quotient(_signed(a, mask), _signed(b, mask)) & mask if b else anything(mask)


class Operation:
    """An operation on two words, of which the first has the bits in `mask`."""

    def __init__(
        self,
        exact: Callable[[int, int, int], Value],
        partial: Callable[[Partial, Partial], Value] = lambda a, _: anything(a.mask),
    ) -> None:
        self.exact = exact
        self.partial = _remembered(
            lambda a, b, mask: partial(as_partial(a, mask), as_partial(b, mask))
        )

    def __call__(self, a: Value, b: Value, mask: int) -> Value:
        if isinstance(a, int) and isinstance(b, int):
            return self.exact(a, b, mask)
        return self.partial(a, b, mask)


_WIDEST = 128  # bits; a longer shift gives the same

ADD = Operation(lambda a, b, mask: a + b & mask, _add)
SUBTRACT = Operation(lambda a, b, mask: a - b & mask, _subtract)
MULTIPLY = Operation(lambda a, b, mask: a * b & mask, _multiply)
DIVIDE = Operation(lambda a, b, mask: a // b if b else anything(mask))
REMAINDER = Operation(lambda a, b, mask: a % b if b else anything(mask))
DIVIDE_SIGNED = Operation(_divide_signed)
REMAINDER_SIGNED = Operation(_remainder_signed)
AND = Operation(lambda a, b, _: a & b, _and)
OR = Operation(lambda a, b, _: a | b, _or)
XOR = Operation(lambda a, b, _: a ^ b, _xor)
LEADING_ZEROS = Operation(lambda a, _, mask: mask.bit_length() - a.bit_length(), _leading_zeros)

# The second operand of these is an amount, of any size.
SHIFT_LEFT = Operation(lambda a, n, mask: a << min(n, _WIDEST) & mask, _by_any_amount(_shift_left))
SHIFT_RIGHT = Operation(lambda a, n, _: a >> n, _by_any_amount(_shift_right))
SHIFT_RIGHT_SIGNED = Operation(
    lambda a, n, mask: _signed(a, mask) >> n & mask, _by_any_amount(_shift_right_signed)
)

# The second operand of these is the result's mask.
RESIZE = Operation(lambda a, to, _: a & to, _resize)
EXTEND_SIGN = Operation(lambda a, to, mask: _signed(a, mask) & to, _extend_sign)

# These give a byte that is 0 or 1.
EQUAL = Operation(lambda a, b, _: int(a == b), lambda a, b: _truth(meet(a, b) is not None, True))
LESS = Operation(lambda a, b, _: int(a < b), lambda a, b: _less(limits(a), limits(b)))
LESS_SIGNED = Operation(
    lambda a, b, mask: int(_signed(a, mask) < _signed(b, mask)),
    lambda a, b: _less(_signed_limits(a), _signed_limits(b)),
)
CARRY = Operation(lambda a, b, mask: int(a + b > mask), _carry)
ADD_OVERFLOWS = Operation(
    lambda a, b, mask: int((a ^ a + b) & (b ^ a + b) & mask > mask >> 1), _add_overflows
)
SUBTRACT_OVERFLOWS = Operation(
    lambda a, b, mask: int((a ^ b) & (a ^ a - b) & mask > mask >> 1), _subtract_overflows
)
COMPARISONS = frozenset({EQUAL, LESS, LESS_SIGNED, CARRY, ADD_OVERFLOWS, SUBTRACT_OVERFLOWS})
