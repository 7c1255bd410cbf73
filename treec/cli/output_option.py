"""The -o of a command whose result otherwise goes to standard output."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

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


def refuse_overwriting(output: Path | None, *inputs: str) -> None:
    for path in inputs:
        with suppress(OSError):
            if output and output.is_file() and output.samefile(path):
                raise OptionError(f"-o would overwrite the input {path}; name another file")
