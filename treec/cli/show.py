"""treec show: a tree as text, a picture, rules or gains, or a model for another tool."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from treec.cli.common import model_argument, note, output_option, progress
from treec.errors import OptionError
from treec.files import refuse_overwriting, write_files

if TYPE_CHECKING:
    from treec.runtime.model import Model

_FORMATS = ("text", "svg", "png", "dot", "rules", "gains", "prolog", "sql", "spss", "pmml")
_PROGRAMS = ("prolog", "sql", "spss", "pmml")
_PICTURES = ("svg", "png", "dot")
_SUFFIXES = {".pl": "prolog", ".gv": "dot", ".txt": "text", "": "text", ".sps": "spss"}
_SUFFIXES |= {".xml": "pmml", ".csv": "gains", ".xlsx": "gains"}
_FORMATS_OF_OPTION = {
    "--table": ("sql",),
    "--column": ("sql", "spss"),
    "--data": ("sql",),
    "--proba": ("sql",),
    "--leaf": ("sql",),
    "--positive": ("gains",),
}


@click.command("show")
@model_argument
@click.option(
    "--format",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="[default: by the ending of -o, else text]",
)
@output_option("Write to a file instead of standard output.")
@click.option(
    "--tree",
    metavar="N",
    type=int,
    help="One tree of an ensemble, from 0.  [default: 0, but all in Prolog, SQL, SPSS, PMML]",
)
@click.option(
    "--max-depth",
    metavar="N",
    type=click.IntRange(0),
    help="Levels below the top.  [default: all, but in a picture as many as fit]",
)
@click.option("--node", metavar="N", type=int, help="Show only the branch at this node.")
@click.option("--left-to-right", is_flag=True, help="Draw a picture with its root at the left.")
@click.option("--table", metavar="NAME", help="The table that the SQL reads.  [default: data]")
@click.option(
    "--column",
    "columns",
    metavar="INPUT=COLUMN",
    multiple=True,
    help="The SQL column or SPSS variable for an input, where that differs. May be repeated.",
)
@click.option(
    "--data",
    metavar="DATA",
    help="Some rows of the table, from which the SQL learns its names and types.",
)
@click.option("--proba", is_flag=True, help="Make the SQL give each class's probability too.")
@click.option("--leaf", is_flag=True, help="Make the SQL give each row's node too.")
@click.option(
    "--positive", metavar="CLASS", help="The class that gains are for.  [default: the rarest]"
)
def command(
    model: "Model",
    format: str | None,
    output: Path | None,
    tree: int | None,
    max_depth: int | None,
    node: int | None,
    left_to_right: bool,
    table: str | None,
    columns: tuple[str, ...],
    data: str | None,
    proba: bool,
    leaf: bool,
    positive: str | None,
) -> None:
    """Show a tree as text, a picture, rules or gains, or write it for another tool.

    \b
    Examples:
      treec show cancer.json
      treec show cancer.json -o cancer.svg
      treec show cancer.json --format rules
      treec show cancer.json --format sql --table biopsies
      treec show cancer.json --format spss -o score.sps
      treec show cancer.json --format gains -o gains.csv
      treec show model.ubj --tree 12 --max-depth 3 -o tree.png
    """
    from treec import explain

    refuse_overwriting(output, model.source, *([data] if data else []))
    format = format or _format_of(output)
    given = {"--table": table, "--column": columns, "--data": data, "--proba": proba}
    _check_options(format, given | {"--leaf": leaf, "--positive": positive})
    for flag, limit in (("--max-depth", max_depth), ("--node", node)):
        if limit is not None and format in (*_PROGRAMS, "gains"):
            raise OptionError(f"{format} always holds whole trees; leave out {flag}")
    if left_to_right and format not in _PICTURES:
        raise OptionError(f"--left-to-right is for pictures; pass --format {'|'.join(_PICTURES)}")
    if format == "png" and output is None and sys.stdout.isatty():
        raise OptionError("a PNG cannot go to a terminal; name a file with -o")
    if format == "gains":
        explain.write_gains(model, output, tree=tree, positive=positive)
        return
    write, tree_count = getattr(explain, format), len(model.to_ir().trees)
    if columns:
        write = partial(write, columns=dict(_input_and_column(model, pair) for pair in columns))
    if format == "sql":
        write = partial(write, table=table or "data", X=data, probabilities=proba, leaf=leaf)
    if format in _PROGRAMS:
        with progress("Writing trees", tree_count if tree is None else 1) as update:
            result = write(model, tree=tree, advance=partial(update, advance=1))
    else:
        layout = {"left_to_right": True} if left_to_right else {}
        result = write(model, tree=tree, max_depth=max_depth, node=node, **layout)
    if output:
        write_files({output: result})
    else:
        click.echo(result if format == "png" else result.encode(), nl=False)
    if tree is None and format not in _PROGRAMS and tree_count > 1:
        note(f"this is the first of {tree_count:,} trees; choose another with --tree")


def _check_options(format: str, given: dict[str, object]) -> None:
    for flag, formats in _FORMATS_OF_OPTION.items():
        if given[flag] and format not in formats:
            raise OptionError(
                f"{flag} does not apply to {format}; pass --format {' or '.join(formats)}"
            )


def _format_of(output: Path | None) -> str:
    suffix = output.suffix.lower() if output else ""
    format = _SUFFIXES.get(suffix, suffix[1:])
    if format not in _FORMATS:
        raise OptionError(
            f"{suffix} is no format of treec show; pass --format {'|'.join(_FORMATS)}"
        )
    return format


def _input_and_column(model: "Model", pair: str) -> tuple[str, str]:
    """Split INPUT=COLUMN, in which either name may itself hold an equals sign."""
    names = [column.name for column in model.to_ir().inputs if pair.startswith(f"{column.name}=")]
    if not names:
        raise OptionError(f"--column {pair!r} names no input of the model; write INPUT=COLUMN")
    name = max(names, key=len)
    return name, pair.removeprefix(f"{name}=")
