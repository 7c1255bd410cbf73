"""treec show: a tree as text, a picture, rules, Prolog or SQL."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from treec.cli.common import model_argument, note
from treec.cli.output_option import output_option, refuse_overwriting
from treec.errors import OptionError
from treec.files import write_files

if TYPE_CHECKING:
    from treec.api import Model

_FORMATS = ("text", "svg", "png", "dot", "rules", "prolog", "sql")
_PROGRAMS = ("prolog", "sql")
_SUFFIXES = {".pl": "prolog", ".gv": "dot", ".txt": "text", "": "text"}


@click.command("show")
@model_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="[default: by the ending of -o, else text]",
)
@output_option("Write a file, not standard output.")
@click.option(
    "--tree",
    metavar="N",
    type=int,
    help="One tree of an ensemble, from 0.  [default: 0, but all in Prolog and SQL]",
)
@click.option(
    "--max-depth",
    metavar="N",
    type=click.IntRange(0),
    help="Levels below the root.  [default: all, but in a picture as many as fit]",
)
@click.option("--table", metavar="NAME", help="The table that the SQL reads.  [default: data]")
@click.option("--proba", is_flag=True, help="Make the SQL give each class's probability too.")
def command(
    model: "Model",
    form: str | None,
    output: Path | None,
    tree: int | None,
    max_depth: int | None,
    table: str | None,
    proba: bool,
) -> None:
    """Show a tree as text, a picture or rules, or write the whole model in Prolog or SQL.

    \b
    Examples:
      treec show cancer.json
      treec show cancer.json -o cancer.svg
      treec show cancer.json --format rules
      treec show cancer.json --format sql --table biopsies
      treec show model.ubj --tree 12 --max-depth 3 -o tree.png
    """
    from treec import explain
    from treec.explain.language import ROUNDING, rounds_differently

    refuse_overwriting(output, model.source)
    form = form or _format_of(output)
    options = _options(form, max_depth, table, proba)
    if form == "png" and output is None and sys.stdout.isatty():
        raise OptionError("a PNG cannot go to a terminal; name a file with -o")
    result = getattr(explain, form)(model.to_ir(), tree=tree, **options)
    if output:
        write_files({output: result})
    else:
        click.echo(result if form == "png" else result.encode(), nl=False)
    count = len(model.to_ir().trees)
    if tree is None and form not in _PROGRAMS and count > 1:
        note(f"this is the first of {count:,} trees; choose another with --tree")
    if tree is None and form in _PROGRAMS and rounds_differently(model.to_ir()):
        note(ROUNDING)


def _format_of(output: Path | None) -> str:
    suffix = output.suffix.lower() if output else ""
    form = _SUFFIXES.get(suffix, suffix[1:])
    if form not in _FORMATS:
        raise OptionError(
            f"{suffix} is no format of treec show; pass --format {'|'.join(_FORMATS)}"
        )
    return form


def _options(form: str, max_depth: int | None, table: str | None, proba: bool) -> dict[str, Any]:
    if form != "sql" and (table or proba):
        raise OptionError("--table and --proba apply to SQL only; pass --format sql")
    if form not in _PROGRAMS:
        return {"max_depth": max_depth}
    if max_depth is not None:
        raise OptionError(f"{form} cut to a depth would not be the model; leave out --max-depth")
    return {"table": table or "data", "probabilities": proba} if form == "sql" else {}
