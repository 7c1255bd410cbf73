import sys
from typing import TYPE_CHECKING, Any

import click

from treec.cli.budget_options import budget_options
from treec.cli.common import c_options, json_option, model_argument, print_json, progress
from treec.cli.emit import arithmetic_option
from treec.cli.table_options import table_options

if TYPE_CHECKING:
    from treec.api import Model
    from treec.data import TableOptions


@click.command("verify")
@model_argument
@click.option("--data", metavar="DATA", help="A table of rows to check beside the witness rows.")
@c_options
@arithmetic_option
@budget_options
@click.option("--all", "everything", is_flag=True, help="Cover every split of a large model.")
@json_option
@table_options
def command(
    model: "Model",
    data: str | None,
    choices: dict[str, Any],
    everything: bool,
    as_json: bool,
    table: "TableOptions",
    **budget: Any,
) -> None:
    """Build MODEL's C, and compare its answers with the reference and the source library.

    The rows are built from the model: one for each leaf, some at each threshold and one float
    either side, and awkward values. The library is also given DATA as pandas reads it. With no
    options for the C, what `treec.compile` runs is checked too. The exit code is 1 if any answer
    differs.

    \b
    Examples:
      treec verify cancer.json --data biopsies.csv
      treec verify booster.ubj --cpu cortex-m0 --optimize speed
    """
    from treec.api import verify
    from treec.inputs.files import read_inputs
    from treec.verification.data_files import DataFile

    form = model.to_ir()
    file = None if data is None else DataFile(form, read_inputs(form, data, table), data, table)
    with progress("Verifying"):
        result = verify(model, file, everything=everything, **choices, **budget)
    if as_json:
        print_json(result.as_dict())
    else:
        click.echo(result)
    sys.exit(0 if result.ok else 1)
