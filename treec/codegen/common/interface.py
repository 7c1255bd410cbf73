"""The declarations that every back end gives: types, enums and functions."""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.literals import c_type, narrowest_type
from treec.codegen.common.names import Names, quoted
from treec.errors import DataError
from treec.ir import Array, Input, Model, Output
from treec.ir.text import TextGroups


@dataclass(frozen=True)
class EnumMember:
    identifier: str
    comment: str


@dataclass(frozen=True)
class Enum:
    type: str
    subject: str  # the column's name, for a comment
    members: tuple[EnumMember, ...]


@dataclass(frozen=True)
class EncodeFunction:
    """A function that fills an input's slots from its text."""

    function: str
    subject: str
    input: Input
    first_slot: int
    accepts_missing: bool  # whether both the source library and the C's input type do

    @property
    def remarks(self) -> list[str]:
        """What the header says of the function's result."""
        column = self.input
        if isinstance(column.encoder, TextGroups):
            return ["Returns 1, or 0 if the text lists an item that is in no group."]
        if column.encoder:
            lines = ["Returns -1: the text is hashed, so whether it was seen is not known."]
        else:
            lines = ["Returns 1, or 0 for a label that was not seen in training."]
        if not self.accepts_missing:
            lines.append("Returns 0 for a missing value, which this model cannot take.")
        if column.trimmed and not column.encoder:
            lines.append("Spaces around the label do not count.")
        return lines


@dataclass(frozen=True)
class Interface:
    name: str
    value_dtype: np.dtype
    score_dtype: np.dtype
    node_dtype: np.dtype
    slots: tuple[EnumMember, ...]
    categories: dict[int, Enum]  # by slot; the last member stands for any unseen label
    encoders: tuple[EncodeFunction, ...]
    classes: tuple[Enum, ...]  # per output; none for a regressor
    targets: tuple[str, ...]  # per output, for comments
    unread: tuple[str, ...]  # identifiers of slots that no prediction depends on
    takes_missing: bool
    can_decline: bool
    score_count: int
    probability_count: int  # 0 if there is no predict_proba
    tree_count: int

    @property
    def output_count(self) -> int:
        return len(self.targets)

    @property
    def value_type(self) -> str:
        return c_type(self.value_dtype)

    @property
    def score_type(self) -> str:
        return c_type(self.score_dtype)

    @property
    def node_type(self) -> str:
        return c_type(self.node_dtype)

    @property
    def prediction_type(self) -> str:
        return f"{self.name}_class" if self.classes else f"{self.name}_score"

    def as_inputs(self, data: Array) -> Array:
        """Encoded rows in the C's value type. Rounding to `float` is what a caller would do too."""
        if not self.takes_missing and np.isnan(data).any():
            raise DataError("the data has missing values, which this build cannot take; drop them")
        with np.errstate(invalid="ignore", over="ignore"):
            rows = data.astype(self.value_dtype)
        if rows.dtype.kind != "f" and (lost := rows != data).any():
            row, slot = np.argwhere(lost)[0]
            raise DataError(
                f"{rows.dtype} cannot hold {data[row, slot]:g}, in row {row + 1} at "
                f"{self.slots[slot].identifier}; choose another --input-type"
            )
        return rows


def describe(
    model: Model,
    names: Names,
    *,
    value_dtype: np.dtype,
    score_dtype: np.dtype,
    read: set[int],
    missing: bool,
) -> Interface:
    slots, takes_missing = model.slots, missing and value_dtype.kind == "f"
    identifiers = [names.constant(slot.name) for slot in slots]
    classes = tuple(_class_enum(output, names) for output in model.outputs if output.labels)
    categories, encoders = {}, []
    for place, (_, column) in enumerate(slots):
        if column.categories:
            categories[place] = _category_enum(column, names)
        is_first = place == 0 or slots[place - 1].input is not column
        if is_first and (column.encoder or any(isinstance(c, str) for c in column.categories)):
            function = names.symbol("encode", column.name)
            can_be_missing = takes_missing or bool(column.encoder)
            accepts_missing = can_be_missing and not column.refuses_missing
            encoders.append(
                EncodeFunction(function, quoted(column.name), column, place, accepts_missing)
            )
    members = tuple(
        EnumMember(
            identifier, _slot_comment(slot.name, slot.input, categories.get(place), place in read)
        )
        for place, (identifier, slot) in enumerate(zip(identifiers, slots, strict=True))
    )
    labels = sum(len(output.labels) for output in model.outputs)
    return Interface(
        name=names.prefix,
        value_dtype=value_dtype,
        score_dtype=score_dtype,
        node_dtype=narrowest_type(-1, max(255, *(int(t.node_ids.max()) for t in model.trees))),
        slots=members,
        categories=categories,
        encoders=tuple(encoders),
        classes=classes,
        targets=tuple(quoted(output.name) if output.name else "" for output in model.outputs),
        unread=tuple(name for place, name in enumerate(identifiers) if place not in read),
        takes_missing=takes_missing,
        can_decline=model.can_decline or any(output.abstains for output in model.outputs),
        score_count=model.score_count,
        probability_count=labels if model.has_probabilities else 0,
        tree_count=len(model.trees),
    )


def _class_enum(output: Output, names: Names) -> Enum:
    group = output.name or "class"
    members = tuple(
        EnumMember(names.constant(group, label), quoted(label)) for label in output.labels
    )
    return Enum(f"{names.prefix}_class", quoted(group), members)


def _category_enum(column: Input, names: Names) -> Enum:
    members = [EnumMember(names.constant(column.name, c), quoted(c)) for c in column.categories]
    members.append(EnumMember(names.constant(column.name, "unseen"), "any other label"))
    return Enum(names.symbol(column.name), quoted(column.name), tuple(members))


def _slot_comment(name: str, column: Input, categories: Enum | None, is_read: bool) -> str:
    parts = [quoted(name)]
    if categories:
        parts.append(f"a {categories.type}")
    elif column.encoder:
        parts.append("filled from text")
    elif column.seen:
        parts.append(f"{column.seen[0]:g} to {column.seen[1]:g} in training")
    remarks = [", ".join(parts)]
    refused = {"a missing value": column.refuses_missing, "an unseen label": column.refuses_unseen}
    if cells := [cell for cell, is_refused in refused.items() if is_refused]:
        remarks.append(f"the source library refuses {' or '.join(cells)}")
    if not is_read:
        remarks.append("never read")
    return "; ".join(remarks)
