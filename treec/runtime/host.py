"""Building generated C for this machine, and running every path through it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from treec.codegen.answer_kinds import ANSWER_KINDS, BATCH_KINDS
from treec.codegen.common.names import string_literal
from treec.codegen.sources import Sources
from treec.inputs.single_row import NumberRule, RowPlan
from treec.ir import Array
from treec.reference.answers import Answers
from treec.runtime import builtins
from treec.runtime.dictionary import MOST_TEXTS
from treec.runtime.library import Library, signature_of
from treec.templating import render
from treec.toolchain.compiler import NATIVE_FLAGS, build_library

_POISON = 0xA5  # in every byte of an output, so that one that is never written shows


def glue(sources: Sources, for_predictor: bool = False) -> str:
    """The C that gives any model the entry points that a Library calls."""
    signature = signature_of(sources, for_predictor)
    return render(
        "runtime/glue.c.j2",
        name=sources.name,
        api=sources.interface,
        kinds=list(ANSWER_KINDS),
        batch_kinds=BATCH_KINDS,
        has_batch=signature.has_batch,
        encodes_texts=signature.encodes_texts,
        has_builtins=bool(signature.builtins),
        most_texts=MOST_TEXTS,
        python_functions=builtins.FUNCTIONS,
        python_objects=builtins.OBJECTS,
        plan_fields=RowPlan._fields,
        number_rules=NumberRule,
        widths=[signature.answers.get(kind, [0])[0] for kind in BATCH_KINDS],
        signature=string_literal(msgspec.json.encode(signature).decode()),
    )


def build_for_host(
    sources: Sources, flags: Sequence[str] = NATIVE_FLAGS, for_predictor: bool = False
) -> Path:
    """Compile the C and its glue into a shared library, or find that in the cache."""
    return build_library({**sources.files, "host-glue.c": glue(sources, for_predictor)}, flags)


def run_on_host(
    sources: Sources, rows: Array, flags: Sequence[str] = NATIVE_FLAGS
) -> dict[str, Answers]:
    """Build the C, and then `run_library`."""
    return run_library(Library(build_for_host(sources, flags)), rows)


def run_library(library: Library, rows: Array) -> dict[str, Answers]:
    """The answers of each path through the C: "one row", and "batch" where there is one."""
    paths = {"one row": (library.each_row, tuple(ANSWER_KINDS))}
    if library.signature.has_batch:
        paths["batch"] = library.all_rows, BATCH_KINDS
    found, shapes = {}, library.signature.answers
    for name, (run, kinds) in paths.items():
        outputs = {kind: _poisoned(len(rows), *shapes[kind]) for kind in kinds if kind in shapes}
        run(rows, outputs)
        found[name] = Answers(**outputs)
    return found


def encode_on_host(sources: Sources, number: int, texts: Sequence[bytes]) -> Array:
    """A row for each text, in which just the slots of this one of the C's encoders are filled."""
    library = Library(build_for_host(sources))
    rows = _poisoned(len(texts), len(sources.interface.slots), library.dtype)
    for text, row in zip(texts, rows, strict=True):
        library.encode(number, text, row)
    return rows


def _poisoned(count: int, width: int, dtype: DTypeLike) -> Array:
    return np.full((count, width * np.dtype(dtype).itemsize), _POISON, np.uint8).view(dtype)
