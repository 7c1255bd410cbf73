"""The plan of the ES module that goes with a model's WebAssembly: its tables and its types."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from treec.codegen.sources import MARK, Sources
from treec.data.missing import MISSING_NUMBERS, MISSING_WORDS, PANDAS_MISSING
from treec.errors import OptionError, UnsupportedError, option
from treec.inputs.labels import LabelMatcher
from treec.inputs.notes import WHOLE_COLUMN_ROWS
from treec.inputs.number_types import NumberTypes
from treec.ir import Input, Label, Model
from treec.ir.model import UNUSED_INPUT
from treec.ir.text import TextHash
from treec.toolchain.cache import make_key

_LARGEST_EXACT = 2**53  # JavaScript's numbers hold every integer up to this
_LAST_SPACE = 0x3000  # of Unicode's white space characters
_MOST_LISTED = 100  # labels in a TypeScript type


@dataclass(frozen=True)
class Module:
    """What the templates in packages/wasm know as `module`."""

    id: str  # names a section of the binary, so that the ES module knows its own
    has_batch: bool
    row_array: str  # the class of a typed array of rows
    arrays: dict[str, str]  # likewise, for each kind of answer
    columns: list[dict[str, Any]]
    classes: list[tuple[Label, ...]]
    takes_codes: bool
    key_types: list[tuple[str, str]]  # each column's name, and its type in TypeScript
    label_type: str
    example: list[tuple[str, Label]]

    chunk_rows = 512  # copied in at a time: one block of the batch kernel
    whole_column_rows = WHOLE_COLUMN_ROWS
    spaces = "".join(filter(str.isspace, map(chr, range(_LAST_SPACE + 1))))
    missing_words, missing_numbers = MISSING_WORDS, MISSING_NUMBERS
    pandas_missing = tuple(sorted(PANDAS_MISSING))


def plan_module(sources: Sources) -> Module:
    """It refuses a model whose records JavaScript could not read as Python does."""
    model, api = sources.model, sources.interface
    _require_readable(model)
    _require_options(sources)
    rounded = NumberTypes(model).row_types((None,) * len(model.inputs)).rounded
    used, classes = (
        model.used_inputs(),
        [output.labels for output in model.outputs if output.labels],
    )
    inputs = () if model.inputs == (UNUSED_INPUT,) else model.inputs
    return Module(
        id=f"{MARK} from {make_key(*sources.files.values())[:16]}",
        has_batch=sources.options.backend == "batch",
        row_array=typed_array(api.value_dtype),
        arrays={kind: typed_array(function.dtype) for kind, function in api.functions.items()},
        columns=[
            _describe(column, slot, position in rounded, position in used)
            for position, (column, slot) in enumerate(zip(inputs, model.first_slots, strict=False))
        ],
        classes=classes,
        takes_codes=model.conventions.takes_codes,
        key_types=[(column.name, _cell_type(column)) for column in inputs],
        label_type=_union([label for labels in classes for label in labels]),
        example=[(column.name, _example(column)) for column in inputs],
    )


def _require_options(sources: Sources) -> None:
    options = sources.options
    for is_given, given in (
        (sources.interface.value_dtype.kind != "f", option("input_type", options.input_type)),
        (not options.missing, option("missing", False)),
        (options.contributions, option("contributions", True)),
        (options.self_test, option("self_test", True)),
    ):
        if is_given:
            raise OptionError(f"a module for JavaScript cannot have {given}; leave it out")


def _require_readable(model: Model) -> None:
    if model.window:
        raise UnsupportedError("a module for JavaScript cannot compute WindowFeatures; use the C")
    names = Counter(column.name for column in model.inputs)
    for column in model.inputs:
        if column.garbled_names:
            cause = "XGBoost garbled its category names; fit with XGBoost 3.4 or later"
        elif _has_ambiguous_codes(column):
            cause = "one category's label is another's SPSS code; change the labels"
        elif _has_long_integers(column.categories):
            cause = "it has labels beyond 2**53; fit the model on them as text"
        elif names[column.name] > 1:
            cause = "another column has the same name; rename one"
        else:
            continue
        raise UnsupportedError(f"JavaScript cannot read the column {column.name!r}, as {cause}")
    if any(_has_long_integers(output.labels) for output in model.outputs):
        raise UnsupportedError("JavaScript cannot hold classes beyond 2**53; fit them as text")


def _has_long_integers(labels: Sequence[Label]) -> bool:
    return any(isinstance(label, int) and abs(label) > _LARGEST_EXACT for label in labels)


def _has_ambiguous_codes(column: Input) -> bool:
    """Python settles these by the other cells of a table."""
    if not column.codes:
        return False
    as_label = LabelMatcher(column.categories, trims=column.trimmed)
    as_code = LabelMatcher(column.codes, trims=True)
    pairs = ((as_label(cell), as_code(cell)) for cell in (*column.categories, *column.codes))
    return any(one != other and max(one, other) < as_label.unseen for one, other in pairs)


def _describe(column: Input, slot: int, is_rounded: bool, is_read: bool) -> dict[str, Any]:
    encoder = column.encoder
    traits = {
        "text": encoder and ("hash" if isinstance(encoder, TextHash) else "groups"),
        "width": encoder and column.slot_count,
        "categories": column.categories,
        "codes": column.codes,
        "knownNumbers": column.known_numbers,
        "missingTexts": column.missing_texts,
        "trimmed": column.trimmed,
        "refusesMissing": column.refuses_missing,
        "refusesUnseen": column.refuses_unseen,
        "float32": is_rounded,
        "unread": not is_read,
    }
    return {"name": column.name, "slot": slot} | {k: v for k, v in traits.items() if v}


def typed_array(dtype: np.dtype) -> str:
    return f"{dtype.name.capitalize()}Array"


def _cell_type(column: Input) -> str:
    if column.encoder:
        return "string | number | null"
    if not column.categories:
        return "number | boolean | null"
    # `string & {}` allows any other label, and still lets an editor suggest the known ones.
    has_texts = any(isinstance(label, str) for label in column.categories)
    return f"{_union(column.categories)}{' | (string & {})' if has_texts else ''} | null"


def _union(labels: Sequence[Label]) -> str:
    def type_of(label: Label) -> str:
        if isinstance(label, str):
            return json.dumps(label) if len(labels) <= _MOST_LISTED else "string"
        return "boolean" if isinstance(label, bool) else "number"

    return " | ".join(dict.fromkeys(map(type_of, labels)))


def _example(column: Input) -> Label:
    if column.encoder:
        return "text"
    return (*column.categories, *column.known_numbers, *(column.seen or ()), 0)[0]
