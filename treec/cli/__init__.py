"""The command line. Each command is a module here, imported only when it is run."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from treec import __version__
from treec.cli.process import (
    collect_garbage_seldom,
    signals_as_exits,
    standard_streams,
    warnings_as_notes,
)
from treec.errors import StaleFilesError, TreecError, naming_flags, naming_missing_extras

COMMANDS = {
    "fit": "Fit a tree to a table, and save it.",
    "evaluate": "Compare methods on a table, and write a report.",
    "edit": "Prune, split or grow the nodes of a tree.",
    "show": "Show a tree as text, a picture, rules, Prolog or SQL.",
    "emit": "Write a model as C.",
    "verify": "Check that the C gives the model's answers.",
    "cost": "Measure flash, RAM and instructions on a microcontroller.",
    "compile": "Build a model for this machine, and save it as a .treec file.",
    "predict": "Score the rows of a table.",
}


class _Failure(click.ClickException):
    exit_code = 2  # 1 is for a check that fails: `verify`, or `emit --check`


@contextmanager
def _errors_in_one_line() -> Iterator[None]:
    try:
        with naming_missing_extras():
            yield
    except StaleFilesError as error:
        raise click.ClickException(str(error)) from error
    except TreecError as error:
        raise _Failure(str(error)) from error
    except BrokenPipeError:
        raise  # click ends quietly, as `treec show ... | head` expects
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise _Failure(f"{place}{error.strerror or error}; the output is incomplete") from error
    except MemoryError as error:
        raise _Failure("out of memory; use a smaller model or table") from error
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        raise click.exceptions.Exit(130) from None


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"treec.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_in_one_line():  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        collect_garbage_seldom()
        with (
            _errors_in_one_line(),
            naming_flags(),
            standard_streams(),
            warnings_as_notes(),
            signals_as_exits(),
        ):
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="treec")
def main() -> None:
    """Decision trees as standalone C that gives the same answers as Python.

    \b
    Examples:
      treec fit biopsies.csv --target class -o cancer.json
      treec emit cancer.json -o out
      treec verify cancer.json --data biopsies.csv
    """
