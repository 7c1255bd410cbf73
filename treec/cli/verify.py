import sys
from typing import Any

import click

from treec.cli.c_options import c_options
from treec.cli.common import json_option, model_argument, print_json, progress
from treec.cli.table_options import table_options
from treec.data import TableOptions


@click.command("verify")
@model_argument
@click.option("--data", metavar="DATA", help="A table of rows to check beside the witness rows.")
@click.option(
    "--files", metavar="DIR", help="Check the C or package that is there, built as its header says."
)
@click.option("--name", help="The C's name, as for emit. With --files, it picks one of several.")
@c_options
@click.option("--all", "everything", is_flag=True, help="Cover every split of a large model.")
@json_option
@table_options
def command(
    model: object, as_json: bool, data: str | None, table: TableOptions, **keywords: Any
) -> None:
    """Build MODEL's C, and compare its answers with the reference and the source library.

    The rows are built from the model: one for each leaf, some at each threshold and one float
    either side, and awkward values. The library is also given DATA as pandas reads it. With no
    options for the C, what `treec.compile` runs is checked too. The exit code is 1 if any answer
    differs. The JSON also holds hashes, versions, options and, on a chip, the proven bounds.

    \b
    Examples:
      treec verify cancer.json --data biopsies.csv
      treec verify booster.ubj --cpu cortex-m0 --optimize speed
      treec verify booster.ubj --files firmware --json > evidence.json
    """
    from treec.api.verifying import verify

    with progress("Verifying"):
        result = verify(model, data, table_options=table, **keywords)
        evidence = result.as_dict() if as_json else None
    if evidence:
        print_json(evidence)
    else:
        click.echo(result)
    sys.exit(0 if result.ok else 1)
