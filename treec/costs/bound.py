"""A proven worst case for code without loops: the longest path through the linked program."""

import functools
from collections.abc import Callable

from treec.costs import control_flow
from treec.costs.control_flow import Edge
from treec.runtime.emulation import Firmware

_SHORT_RETURN_FLASH = 128 * 1024  # beyond it, an AVR's return addresses take three bytes


def longest_path(firmware: Firmware) -> int | None:
    """The most instructions (cycles on AVR) that any row can take.

    None if the code has a loop or a computed jump. The path need not be one that a row can take,
    so the bound may be loose.
    """
    symbols = {symbol.name: symbol for symbol in firmware.image.symbols}
    if any("thumb1_case" in name for name in symbols):
        return None  # these helpers return to an address that they compute
    decode = functools.cache(_decoder(firmware))
    start = symbols[firmware.entry.function].address
    longest: dict[int | None, int] = {None: 0}  # from each address to its function's return
    path, on_path = [start], {start}
    while path:
        edges = decode(path[-1])
        pending = [to for edge in edges for to in (edge.target, edge.callee) if to not in longest]
        if not edges or on_path.intersection(pending):
            return None
        if pending and pending[0] is not None:
            path.append(pending[0])
            on_path.add(pending[0])
        else:
            on_path.remove(at := path.pop())
            longest[at] = max(e.cost + longest[e.target] + longest[e.callee] for e in edges)
    return longest[start]


def _decoder(firmware: Firmware) -> Callable[[int], list[Edge]]:
    chip, code = firmware.chip, firmware.image.code
    starts = {None, *(symbol.address for symbol in firmware.image.symbols)}  # of functions

    def fetch(address: int) -> int:
        offset = address - code.address
        return int.from_bytes(code.data[offset : offset + 2], "little")

    def decode(at: int) -> list[Edge]:
        if not 0 <= at - code.address < len(code.data):
            return []
        match chip.family:
            case "arm":
                # gcc reaches the far parts of a long function with a bl that does not return.
                return [
                    edge if edge.callee in starts else Edge(edge.cost, edge.callee)
                    for edge in control_flow.thumb(fetch, at)
                ]
            case "riscv":
                return control_flow.riscv(fetch, at)
            case "avr":
                return_size = 3 if (chip.flash or 0) > _SHORT_RETURN_FLASH else 2
                return control_flow.avr(fetch, at, return_size)

    return decode
