"""treec predict: score a table, a chunk at a time."""

import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from treec.cli.common import model_argument, note, progress, strict_option
from treec.cli.output_option import output_option, refuse_overwriting
from treec.cli.table_options import table_options
from treec.data import TableOptions

if TYPE_CHECKING:
    from treec.api import Model
    from treec.inputs.files import Chunk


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
    model: "Model",
    data: str,
    proba: bool,
    raw: bool,
    leaf: bool,
    keep: tuple[str, ...],
    strict: bool,
    output: Path | None,
    escape_formulas: bool,
    threads: int | None,
    table: TableOptions,
) -> None:
    """Score the rows of DATA: a CSV, TSV, Excel, Parquet or SPSS file, or - for standard input.

    The result is CSV, with a line for each row. "No prediction" is an empty cell. Columns are
    matched by name, and the file may be larger than memory.

    \b
    Examples:
      treec predict cancer.json biopsies.csv
      treec predict model.ubj flights.parquet --proba --keep id -o scores.csv
    """
    from treec.api import load
    from treec.cli.scoring import Scorer
    from treec.data.writer import table_writer
    from treec.inputs.files import open_inputs
    from treec.wording import plural

    refuse_overwriting(output, data, model.source)
    scorer = Scorer(load(model, strict=strict), proba=proba, raw=raw, leaf=leaf, threads=threads)
    is_on_screen = output is None and sys.stdout.isatty()  # where a bar would break up the rows
    empty_rows = 0
    with (
        open_inputs(model.to_ir(), data, table, tuple(dict.fromkeys(keep))) as (kept, chunks),
        table_writer(
            output, [*_apart(kept, scorer.names), *scorer.names], escape_formulas
        ) as write,
        ThreadPoolExecutor(1) as reader,
        nullcontext(lambda **_: None) if is_on_screen else progress("Scoring", 1) as update,
    ):
        for chunk in chunks if threads == 1 else _read_ahead(chunks, reader):
            for start, columns in scorer.score(chunk.table, chunk.done):
                write([*(cells.slice(start, len(columns[0])) for cells in chunk.kept), *columns])
            empty_rows += chunk.empty_rows
            update(completed=chunk.done)
        scorer.notes.report()
    if empty_rows:
        note(
            f"scored {plural(empty_rows, 'row')} with no value in any of the model's columns, "
            "so that the output lines up with the input"
        )


def _read_ahead(chunks: Iterator["Chunk"], reader: Executor) -> Iterator["Chunk"]:
    """Read the next chunk while this one is scored and written."""
    coming = reader.submit(next, chunks, None)
    while (chunk := coming.result()) is not None:
        coming = reader.submit(next, chunks, None)
        yield chunk


def _apart(kept: list[str], names: list[str]) -> list[str]:
    return [f"input_{name}" if name in names else name for name in kept]
