"""The options that shape the C, which `emit`, `verify` and `cost` share."""

import re
from collections.abc import Callable

import click

from treec.cli.common import Command, decorated
from treec.codegen.answer_kinds import FUNCTIONS
from treec.codegen.options import ARITHMETICS, BACKENDS, CPUS, GOALS, INPUT_TYPES, LAYOUTS

_SIZE = re.compile(r"(\d{1,12})\s*(?:([km])i?)?b?")
_UNITS = {None: 1, "k": 1024, "m": 1024 * 1024}


def flash_size(text: str) -> int:
    found = _SIZE.fullmatch(text.strip().lower())
    if not found or int(found[1]) == 0:
        raise click.BadParameter(f"{text!r} is not a size; write it as 8192, 8k or 1M")
    return int(found[1]) * _UNITS[found[2]]


def _switch_off(keyword: str, text: str) -> Callable[[Command], Command]:
    flag = f"--no-{keyword.replace('_', '-')}"
    return click.option(flag, keyword, flag_value=False, default=True, type=bool, help=text)


def c_options(command: Command) -> Command:
    """Add the options. The command gets each under the keyword that `treec.emit` has for it."""
    return decorated(
        command,
        click.option("--backend", type=click.Choice(BACKENDS), default="auto", show_default=True),
        click.option("--cpu", type=click.Choice(CPUS), default="host", show_default=True),
        click.option("--optimize", type=click.Choice(GOALS), help="Favour flash, or instructions."),
        click.option(
            "--input-type",
            type=click.Choice(INPUT_TYPES),
            help="The C type of a row's values. By default the source's own; float on a chip.",
        ),
        click.option(
            "--layout",
            type=click.Choice(list(LAYOUTS)),
            help="One of the encodings that `treec cost` lists.",
        ),
        click.option(
            "--contributions", is_flag=True, help="On a host, add functions for SHAP values."
        ),
        click.option(
            "--functions",
            metavar="LIST",
            help=f"On a chip, write only these, with commas between: {', '.join(FUNCTIONS)}.",
        ),
        _switch_off("missing", "Promise that no value is NaN, for smaller code."),
        _switch_off("replay", "On a chip, decide close calls by integer sums alone: not exact."),
        _switch_off("early_exit", "On a chip, always walk every tree, for steadier timing."),
        click.option(
            "--arithmetic",
            type=click.Choice(ARITHMETICS),
            help="The float type of the model's table. By default what --data or the model shows.",
        ),
        click.option(
            "--max-flash",
            type=flash_size,
            metavar="BYTES",
            help="Pick an encoding whose function fits this much flash, as in 8192 or 8k.",
        ),
        click.option(
            "--max-instructions",
            type=click.IntRange(1),
            metavar="COUNT",
            help="Pick an encoding whose proven bound is within this; cycles on an ATmega.",
        ),
        click.option(
            "--function",
            metavar="NAME",
            help="The function to measure and budget, such as predict_proba. By default predict.",
        ),
        click.option(
            "--cflags",
            metavar="FLAGS",
            help="On a chip, build with these flags after treec's own, as in --cflags='-O2 -g'.",
        ),
    )
