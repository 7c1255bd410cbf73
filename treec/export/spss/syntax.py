"""SPSS's literals and lines, in forms that PSPP reads alike."""

import textwrap
from itertools import groupby

from treec.ir import Label

_PIECE = 40  # characters of a text on one line; SPSS reads 256 bytes of a line
_WIDTH = 100


def literal(value: Label) -> str:
    """A number, or a text in quotes. A long text runs over several lines."""
    if not isinstance(value, str):
        return repr(float(value)).removesuffix(".0")
    pieces = []
    for is_control, run in groupby(value, lambda character: character < " "):
        text = "".join(run)
        for start in range(0, len(text), _PIECE):
            piece = text[start : start + _PIECE]
            doubled = piece.replace("'", "''")
            pieces.append(f"X'{piece.encode().hex()}'" if is_control else f"'{doubled}'")
    return " +\n    ".join(pieces) or "''"


def wrapped(command: str) -> str:
    """A command on as many lines as it needs. It must hold no text in quotes."""
    lines = textwrap.wrap(
        command, _WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(lines)


def recode(source: str, values: dict[int, float], target: str) -> str:
    """A command that looks `source` up in a table. Any other value gives a missing one."""
    pairs = [f"({key}={literal(value)})" for key, value in values.items()]
    return wrapped(f"RECODE {source} {' '.join(pairs)} (ELSE=SYSMIS) INTO {target}.")
