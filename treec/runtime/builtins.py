"""A library's two built-in functions, which answer a small table with no Python in between.

templates/runtime/builtins.c.j2 defines them. They call CPython and numpy through a table of
addresses, so one build serves every version of Python, and needs none of its headers.
"""

import ctypes
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy._core._multiarray_umath import _ARRAY_API

from treec.codegen.answer_kinds import BATCH_KINDS
from treec.ir import Array

_OBJECT = "py_object *"
_NUMPY_ABI, _NUMPY_ABI_INDEX, _NEW_ARRAY_INDEX = 0x02000000, 0, 94

# What each returns, and its parameters. Saved predictors hold the order of these and of OBJECTS,
# so a change to either needs another `Signature.builtins`.
FUNCTIONS = {
    "PyArray_NewFromDescr": (
        _OBJECT,
        f"{_OBJECT}, {_OBJECT}, int, const ptrdiff_t *, const ptrdiff_t *, void *, int, {_OBJECT}",
    ),
    "PyBytes_AsStringAndSize": ("int", f"{_OBJECT}, char **, ptrdiff_t *"),
    "PyCMethod_New": (_OBJECT, f"py_method *, {_OBJECT}, {_OBJECT}, {_OBJECT}"),
    "PyDict_Contains": ("int", f"{_OBJECT}, {_OBJECT}"),
    "PyErr_Clear": ("void", "void"),
    "PyErr_ExceptionMatches": ("int", _OBJECT),
    "PyErr_NoMemory": (_OBJECT, "void"),
    "PyErr_Occurred": (_OBJECT, "void"),
    "PyEval_RestoreThread": ("void", "void *"),
    "PyEval_SaveThread": ("void *", "void"),
    "PyFloat_AsDouble": ("double", _OBJECT),
    "PyFloat_FromDouble": (_OBJECT, "double"),
    "PyLong_AsDouble": ("double", _OBJECT),
    "PyLong_AsSsize_t": ("ptrdiff_t", _OBJECT),
    "PyLong_FromLong": (_OBJECT, "long"),
    "PyObject_GetItem": (_OBJECT, f"{_OBJECT}, {_OBJECT}"),
    "PyObject_Size": ("ptrdiff_t", _OBJECT),
    "PySequence_GetItem": (_OBJECT, f"{_OBJECT}, ptrdiff_t"),
    "PyTuple_GetItem": (_OBJECT, f"{_OBJECT}, ptrdiff_t"),
    "PyTuple_Size": ("ptrdiff_t", _OBJECT),
    "Py_DecRef": ("void", _OBJECT),
    "Py_IncRef": ("void", _OBJECT),
}
_CONSTANTS = {
    "None": None,
    "True": True,
    "Exception": Exception,
    "bool_": bool,
    "float_": float,
    "int_": int,
    "str": str,
    "float64": np.float64,
    "int64": np.int64,
    "ndarray": np.ndarray,
}
OBJECTS = (*_CONSTANTS, *(f"{kind}_dtype" for kind in BATCH_KINDS))
VERSION = 1


class Builtins(NamedTuple):
    """Each returns None where it cannot read its argument, which must then go the general way.

    `answer(table, kind, how)` gives rows x answers, where `kind` is the number of one of
    `BATCH_KINDS`. `predict_one(row, how)` gives a value or the number of a class. For Python's own
    rows, `how` is a `RowPlan`. For an array, which must have the library's float type, it is
    whether to decline one that has a missing value.
    """

    answer: Callable[..., Array | None]
    predict_one: Callable[..., Any]


NO_BUILTINS = Builtins(lambda *_: None, lambda *_: None)


def load_builtins(path: Path, answer_types: Mapping[str, str]) -> Builtins:
    """They decline everything in an interpreter or a numpy that lays its objects out otherwise."""
    has_short_head = object.__basicsize__ == 2 * ctypes.sizeof(ctypes.c_void_p)  # not without a GIL
    if sys.implementation.name != "cpython" or not has_short_head:
        return NO_BUILTINS
    unwrap = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    numpy_api = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(_ARRAY_API, None)
    if ctypes.PYFUNCTYPE(ctypes.c_uint)(numpy_api[_NUMPY_ABI_INDEX])() != _NUMPY_ABI:
        return NO_BUILTINS
    functions = [ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p) for name in [*FUNCTIONS][1:]]
    # numpy keeps one dtype for each of these names for as long as it is loaded.
    objects = [*_CONSTANTS.values(), *(np.dtype(answer_types.get(kind)) for kind in BATCH_KINDS)]
    addresses = [numpy_api[_NEW_ARRAY_INDEX], *functions, *map(id, objects)]
    table = (ctypes.c_void_p * len(addresses))(*addresses)
    make = ctypes.PyDLL(str(path)).treec_host_builtins  # which ctypes never unloads
    make.restype = ctypes.py_object
    return Builtins(make(table, 0), make(table, 1))
