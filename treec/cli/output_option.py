"""The -o of a command whose result otherwise goes to standard output."""

import os
import stat
import sys
from collections.abc import Callable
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


def _identity(file: Path | IO[str]) -> tuple[int, int] | str | None:
    """What all of a file's names have in common. None for a pipe or device, which loses nothing."""
    try:
        status = os.stat(file if isinstance(file, Path) else file.fileno())
    except OSError:
        return os.path.realpath(file) if isinstance(file, Path) else None  # not written yet
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
