"""What a verification was of: hashes, versions and options, for a reviewer to keep."""

import hashlib
import platform
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

import treec
from treec.codegen.command import format_command
from treec.codegen.options import CodeOptions
from treec.codegen.sources import Sources, describe_model
from treec.files import read_bytes
from treec.ir import Array, Model
from treec.ir.file import digest
from treec.runtime.emulation import emulator_name
from treec.runtime.wasm import wasm_tools
from treec.targets import find_chip
from treec.toolchain.compiler import find_compiler
from treec.toolchain.cross import find_cross_compiler
from treec.verification.emitted_files import EmittedFiles, stale_files
from treec.verification.libraries import LibraryAdapter
from treec.verification.result import Verification
from treec.wording import first_few


def collect_evidence(
    model: Model,
    sources: Sources,
    rows: Array | None,
    library: LibraryAdapter | None,
    model_path: Path | None,
    data_path: Path | None,
) -> dict[str, Any]:
    """It holds no time and no folder, so the same files and tools give the same evidence."""
    options = sources.options
    chosen = {entry.name: getattr(options, entry.name) for entry in fields(options) if entry.repr}
    about_model = {"digest": digest(model), "description": describe_model(model)}
    return {
        "model": _file_record(model_path) | about_model,
        "data": None if rows is None else _file_record(data_path) | _rows_record(rows),
        "files": {name: _sha256(text.encode()) for name, text in sources.files.items()},
        "command": format_command(options),
        "options": chosen | {"cflags": options.cflags},
        "versions": _versions(options, library),
    }


def with_files(result: Verification, found: EmittedFiles, current: Sources) -> Verification:
    """The result for C that was read from a folder. `current` is what `emit` writes now."""
    expected = found.expected(current)
    names = {path: path.relative_to(found.folder).as_posix() for path in expected}
    hashes = {names[path]: _sha256(read_bytes(path)) for path in expected if path.is_file()}
    stale = [names[path] for path in stale_files(expected)]
    notes = result.notes
    if stale:
        notes += (f"the header's command would now change {first_few(stale)}",)
    evidence = result.evidence | {"files": hashes, "stale_files": stale, "command": found.command}
    subject = f"{names[found.header.with_suffix('.c')]}, {result.subject}"
    return replace(result, subject=subject, notes=notes, evidence=evidence)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _file_record(path: Path | None) -> dict[str, Any]:
    """An object has no name or hash, and a folder has no hash."""
    if path is None or not path.is_file():
        return {"file": path and path.absolute().name, "sha256": None}
    with path.open("rb") as file:
        return {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def _rows_record(rows: Array) -> dict[str, Any]:
    """The hash is of the encoded values, row by row, as little-endian doubles."""
    values = np.where(np.isnan(rows), np.nan, rows).astype("<f8")  # NaNs differ in their bits
    return {"rows": len(rows), "rows_sha256": _sha256(values.tobytes())}


def _versions(options: CodeOptions, library: LibraryAdapter | None) -> dict[str, str | None]:
    emulator: str | None
    if options.target.is_wasm:
        compiler, emulator = wasm_tools()
    elif options.is_emulated:
        compiler = find_cross_compiler(options.cpu).compiler.description
        emulator = emulator_name(find_chip(options.cpu))
    else:
        compiler, emulator = find_compiler().description, None
    return {
        "treec": treec.__version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "library": library.name if library else None,
        "compiler": compiler,
        "emulator": emulator,
    }
