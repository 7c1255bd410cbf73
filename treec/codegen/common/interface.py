"""The declarations that every back end gives: types, enums and functions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.answer_kinds import ANSWER_KINDS, FUNCTIONS, AnswerKind
from treec.codegen.common.literals import c_type, narrowest_type
from treec.codegen.common.names import Names, quoted, stem
from treec.codegen.options import CodeOptions
from treec.errors import DataError, OptionError, option
from treec.ir import Array, Input, Label, Model, Output
from treec.ir.text import TextGroups
from treec.lowering.passes import Lowered
from treec.targets import Cpu
from treec.wording import first_few


class EnumMember(NamedTuple):
    identifier: str
    comment: str


class Enum(NamedTuple):
    type: str
    subject: str  # the column's name, for a comment
    members: tuple[EnumMember, ...]
    synonyms: tuple[tuple[str, str], ...] = ()  # further names, each with its member's identifier
    numbers_differ: bool = False  # its labels are numbers, but not the members' own values


class AnswerFunction(NamedTuple):
    """The function that gives one kind of answer for a row."""

    identifier: str
    signature: str
    comment: str
    parameter: str
    cell_type: str
    dtype: np.dtype  # of a cell
    width: int
    returns: bool  # it returns its one cell, and takes no pointer to write to
    in_batch: bool
    returns_class: bool = False  # it returns its first cell, and writes the rest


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
    """All that the header declares. Templates know it as `api`."""

    name: str
    target: Cpu
    value_dtype: np.dtype
    score_dtype: np.dtype
    node_dtype: np.dtype
    slots: tuple[EnumMember, ...]
    categories: dict[int, Enum]  # by slot; the last member stands for any unseen label
    functions: dict[AnswerKind, AnswerFunction]
    encoders: tuple[EncodeFunction, ...]
    classes: tuple[Enum, ...]  # per output; none for a regressor
    targets: tuple[str, ...]  # per output, for comments
    unread: tuple[str, ...]  # identifiers of slots that no prediction depends on
    takes_missing: bool
    can_decline: bool
    score_count: int
    tree_count: int

    @property
    def output_count(self) -> int:
        return len(self.targets)

    @property
    def probability_count(self) -> int:
        return self.functions["probabilities"].width if "probabilities" in self.functions else 0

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
        return f"{self.name}_{'class' if self.classes else 'score'}"

    @property
    def is_linked(self) -> bool:
        """Whether some function passes the raw scores through the link."""
        return ("probabilities" if self.classes else "predictions") in self.functions

    @property
    def needs_scores(self) -> bool:
        """Whether some function calls `predict_raw`, or is that."""
        return self.is_linked or "scores" in self.functions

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
                f"{self.slots[slot].identifier}; choose another {option('input_type')}"
            )
        return rows


def plan_interface(
    lowered: Lowered, options: CodeOptions, value_dtype: np.dtype, names: Names
) -> Interface:
    """Names go to slots first, then to classes, then to categories; a repeat gets a number."""
    model, slots, read = lowered.model, lowered.model.slots, lowered.features_read()
    takes_missing = options.missing and value_dtype.kind == "f"
    identifiers = [names.constant(slot.name) for slot in slots]
    is_alone = len(model.outputs) == 1
    classes = tuple(_class_enum(o, names, is_alone) for o in model.outputs if o.labels)
    categories, encoders, members = {}, [], []
    for index, (name, column) in enumerate(slots):
        if column.categories:
            categories[index] = _category_enum(column, names)
        is_first = index == 0 or slots[index - 1].input is not column
        if is_first and (column.encoder or any(isinstance(c, str) for c in column.categories)):
            function = names.symbol("encode", column.name)
            accepts_missing = (takes_missing or bool(column.encoder)) and not column.refuses_missing
            encoders.append(
                EncodeFunction(function, quoted(column.name), column, index, accepts_missing)
            )
        comment = _slot_comment(name, column, categories.get(index), index in read)
        members.append(EnumMember(identifiers[index], comment))
    cells = {
        "class": np.dtype(f"int{options.target.int_bits if options.is_emulated else 32}"),
        "score": np.dtype("float32" if options.on_chip else model.combine.score_type),
        "fixed": np.dtype("int32"),
        "node": narrowest_type(-1, max(255, *(int(t.node_ids.max()) for t in model.trees))),
    }
    can_decline = model.can_decline or any(output.abstains for output in model.outputs)
    return Interface(
        name=names.prefix,
        target=options.target,
        value_dtype=value_dtype,
        score_dtype=cells["score"],
        node_dtype=cells["node"],
        slots=tuple(members),
        categories=categories,
        functions=_answer_functions(model, options, cells, can_decline, classes, names.prefix),
        encoders=tuple(encoders),
        classes=classes,
        targets=tuple(
            _titled(output.name, output.title) if output.name else "" for output in model.outputs
        ),
        unread=tuple(name for index, name in enumerate(identifiers) if index not in read),
        takes_missing=takes_missing,
        can_decline=can_decline,
        score_count=model.score_count,
        tree_count=len(model.trees),
    )


def _answer_functions(
    model: Model,
    options: CodeOptions,
    cells: dict[str, np.dtype],
    can_decline: bool,
    classes: tuple[Enum, ...],
    prefix: str,
) -> dict[AnswerKind, AnswerFunction]:
    """`cells` has the dtype of each of the header's types, by what follows the prefix."""
    functions, row = {}, f"const {prefix}_value *x"
    prediction = "class" if model.is_classifier else "score"
    none = f"{prefix.upper()}_NONE" if model.is_classifier else "NaN"
    value = f"the probability of {classes[0].members[-1].identifier}" if classes else "the value"
    for kind in _wanted_kinds(model, options):
        answer = ANSWER_KINDS[kind]
        width = answer.width(model)
        cell = prediction if answer.cell == "prediction" else answer.cell
        identifier, cell_type = f"{prefix}_{answer.function}", f"{prefix}_{cell}"
        returns = answer.cell in ("prediction", "fixed") and width == 1
        if cell == "fixed":
            cell_type, comment = "int32_t", answer.comment
            signature = f"int32_t {identifier}({row})"
            if answer.returns_class:
                signature = f"{prefix}_class {identifier}({row}, int32_t *{answer.parameter})"
        elif returns:
            signature = f"{cell_type} {identifier}({row})"
            comment = f"Returns the predicted {'class' if model.is_classifier else 'value'}"
        else:
            signature = f"void {identifier}({row}, {cell_type} *{answer.parameter})"
            comment = answer.comment
        if can_decline:
            comment += answer.if_declined
        functions[kind] = AnswerFunction(
            identifier=identifier,
            signature=signature,
            comment=comment.format(NAME=prefix.upper(), none=none, value=value),
            parameter=answer.parameter,
            cell_type=cell_type,
            dtype=cells[cell],
            width=width,
            returns=returns,
            in_batch=answer.in_batch,
            returns_class=answer.returns_class,
        )
    return functions


