"""A model's C as a loaded shared library, called with numpy arrays."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cffi
import msgspec
import numpy as np

from treec.errors import ToolError
from treec.ir import Array

if TYPE_CHECKING:
    from treec.codegen.sources import Sources

KINDS = ("predictions", "scores", "probabilities", "leaves")
Outputs = Sequence[Array | None]  # one for each of KINDS; None where it is not wanted

_DECLARATIONS = """
void treec_host_each(const void *, size_t, void *, void *, void *, void *);
int treec_host_class(const char *);
double treec_host_value(const char *);
void treec_host_encode(int, const char *, void *);
size_t treec_host_workspace_size(void);
void treec_host_batch(
    const void *, size_t, int, ptrdiff_t, ptrdiff_t, void *, void *, void *, void *, void *);
"""


class Signature(msgspec.Struct, frozen=True):
    """What a caller must know about a library."""

    value_type: str
    answers: dict[str, tuple[int, str]]  # for each kind that it gives: values per row, and dtype
    has_batch: bool


def signature_of(sources: "Sources") -> Signature:
    api = sources.interface
    score = api.score_dtype.name
    answers = {
        "predictions": (api.output_count, "int32" if api.classes else score),
        "scores": (api.score_count, score),
        "probabilities": (api.probability_count, score),
        "leaves": (api.tree_count, api.node_dtype.name),
    }
    given = {kind: shape for kind, shape in answers.items() if shape[0]}
    return Signature(api.value_dtype.name, given, sources.options.backend == "batch")


@functools.cache
def _ffi() -> Any:
    ffi = cffi.FFI()
    ffi.cdef(_DECLARATIONS)
    return ffi


class Library:
    """Calls release the GIL, and any number may run at once."""

    def __init__(self, path: Path, signature: Signature) -> None:
        ffi = _ffi()
        try:
            self.functions = ffi.dlopen(str(path))
        except OSError as error:
            raise ToolError(
                f"cannot load the compiled model ({error}); set TREEC_CACHE to a folder "
                "from which programs may run"
            ) from error
        self.signature, self.dtype = signature, np.dtype(signature.value_type)
        self._buffer, self._cast, self._null = ffi.from_buffer, ffi.cast, ffi.NULL
        self._workspaces: list[Any] = []  # idle ones; pop and append are atomic

    def each_row(self, rows: Array, outputs: Outputs) -> None:
        """Answer with the one-row functions."""
        rows = np.require(rows, self.dtype, "CA")
        self.functions.treec_host_each(self._buffer(rows), len(rows), *self._pointers(outputs))

    def encode(self, number: int, text: bytes, row: Array) -> None:
        self.functions.treec_host_encode(number, text, self._buffer(row))

    def batch(self, rows: Array, outputs: Outputs) -> None:
        """Answer with the many-row function, which reads rows in any memory order in place."""
        rows = np.require(rows, self.dtype, "A")
        row_step, column_step = (stride // rows.itemsize for stride in rows.strides)
        start = self._cast("void *", rows.ctypes.data)
        self._call_batch(start, len(rows), False, row_step, column_step, outputs)

    def batch_of_columns(self, columns: Sequence[Array], outputs: Outputs) -> None:
        kept = [np.require(column, self.dtype, "CA") for column in columns]
        pointers = _ffi().new("void *[]", [self._buffer(column) for column in kept])
        self._call_batch(pointers, len(kept[0]), True, 0, 0, outputs)

    def _call_batch(
        self, x: Any, count: int, by_columns: bool, row_step: int, column_step: int, out: Outputs
    ) -> None:
        try:
            workspace = self._workspaces.pop()
        except IndexError:
            size = self.functions.treec_host_workspace_size()
            workspace = self._buffer(np.empty(size, np.uint8))
        self.functions.treec_host_batch(
            x, count, by_columns, row_step, column_step, *self._pointers(out), workspace
        )
        self._workspaces.append(workspace)

    def _pointers(self, outputs: Outputs) -> list[Any]:
        return [self._null if array is None else self._buffer(array) for array in outputs]
