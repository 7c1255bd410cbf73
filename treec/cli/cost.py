from typing import Any

import click

from treec.cli.c_options import c_options
from treec.cli.common import json_option, model_argument, note, print_json, progress
from treec.cli.table_options import table_options
from treec.data import TableOptions


@click.command("cost")
@model_argument
@click.option("--data", metavar="DATA", help="A table of typical rows, for the mean.")
@click.option(
    "--function",
    default="predict",
    metavar="NAME",
    help="The C function to measure: predict (the default), predict_raw, predict_proba, "
    "predict_leaf, predict_confidence or predict_fixed.",
)
@c_options
@json_option
@table_options
def command(
    model: object, as_json: bool, data: str | None, table: TableOptions, **keywords: Any
) -> None:
    """Measure each encoding of MODEL on an emulated chip: flash, RAM, stack and instructions.

    The worst case is a proven bound where the code has no loop. Otherwise it is the largest seen
    in a search for slow rows, close calls among them. If nothing fits the chip or the budget, the
    table is followed by an error that says by how much.

    \b
    Examples:
      treec cost cancer.json --cpu cortex-m0 --data biopsies.csv
      treec cost forest.skops --cpu atmega328p --input-type uint8 --max-flash 8k
    """
    from treec.api.costing import cost

    with progress("Measuring"):
        costs = cost(model, X=data, table_options=table, **keywords)
    if as_json:
        print_json(costs.as_dict())
    else:
        click.echo(costs)
    for text in costs.notes:
        note(text)
    if costs.refusal:
        raise costs.refusal
