"""Building generated C for this machine, and running every path through it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from treec.codegen.sources import Sources
from treec.ir import Array
from treec.reference.answers import Answers
from treec.runtime.library import KINDS, Library, Outputs, signature_of
from treec.templating import render
from treec.toolchain.compiler import NATIVE_FLAGS, build_library

_POISON = 0xA5  # in every byte of an output, so that one that is never written shows


def glue(sources: Sources) -> str:
    has_batch = signature_of(sources).has_batch
    return render("host/glue.c.j2", name=sources.name, api=sources.interface, has_batch=has_batch)


def build_for_host(sources: Sources, flags: Sequence[str] = NATIVE_FLAGS) -> Path:
    return build_library({**sources.files, "host-glue.c": glue(sources)}, flags)


def run_on_host(
    sources: Sources, rows: Array, flags: Sequence[str] = NATIVE_FLAGS
) -> dict[str, Answers]:
    """The answers of each path through the C: "one row", and "batch" where there is one."""
    library = Library(build_for_host(sources, flags), signature_of(sources))
    paths = {"one row": library.each_row}
    if library.signature.has_batch:
        paths["batch"] = library.batch
    return {name: _answer(library, run, rows) for name, run in paths.items()}


def _answer(library: Library, run: Callable[[Array, Outputs], None], rows: Array) -> Answers:
    outputs = {
        kind: np.full((len(rows), width * np.dtype(dtype).itemsize), _POISON, np.uint8).view(dtype)
        for kind, (width, dtype) in library.signature.answers.items()
    }
    run(rows, [outputs.get(kind) for kind in KINDS])
    return Answers(**outputs)
