from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from treec.cli.budget_options import budget_options
from treec.cli.common import c_options, json_option, model_argument, note, print_json, progress
from treec.cli.emit import arithmetic_option
from treec.cli.table_options import table_options

if TYPE_CHECKING:
    from treec.api import Model
    from treec.data import TableOptions


@click.command("cost")
@model_argument
@click.option("--data", metavar="DATA", help="A table of typical rows, for the mean.")
@c_options
@arithmetic_option
@budget_options
@json_option
@table_options
def command(
    model: "Model",
    data: str | None,
    choices: dict[str, Any],
    max_flash: int | None,
    max_instructions: int | None,
    as_json: bool,
    table: "TableOptions",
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
    from treec.api.emitting import choose_options
    from treec.costs import Budget
    from treec.costs.table import tabulate
    from treec.inputs import encode
    from treec.inputs.files import read_inputs

    X = None if data is None else read_inputs(model.to_ir(), data, table)
    model = model.for_table(X)
    rows = None if X is None else encode(model.to_ir(), X)
    options, notes = choose_options(model, rows, **choices)
    with progress("Measuring"):
        costs = tabulate(model.to_ir(), options, Budget(max_flash, max_instructions), rows)
    costs = replace(costs, notes=[*costs.notes, *notes])
    if as_json:
        print_json(costs.as_dict())
    else:
        click.echo(costs)
    for text in costs.notes:
        note(text)
    if costs.refusal:
        raise costs.refusal
