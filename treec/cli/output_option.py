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


def output_option(text: str) -> Callable[..., Any]:
    """The command gets `output`: a path, or None for standard output."""
    return click.option(
        "-o",
        "--output",
        type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
        callback=lambda context, option, path: None if path == Path("-") else path,
        help=text,
    )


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
