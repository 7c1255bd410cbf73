"""How kernels are compiled."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending

# numba notices a change to a kernel's own file, but not to the files of the parts that it calls.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls. It is cached beside its source, or in the user's cache."""
    function.__qualname__ += f"_{_VERSION}"
    options: Any = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither place can be written to
        return numba.njit(function, **options)


# A function that only kernels call. It cannot allocate, and so need not count references to the
# arrays that it is passed, which would cost more than its work.
subroutine: Any = functools.partial(
    numba.njit, error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
inline = subroutine(forceinline=True)  # for speed
inline_early = subroutine(
    inline="always"
)  # into its caller's source, so what it calls is compiled once less

# numba tests a signed index for wrapping round, so the hottest loops make theirs unsigned. And it
# compiles a part afresh for each literal that it is passed, unless that is cast first.
signed: Any = np.int64
unsigned: Any = np.uint64
_intrinsic: Any = extending.intrinsic


@_intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest set bit of an integer that is not zero."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, True))

    return word(word), generate


@inline
def prefetch(table: np.ndarray, row: int) -> None:
    """Start to read a row that will be wanted soon, by both ends: it may span two cache lines."""
    start = table.ctypes.data + row * unsigned(table.strides[0])
    _prefetch(start)
    _prefetch(start + unsigned(table.strides[0] - 1))


@_intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointer, number = context.get_value_type(numba.types.voidptr), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        for_reading, to_keep, as_data = number(0), number(3), number(1)
        builder.call(
            function, [builder.inttoptr(arguments[0], pointer), for_reading, to_keep, as_data]
        )

    return numba.void(address), generate
