"""C for the functions that fill a row's slots from text."""

from dataclasses import dataclass

from treec.codegen.common.context import Context
from treec.codegen.common.interface import EncodeFunction
from treec.codegen.common.names import string_literal
from treec.codegen.common.text_groups import GroupsPlan, plan_groups
from treec.inputs.labels import label_texts
from treec.ir.text import TextHash
from treec.reference.text_hash import hash_slots


@dataclass(frozen=True)
class LabelLookup:
    function: str
    table: str
    slot: str
    width: int  # of the longest label, with its terminator
    entries: tuple[tuple[str, str], ...]  # literal and code, sorted by their bytes
    unseen: str
    missing: str  # the code for a missing value
    accepts_missing: bool
    trims: bool


@dataclass(frozen=True)
class HashCall:
    function: str
    slot: str
    accepts_missing: bool
    swaps: tuple[tuple[list[int] | None, list[int]], ...]  # `TextHash.swaps`, as hashes' halves


@dataclass(frozen=True)
class TextPlan:
    lookups: tuple[LabelLookup, ...]
    hashes: tuple[HashCall, ...]
    groups: GroupsPlan | None

    @property
    def trims(self) -> bool:
        return any(lookup.trims for lookup in self.lookups)


def plan_text(context: Context) -> TextPlan:
    interface, encoders = context.interface, context.interface.encoders
    return TextPlan(
        lookups=tuple(_lookup(context, e) for e in encoders if e.input.encoder is None),
        hashes=tuple(
            HashCall(
                e.function,
                interface.slots[e.first_slot].identifier,
                e.accepts_missing,
                tuple(
                    (None if a is None else _halves(a), _halves(b))
                    for a, b in e.input.encoder.swaps
                ),
            )
            for e in encoders
            if isinstance(e.input.encoder, TextHash)
        ),
        groups=plan_groups(context),
    )


def _halves(text: str) -> list[int]:
    return [int(half) for half in hash_slots([text])[0]]


def _lookup(context: Context, encoder: EncodeFunction) -> LabelLookup:
    interface = context.interface
    *members, unseen = interface.categories[encoder.first_slot].members
    column = encoder.input
    missing = f"{context.math_scope}NAN" if interface.takes_missing else unseen.identifier
    codes = {"": None} | {str(label): code for code, label in enumerate(column.categories)}
    codes |= label_texts(column)
    data = {text: text.encode(errors="replace") for text in codes}
    entries = [
        (string_literal(text), missing if code is None else members[code].identifier)
        for text, code in sorted(codes.items(), key=lambda entry: data[entry[0]])
    ]
    return LabelLookup(
        function=encoder.function,
        table=context.names.symbol(column.name, "labels"),
        slot=interface.slots[encoder.first_slot].identifier,
        width=max(map(len, data.values())) + 1,
        entries=tuple(entries),
        unseen=unseen.identifier,
        missing=missing,
        accepts_missing=encoder.accepts_missing,
        trims=column.trimmed,
    )
