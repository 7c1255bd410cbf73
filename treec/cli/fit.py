"""`treec fit`: from a table to a saved model."""

from typing import Any

import click

import treec
from treec.cli.common import print_json
from treec.cli.fit_options import SectionedCommand, fit_options
from treec.cli.fit_running import check_outputs, cpu_keywords, cpu_option, run, write_report
from treec.cli.process import echo
from treec.errors import OptionError
from treec.fit.training.options import TREE_METHODS


@click.command(cls=SectionedCommand)
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option(
    "-m",
    "--method",
    type=click.Choice(TREE_METHODS),
    help="[default: cart; with a budget, compact]",
)
@click.option("--save-groups", metavar="FILE", help="Write the groups of spellings, to correct.")
@click.option("--no-evaluate", is_flag=True, help="Fit once, and skip the held-out metrics.")
@cpu_option
@fit_options
def command(
    save_groups: str | None,
    no_evaluate: bool,
    report: str | None,
    cpu: str | None,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Fit a tree to the table DATA, and save it.

    With --window, DATA holds a sensor's samples. It may then be a folder with a file, or a
    subfolder of files, for each class.

    The saved model is fitted on every row. Its held-out metrics come from fitting again on five
    folds or, above 10,000 rows, on three quarters of the rows; or from the rows of --test.

    \b
    Examples:
      treec fit biopsies.csv --target class -o cancer.json
      treec fit biopsies.csv -t class -m chaid --max-depth 3 --costs malignant=5 -o cancer.json
      treec fit pumps.csv -t state --cpu cortex-m0 --max-flash 2048 -o pump.json
      treec fit ward.xlsx -t sepsis -m forest --text history --search -o sepsis.json
      treec fit recordings/ --window 128 -o activity.json
    """
    keywords |= cpu_keywords(cpu, report, keywords)
    check_outputs(keywords, report, keywords["output"], save_groups)
    if save_groups and "text" not in keywords:
        raise OptionError("--save-groups needs a column of free text; add --text")
    training = run(treec.train, keywords | {"evaluate": not no_evaluate}, report)
    if save_groups:
        training.save_groups(save_groups)
    if as_json:
        print_json(training.as_dict())
    else:
        echo(f"{training}\nSaved {keywords['output']}")
    if report:
        write_report(training, report, cpu)
