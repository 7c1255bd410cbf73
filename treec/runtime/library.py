"""A model's C as a loaded shared library, called with numpy arrays."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import _cffi_backend
import cffi
import msgspec
import numpy as np

from treec.codegen.answer_kinds import BATCH_KINDS, KIND_NUMBERS, AnswerKind
from treec.errors import ToolError
from treec.ir import Array
from treec.runtime import builtins
from treec.runtime.dictionary import DictionaryEncoder

if TYPE_CHECKING:
    from treec.codegen.sources import Sources

Outputs = dict[AnswerKind, Array]  # the other kinds are not computed

_DECLARATIONS = """
const char *treec_host_signature(void);
void treec_host_each(const void *, size_t, void *, void *, void *, void *);
void treec_host_rows(const void *, size_t, int, void *);
void treec_host_encode(int, const char *, void *);
typedef struct { const char *start; size_t length; } treec_host_text;
int treec_host_dictionary(
    int, const void *, const void *const *, const size_t *, const void *, size_t, size_t,
    void *, void *);
size_t treec_host_workspace_size(void);
void treec_host_batch(
    const void *, size_t, int, ptrdiff_t, ptrdiff_t, void *, void *, void *, void *, void *);
"""
_buffer = _cffi_backend.FFI().from_buffer  # cffi.FFI's is the same, behind a slow Python wrapper


class Signature(msgspec.Struct, frozen=True):
    """What a caller must know about a library, which carries it as JSON."""

    value_type: str
    answers: dict[str, tuple[int, str]]  # for each kind that it gives: values per row, and dtype
    has_batch: bool
    encodes_texts: bool = False  # whether it has `treec_host_dictionary`
    builtins: int = 0  # the version of its `treec_host_builtins`, if it has that


def signature_of(sources: "Sources", for_predictor: bool = False) -> Signature:
    """Only a Predictor reads Python's objects and Arrow's text in C."""
    api = sources.interface
    answers = {str(kind): (f.width, f.dtype.name) for kind, f in api.functions.items()}
    return Signature(
        value_type=api.value_dtype.name,
        answers=answers,
        has_batch=sources.options.backend == "batch",
        encodes_texts=for_predictor and bool(api.categories or api.encoders),
        builtins=builtins.VERSION if for_predictor else 0,
    )


@functools.cache
def ffi_for(declarations: str) -> cffi.FFI:
    ffi = cffi.FFI()
    ffi.cdef(declarations)
    return ffi


def load_code(ffi: cffi.FFI, path: Path) -> Any:
    try:
        return ffi.dlopen(str(path))
    except OSError as error:
        raise ToolError(
            f"cannot load the compiled model ({error}); set TREEC_CACHE to a folder "
            "from which programs may run"
        ) from error


class Library:
    """A model's compiled C and its glue. Calls release the GIL, and any number may run at once."""

    def __init__(self, path: Path) -> None:
        self._ffi = ffi = ffi_for(_DECLARATIONS)
        self._code = code = load_code(ffi, path)
        signature = msgspec.json.decode(ffi.string(code.treec_host_signature()), type=Signature)
        self.path, self.signature, self.dtype = path, signature, np.dtype(signature.value_type)
        # cffi takes a lock to look anything up, which a fork could leave held: so look it up now.
        self._each = code.treec_host_each
        has_later_kinds = not signature.answers.keys() <= set(BATCH_KINDS)
        self._rows = code.treec_host_rows if has_later_kinds else None  # older libraries lack it
        self._batch = code.treec_host_batch if signature.has_batch else None
        self._batched = set(BATCH_KINDS if signature.has_batch else ())
        self._workspace_size = code.treec_host_workspace_size() if signature.has_batch else 0
        self._pointer, self._pointers = ffi.typeof("void *"), ffi.typeof("void *[]")
        self.encode_texts = None
        if signature.encodes_texts:
            self.encode_texts = DictionaryEncoder(ffi, code.treec_host_dictionary)
        self._nothing = dict.fromkeys(BATCH_KINDS, ffi.NULL)
        self.builtins = builtins.NO_BUILTINS
        if signature.builtins == builtins.VERSION:
            types = {kind: dtype for kind, (_, dtype) in signature.answers.items()}
            self.builtins = builtins.load_builtins(path, types)
        self._workspaces: list[object] = []  # idle ones; pop and append are atomic

    def encode(self, number: int, text: bytes, row: Array) -> None:
        """Fill the row's slots from text, by the C's encode function of that number."""
        self._code.treec_host_encode(number, text, _buffer(row))

    def each_row(self, rows: Array, outputs: Outputs) -> None:
        """Answer with the one-row functions."""
        rows = np.require(rows, self.dtype, ("C", "A"))
        for kind, out in outputs.items():
            if self._rows:
                self._rows(_buffer(rows), len(rows), KIND_NUMBERS[kind], _buffer(out))
            else:
                self._each(_buffer(rows), len(rows), *self._addresses({kind: out}))

    def all_rows(self, rows: Array, outputs: Outputs) -> None:
        """Answer in the quickest way. The many-row function reads any memory order in place."""
        flags = rows.flags
        if not self._batched.issuperset(outputs):
            self.each_row(rows, outputs)
        elif rows.dtype != self.dtype or not flags.aligned:
            self.all_rows(rows.astype(self.dtype), outputs)
        elif flags.c_contiguous:
            self._call_batch(_buffer(rows), len(rows), False, rows.shape[1], 1, outputs)
        else:
            row_step, slot_step = (stride // rows.itemsize for stride in rows.strides)
            start = self._ffi.cast(self._pointer, rows.ctypes.data)
            self._call_batch(start, len(rows), False, row_step, slot_step, outputs)

    def all_columns(self, columns: Sequence[Array], outputs: Outputs) -> None:
        """The same as `all_rows`, for a separate array of each slot."""
        if not self._batched.issuperset(outputs):
            self.each_row(np.stack(columns, axis=1), outputs)
            return
        kept = [_buffer(np.require(column, self.dtype, ("C", "A"))) for column in columns]
        self._call_batch(self._ffi.new(self._pointers, kept), len(columns[0]), True, 0, 0, outputs)

    def _call_batch(
        self, x: object, count: int, by_columns: bool, row_step: int, slot_step: int, out: Outputs
    ) -> None:
        assert self._batch
        try:
            workspace = self._workspaces.pop()
        except IndexError:
            workspace = _buffer(np.empty(self._workspace_size, np.uint8))
        self._batch(x, count, by_columns, row_step, slot_step, *self._addresses(out), workspace)
        self._workspaces.append(workspace)

    def _addresses(self, outputs: Outputs) -> Iterable[object]:
        addresses = self._nothing.copy()
        for kind in outputs:
            addresses[kind] = _buffer(outputs[kind])
        return addresses.values()
