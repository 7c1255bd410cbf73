"""Reading files, and writing them whole or not at all."""

import errno
import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from treec.errors import FileError, OptionError

PathLike = str | os.PathLike[str]

_MAX_LINKS = 40  # as many as Linux follows


def read_bytes(path: PathLike) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}; check the path") from error


def named_descriptor(path: PathLike) -> int | None:
    """The open file descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    link = Path(path)
    for _ in range(_MAX_LINKS):
        if link.name.isdecimal() and os.path.realpath(link.parent) == os.path.realpath("/dev/fd"):
            return int(link.name)
        if not os.path.islink(link):
            break
        link = link.parent / link.readlink()
    return None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block ends well."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            yield Path(path)  # a pipe or device cannot be replaced, and a folder fails to open
        elif (descriptor := named_descriptor(path)) is not None:
            yield from _copied_to(descriptor)
        else:
            yield from _renamed_to(Path(os.path.realpath(path)))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(
            f"cannot write {path}: {error.strerror}; choose a writable place with free space"
        ) from error


def _copied_to(descriptor: int) -> Iterator[Path]:
    """Opening a descriptor's file again by name would empty it, even after the shell's >>."""
    with tempfile.TemporaryDirectory(prefix="treec-") as folder:
        scratch = Path(folder) / "output"
        yield scratch
        if sys.stdout:
            sys.stdout.flush()
        with scratch.open("rb") as content, open(descriptor, "wb", closefd=False) as file:
            shutil.copyfileobj(content, file)


def _renamed_to(target: Path) -> Iterator[Path]:
    if target.exists() and not os.access(target, os.W_OK):  # a rename would ignore this
        raise PermissionError(errno.EACCES, "it is read-only")
    new_folders = [folder for folder in target.parents if not folder.exists()]
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():  # before any content, which may be private
            scratch.touch(0o600)
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    except BaseException:
        with suppress(OSError):
            scratch.unlink(missing_ok=True)
            for folder in new_folders:
                folder.rmdir()
        raise


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write several files: none is replaced until all are complete. Unchanged ones are left."""
    with ExitStack() as stack:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            is_stored = os.path.isfile(path) and named_descriptor(path) is None
            if not (is_stored and read_bytes(path) == data):
                stack.enter_context(replacing(path)).write_bytes(data)


def refuse_overwriting(output: Path | None, *inputs: PathLike) -> None:
    """Refuse an output that is an input by any name. None and "-" are the standard streams."""
    written = _identity(output or sys.stdout)
    if written is None:
        return
    for path in inputs:
        if written == _identity(sys.stdin if path == "-" else Path(path)):
            name = "the file on standard input" if path == "-" else path
            raise OptionError(
                f"{output or 'standard output'} would overwrite {name}; name another file"
            )
    if output and named_descriptor(output) is None:
        for name, stream in (("output", sys.stdout), ("error", sys.stderr)):
            if written == _identity(stream):
                raise OptionError(f"standard {name} also goes to {output}; name another file")


def _identity(file: Path | IO[str]) -> tuple[int, int] | str | None:
    """What all of a file's names have in common. None for a pipe or device, which loses nothing."""
    try:
        status = os.stat(file if isinstance(file, Path) else file.fileno())
    except OSError:
        return os.path.realpath(file) if isinstance(file, Path) else None  # not written yet
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
