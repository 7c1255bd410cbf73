"""The files that `emit` wrote earlier: finding them, and setting them beside what it writes now."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

from treec.codegen import packages
from treec.codegen.command import parse_command
from treec.codegen.common.names import model_prefix
from treec.codegen.options import CodeOptions
from treec.codegen.sources import MARK, Sources
from treec.errors import FileError, OptionError, option
from treec.files import PathLike, read_bytes
from treec.importers import is_path
from treec.ir import Model
from treec.ir.file import digest
from treec.wording import first_few

_MARK_WITHIN = 4096  # bytes from a file's start
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_TOKEN = re.compile(r"\w+|\S")


def read_text(path: Path) -> str:
    """With the line ends that treec writes, since git may change them in a checkout."""
    return read_bytes(path).decode(errors="replace").replace("\r\n", "\n")


def is_generated(path: Path) -> bool:
    return MARK.encode() in read_bytes(path)[:_MARK_WITHIN]


def stale_files(expected: Mapping[Path, str | bytes]) -> list[Path]:
    """Those that are absent, or hold something else."""

    def is_current(path: Path, content: str | bytes) -> bool:
        read = read_text if isinstance(content, str) else read_bytes
        return path.is_file() and read(path) == content

    return [path for path, content in expected.items() if not is_current(path, content)]


@dataclass(frozen=True)
class EmittedFiles:
    """One model's files in a folder."""

    folder: Path
    header: Path
    command: str  # as the header gives it
    options: CodeOptions

    def expected(self, sources: Sources) -> dict[Path, str]:
        """The text of each file, if they were emitted from `sources` and left alone."""
        package = self.options.invocation.package
        if package and self.header.parent != self.folder:
            files = packages.package(sources, package)
            return {self.folder / path: text for path, text in files.items()}
        return {self.header.with_name(name): text for name, text in sources.files.items()}

    def c_files(self, sources: Sources) -> dict[str, str]:
        """What the folder holds in place of `sources.files`."""
        return {name: read_text(self.header.with_name(name)) for name in sources.files}

    def header_fault(self, sources: Sources) -> str | None:
        """Why the C cannot be run as `sources` would be. Running it would not show a wrong name."""
        found, expected = read_text(self.header), sources.files[self.header.name]
        if _tokens(found) == _tokens(expected):
            return None
        digests = [_digest(text, sources.name) for text in (found, expected)]
        if digests[0] and digests[0] != digests[1]:
            return (
                f"{self.header} is of another model: its digest is {digests[0]}, and this model's "
                f"is {digests[1]}; emit again, or give the model as in: {self.command}"
            )
        return f"{self.header} does not declare what emit writes for this model; emit again"

    def require_options(self, given: CodeOptions) -> None:
        """Refuse an option that the user gave, and that the files were not emitted with."""
        for entry in fields(given):
            value = getattr(given, entry.name)
            if value not in (entry.default, getattr(self.options, entry.name)):
                raise OptionError(
                    f"{self.header} was not emitted with {option(entry.name, value)}, but by: "
                    f"{self.command}; leave the option out, or emit again"
                )


def find_files(given: PathLike, name: str | None, model: Model) -> EmittedFiles:
    """The C in a folder or a package. Of several, it is that of the name, or else of the model."""
    if not is_path(given) or not (folder := Path(given)).is_dir():
        raise FileError(f"{given} is not a folder; give the one that emit wrote to")
    if not isinstance(name, str | None):
        raise OptionError(f"name must be text, not {name!r}")
    headers = [*sorted(folder.glob("*.h")), *sorted(folder.glob("src/*.h"))]
    if name:
        headers = [path for path in headers if path.stem in (name, model_prefix(name))]
    headers = [path for path in headers if is_generated(path)]
    if not headers:
        wanted = f"{model_prefix(name)}.h" if name else "C header"
        raise FileError(f"{folder} has no {wanted} that treec generated; check it, or emit first")
    if len(headers) > 1:
        wanted = digest(model)[:8]
        headers = [p for p in headers if _digest(read_text(p), p.stem) == wanted] or headers
    if len(headers) > 1:
        names = first_few(path.stem for path in headers)
        raise OptionError(f"{folder} has several models ({names}); pick one with {option('name')}")
    [header] = headers
    try:
        command, options = parse_command(read_text(header))
    except OptionError as error:
        raise FileError(f"cannot tell how {header} was emitted ({error}); emit again") from None
    if f"{model_prefix(options.name)}.h" != header.name:
        raise FileError(f"{header} was renamed; emit again with {option('name', header.stem)}")
    return EmittedFiles(folder, header, command, options)


def _tokens(text: str) -> list[str]:
    """What a formatter leaves as it is."""
    return _TOKEN.findall(_COMMENT.sub(" ", text))


def _digest(header: str, name: str) -> str | None:
    found = re.search(rf"{re.escape(name.upper())}_MODEL_DIGEST\s+0x([0-9a-f]+)", header)
    return found[1] if found else None
