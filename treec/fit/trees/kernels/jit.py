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

# numba notices a change to a kernel's own file, but not to those of the subroutines it calls.
# So each kernel's name in the cache includes a hash of this whole folder.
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
inline = subroutine(forceinline=True)  # inlined by LLVM, to run faster
inline_early = subroutine(inline="always")  # inlined by numba, to compile faster

# numba tests a signed index for being negative, so the hottest loops make theirs unsigned. And it
# compiles a subroutine afresh for each literal that it is passed, unless that is cast first.
signed: Any = np.int64
unsigned: Any = np.uint64
_intrinsic: Any = extending.intrinsic


@_intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The index of the lowest set bit of an integer that is not zero."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, True))

    return word(word), generate


@inline
def prefetch(table: np.ndarray, row: int) -> None:
    """Fetch a row into the cache. It may span two cache lines, so ask for both of its ends."""
    start = table.ctypes.data + row * unsigned(table.strides[0])
    _prefetch(start)
    _prefetch(start + unsigned(table.strides[0] - 1))


@_intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointer, number = context.get_value_type(numba.types.voidptr), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        read, keep_in_all_caches, data = number(0), number(3), number(1)
        target = builder.inttoptr(arguments[0], pointer)
        builder.call(function, [target, read, keep_in_all_caches, data])

    return numba.void(address), generate
