from typing import Any

import click

from treec.cli.c_options import c_options
from treec.cli.common import json_option, model_argument, note, print_json, progress
from treec.cli.table_options import table_options
from treec.data import TableOptions


@click.command("cost")
@model_argument
@click.option("--data", metavar="DATA", help="A table of typical rows, for the mean.")
@c_options
@json_option
@table_options
def command(
    model: object, as_json: bool, data: str | None, table: TableOptions, **keywords: Any
) -> None:
    """Measure each encoding of MODEL on an emulated chip: flash, RAM, stack and instructions.

    The worst case and the stack are proven bounds, which no row can exceed. If one cannot be
    proved, the table gives the largest that a search found, and a note says why. If nothing fits
    the chip or the budget, the table is followed by an error that says by how much.

    \b
    Examples:
      treec cost cancer.json --cpu cortex-m0 --data biopsies.csv
      treec cost forest.skops --cpu atmega328p --input-type uint8 --max-flash 8k
      treec cost booster.ubj --cpu cortex-m4f --function predict_proba --cflags=-O2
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