def _wanted_kinds(model: Model, options: CodeOptions) -> list[AnswerKind]:
    possible = [kind for kind, answer in ANSWER_KINDS.items() if answer.width(model)]
    if not options.functions:
        return [kind for kind in possible if ANSWER_KINDS[kind].cell != "fixed"]
    for name in options.functions:
        if FUNCTIONS[name] not in possible:
            listed = ", ".join(ANSWER_KINDS[kind].function for kind in possible)
            raise OptionError(f"this model's C has no function {name!r}; choose from {listed}")
    needed = ["predict"] if model.window else []  # by the functions that take samples
    return [FUNCTIONS[name] for name in dict.fromkeys([*needed, *options.functions])]


def _class_enum(output: Output, names: Names, is_alone: bool) -> Enum:
    """A lone output's members do not depend on its name, which few libraries record."""
    target, titles = output.name or "class", dict(output.value_titles)
    group = "class" if is_alone else target
    members = _members(group, output.labels, titles, names)
    synonyms = []
    for label, member in zip(output.labels, members, strict=True):
        if stem(target).lower() != stem(group).lower():
            synonyms.append((names.constant(target, label), member.identifier))
        if isinstance(label, int | float) and label in titles:
            synonyms.append((names.constant(group, titles[label]), member.identifier))
    numbers_differ = any(not isinstance(x, str) and x != i for i, x in enumerate(output.labels))
    subject = _titled(target, output.title)
    return Enum(f"{names.prefix}_class", subject, tuple(members), tuple(synonyms), numbers_differ)


def _category_enum(column: Input, names: Names) -> Enum:
    members = _members(column.name, column.categories, dict(column.value_titles), names)
    members.append(EnumMember(names.constant(column.name, "unseen"), "any other label"))
    return Enum(names.symbol(column.name), _titled(column.name, column.title), tuple(members))


def _members(
    group: str, labels: tuple[Label, ...], titles: dict[Label, str], names: Names
) -> list[EnumMember]:
    return [EnumMember(names.constant(group, x), _titled(x, titles.get(x, ""))) for x in labels]


def _titled(name: Label, title: str) -> str:
    """A name or a label for a comment, and after it any title."""
    return f"{quoted(name)} ({quoted(title)})" if title else quoted(name)


def _slot_comment(name: str, column: Input, categories: Enum | None, is_read: bool) -> str:
    parts = [_titled(name, column.title)]
    if categories:
        parts.append(f"a {categories.type}")
    elif column.is_offset:
        parts.append("an offset, which is added to a raw score")
    elif column.encoder:
        parts.append("filled from text")
    elif column.value_titles:
        parts.append(first_few(_titled(*pair) for pair in column.value_titles))
    elif column.seen:
        parts.append(f"{column.seen[0]:g} to {column.seen[1]:g} in training")
    remarks = [", ".join(parts)]
    refused = {"a missing value": column.refuses_missing, "an unseen label": column.refuses_unseen}
    if cells := [cell for cell, is_refused in refused.items() if is_refused]:
        remarks.append(f"the source library refuses {' or '.join(cells)}")
    if not is_read:
        remarks.append("never read")
    return "; ".join(remarks)
