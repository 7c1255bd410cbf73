"""Just enough decoding of Thumb, RV32IMC and AVR to tell where each instruction can lead."""

from collections.abc import Callable
from typing import NamedTuple

Fetch = Callable[[int], int]  # the halfword at an address
_THUMB_WIDE = 0xE800  # a halfword from here up begins a 32-bit instruction


class Edge(NamedTuple):
    """One edge of the control-flow graph, out of an instruction."""

    cost: int
    target: int | None  # None: it returns
    callee: int | None = None  # a function that runs first


# Each decoder gives no edges where the target is computed, and so unknown.


def thumb(fetch: Fetch, at: int) -> list[Edge]:
    """Costs are instructions."""
    first = fetch(at)
    if first >= _THUMB_WIDE:
        return _thumb_wide(first, fetch(at + 2), at)
    if first & 0xFF00 == 0xBF00 and first & 0xF:
        return _thumb_if_then(fetch, at)
    if first == 0x4770 or first & 0xFF00 == 0xBD00:  # bx lr; pop with pc
        return [Edge(1, None)]
    if first & 0xFF00 in (0x4700, 0xDE00, 0xDF00) or first & 0xFD87 == 0x4487:  # others set pc
        return []
    if first & 0xF800 == 0xE000:  # b
        return [Edge(1, at + 4 + _signed(first << 1, 12))]
    if first & 0xF000 == 0xD000:  # b with a condition
        return [Edge(1, at + 2), Edge(1, at + 4 + _signed(first << 1, 9))]
    if first & 0xF500 == 0xB100:  # cbz, cbnz
        return [Edge(1, at + 2), Edge(1, at + 4 + (first >> 3 & 0x40 | first >> 2 & 0x3E))]
    return [Edge(1, at + 2)]


def _thumb_if_then(fetch: Fetch, at: int) -> list[Edge]:
    """The whole block as one step: only its last instruction may branch."""
    mask = fetch(at) & 0xF
    length = 5 - (mask & -mask).bit_length()
    last = end = at + 2
    for _ in range(length):
        last, end = end, end + (4 if fetch(end) >= _THUMB_WIDE else 2)
    edges = [edge._replace(cost=length + 1) for edge in thumb(fetch, last)]
    return edges and [*edges, Edge(length + 1, end)]


def _thumb_wide(first: int, second: int, at: int) -> list[Edge]:
    after = at + 4
    if first & 0xF800 == 0xF000 and second & 0x8000:
        sign, j1, j2 = first >> 10 & 1, second >> 13 & 1, second >> 11 & 1
        low = (second & 0x7FF) << 1
        if second & 0x1000:  # b.w, bl
            high = sign << 2 | (1 ^ j1 ^ sign) << 1 | 1 ^ j2 ^ sign
            target = after + _signed(high << 22 | (first & 0x3FF) << 12 | low, 25)
            return [Edge(1, after, target) if second & 0x4000 else Edge(1, target)]
        if first & 0x380 != 0x380:  # b.w with a condition
            offset = sign << 20 | j2 << 19 | j1 << 18 | (first & 0x3F) << 12 | low
            return [Edge(1, after), Edge(1, after + _signed(offset, 21))]
    if (first == 0xE8BD and second & 0x8000) or (first == 0xF85D and second >> 8 == 0xFB):
        return [Edge(1, None)]  # pop.w with pc, in its two forms
    is_table_branch = first & 0xFFF0 == 0xE8D0 and second & 0xFFE0 == 0xF000
    loads_pc = (first & 0xFF70 == 0xF850 and second >> 12 == 15) or (
        first & 0xFE50 == 0xE810 and second & 0x8000
    )
    return [] if is_table_branch or loads_pc else [Edge(1, after)]


