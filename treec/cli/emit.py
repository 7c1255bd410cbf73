from typing import TYPE_CHECKING, Any

import click

from treec.cli.common import c_options, model_argument, note

if TYPE_CHECKING:
    from treec.api import Model


@click.command("emit")
@model_argument
@click.option("-o", "--output", required=True, metavar="DIR", help="Where to write the files.")
@click.option("--name", help="The prefix of files and identifiers. By default the model file's.")
@c_options
@click.option("--force", is_flag=True, help="Replace files that treec did not generate.")
def command(model: "Model", output: str, choices: dict[str, Any], **rest: Any) -> None:
    """Write MODEL as a pair of C files, NAME.c and NAME.h.

    \b
    Examples:
      treec emit cancer.json -o out
      treec emit booster.ubj -o out --name churn --backend batch
      treec emit forest.skops -o firmware --cpu cortex-m0 --input-type uint8
    """
    from treec.api import emit

    emitted = emit(model, output, **choices, **rest)
    note(f"back end: {emitted.backend} ({emitted.summary})")
    if emitted.flags:
        note(f"compile with: {' '.join(emitted.flags)}")
    for text in emitted.notes:
        note(text)
    for path in emitted.paths:
        click.echo(path)
