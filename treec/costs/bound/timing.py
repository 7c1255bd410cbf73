"""What each instruction costs, from the Cortex-M0 reference manual and the AVR instruction set."""

from typing import NamedTuple


class Timing(NamedTuple):
    cycles: int
    if_taken: int = 0  # further cycles, when a conditional branch is taken


def cortex_m0(first: int) -> Timing:
    """Of the instruction that starts with this halfword, with memory that needs no wait states.

    The multiplier is the one of a single cycle.
    """
    if first >= 0xE800:  # bl, and the barriers
        return Timing(4)
    if first & 0xF600 == 0xB400:  # push, pop
        loads_pc = first & 0x0900 == 0x0900
        return Timing(1 + (first & 0x1FF).bit_count() + (3 if loads_pc else 0))
    if first & 0xF000 == 0xC000:  # ldm, stm
        return Timing(1 + (first & 0xFF).bit_count())
    if first & 0xF000 == 0xD000:  # b with a condition
        return Timing(1, if_taken=2)
    if first & 0xF800 == 0xE000 or first & 0xFF00 == 0x4700 or first & 0xFD87 == 0x4487:
        return Timing(3)  # b; bx and blx; mov and add into pc
    return Timing(2 if 0x4800 <= first < 0xA000 else 1)  # the loads and stores


# (mask, pattern, cycles) of the instructions that always take the same number, above one.
_AVR_SLOW = (
    (0xFE0C, 0x9004, 3),  # lpm, elpm
    (0xFFEF, 0x95C8, 3),  # the same, into r0
    (0xFC00, 0x9000, 2),  # ld, st, lds, sts, push, pop
    (0xD000, 0x8000, 2),  # ldd, std
    (0xFE00, 0x9600, 2),  # adiw, sbiw
    (0xFD00, 0x9800, 2),  # cbi, sbi
    (0xFC00, 0x9C00, 2),  # mul
    (0xFE00, 0x0200, 2),  # the other multiplications
    (0xF000, 0xC000, 2),  # rjmp
    (0xFFEF, 0x9409, 2),  # ijmp, eijmp
    (0xFE0E, 0x940C, 3),  # jmp
)


def avr(word: int, following: int, return_size: int) -> Timing:
    """A return address takes `return_size` bytes of stack, and a cycle for each."""
    if word == 0x9508 or word & 0xFE0E == 0x940E:  # ret, call
        return Timing(2 + return_size)
    if word & 0xF000 == 0xD000 or word & 0xFFEF == 0x9509:  # rcall; icall, eicall
        return Timing(1 + return_size)
    if word & 0xF800 == 0xF000:  # the conditional branches
        return Timing(1, if_taken=1)
    if avr_skips(word):
        return Timing(1, if_taken=avr_size(following) // 2)
    return Timing(next((n for mask, bits, n in _AVR_SLOW if word & mask == bits), 1))


def avr_skips(word: int) -> bool:
    """Whether it is one of those that may skip the next instruction."""
    return word & 0xFC00 in (0x1000, 0xFC00) or word & 0xFD00 == 0x9900


def avr_size(word: int) -> int:
    return 4 if word & 0xFE0C == 0x940C or word & 0xFC0F == 0x9000 else 2
