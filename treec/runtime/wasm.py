"""Building a model's C as WebAssembly with an ES module, and running that package in Node."""

import importlib.metadata
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from treec.codegen.sources import MARK_LINE, Sources
from treec.codegen.wasm import plan_module, typed_array
from treec.errors import ToolError, import_optional
from treec.files import write_files
from treec.ir import Array
from treec.reference import Answers
from treec.templating import render
from treec.toolchain.compiler import EXACT_FLAGS, build, find_zig

# WASI's C library brings `exp` and `memset`. The module calls nothing outside itself.
_FLAGS = ("-target", "wasm32-wasi", "-mexec-model=reactor", "-mcpu=generic+simd128", "-O2", "-s")
_LEAST_STACK = 1 << 20  # bytes
_STACK_PER_CELL = 64  # a call keeps a few arrays, with a cell for each tree, feature or score
_HEADER_SIZE = 8  # of a WebAssembly binary
_FILES = {
    "README.md": "README.md",
    "package.json": "package.json",
    "{name}.js": "module.js",
    "{name}.d.ts": "module.d.ts",
}


def wasm_package(sources: Sources) -> dict[str, str | bytes]:
    """Every file of the package, by its name."""
    name, module = sources.name, plan_module(sources)
    values = {"name": name, "api": sources.interface, "module": module, "mark": MARK_LINE}
    binary = _build(sources, render("packages/wasm/glue.c.j2", **values))
    return {
        **{
            path.format(name=name): render(f"packages/wasm/{template}.j2", **values)
            for path, template in _FILES.items()
        },
        f"{name}.wasm": _with_section(binary, module.id.encode()),
    }


def _build(sources: Sources, glue: str) -> bytes:
    identity, zig, model = _zig_name(), find_zig(), sources.model
    assert zig
    cells = len(model.trees) + len(model.origins()) + model.score_count
    stack = f"-Wl,-z,stack-size={_LEAST_STACK + _STACK_PER_CELL * cells}"
    files = {**sources.files, "wasm-glue.c": glue}
    flags = [*EXACT_FLAGS, *_FLAGS, stack]
    return build(zig, files, flags, ".wasm", identity=identity).read_bytes()


def _with_section(binary: bytes, name: bytes) -> bytes:
    """The binary, starting with an empty custom section. The name must be under 127 bytes."""
    section = bytes([0, 1 + len(name), len(name)]) + name
    return binary[:_HEADER_SIZE] + section + binary[_HEADER_SIZE:]


def _zig_name() -> str:
    import_optional("ziglang", "compiler", "building WebAssembly")
    return f"zig {importlib.metadata.version('ziglang')}"


def wasm_tools() -> tuple[str, str]:
    """The compiler and the runtime, for a report."""
    return _zig_name(), f"Node {_node('--version').strip()}"


def run_in_node(sources: Sources, rows: Array) -> dict[str, Answers]:
    """The package's answers for a typed array of rows, all at once and one by one."""
    functions = sources.interface.functions
    data = np.ascontiguousarray(rows, sources.interface.value_dtype).tobytes()

    def read(file: Path, kind: Any) -> Array:
        return np.fromfile(file, functions[kind].dtype).reshape(-1, functions[kind].width)

    with _driven(sources, data, reads_records=False) as folder:
        return {
            path: Answers(**{kind: read(folder / f"{path} {kind}", kind) for kind in functions})
            for path in ("one row", "batch")
        }


def encode_in_node(sources: Sources, records: Sequence[Mapping[str, Any]]) -> Array:
    """The rows that the ES module makes of records, when it is not strict."""
    api = sources.interface
    with _driven(sources, json.dumps(records).encode(), reads_records=True) as folder:
        return np.fromfile(folder / "rows", api.value_dtype).reshape(-1, len(api.slots))


@contextmanager
def _driven(sources: Sources, data: bytes, reads_records: bool) -> Iterator[Path]:
    """A folder in which the driver has run the package on this input."""
    driver = render(
        "runtime/wasm_driver.mjs.j2",
        name=sources.name,
        kinds=list(sources.interface.functions),
        row_array=typed_array(sources.interface.value_dtype),
        reads_records=reads_records,
    )
    files = wasm_package(sources)
    files.update({"driver.mjs": driver, "input": data})
    with tempfile.TemporaryDirectory(prefix="treec-") as folder:
        write_files({Path(folder, name): content for name, content in files.items()})
        _node("driver.mjs", folder)
        yield Path(folder)


def _node(argument: str, folder: str | None = None) -> str:
    if not (node := shutil.which("node")):
        raise ToolError("running WebAssembly needs Node.js 18 or later; install it")
    done = subprocess.run(
        [node, argument], cwd=folder, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        errors = (line for line in done.stderr.splitlines() if "Error: " in line)
        cause = next(errors, f"exit code {done.returncode}")
        raise ToolError(f"Node failed: {cause}; update Node, or report this with the model")
    return done.stdout
