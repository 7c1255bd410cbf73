"""A predictor's libraries: built for this CPU, or found in the cache without generating any C."""

import os
import shutil
import threading
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

import treec
from treec.codegen.options import CodeOptions
from treec.ir import Model
from treec.ir.file import digest
from treec.lowering.conversion import Conversion
from treec.runtime.contributions import build_contributions
from treec.runtime.cpu import c_library_name, flags_for, system_name
from treec.templating import TEMPLATES
from treec.toolchain.cache import cached, make_key
from treec.toolchain.compiler import LIBRARY_SUFFIX, find_compiler

Flags = tuple[str, ...]


def _stamp_treec() -> str:
    """Changes whenever any of treec's own files does, and so whenever the C could."""
    stamps = []
    for folder, folders, names in chain(os.walk(Path(treec.__file__).parent), os.walk(TEMPLATES)):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        statuses = (os.stat(os.path.join(folder, name)) for name in sorted(names))
        stamps += [(status.st_size, status.st_mtime_ns) for status in statuses]
    return f"{treec.__version__} {stamps}"


def _renew_lock() -> None:
    global _building
    _building = threading.Lock()


_TREEC_STAMP = _stamp_treec()
_building = threading.Lock()  # so that threads that need one library build it once
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def find_library(model: Model, backend: str, dtype: np.dtype, instructions: str) -> Path:
    def build(options: CodeOptions, flags: Flags) -> Path:
        from treec.codegen.sources import generate  # slow to import, so only for a new build
        from treec.runtime.host import build_for_host

        sources = generate(model, replace(options, backend=backend))
        return build_for_host(sources, flags, for_predictor=True)

    return _find(model, dtype, instructions, backend, build)


def find_contributions(
    model: Model, has_background: bool, dtype: np.dtype, instructions: str
) -> Path:
    def build(options: CodeOptions, flags: Flags) -> Path:
        from treec.codegen.sources import generate_contributions

        return build_contributions(generate_contributions(model, options, has_background), flags)

    return _find(model, dtype, instructions, f"contributions {has_background}", build)


def _find(
    model: Model,
    dtype: np.dtype,
    instructions: str,
    purpose: str,
    build: Callable[[CodeOptions, Flags], Path],
) -> Path:
    input_type = "float" if dtype == np.float32 else "double"
    as_given = Conversion(np.dtype(dtype), np.dtype(dtype))  # each value stands for itself
    options = CodeOptions(optimize="speed", input_type=input_type, conversion=as_given)
    compiler = find_compiler()
    flags = flags_for(instructions, compiler)
    tools = [_TREEC_STAMP, system_name(), c_library_name(), *compiler.command]
    tools += [compiler.description, *flags]
    with _building:
        return cached(
            make_key(digest(model), purpose, repr(options), *tools),
            LIBRARY_SUFFIX,
            lambda folder: Path(shutil.copy(build(options, flags), folder)),
        )
