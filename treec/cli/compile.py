"""treec compile: build a model for this kind of machine, and save its machine code."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from treec.cli.common import model_argument, progress
from treec.codegen.options import BACKENDS
from treec.files import refuse_overwriting

if TYPE_CHECKING:
    from treec.runtime.model import Model


@click.command("compile")
@model_argument
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The .treec file to write.",
)
@click.option("--backend", type=click.Choice(BACKENDS), default="auto", show_default=True)
@click.option(
    "--instructions",
    metavar="SET",
    help="avx512, avx2, neon, or plain for any CPU.  [default: this CPU's best]",
)
def command(model: "Model", output: Path, backend: str, instructions: str | None) -> None:
    """Build MODEL's C, and save it in a file that `treec.Predictor.load` runs with no compiler.

    The file is for machines with this one's operating system and kind of CPU.

    \b
    Examples:
      treec compile booster.ubj -o booster.treec
      treec compile booster.ubj -o booster.treec --instructions avx2
    """
    from treec.api.compiling import compile

    refuse_overwriting(output, model.source)
    with progress("Compiling"):
        compile(model, backend).save(output, instructions)
