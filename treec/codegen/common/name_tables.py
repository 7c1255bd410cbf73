"""The names of the columns, categories and classes as tables, for callers that read no header."""

from collections.abc import Sequence
from dataclasses import dataclass

from treec.codegen.common.arrays import CArray, table
from treec.codegen.common.context import Context
from treec.codegen.common.names import MAX_STRING_BYTES, string_literal
from treec.ir import Label
from treec.ir.arrays import offsets
from treec.reference.text import cell_text


@dataclass(frozen=True)
class NameTables:
    """`texts` has a group for the columns, then one for each feature, then one for each output."""

    texts: list[str]  # literals, or the names of `long_texts`
    starts: CArray  # per group, and the end
    long_texts: dict[str, list[str]]  # too long for a literal, so as characters


def plan_name_tables(context: Context) -> NameTables | None:
    """None on a chip, where flash is scarce."""
    if context.options.on_chip:
        return None
    model, long_texts = context.model, dict[str, list[str]]()
    groups: list[Sequence[Label]] = [[slot.input.name for slot in model.slots]]
    groups += [slot.input.categories for slot in model.slots]
    groups += [output.labels for output in model.outputs]

    def literal(text: str) -> str:
        if len(data := text.encode(errors="replace")) <= MAX_STRING_BYTES:
            return string_literal(text)
        name = f"{context.names.prefix}__long_text_{len(long_texts)}"
        long_texts[name] = [f"'\\{byte:03o}'" for byte in data + b"\0"]
        return name

    texts = [literal(cell_text(label)) for group in groups for label in group]
    return NameTables(texts, table(offsets([len(group) for group in groups])), long_texts)
