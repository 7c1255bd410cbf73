"""The -o of a command whose result otherwise goes to standard output."""

import os
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import IO, Any

import click

from treec.errors import OptionError
from treec.files import named_descriptor


def output_option(text: str) -> Callable[..., Any]:
    """The command gets `output`: a path, or None for standard output."""
    return click.option(
        "-o",
        "--output",
        type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
        callback=lambda context, option, path: None if path == Path("-") else path,
        help=text,
    )


def refuse_overwriting(output: Path | None, *inputs: str) -> None:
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


def print_apart_from(outputs: Sequence[str]) -> None:
    """If an output goes to standard output, the rest of the command prints to standard error."""
    for path in outputs:
        if _leads_to(path, sys.stderr):
            raise OptionError(f"standard error also goes to {path}; name another file")
    streamed = [path for path in outputs if _leads_to(path, sys.stdout)]
    if len(streamed) > 1:
        raise OptionError("only one output can go to standard output; name another file")
    if streamed:
        click.get_current_context().with_resource(redirect_stdout(sys.stderr))


def _leads_to(path: str, stream: IO[str]) -> bool:
    """Whether both are one file or pipe. A terminal or /dev/null keeps nothing to spoil."""
    try:
        status = os.fstat(stream.fileno())
        return os.path.samestat(os.stat(path), status) and not stat.S_ISCHR(status.st_mode)
    except OSError:
        return False


def _identity(file: Path | IO[str]) -> tuple[int, int] | str | None:
    """What all of a file's names have in common. None for a pipe or device, which loses nothing."""
    try:
        status = os.stat(file if isinstance(file, Path) else file.fileno())
    except OSError:
        return os.path.realpath(file) if isinstance(file, Path) else None  # not written yet
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
