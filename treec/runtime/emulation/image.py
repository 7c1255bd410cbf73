"""A linked program, read from its ELF file: what to load, and what it costs in memory."""

import io
from dataclasses import dataclass
from typing import Any

from treec.errors import import_optional
from treec.ir import Array

HARNESS = "treec_harness"

_WRITABLE, _ALLOCATED = 0x1, 0x2  # an ELF section's flags


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    size: int
    is_function: bool


@dataclass(frozen=True)
class Segment:
    address: int
    data: bytes


@dataclass(frozen=True)
class Image:
    elf: bytes
    code: Segment  # functions and constant tables
    variables: Segment  # static RAM, as it is after start-up
    harness: Symbol
    symbols: tuple[Symbol, ...]  # largest first, without the harness
    flash: int  # bytes, with helpers and variables' first values, without the harness
    ram: int

    def unreached(self, reached: Array) -> list[str]:
        """The linked functions that never ran, from a trace's `reached`."""
        functions, start = (s for s in self.symbols if s.is_function), self.code.address
        return [f.name for f in functions if not reached[f.address - start :][: f.size].any()]


def read_image(elf: bytes) -> Image:
    elffile = import_optional("elftools.elf.elffile", "chips", "Emulating a chip")
    file = elffile.ELFFile(io.BytesIO(elf))
    loaded = [s for s in file.iter_sections() if s["sh_flags"] & _ALLOCATED and s["sh_size"]]
    in_ram = [s for s in loaded if s["sh_flags"] & _WRITABLE]
    symbols = _symbols(file)
    harness = next(symbol for symbol in symbols if symbol.name == HARNESS)
    return Image(
        elf=elf,
        code=_join([s for s in loaded if not s["sh_flags"] & _WRITABLE]),
        variables=_join(in_ram),
        harness=harness,
        symbols=tuple(symbol for symbol in symbols if symbol is not harness),
        flash=sum(s["sh_size"] for s in loaded if s["sh_type"] != "SHT_NOBITS") - harness.size,
        ram=sum(s["sh_size"] for s in in_ram),
    )


def _symbols(file: Any) -> list[Symbol]:
    symbols = []
    for symbol in file.get_section_by_name(".symtab").iter_symbols():
        if symbol["st_size"]:
            # avr-gcc's assembly helpers have a size but no type.
            is_function = symbol["st_info"]["type"] != "STT_OBJECT"
            address = symbol["st_value"] & ~1 if is_function else symbol["st_value"]  # Thumb bit
            symbols.append(Symbol(symbol.name, address, symbol["st_size"], is_function))
    return sorted(symbols, key=lambda symbol: (-symbol.size, symbol.name))


def _join(sections: list[Any]) -> Segment:
    start = min((section["sh_addr"] for section in sections), default=0)
    data = bytearray()
    for section in sorted(sections, key=lambda section: section["sh_addr"]):
        data = data.ljust(section["sh_addr"] - start, b"\0") + section.data()
    return Segment(start, bytes(data))
