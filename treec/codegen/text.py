"""C for the functions that fill a row's slots from text."""

from dataclasses import dataclass

from treec.codegen.context import Context
from treec.codegen.interface import Encoder
from treec.codegen.names import string_literal
from treec.codegen.text_groups import GroupsPlan, plan_groups
from treec.ir.text import TextHash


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
class HashCall:
    function: str
    slot: str


@dataclass(frozen=True)
class TextPlan:
    lookups: tuple[LabelLookup, ...]
    hashes: tuple[HashCall, ...]
    groups: GroupsPlan | None


def plan_text(context: Context) -> TextPlan:
    interface, encoders = context.interface, context.interface.encoders
    return TextPlan(
        lookups=tuple(_lookup(context, e) for e in encoders if e.input.encoder is None),
        hashes=tuple(
            HashCall(e.function, interface.slots[e.first_slot].identifier)
            for e in encoders
            if isinstance(e.input.encoder, TextHash)
        ),
        groups=plan_groups(context),
    )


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
