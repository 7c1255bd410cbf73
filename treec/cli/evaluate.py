"""`treec evaluate`: compare methods on held-out rows, or score a saved model on new ones."""

from typing import Any

import click

import treec
from treec.cli.common import print_json, strict_option
from treec.cli.fit_options import SectionedCommand, fit_options
from treec.cli.fit_running import check_outputs, cpu_keywords, cpu_option, run, write_report
from treec.cli.process import echo
from treec.fit.training.options import METHODS


@click.command(cls=SectionedCommand)
@click.option(
    "-m",
    "--method",
    "methods",
    type=click.Choice(METHODS),
    multiple=True,
    help="Repeatable.  [default: cart, chaid and, for classes, c45]",
)
@click.option("--model", metavar="MODEL", help="Score this saved model, and fit nothing.")
@click.option("--trust-pickle", is_flag=True, help="Load a pickled MODEL, which runs its code.")
@strict_option
@cpu_option
@fit_options
def command(report: str | None, cpu: str | None, as_json: bool, **keywords: Any) -> None:
    """Compare methods on the table DATA, by 10-fold cross-validation unless told otherwise.

    All methods meet the same folds. Cleaning, grouping of spellings, selection, projection and
    every search are done afresh on each fold's training rows.

    \b
    Examples:
      treec evaluate biopsies.csv --target class --report cancer.html
      treec evaluate biopsies.csv -t class -m knn -m lda --select pca-importance
      treec evaluate nuclei.csv -t diagnosis -m xgboost --project lda --holdout 0.3 --repeats 20
      treec evaluate new.csv --model cancer.json
    """
    keywords |= cpu_keywords(cpu, report, keywords)
    check_outputs(keywords, report)
    result = run(treec.evaluate, keywords, report)
    if as_json:
        print_json(result.as_dict())
    else:
        echo(str(result))
    if report:
        write_report(result, report, cpu)
