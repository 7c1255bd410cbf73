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
            if output and _is_same_file(output, Path(path)):
                raise OptionError(f"{output} would overwrite {path}; name another file")


def _is_same_file(output: Path, other: Path) -> bool:
    if output.exists():
        return output.is_file() and output.samefile(other)
    return output.resolve() == other.resolve()  # two outputs, neither written yet
