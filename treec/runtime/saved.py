"""The file of a compiled predictor: its model, and its libraries for both float types."""

import io
import zipfile
import zlib
from pathlib import Path

import msgspec

from treec.errors import ModelError, ToolError
from treec.files import PathLike, read_bytes, replacing
from treec.ir import Model
from treec.ir.file import dumps, loads
from treec.runtime.cpu import c_library_name, present_sets, system_name
from treec.runtime.library import Library
from treec.toolchain.cache import cached, make_key
from treec.toolchain.compiler import LIBRARY_SUFFIX

_MODEL, _BUILD = "model.json", "build.msgpack"


class Build(msgspec.Struct, frozen=True):
    """Every release loads it, so the functions of `runtime/glue.c.j2` must keep their meaning."""

    version: str
    system: str
    instructions: str
    backend: str
    libraries: dict[str, bytes]  # by the name of the input's dtype
    c_library: str = ""  # that they were linked with, where it is known

    def misfit(self) -> str | None:
        """Why it cannot run here, with the remedy."""
        if self.system != system_name():
            return f"{self.system}; compile and save the model on {system_name()}"
        if self.instructions not in present_sets():
            return (
                f"{self.instructions}, which this CPU lacks; "
                f"save it with instructions={present_sets()[0]!r}"
            )
        if self.c_library not in ("", c_library_name()) and not self._loads():
            return f"{self.c_library}; compile and save the model on {c_library_name()}"
        return None

    def _loads(self) -> bool:
        """Code that was linked with another C library often loads all the same."""
        try:
            Library(self.install("float64"))
        except ToolError:
            return False
        return True

    def install(self, dtype_name: str) -> Path:
        code = self.libraries[dtype_name]

        def write(folder: Path) -> Path:
            (folder / "library").write_bytes(code)
            return folder / "library"

        return cached(make_key(code), LIBRARY_SUFFIX, write)


def write_predictor(path: PathLike, model: Model, build: Build) -> None:
    build = msgspec.structs.replace(build, c_library=build.c_library or c_library_name())
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, data in (_MODEL, dumps(model)), (_BUILD, msgspec.msgpack.encode(build)):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_predictor(path: PathLike) -> tuple[Model, Build]:
    try:
        with zipfile.ZipFile(io.BytesIO(read_bytes(path))) as archive:
            build = msgspec.msgpack.decode(archive.read(_BUILD), type=Build)
            model = archive.read(_MODEL)
    except (zipfile.BadZipFile, zlib.error, msgspec.DecodeError, LookupError, ValueError) as error:
        raise ModelError(
            f"{path} is damaged, or is not a saved predictor; "
            "write one with treec compile, or treec.compile(model).save(path)"
        ) from error
    return loads(model), build
