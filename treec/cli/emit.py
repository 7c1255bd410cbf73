from typing import Any

import click

from treec.cli.c_options import c_options
from treec.cli.common import model_argument, note
from treec.cli.table_options import table_options
from treec.data import TableOptions


@click.command("emit")
@model_argument
@click.option("-o", "--output", required=True, metavar="DIR", help="Where to write the files.")
@click.option("--name", help="The prefix of files and identifiers. By default the model file's.")
@c_options
@click.option("--data", metavar="DATA", help="Typical rows, whose answers the C must keep.")
@click.option(
    "--package",
    metavar="KIND",
    help="Write a library with an example: arduino, platformio, cmake, zephyr or esp-idf; "
    "or wasm, a WebAssembly module for JavaScript.",
)
@click.option("--self-test", is_flag=True, help="Add a function that checks stored rows.")
@click.option("--force", is_flag=True, help="Replace files that treec did not generate.")
@click.option("--check", is_flag=True, help="Write nothing; exit with 1 if the files are stale.")
@table_options
def command(
    model: object, output: str, data: str | None, table: TableOptions, **keywords: Any
) -> None:
    """Write MODEL as a pair of C files, NAME.c and NAME.h.

    \b
    Examples:
      treec emit cancer.json -o out
      treec emit booster.ubj -o out --name churn --backend batch
      treec emit forest.skops -o firmware --cpu cortex-m0 --input-type uint8
      treec emit cancer.json -o out --check
    """
    from treec.api.emitting import emit

    emitted = emit(model, output, X=data, table_options=table, **keywords)
    note(f"back end: {emitted.backend} ({emitted.summary})")
    if emitted.flags:
        note(f"compile with: {' '.join(emitted.flags)}")
    for text in emitted.notes:
        if text not in emitted.cautions:  # those were printed as warnings
            note(text)
    for path in emitted.paths:
        click.echo(f"{path} is up to date" if keywords["check"] else path)
