"""C for the functions that fill a row's slots from text."""

from dataclasses import dataclass

from treec.codegen.context import Context
from treec.codegen.interface import Encoder
from treec.codegen.names import string_literal
from treec.errors import UnsupportedError


@dataclass(frozen=True)
class LabelLookup:
    function: str
    table: str
    slot: str
    width: int  # of the longest label, with its terminator
    entries: tuple[tuple[str, str], ...]  # literal and enum member, sorted by their bytes
    unseen: str
    blank_is_missing: bool


@dataclass(frozen=True)
class TextPlan:
    lookups: tuple[LabelLookup, ...]


def plan_text(context: Context) -> TextPlan:
    lookups = []
    for encoder in context.interface.encoders:
        if encoder.input.encoder:
            raise UnsupportedError(f"the text column {encoder.input.name!r} has no C form")
        lookups.append(_lookup(context, encoder))
    return TextPlan(tuple(lookups))


def _lookup(context: Context, encoder: Encoder) -> LabelLookup:
    interface = context.interface
    *members, unseen = interface.categories[encoder.first_slot].members
    labels = [str(label) for label in encoder.input.categories]
    data = [label.encode(errors="replace") for label in labels]
    order = sorted(range(len(labels)), key=data.__getitem__)
    return LabelLookup(
        function=encoder.function,
        table=context.names.symbol(encoder.input.name, "labels"),
        slot=interface.slots[encoder.first_slot].identifier,
        width=max(map(len, data)) + 1,
        entries=tuple((string_literal(labels[i]), members[i].identifier) for i in order),
        unseen=unseen.identifier,
        blank_is_missing="" not in labels,
    )
