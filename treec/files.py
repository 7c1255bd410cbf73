"""Reading files, and writing them whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from treec.errors import FileError

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}; check the path") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block ends well."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            yield Path(path)  # a pipe or device cannot be replaced, and a folder fails to open
            return
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
        try:
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(
            f"cannot write {path}: {error.strerror}; choose a writable place with free space"
        ) from error


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write several files: none is replaced until all are complete. Unchanged ones are left."""
    with ExitStack() as stack:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            if not (os.path.isfile(path) and read_bytes(path) == data):
                stack.enter_context(replacing(path)).write_bytes(data)
