"""Dictionary-encoding Arrow's text in C, several times as fast as Arrow where it has few values."""

from collections.abc import Callable
from typing import Any

import cffi
import numpy as np

from treec.inputs.columns import Dictionary

MOST_TEXTS = 1024  # distinct ones; a column with more is left to its own library
_LAYOUTS = {"string": 4, "large_string": 8, "string_view": 16}  # the bytes that locate each text


class DictionaryEncoder:
    """A `TextEncoding` that calls a library's `treec_host_dictionary`."""

    def __init__(self, ffi: cffi.FFI, function: Callable[..., int]) -> None:
        self._ffi, self._function = ffi, function
        self._pointer, self._pointers = ffi.typeof("void *"), ffi.typeof("void *[]")
        self._sizes, self._texts = ffi.typeof("size_t[]"), ffi.typeof("treec_host_text[]")

    def __call__(self, cells: Any) -> Dictionary | None:
        if not (layout := _LAYOUTS.get(str(cells.type))):
            return None
        ffi, (validity, *buffers) = self._ffi, cells.buffers()
        addresses = ffi.new(self._pointers, list(map(self._address, buffers)))
        sizes = ffi.new(self._sizes, [buffer.size if buffer else 0 for buffer in buffers])
        indices, texts = np.empty(len(cells), np.intp), ffi.new(self._texts, MOST_TEXTS)
        count = self._function(
            layout,
            addresses[0],
            addresses + 1,
            sizes + 1,
            self._address(validity if cells.null_count else None),
            cells.offset,
            len(cells),
            ffi.from_buffer(indices),
            texts,
        )
        if count < 0:
            return None
        values = [ffi.buffer(text.start, text.length)[:].decode() for text in texts[0:count]]
        return Dictionary([*values, None], indices)

    def _address(self, buffer: Any) -> object:
        return self._ffi.cast(self._pointer, 0 if buffer is None else buffer.address)
