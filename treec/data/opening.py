"""Opening a table. Its first bytes tell its format, whatever its name."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from treec.data.binary_formats import open_parquet, open_sav, open_workbook
from treec.data.delimited import open_delimited
from treec.data.encoding import detect_encoding
from treec.data.header import doubtful_header_note
from treec.data.options import TableOptions
from treec.data.table import Batch, OpenTable
from treec.errors import DataError, FileError, option, warn
from treec.files import PathLike

_BINARY: dict[bytes, Callable[[Path, TableOptions], OpenTable]] = {
    b"PAR1": open_parquet,
    b"$FL2": open_sav,
    b"$FL3": open_sav,
    b"PK\x03\x04": open_workbook,
    b"\xd0\xcf\x11\xe0": open_workbook,
}


@contextmanager
def open_table(path: PathLike, options: TableOptions) -> Iterator[OpenTable]:
    """Open a file, or standard input for "-". A DataError raised inside gains the file's name."""
    name = "standard input" if path == "-" else str(path)
    try:
        with ExitStack() as stack:
            with _reading(name):
                source = _open(path, name, options, stack)

            def read(positions: Sequence[int]) -> Iterator[Batch]:
                if source.header_is_doubtful:  # and yet the caller found its columns there
                    warn(doubtful_header_note(source.names))
                with _reading(name):
                    yield from source.read(positions)

            yield replace(source, read=read)
    except DataError as error:
        raise DataError(f"{name}: {error}") from error


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise DataError(
            "it is not text in UTF-8, UTF-16 or cp1252, or in the encoding given; "
            f"name its encoding with {option('encoding')}, or unpack it if it is compressed"
        ) from error
    except (EOFError, zlib.error, pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise FileError(f"cannot read {name}: {error.strerror}; check the path") from error
        cause = " ".join(str(error).split())[:120]
        raise DataError(f"it is damaged or cut off ({cause}); save it again") from error


def _open(given: PathLike, name: str, options: TableOptions, stack: ExitStack) -> OpenTable:
    path = _spool(sys.stdin.buffer, stack) if given == "-" else Path(given)
    if not path.is_file():  # a pipe cannot be read twice
        path = _spool(stack.enter_context(path.open("rb")), stack)
    file = stack.enter_context(path.open("rb"))
    size = max(1, path.stat().st_size)
    stream: IO[bytes] = file
    if _magic(file).startswith(b"\x1f\x8b"):
        stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file)))
    if opener := _BINARY.get(_magic(stream)):
        return opener(path if stream is file else _spool(stream, stack), options)
    text = io.TextIOWrapper(stream, options.encoding or detect_encoding(stream, name))
    return open_delimited(text, options, lambda: file.tell() / size)


def _magic(stream: IO[bytes]) -> bytes:
    start = stream.read(4)
    stream.seek(0)
    return start


def _spool(stream: IO[bytes], stack: ExitStack) -> Path:
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="treec-"))) / "table"
    with path.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return path
