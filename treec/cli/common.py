"""Arguments and output that several commands share. Nothing heavy is imported up front."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import click

from treec.cli.process import echo
from treec.codegen.options import BACKENDS, CPUS, GOALS, INPUT_TYPES, LAYOUTS, CodeOptions

Command = Callable[..., Any]


def decorated(function: Command, *decorators: Callable[[Command], Command]) -> Command:
    return functools.reduce(lambda inner, decorate: decorate(inner), decorators[::-1], function)


def model_argument(command: Command) -> Command:
    """MODEL and the options for reading it. The command gets `model`, a `treec.Model`."""

    @functools.wraps(command)
    def loading(
        model: str, trust_pickle: bool, all_rounds: bool, missing_value: float | None, **rest: Any
    ) -> Any:
        from treec.api import load

        loaded = load(
            model, trust_pickle=trust_pickle, all_rounds=all_rounds, missing=missing_value
        )
        return command(model=loaded, **rest)

    return decorated(
        loading,
        click.argument("model"),
        click.option(
            "--trust-pickle",
            is_flag=True,
            help="Load a pickle or joblib file, which runs its code.",
        ),
        click.option(
            "--all-rounds", is_flag=True, help="Keep the trees after an early-stopped model's best."
        ),
        click.option(
            "--missing-value",
            type=float,
            metavar="NUMBER",
            help="The number that an XGBoost model takes as missing; its files do not say.",
        ),
    )


def c_options(command: Command) -> Command:
    """The options that shape the C. The command gets `choices`, a dict of `CodeOptions` fields."""

    @functools.wraps(command)
    def gathering(**given: Any) -> Any:
        names = [field.name for field in fields(CodeOptions) if field.name in given]
        return command(choices={name: given.pop(name) for name in names}, **given)

    def switch_off(field: str, text: str) -> Callable[[Command], Command]:
        flag = f"--no-{field.replace('_', '-')}"
        return click.option(flag, field, flag_value=False, default=True, type=bool, help=text)

    return decorated(
        gathering,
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
        switch_off("missing", "Promise that no value is NaN, for smaller code."),
        switch_off("replay", "On a chip, decide close calls by integer sums alone: not exact."),
        switch_off("early_exit", "On a chip, always walk every tree, for steadier timing."),
    )


strict_option = click.option(
    "--strict/--no-strict",
    default=True,
    help="Stop at an unseen label or a missing value that the model's library refuses, and at a "
    "column of unseen labels alone.  [default: strict]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")


def print_json(figures: Any) -> None:
    """JSON has no NaN or infinity, so they appear as null."""
    import msgspec

    echo(msgspec.json.format(msgspec.json.encode(figures, enc_hook=lambda v: v.tolist())))


def note(text: str) -> None:
    echo(f"note: {text}", err=True)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """A bar on stderr, if that is a terminal. Yields `update(advance=, completed=, total=)`."""
    if not sys.stderr.isatty():
        yield lambda **_: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        yield functools.partial(bars.update, bars.add_task(escape(description), total=total))
