from typing import TYPE_CHECKING, Any

import click

from treec.cli.budget_options import budget_options
from treec.cli.common import c_options, model_argument, note
from treec.cli.table_options import table_options
from treec.codegen.options import ARITHMETICS

if TYPE_CHECKING:
    from treec.api import Model
    from treec.data import TableOptions


arithmetic_option = click.option(
    "--arithmetic",
    type=click.Choice(ARITHMETICS),
    help="The float type of the model's table. By default what --data or the model shows.",
)


@click.command("emit")
@model_argument
@click.option("-o", "--output", required=True, metavar="DIR", help="Where to write the files.")
@click.option("--name", help="The prefix of files and identifiers. By default the model file's.")
@c_options
@arithmetic_option
@budget_options
@click.option("--data", metavar="DATA", help="Typical rows, whose answers the C must keep.")
@click.option(
    "--package",
    metavar="KIND",
    help="Write a library with an example: arduino, platformio, cmake, zephyr or esp-idf.",
)
@click.option("--self-test", is_flag=True, help="Add a function that checks stored rows.")
@click.option("--force", is_flag=True, help="Replace files that treec did not generate.")
@table_options
def command(
    model: "Model",
    output: str,
    choices: dict[str, Any],
    data: str | None,
    table: "TableOptions",
    **rest: Any,
) -> None:
    """Write MODEL as a pair of C files, NAME.c and NAME.h.

    \b
    Examples:
      treec emit cancer.json -o out
      treec emit booster.ubj -o out --name churn --backend batch
      treec emit forest.skops -o firmware --cpu cortex-m0 --input-type uint8
    """
    from treec.api import emit
    from treec.inputs.files import read_inputs

    rows = None if data is None else read_inputs(model.to_ir(), data, table)
    emitted = emit(model, output, X=rows, **choices, **rest)
    note(f"back end: {emitted.backend} ({emitted.summary})")
    if emitted.flags:
        note(f"compile with: {' '.join(emitted.flags)}")
    for text in emitted.notes:
        if text not in emitted.cautions:  # those were printed as warnings
            note(text)
    for path in emitted.paths:
        click.echo(path)
