"""--max-flash and --max-instructions."""

import re

import click

from treec.cli.common import Command

_SIZE = re.compile(r"(\d{1,12})\s*(?:([km])i?)?b?", re.IGNORECASE)
_UNITS = {None: 1, "k": 1024, "m": 1024 * 1024}


def _size(text: str) -> int:
    found = _SIZE.fullmatch(text.strip().lower())
    if not found or int(found[1]) == 0:
        raise click.BadParameter(f"{text!r} is not a size; write it as 8192, 8k or 1M")
    return int(found[1]) * _UNITS[found[2]]


def budget_options(command: Command) -> Command:
    """The command gets `max_flash` and `max_instructions`."""
    flash = click.option(
        "--max-flash",
        type=_size,
        metavar="BYTES",
        help="Pick an encoding whose prediction fits this much flash, as in 8192 or 8k.",
    )
    instructions = click.option(
        "--max-instructions",
        type=click.IntRange(1),
        metavar="COUNT",
        help="Pick an encoding whose worst case is within this; cycles on an ATmega.",
    )
    return flash(instructions(command))
