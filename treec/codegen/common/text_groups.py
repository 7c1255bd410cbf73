"""The tables with which templates/c/common/text_groups.c.j2 finds the groups that a text names."""

from collections.abc import Iterable
from dataclasses import dataclass

from treec.codegen.common.arrays import CArray, table, table_of
from treec.codegen.common.context import Context
from treec.codegen.common.interface import EncodeFunction
from treec.codegen.common.literals import c_type, narrowest_type
from treec.codegen.common.names import comment
from treec.ir.text import IDENTICAL, ITEM_LENGTH, STEM_LENGTH, UNKNOWN, Contrasts, TextGroups
from treec.reference.text_groups import trigrams


@dataclass(frozen=True)
class Column:
    function: str
    slot: str
    encoder: TextGroups
    tables: dict[str, tuple[str, CArray]]  # by the field that points to each: identifier and cells


@dataclass(frozen=True)
class GroupsPlan:
    columns: tuple[Column, ...]
    types: dict[str, str]  # of each table's cells, the same for every column
    has_contrasts: bool  # whether any column has
    stem_length: int = STEM_LENGTH
    item_length: int = ITEM_LENGTH
    identical: int = IDENTICAL
    unknown: int = UNKNOWN


def plan_groups(context: Context) -> GroupsPlan | None:
    columns = [
        _column(context, encoder, encoder.input.encoder)
        for encoder in context.interface.encoders
        if isinstance(encoder.input.encoder, TextGroups)
    ]
    if not columns:
        return None
    encoders = [column.encoder for column in columns]
    texts = [t for e in encoders for t in (*e.spellings, *e.expansions, *e.expansions.values())]
    texts += [text for e in encoders if e.contrasts for text in e.contrasts.texts]
    letter = _type_for(map(ord, "".join(texts)))
    types = {
        "folds": _type_for(max(fold) for e in encoders for fold in e.folds),
        "expansions": letter,
        "spellings": letter,
        "contrasts": letter,
        "groups": _type_for(len(e.names) for e in encoders),
    }
    return GroupsPlan(tuple(columns), types, any(e.contrasts for e in encoders))


def _column(context: Context, function: EncodeFunction, encoder: TextGroups) -> Column:
    expansions = [
        ([*_letters(word), "0", *_letters(replacement), "0"], f"{word}: {replacement}")
        for word, replacement in encoder.expansions.items()
    ]
    spellings = [([str(len(trigrams(s))), *_letters(f" {s} "), "0"], s) for s in encoder.spellings]
    tables = {
        "folds": table(encoder.folds),
        "expansions": _commented([*expansions, (["0"], "the end")]),
        "spellings": _commented(spellings),
        "groups": table([group + 1 for group in encoder.groups]),
    }
    if encoder.contrasts:
        tables["contrasts"] = _contrasts(encoder.contrasts)
    name = function.input.name
    return Column(
        function=function.function,
        slot=context.interface.slots[function.first_slot].identifier,
        encoder=encoder,
        tables={key: (context.names.symbol(name, key), cells) for key, cells in tables.items()},
    )


def _contrasts(contrasts: Contrasts) -> CArray:
    lists = {
        "markers": [(marker,) for marker in contrasts.markers],
        "opposites": contrasts.opposites,
        "prefixes": [(prefix,) for prefix in contrasts.prefixes],
    }
    entries = []
    for kind, lines in lists.items():
        for texts in lines:
            cells = [cell for text in texts for cell in (*_letters(text), "0")]
            entries.append((cells, ", ".join(text.strip() for text in texts)))
        entries.append((["0"], f"the end of the {kind}"))
    return _commented(entries)


def _letters(text: str) -> list[str]:
    plain = " ,0123456789abcdefghijklmnopqrstuvwxyz"
    return [f"'{letter}'" if letter in plain else hex(ord(letter)) for letter in text]


def _commented(entries: list[tuple[list[str], str]]) -> CArray:
    """A table in which each entry begins a line, after its own text."""
    lines = []
    for cells, text in entries:
        first, *rest = table_of("", cells).lines
        lines += [f"/* {comment(text)} */\n    {first}", *rest]
    return table_of("", [cell for cells, _ in entries for cell in cells], lines)


def _type_for(numbers: Iterable[int]) -> str:
    return c_type(narrowest_type(0, max(numbers)))
