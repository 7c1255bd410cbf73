"""treec predict: score a table, a chunk at a time."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from treec.cli.common import model_argument, output_option, progress, strict_option
from treec.cli.table_options import table_options
from treec.data import TableOptions

if TYPE_CHECKING:
    from treec.runtime.model import Model


@click.command("predict")
@model_argument
@click.argument("data")
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--raw", is_flag=True, help="Add the raw scores, before the link.")
@click.option("--leaf", is_flag=True, help="Add the leaf that each tree reached.")
@click.option(
    "--keep",
    metavar="COLUMN",
    multiple=True,
    help="Copy a column, such as an identifier, in front of the prediction. Repeatable.",
)
@strict_option
@output_option("Write a .csv, .csv.gz or .parquet file, not standard output.")
@click.option(
    "--escape-formulas/--no-escape-formulas",
    default=True,
    help="In CSV, put an apostrophe before text that a spreadsheet would run.  [default: on]",
)
@click.option("--threads", type=click.IntRange(1), help="The most to use.  [default: all cores]")
@table_options
def command(
    model: "Model", data: str, output: Path | None, table: TableOptions, **keywords: Any
) -> None:
    """Score the rows of DATA: a CSV, TSV, Excel, Parquet or SPSS file, or - for standard input.

    The result is CSV, with a line for each row. "No prediction" is an empty cell. Columns are
    matched by name, and the file may be larger than memory.

    \b
    Examples:
      treec predict cancer.json biopsies.csv
      treec predict model.ubj flights.parquet --proba --keep id -o scores.csv
    """
    from treec.api.predicting import predict_file

    is_on_screen = output is None and sys.stdout.isatty()  # where a bar would break up the rows
    with nullcontext(None) if is_on_screen else progress("Scoring", 1) as update:
        advance = update and (lambda done: update(completed=done))
        predict_file(model, data, output, table_options=table, progress=advance, **keywords)
