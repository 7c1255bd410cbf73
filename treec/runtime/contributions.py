"""A model's compiled contributions, called with numpy arrays."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from treec.ir import Array
from treec.runtime.library import ffi_for, load_code
from treec.templating import render
from treec.toolchain.compiler import NATIVE_FLAGS, build_library

if TYPE_CHECKING:
    from treec.codegen.sources import Sources

_DECLARATIONS = """
size_t treec_host_contributions_workspace_size(void);
void treec_host_contributions(const void *, size_t, const void *, size_t, void *, void *);
"""


def build_contributions(sources: "Sources", flags: Sequence[str] = NATIVE_FLAGS) -> Path:
    glue = render("runtime/contributions.c.j2", name=sources.name, shap=sources.contributions)
    return build_library({**sources.files, "host-glue.c": glue}, flags)


class ContributionLibrary:
    """Its rows have the type `dtype`. Calls release the GIL, and any number may run at once."""

    def __init__(self, path: Path, dtype: np.dtype) -> None:
        self._ffi = ffi_for(_DECLARATIONS)
        self._code, self._dtype = load_code(self._ffi, path), dtype
        self._contribute = self._code.treec_host_contributions
        self._workspace_size = self._code.treec_host_contributions_workspace_size()
        self._workspaces: list[object] = []  # idle ones; pop and append are atomic

    def run(self, rows: Array, background: Array | None, out: Array) -> None:
        """Fill `out`, which is consecutive rows x (inputs + 1) x scores of the C's score type."""
        ffi = self._ffi
        try:
            workspace = self._workspaces.pop()
        except IndexError:
            workspace = ffi.from_buffer(np.empty(self._workspace_size, np.uint8))
        others = (ffi.NULL, 0) if background is None else self._arguments(background)
        self._contribute(*self._arguments(rows), *others, ffi.from_buffer(out), workspace)
        self._workspaces.append(workspace)

    def _arguments(self, rows: Array) -> tuple[object, int]:
        return self._ffi.from_buffer(np.require(rows, self._dtype, ("C", "A"))), len(rows)
