"""The options of every command that reads a table, and reading one for a model."""

import codecs
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from treec.data import TableOptions
from treec.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from treec.data.source import Source
    from treec.data.typed import Chunk, Kind
    from treec.ir import Input, Model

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
        metavar="TEXT",
        multiple=True,
        help="A cell that means a missing value, in any column. Repeatable.",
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


def read_inputs(
    model: "Model", path: str, table: TableOptions, also: Sequence["Input"] = ()
) -> "pd.DataFrame":
    """A whole table's columns for a model, in its order and read by its types; then `also`."""
    import pandas as pd

    with open_inputs(model, path, table, also=also) as (_, chunks):
        frames = [chunk.frame for chunk in chunks if len(chunk.frame)]
        if not frames:
            raise DataError("the table is empty; it needs rows below its header")
    return pd.concat(frames, ignore_index=True)


@contextmanager
def open_inputs(
    model: "Model",
    path: str,
    table: TableOptions,
    keep: Sequence[str] = (),
    also: Sequence["Input"] = (),
) -> Iterator[tuple[list[str], Iterator["Chunk"]]]:
    """The table's own names for the columns in `keep`, and its rows a chunk at a time."""
    from treec.data.names import find_columns
    from treec.data.opening import open_source
    from treec.data.typed import Wanted, read_chunks
    from treec.inputs.rows import takes_codes

    with open_source(path, table) as source:
        kept = [find_columns([name], source.names)[0] for name in keep]
        others = [find_columns([column.name], source.names)[0] for column in also]
        places = _places(model, source, table, kept + others)
        wanted = [
            Wanted(c.name, place, _kind(c), c.categories, takes_codes(model), _knower(model, c))
            for c, place in zip(model.inputs, places, strict=True)
        ]
        wanted += [
            Wanted(c.name, place, _kind(c), c.categories)
            for c, place in zip(also, others, strict=True)
        ]
        yield [source.names[place] for place in kept], read_chunks(source, table, wanted, kept)


def _kind(column: "Input") -> "Kind":
    return "text" if column.encoder else "label" if column.categories else "number"


def _knower(model: "Model", column: "Input") -> Callable[[list[str]], Any] | None:
    from treec.ir.text import TextHash
    from treec.reference.text import are_known

    is_hashed = isinstance(column.encoder, TextHash)
    return functools.partial(are_known, model, column) if is_hashed else None


def _places(model: "Model", source: "Source", table: TableOptions, kept: list[int]) -> list[int]:
    """Where each input is. Nameless and kept columns do not count towards a position."""
    from treec.inputs import Encoder

    names = {column.name for column in model.inputs}
    if not names <= set(source.names):
        source.demand_header()
    places = [place for place, name in enumerate(source.names) if name]
    by_position = table.header is False or not model.named_inputs
    if by_position and len(places) > len(model.inputs):
        places = [p for p in places if p not in kept or source.names[p] in names]
    present = range(len(places)) if table.header is False else (source.names[p] for p in places)
    return [places[index] for index in Encoder(model).places(list(present))]