def riscv(fetch: Fetch, at: int) -> list[Edge]:
    """Costs are instructions."""
    word = fetch(at)
    if word & 3 != 3:
        return _riscv_compressed(word, at)
    word |= fetch(at + 2) << 16
    opcode, link = word & 0x7F, word >> 7 & 31
    if opcode == 0x63:  # the conditional branches
        offset = _gather(word >> 25, (12, 10, 9, 8, 7, 6, 5)) | _gather(link, (4, 3, 2, 1, 11))
        return [Edge(1, at + 4), Edge(1, at + _signed(offset, 13))]
    if opcode == 0x6F and link < 2:  # j, jal
        positions = (20, *range(10, 0, -1), 11, *range(19, 11, -1))
        target = at + _signed(_gather(word >> 12, positions), 21)
        return [Edge(1, at + 4, target) if link else Edge(1, target)]
    if word == 0x8067:  # ret
        return [Edge(1, None)]
    return [] if opcode in (0x67, 0x6F, 0x73) else [Edge(1, at + 4)]


def _riscv_compressed(half: int, at: int) -> list[Edge]:
    kind = half & 0xE003
    if kind in (0xA001, 0x2001):  # c.j, c.jal
        target = at + _signed(_gather(half >> 2, (11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5)), 12)
        return [Edge(1, at + 2, target) if kind == 0x2001 else Edge(1, target)]
    if kind in (0xC001, 0xE001):  # c.beqz, c.bnez
        offset = _gather(half >> 10, (8, 4, 3)) | _gather(half >> 2, (7, 6, 2, 1, 5))
        return [Edge(1, at + 2), Edge(1, at + _signed(offset, 9))]
    if half == 0x8082:  # ret
        return [Edge(1, None)]
    return [] if half & 0xE07F == 0x8002 else [Edge(1, at + 2)]


# (mask, pattern, cycles) of the instructions that run straight on but take more than one cycle.
_AVR_SLOW = (
    (0xFE0C, 0x9004, 3),  # lpm, elpm
    (0xFFEF, 0x95C8, 3),  # the same, into r0
    (0xFC00, 0x9000, 2),  # ld, st, lds, sts, push, pop
    (0xD000, 0x8000, 2),  # ldd, std
    (0xFE00, 0x9600, 2),  # adiw, sbiw
    (0xFD00, 0x9800, 2),  # cbi, sbi
    (0xFC00, 0x9C00, 2),  # mul
    (0xFE00, 0x0200, 2),  # the other multiplications
)


def avr(fetch: Fetch, at: int, return_size: int) -> list[Edge]:
    """Costs are cycles. A return address takes `return_size` bytes, and a cycle for each."""
    word = fetch(at)
    after = at + _avr_size(word)
    if word == 0x9508:  # ret
        return [Edge(2 + return_size, None)]
    if word & 0xFEEF == 0x9409:  # through the Z register
        return []
    if word & 0xFE0C == 0x940C:  # jmp, call
        target = 2 * ((word >> 3 & 0x3E | word & 1) << 16 | fetch(at + 2))
        return [Edge(2 + return_size, after, target) if word & 2 else Edge(3, target)]
    if word & 0xE000 == 0xC000:  # rjmp, rcall
        target = after + _signed(word << 1, 13)
        callee = None if target == after else target  # "rcall .+0" only makes room on the stack
        return [Edge(1 + return_size, after, callee) if word & 0x1000 else Edge(2, target)]
    if word & 0xF800 == 0xF000:  # the conditional branches
        return [Edge(1, after), Edge(2, after + _signed(word >> 3 << 1, 8))]
    if word & 0xFC00 in (0x1000, 0xFC00) or word & 0xFD00 == 0x9900:  # the skips
        skipped = _avr_size(fetch(after))
        return [Edge(1, after), Edge(1 + skipped // 2, after + skipped)]
    return [Edge(next((n for mask, bits, n in _AVR_SLOW if word & mask == bits), 1), after)]


def _avr_size(word: int) -> int:
    return 4 if word & 0xFE0C == 0x940C or word & 0xFC0F == 0x9000 else 2


def _signed(value: int, bits: int) -> int:
    value &= (1 << bits) - 1
    return value - (value >> (bits - 1) << bits)


def _gather(field: int, positions: tuple[int, ...]) -> int:
    """Move a field's bits, highest first, to the given positions."""
    return sum((field >> bit & 1) << to for bit, to in enumerate(reversed(positions)))
