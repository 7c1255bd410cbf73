"""The options of every command that reads a table."""

import functools
from dataclasses import fields
from typing import Any

import click

from treec.cli.common import Command, decorated
from treec.data import TableOptions

_OPTIONS = (
    click.option(
        "--separator",
        metavar="CHAR",
        help="What separates the table's cells: a character, tab or space.  [default: detected]",
    ),
    click.option(
        "--decimal", metavar="point|comma", help="The table's decimal mark.  [default: detected]"
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        help="The table's encoding, if it is not UTF-8, UTF-16 or cp1252.",
    ),
    click.option(
        "--skip-rows",
        metavar="N",
        type=int,
        help="Lines above the table's header.  [default: detected]",
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row names the columns; if not, they are called 1, 2, 3...",
    ),
    click.option(
        "--missing-text",
        "missing_texts",
        metavar="[COLUMN=]TEXT",
        multiple=True,
        help="A cell that means a missing value, in that column or in any. Repeatable.",
    ),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet.  [default: the first]"),
)


def table_options(command: Command) -> Command:
    """Add the options, and pass them to the command as one argument, `table`."""

    @functools.wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        table = TableOptions(**{f.name: options.pop(f.name) for f in fields(TableOptions)})
        return command(*arguments, table=table, **options)

    return decorated(gathered, *_OPTIONS)
