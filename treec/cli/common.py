"""Arguments and output that several commands share. Nothing heavy is imported up front."""

import functools
import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import IO, Any

import click

from treec.cli.process import echo
from treec.errors import OptionError

Command = Callable[..., Any]


def decorated(function: Command, *decorators: Callable[[Command], Command]) -> Command:
    """Apply the decorators as if they stood above the function, in this order."""
    return functools.reduce(lambda inner, decorate: decorate(inner), decorators[::-1], function)


def model_argument(command: Command) -> Command:
    """MODEL and the options for reading it. The command gets `model`, a `treec.Model`."""

    @functools.wraps(command)
    def loading(
        model: str,
        trust_pickle: bool,
        all_rounds: bool,
        missing_value: float | None,
        offset: tuple[str, ...],
        threshold: float | None,
        **rest: Any,
    ) -> Any:
        from treec.api.loading import load

        loaded = load(
            model,
            trust_pickle=trust_pickle,
            all_rounds=all_rounds,
            missing=missing_value,
            offset=offset,
            threshold=threshold,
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
        click.option(
            "--offset",
            metavar="COLUMN",
            multiple=True,
            help="A column to add to a booster's raw score; repeat it for each further score.",
        ),
        click.option(
            "--threshold",
            type=float,
            metavar="P",
            help="Predict the second of two classes where its probability is at least P.",
        ),
    )


strict_option = click.option(
    "--strict/--no-strict",
    default=True,
    help="Stop at an unseen label or a missing value that the model's library refuses, and at a "
    "column of unseen labels alone.  [default: strict]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")


def print_json(value: object) -> None:
    """JSON has no NaN or infinity, so they appear as null."""
    import msgspec

    echo(msgspec.json.format(msgspec.json.encode(value, enc_hook=lambda v: v.tolist())))


def note(text: str) -> None:
    echo(f"note: {text}", err=True)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Show what is under way on stderr, if that is a terminal, and with a `total`, how far it is.

    It yields `update(advance=, completed=)`.
    """
    done, shown = 0.0, ""

    def update(advance: float = 0, completed: float | None = None) -> None:
        nonlocal done, shown
        done = done + advance if completed is None else completed
        text = f"{description}... {done / total:4.0%}" if total else f"{description}..."
        if text != shown and sys.stderr.isatty():
            shown = text
            click.echo(f"{text}\r", nl=False, err=True)  # a note writes over it

    update()
    try:
        yield update
    finally:
        if shown:
            click.echo(f"{' ' * len(shown)}\r", nl=False, err=True)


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
