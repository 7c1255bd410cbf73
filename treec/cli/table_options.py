"""The options of every command that reads a table."""

import codecs
import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from treec.data import TableOptions

_MARKS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}


def _separator(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    mark = value and _MARKS.get(value, value)
    if mark is not None and (len(mark) != 1 or mark in '"\r\n'):
        raise click.BadParameter("give one character, or tab, space, comma or semicolon")
    return mark


def _decimal(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    mark = value and _MARKS.get(value, value)
    if mark not in (None, ".", ","):
        raise click.BadParameter("give point or comma")
    return mark


def _encoding(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    try:
        "".encode(value or "utf-8")
    except LookupError as error:
        raise click.BadParameter("give a name such as utf-8, latin-1 or gb18030") from error
    return value and codecs.lookup(value).name


_OPTIONS = (
    click.option(
        "--separator",
        metavar="CHAR",
        callback=_separator,
        help="What separates the table's cells: a character, tab or space.  [default: detected]",
    ),
    click.option(
        "--decimal",
        metavar="point|comma",
        callback=_decimal,
        help="The table's decimal mark.  [default: detected]",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        callback=_encoding,
        help="The table's encoding, if it is not UTF-8, UTF-16 or cp1252.",
    ),
    click.option(
        "--skip-rows",
        metavar="N",
        type=click.IntRange(0, 1_000_000),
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


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass them to the command as one argument, `table`."""

    @functools.wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        table = TableOptions(**{f.name: options.pop(f.name) for f in fields(TableOptions)})
        return command(*arguments, table=table, **options)

    for option in reversed(_OPTIONS):
        gathered = option(gathered)
    return gathered
