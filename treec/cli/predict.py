"""treec predict: score a table, a chunk at a time."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from treec.cli.common import model_argument, output_option, progress, strict_option
from treec.cli.fit_values import names
from treec.cli.process import keep_arrow_from_importing_pandas
from treec.cli.table_options import table_options
from treec.data import TableOptions

if TYPE_CHECKING:
    from treec.runtime.model import Model


@click.command("predict")
@model_argument
@click.argument("data")
@click.option(
    "--proba/--no-proba",
    default=None,
    help="Add each class's probability.  [default: in .sav and .xlsx]",
)
@click.option("--raw", is_flag=True, help="Add the raw scores, before the link.")
@click.option(
    "--leaf/--no-leaf",
    default=None,
    help="Add the node at which each tree ended.  [default: in .sav and .xlsx, for one tree]",
)
@click.option("--contributions", is_flag=True, help="Add each column's SHAP value, and the base.")
@click.option("--reasons", type=click.IntRange(1), metavar="N", help="Add the N largest of those.")
@click.option("--toward", metavar="CLASS", help="Only reasons for this class, or higher or lower.")
@click.option("--background", metavar="DATA", help="Explain against these rows, not training's.")
@click.option(
    "--keep",
    metavar="COLUMN,...",
    multiple=True,
    callback=lambda context, parameter, texts: names(texts),
    help="Copy columns, such as an identifier, in front of the prediction.",
)
@click.option("--keep-all", is_flag=True, help="Copy every column, with any codes and labels.")
@click.option("--recording", metavar="COLUMN", help="Names the recordings, for a model of windows.")
@strict_option
@output_option("Write a .csv, .csv.gz, .parquet, .xlsx or .sav file, not standard output.")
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

    The result has a line for each row. "No prediction" is an empty cell. Columns are matched by
    name. CSV and Parquet files may be larger than memory. For a model fitted with --window, DATA
    is a file or folder of recordings, and the result has a line for each window.

    \b
    Examples:
      treec predict cancer.json biopsies.csv
      treec predict model.ubj flights.parquet --proba --keep id -o scores.csv
      treec predict renewal.json survey.sav --keep-all -o scored.sav
    """
    from treec.api.predicting import predict_file

    keep_arrow_from_importing_pandas()
    is_on_screen = output is None and sys.stdout.isatty()  # where a bar would break up the rows
    with nullcontext(None) if is_on_screen else progress("Scoring", 1) as update:
        advance = update and (lambda done: update(completed=done))
        predict_file(model, data, output, table_options=table, progress=advance, **keywords)
